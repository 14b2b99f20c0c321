"""Looking notes up, reinforcing them and retiring them."""

import time
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.clock import iso
from gkgate.base.errors import GkError, did_you_mean
from gkgate.memory.index import IndexedNote, Malformed, NoteIndex, with_index
from gkgate.memory.note_events import (
    NoteEvent,
    NoteHistory,
    histories,
    journal_uses,
    pending_uses,
    save_events,
)
from gkgate.memory.notes import Note


class NoteStatus(NamedTuple):
    """A note with all that happened to it, in the repository and in the local journal."""

    note: Note
    state: str
    superseded_by: str | None
    history: NoteHistory

    @property
    def use_count(self) -> int:
        return int(self.note.fields["use_count"]) + self.history.uses

    @property
    def last_used(self) -> float | None:
        return max(self.history.last_used, self.note.time("last_used_at") or 0) or None

    def to_json(self) -> dict[str, Any]:
        """The frontmatter, brought up to date."""
        data = self.note.fields | {
            "id": self.note.id,
            "file": self.note.file,
            "state": self.state,
            "expired": self.state == "expired",
            "superseded_by": self.superseded_by,
            "use_count": self.use_count,
            "last_used_at": iso(self.last_used) if self.last_used else None,
            "text": self.note.body,
        }
        if self.state in ("expired", "superseded"):
            data["status"] = "deprecated"
        return data


def find(index: NoteIndex, note_id: str) -> IndexedNote:
    """Of several notes with one id, the newest that is current."""
    found = index.having("id", note_id) if note_id.isprintable() else []
    if found:
        live = [entry for entry in found if entry.state == "live"]
        return (live or found)[-1]
    for file, reason in index.malformed:
        if file.rpartition("/")[2].startswith(f"{note_id}."):
            raise GkError("MEMORY_MALFORMED", f"{file}: {reason}")
    hint = did_you_mean(note_id, index.ids(), "`gk memory list --all` shows the ids")
    raise GkError("MEMORY_NOT_FOUND", f"there is no note '{note_id[:100]}'", hint, {"id": note_id})


def _statuses(root: Path, index: NoteIndex, entries: list[IndexedNote]) -> list[NoteStatus]:
    past = histories(index.events() + pending_uses(root))
    return [NoteStatus(note, state, successor, past[note.id]) for _, note, state, successor in entries]


def list_notes(root: Path) -> tuple[list[NoteStatus], list[Malformed]]:
    """Every note, hidden ones too, oldest first."""
    return with_index(root, lambda index: (_statuses(root, index, index.entries()), index.malformed))


def get_note(root: Path, note_id: str) -> NoteStatus:
    return with_index(root, lambda index: _statuses(root, index, [find(index, note_id)])[0])


def linked_ids(root: Path, note_id: str) -> list[str]:
    return with_index(root, lambda index: [other for _, other in index.linked(find(index, note_id).row)])


def touch(root: Path, note_id: str) -> NoteStatus:
    """Count one use. An expired note comes back."""
    if get_note(root, note_id).state == "expired":
        restore(root, note_id)
    else:
        journal_uses(root, [note_id], time.time())
    return get_note(root, note_id)


def restore(root: Path, note_id: str) -> None:
    past = with_index(root, lambda index: index.histories[note_id])
    now = time.time()
    uses = max(1, past.faded_at_uses - past.uses + 1)
    save_events(
        root, [NoteEvent(note_id, "used", now, uses), NoteEvent(note_id, "restored", now, past.next_turn)]
    )


def expire(root: Path, note_id: str) -> NoteStatus:
    """Hide a note until it is touched or added again."""
    past = get_note(root, note_id).history
    if past.expired_turn <= past.restored_turn:
        save_events(root, [NoteEvent(note_id, "expired", time.time(), past.next_turn)])
    return get_note(root, note_id)
