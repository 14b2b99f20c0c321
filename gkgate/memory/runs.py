"""What a run needs from memory."""

from pathlib import Path
from typing import TYPE_CHECKING

from gkgate.memory.note_events import flush_journal

if TYPE_CHECKING:
    from gkgate.memory.recall import Hit


def recall_notes(root: Path, query: str, limit: int) -> list["Hit"]:
    from gkgate.memory.recall import recall  # `gk run next` seldom needs it, and must start quickly

    return recall(root, query, limit).hits


def recall_prompt(root: Path, query: str, limit: int) -> str:
    """The section that follows the prompt of a dispatch which asks for notes."""
    lines = [f"- {hit.line()}" for hit in recall_notes(root, query, limit)]
    return "\n\n## Recalled notes\n\n" + "\n".join(lines or ["None."])


def run_ended(root: Path) -> None:
    """The uses of notes during the run join the files that the run leaves for committing."""
    flush_journal(root)
