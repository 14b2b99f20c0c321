"""What happens to notes after they are written, kept as added files so that branches never conflict.

Uses wait in a local journal, because reading must not change what `git status` shows.
"""

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from gkgate.base.clock import iso
from gkgate.base.files import MIB, create, locked
from gkgate.git.project import STATE_DIR, local_dir, state_dir
from gkgate.memory.notes import EVENTS, malformed, seconds

MAX_EVENT_BYTES = 64 * MIB

_JOURNAL_DIR = "journal"
_JOURNAL = "memory.jsonl"

NoteAction = Literal["used", "faded", "expired", "restored", "dismissed"]


class NoteEvent(NamedTuple):
    id: str
    action: NoteAction
    at: float
    number: int = 1  # `count` in the file; the schema says what it counts


class NoteHistory(NamedTuple):
    """The sum of one note's events. Neither their order nor any clock decides whether it is hidden."""

    uses: int = 0
    last_used: float = 0
    faded_at_uses: int = -1
    expired_turn: int = 0
    restored_turn: int = 0
    dismissed: float = 0

    @property
    def hides(self) -> bool:
        return self.uses <= self.faded_at_uses or self.expired_turn > self.restored_turn

    @property
    def next_turn(self) -> int:
        return max(self.expired_turn, self.restored_turn) + 1

    def after(self, event: NoteEvent) -> "NoteHistory":
        match event.action:
            case "used":
                return self._replace(uses=self.uses + event.number, last_used=max(self.last_used, event.at))
            case "faded":
                return self._replace(faded_at_uses=max(self.faded_at_uses, event.number))
            case "expired":
                return self._replace(expired_turn=max(self.expired_turn, event.number))
            case "restored":
                return self._replace(restored_turn=max(self.restored_turn, event.number))
            case "dismissed":
                return self._replace(dismissed=min(self.dismissed or event.at, event.at))


def histories(events: Iterable[NoteEvent]) -> defaultdict[str, NoteHistory]:
    by_id: defaultdict[str, NoteHistory] = defaultdict(NoteHistory)
    for event in events:
        by_id[event.id] = by_id[event.id].after(event)
    return by_id


def parse_events(raw: bytes) -> list[NoteEvent]:
    from gkgate.formats.schema import load_schema  # not needed for a recall from the cache

    with suppress(ValueError, RecursionError):
        data = json.loads(raw)
        if load_schema("memory-events").accepts(data):
            return [
                NoteEvent(e["id"], e["action"], seconds(e["at"]), int(e["count"])) for e in data["events"]
            ]
    raise malformed("the file does not match `gk schema memory-events`")


def save_events(root: Path, events: Sequence[NoteEvent]) -> None:
    """Add one file for committing. The random name keeps equal events of two branches apart."""
    if events:
        rows = (
            json.dumps({"id": e.id, "action": e.action, "at": iso(e.at), "count": e.number}) for e in events
        )
        text = '{"version": 1, "events": [\n' + ",\n".join(rows) + "\n]}\n"
        name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(6).hex()}.json"
        create(state_dir(root, f"memory/{EVENTS}") / name, text.encode())


def journal_uses(root: Path, ids: Sequence[str], now: float) -> None:
    if ids:
        folder = local_dir(root, _JOURNAL_DIR)
        # The line break comes first, so that a line cut short by a crash spoils no other.
        line = f"\n{json.dumps({'at': now, 'ids': ids})}".encode()
        with locked(folder), open(folder / _JOURNAL, "ab", opener=open_no_link) as journal:
            journal.write(line)


def open_no_link(path: str, flags: int) -> int:
    """For local logs: a cloned repository may hold a symlink in their place."""
    return os.open(path, flags | os.O_NOFOLLOW, 0o666)


def pending_uses(root: Path) -> list[NoteEvent]:
    """The journal, as one event for each note."""
    events: list[NoteEvent] = []
    path = root / STATE_DIR / _JOURNAL_DIR / _JOURNAL
    with suppress(FileNotFoundError), open(path, "rb", opener=open_no_link) as journal:
        for line in journal:
            with suppress(ValueError, LookupError, TypeError):
                entry = json.loads(line)
                events += [NoteEvent(str(id), "used", float(entry["at"])) for id in entry["ids"]]
    return [
        NoteEvent(id, "used", past.last_used, past.uses) for id, past in sorted(histories(events).items())
    ]


def flush_journal(root: Path) -> None:
    """Move the journal into the repository."""
    folder = root / STATE_DIR / _JOURNAL_DIR
    if (folder / _JOURNAL).exists():
        with locked(local_dir(root, _JOURNAL_DIR)):
            save_events(root, pending_uses(root))
            (folder / _JOURNAL).unlink(missing_ok=True)
