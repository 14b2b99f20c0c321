"""Decay: notes that nobody uses fade, and are hidden once little of them is left."""

import json
import math
import time
from pathlib import Path
from typing import NamedTuple

from gkgate.base.clock import iso
from gkgate.git.project import state_dir
from gkgate.memory.events import Event, flush_journal, open_no_link, record
from gkgate.memory.index import Malformed
from gkgate.memory.notes import fading
from gkgate.memory.settings import setting
from gkgate.memory.store import Stored, list_notes

THRESHOLD = 0.1


class Traced(NamedTuple):
    id: str
    score: float
    state: str
    action: str  # kept, newly-expired, already-expired or superseded


class Trace(NamedTuple):
    notes: list[Traced]
    policy: str
    malformed: list[Malformed]


def activation(stored: Stored, now: float) -> float:
    """GraphKit's take on ACT-R: salience, connectedness, use and recency."""
    note = stored.note
    connectedness = min(max((len(note.fields["tags"]) + len(note.wikilinks)) / 3, 0.5), 1)
    since = max(stored.last_used or 0, note.time("valid_from", "created_at") or 0) or now
    use = 1 + math.log10(1 + stored.use_count)
    return min(float(note.fields["salience"]) * connectedness * use * fading(now - since) / 2, 1)


def trace(root: Path, dry_run: bool) -> Trace:
    """Judge the notes at the top of the folder; those filed in a folder never fade."""
    policy, now = setting(root, "expire_policy"), time.time()
    if not dry_run:
        flush_journal(root)
    listing = list_notes(root)
    traced, faded = [], []
    for stored in (stored for stored in listing.notes if "/" not in stored.note.name):
        note_id, score = stored.note.id, activation(stored, now)
        if stored.state in ("superseded", "expired"):
            state, action = stored.state, "already-expired" if stored.state == "expired" else "superseded"
        elif score < THRESHOLD and stored.state == "live" and policy != "manual":
            state, action = "expired", "newly-expired"
            faded.append(Event(note_id, "faded", now, stored.history.uses))
        else:
            state, action = "live", "kept"
        traced.append(Traced(note_id, round(score, 4), state, action))
    if traced and not dry_run:
        record(root, faded)
        lines = (
            {"ts": iso(now), "id": id, "action": action, "score": score} for id, score, _, action in traced
        )
        with open(state_dir(root) / ".trace-log", "ab", buffering=0, opener=open_no_link) as log:
            log.write("".join(f"{json.dumps(line)}\n" for line in lines).encode())
    return Trace(traced, policy, listing.malformed)
