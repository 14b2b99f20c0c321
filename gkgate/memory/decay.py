"""Decay: captured notes that nobody uses fade, and are hidden once little of them is left."""

import json
import math
import time
from pathlib import Path
from typing import NamedTuple

from gkgate.base.clock import iso
from gkgate.git.project import state_dir
from gkgate.memory.index import Malformed
from gkgate.memory.note_events import NoteEvent, flush_journal, open_no_link, save_events
from gkgate.memory.notebook import NoteStatus, list_notes
from gkgate.memory.notes import fading
from gkgate.memory.settings import setting

THRESHOLD = 0.1


class DecayDecision(NamedTuple):
    id: str
    score: float
    state: str
    action: str  # kept, newly-expired, already-expired or superseded


class DecayReport(NamedTuple):
    notes: list[DecayDecision]
    policy: str
    malformed: list[Malformed]


def activation(stored: NoteStatus, now: float) -> float:
    """GraphKit's take on ACT-R: salience, connectedness, use and recency."""
    note = stored.note
    connectedness = min(max((len(note.fields["tags"]) + len(note.wikilinks)) / 3, 0.5), 1)
    since = max(stored.last_used or 0, note.time("valid_from", "created_at") or 0) or now
    use = 1 + math.log10(1 + stored.use_count)
    return min(float(note.fields["salience"]) * connectedness * use * fading(now - since) / 2, 1)


def trace(root: Path, dry_run: bool) -> DecayReport:
    """Judge the notes at the top of the folder; those filed in a folder never fade."""
    policy = setting(root, "expire_policy")
    now = time.time()
    if not dry_run:
        flush_journal(root)
    notes, malformed = list_notes(root)
    decisions = []
    faded = []
    for stored in notes:
        if "/" in stored.note.name:
            continue
        decision = _decide(stored, activation(stored, now), may_fade=policy != "manual" and stored.note.fades)
        decisions.append(decision)
        if decision.action == "newly-expired":
            faded.append(NoteEvent(decision.id, "faded", now, stored.history.uses))
    if decisions and not dry_run:
        save_events(root, faded)
        _log(root, decisions, now)
    return DecayReport(decisions, policy, malformed)


def _decide(stored: NoteStatus, score: float, may_fade: bool) -> DecayDecision:
    kept = DecayDecision(stored.note.id, round(score, 4), "live", "kept")
    if stored.state == "superseded":
        return kept._replace(state="superseded", action="superseded")
    if stored.state == "expired":
        return kept._replace(state="expired", action="already-expired")
    if may_fade and stored.state == "live" and score < THRESHOLD:
        return kept._replace(state="expired", action="newly-expired")
    return kept


def _log(root: Path, decisions: list[DecayDecision], now: float) -> None:
    lines = [{"ts": iso(now), "id": one.id, "action": one.action, "score": one.score} for one in decisions]
    with open(state_dir(root) / ".trace-log", "ab", buffering=0, opener=open_no_link) as log:
        log.write("".join(f"{json.dumps(line)}\n" for line in lines).encode())
