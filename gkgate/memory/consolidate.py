"""Consolidation: patterns, suggestions, links and an overview, from the ended runs and the notes."""

import re
import time
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.clock import iso
from gkgate.memory.cache import with_index
from gkgate.memory.derived import GENERATOR, Derived
from gkgate.memory.events import Event, History, record
from gkgate.memory.index import Index, Malformed
from gkgate.memory.notes import PATTERNS, SUGGESTIONS, Note
from gkgate.memory.past_runs import past_runs
from gkgate.memory.patterns import Advice, Pattern, find_patterns

_LISTED = 20


class Consolidated(NamedTuple):
    runs: int
    patterns: int
    suggestions: int
    links: int
    pruned: int
    left_alone: list[str]
    malformed: list[Malformed]


def consolidate(root: Path) -> Consolidated:
    runs, derived = past_runs(root), Derived(root)
    patterns = find_patterns(runs, time.time())
    proposed, pruned = write_findings(derived, patterns)
    notes, links, malformed = with_index(root, _survey)
    if runs or notes:
        derived.write_links(
            iso(max([0, *(run.ended for run in runs), *(n.created or 0 for n in notes)])), links
        )
        derived.write_overview(_overview(len(runs), sum(not n.is_derived for n in notes), patterns, proposed))
    advised = sum(pattern.advice is not None for pattern in patterns)
    pairs = sum(map(len, links.values())) // 2
    return Consolidated(len(runs), len(patterns), advised, pairs, pruned, derived.left_alone, malformed)


def write_findings(derived: Derived, patterns: list[Pattern]) -> tuple[list[Advice], int]:
    """Bring patterns/ and suggestions/ up to date. Gives the open suggestions, and how many files went."""
    entries, past = with_index(derived.root, lambda index: (index.derived(), index.histories))
    old = {entry.note.name: entry.note for entry in entries}
    # A dismissal that only GraphKit's file or an edit holds must outlive that file.
    adopted = [
        Event(note.id, "dismissed", time.time())
        for note in old.values()
        if note.fields.get("status") == "dismissed" and not (past[note.id].dismissed or _shows_event(note))
    ]
    record(derived.root, adopted)
    for event in adopted:
        past[event.id] = past[event.id].after(event)
    proposed = []
    for pattern in patterns:
        name = f"{PATTERNS}/{pattern.signature}.md"
        old.pop(name, None)
        derived.write_note(name, _pattern_fields(pattern), pattern.finding)
        if advice := pattern.advice:
            name = f"{SUGGESTIONS}/{advice.id}.md"
            fields = _suggestion_fields(pattern, advice, old.pop(name, None), past[advice.id])
            derived.write_note(name, fields, f"{advice.rationale}\n\nBased on [[{pattern.id}]].")
            proposed += [advice] if fields["status"] == "proposed" else []
    return proposed, sum(map(derived.remove, old.values()))


def _shows_event(note: Note) -> bool:
    """Whether the file says "dismissed" only because an event did, maybe on another branch."""
    return "version" in note.fields and "dismissed_at" in note.fields


def status_of(note: Note | None, past: History) -> str:
    if past.dismissed:
        return "dismissed"
    return "proposed" if note is None or _shows_event(note) else note.fields.get("status", "proposed")


def _fields(note_id: str, note_type: str, pattern: Pattern) -> dict[str, Any]:
    generated = {"by": GENERATOR, "at": iso(pattern.runs[-1].ended)}
    return {
        "version": 1,
        "id": note_id,
        "type": note_type,
        "salience": pattern.salience,
        "generated": generated,
    }


def _pattern_fields(pattern: Pattern) -> dict[str, Any]:
    return _fields(pattern.id, "pattern", pattern) | {
        "kind": pattern.kind,
        "label": pattern.label,
        "members": list(pattern.members),
        "runs": [run.id for run in pattern.runs[-_LISTED:]],
        "count": len(pattern.runs),
        "last_seen": iso(pattern.runs[-1].ended),
        "signature": pattern.signature,
    }


def _suggestion_fields(pattern: Pattern, advice: Advice, old: Note | None, past: History) -> dict[str, Any]:
    return _fields(advice.id, "suggestion", pattern) | {
        "action": advice.action,
        "rationale": advice.rationale,
        "based_on": [pattern.id],
        "status": status_of(old, past),
        **({"dismissed_at": iso(past.dismissed)} if past.dismissed else {}),
    }


def _survey(index: Index) -> tuple[list[Note], dict[str, list[str]], list[Malformed]]:
    live = [entry for entry in index.entries() if entry.state == "live"]
    links = {note.id: sorted({other for _, other in index.linked(row)}) for row, note, *_ in live}
    return (
        [entry.note for entry in live],
        {id: others for id, others in links.items() if others},
        index.malformed,
    )


def _overview(runs: int, notes: int, patterns: list[Pattern], proposed: list[Advice]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[\\*_<>\[\]&]", r"\\\g<0>", " ".join(text.split()))

    counts = {"Runs": runs, "Notes": notes, "Patterns": len(patterns), "Open suggestions": len(proposed)}
    lines = ["# Memory", "", *(f"- {name}: {count}" for name, count in counts.items()), "", "## Patterns", ""]
    lines += [f"- [{p.id}]({PATTERNS}/{p.signature}.md): {plain(p.finding)}" for p in patterns[:_LISTED]]
    lines += ["", "## Suggestions", ""]
    lines += [f"- [{a.id}]({SUGGESTIONS}/{a.id}.md): {plain(a.rationale)}" for a in proposed[:_LISTED]]
    return "\n".join(lines)
