"""What a run needs from memory."""

from pathlib import Path
from typing import TYPE_CHECKING

from gkgate.memory.events import flush_journal

if TYPE_CHECKING:
    from gkgate.memory.recall import Hit


def recall_notes(root: Path, query: str, limit: int) -> list["Hit"]:
    from gkgate.memory.recall import recall

    return recall(root, query, limit).hits


def run_ended(root: Path) -> None:
    """The uses of notes during the run join the files that the run leaves for committing."""
    flush_journal(root)
