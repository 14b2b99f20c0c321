"""Consolidation: patterns, suggestions, links and an overview, from the ended runs and the notes."""

import json
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.clock import iso
from gkgate.base.errors import GkError, did_you_mean
from gkgate.base.files import MIB, Disk, create, write_atomic
from gkgate.git.process import tracked
from gkgate.git.project import local_dir, own_folder
from gkgate.memory.index import Malformed, NoteIndex, with_index
from gkgate.memory.note_events import NoteEvent, NoteHistory, save_events
from gkgate.memory.notes import MEMORY_DIR, PATTERNS, SUGGESTIONS, Note, parse_note, render
from gkgate.memory.patterns import Advice, RunPattern, find_patterns, past_runs

GENERATOR = "process:gk-memory-consolidate"
OVERVIEW = "index.md"
LINKS = ".links.json"
OVERVIEW_MARK = "<!-- Derived by `gk memory consolidate`; edits are lost. -->"

_IGNORE = f"# Written by gk for this checkout.\n/.gitignore\n/{OVERVIEW}\n/{LINKS}\n.gk-*.tmp\n".encode()
_LISTED = 20
_URGENCY = {"review-failure": 0, "materialize-template": 1}
_MAX_BYTES = 256 * MIB


def is_generated(note: Note) -> bool:
    return bool(note.fields.get("generated", {}).get("by") == GENERATOR)


class DerivedFiles:
    """Writes the derived files, which git ignores and which never replace a file that is not gk's."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.left_alone: list[str] = []
        self._folder = own_folder(root, MEMORY_DIR)
        self._disk = Disk(root)
        # Rewriting a tracked file would conflict with every other branch that does.
        names = (PATTERNS, SUGGESTIONS, OVERVIEW, LINKS)
        self._tracked = set(tracked(root, *(f"{MEMORY_DIR}/{name}" for name in names)))

    def _read(self, name: str) -> bytes | None:
        return self._disk.read(f"{MEMORY_DIR}/{name}", _MAX_BYTES)

    def _may_change(self, name: str, ours: bool) -> bool:
        path = f"{MEMORY_DIR}/{name}"
        if path in self._tracked or not ours:
            self.left_alone.append(path)
            return False
        return True

    def _write(self, name: str, data: bytes, old: bytes | None, ours: bool) -> None:
        if data != old and self._may_change(name, ours):
            if "/" in name:
                local_dir(self.root, f"memory/{name.partition('/')[0]}")
            else:
                create(self._folder / ".gitignore", _IGNORE)
            write_atomic(self._folder / name, data)

    def write_note(self, name: str, fields: dict[str, Any], body: str) -> None:
        """NoteTerms that someone added to the old file stay."""
        old = self._read(name)
        try:
            note = parse_note(name, old or b"")
        except GkError:  # an absent or damaged file is simply derived again
            self._write(name, render(fields, body), old, ours=True)
            return
        defaults = parse_note(name, b"text").fields
        replaced = {*fields, "dismissed_at"}
        kept = {k: v for k, v in note.fields.items() if k not in replaced and v != defaults.get(k)}
        self._write(name, render(fields | kept, body), old, ours=is_generated(note))

    def remove(self, note: Note) -> bool:
        if not is_generated(note) or not self._may_change(note.name, ours=True):
            return False
        (self._folder / note.name).unlink(missing_ok=True)
        return True

    def write_links(self, generated_at: str, links: dict[str, list[str]]) -> None:
        text = json.dumps(
            {"version": 1, "generated_at": generated_at, "links": links}, indent=1, sort_keys=True
        )
        self._write(LINKS, f"{text}\n".encode(), self._read(LINKS), True)

    def write_overview(self, text: str) -> None:
        old = self._read(OVERVIEW)
        ours = old is None or old.startswith(OVERVIEW_MARK.encode())
        self._write(OVERVIEW, f"{OVERVIEW_MARK}\n{text}\n".encode(), old, ours)


class Consolidated(NamedTuple):
    runs: int
    patterns: int
    suggestions: int
    links: int
    pruned: int
    left_alone: list[str]
    malformed: list[Malformed]


def consolidate(root: Path) -> Consolidated:
    runs = past_runs(root)
    derived = DerivedFiles(root)
    patterns = find_patterns(runs, time.time())
    proposed, pruned = write_findings(derived, patterns)
    notes, links, malformed = with_index(root, _survey)
    if runs or notes:
        times = [run.ended for run in runs] + [note.created or 0 for note in notes]
        derived.write_links(iso(max(0, *times)), links)
        derived.write_overview(_overview(len(runs), sum(not n.is_derived for n in notes), patterns, proposed))
    advised = sum(pattern.advice is not None for pattern in patterns)
    pairs = sum(map(len, links.values())) // 2
    return Consolidated(len(runs), len(patterns), advised, pairs, pruned, derived.left_alone, malformed)


def write_findings(derived: DerivedFiles, patterns: list[RunPattern]) -> tuple[list[Advice], int]:
    """Bring patterns/ and suggestions/ up to date. Gives the open suggestions, and how many files went."""
    entries, past = with_index(derived.root, lambda index: (index.derived(), index.histories))
    old = {entry.note.name: entry.note for entry in entries}
    # A dismissal that only GraphKit's file or an edit holds must outlive that file.
    adopted = [
        NoteEvent(note.id, "dismissed", time.time())
        for note in old.values()
        if note.fields.get("status") == "dismissed" and not (past[note.id].dismissed or _shows_event(note))
    ]
    save_events(derived.root, adopted)
    for event in adopted:
        past[event.id] = past[event.id].after(event)
    proposed = []
    for pattern in patterns:
        name = f"{PATTERNS}/{pattern.signature}.md"
        old.pop(name, None)
        derived.write_note(name, _pattern_fields(pattern), pattern.finding)
        advice = pattern.advice
        if advice:
            name = f"{SUGGESTIONS}/{advice.id}.md"
            fields = _suggestion_fields(pattern, advice, old.pop(name, None), past[advice.id])
            derived.write_note(name, fields, f"{advice.rationale}\n\nBased on [[{pattern.id}]].")
            if fields["status"] == "proposed":
                proposed.append(advice)
    return proposed, sum(map(derived.remove, old.values()))


def _shows_event(note: Note) -> bool:
    """Whether the file says "dismissed" only because an event did, maybe on another branch."""
    return "version" in note.fields and "dismissed_at" in note.fields


def status_of(note: Note | None, past: NoteHistory) -> str:
    if past.dismissed:
        return "dismissed"
    return "proposed" if note is None or _shows_event(note) else note.fields.get("status", "proposed")


def _fields(note_id: str, note_type: str, pattern: RunPattern) -> dict[str, Any]:
    generated = {"by": GENERATOR, "at": iso(pattern.runs[-1].ended)}
    return {
        "version": 1,
        "id": note_id,
        "type": note_type,
        "salience": pattern.salience,
        "generated": generated,
    }


def _pattern_fields(pattern: RunPattern) -> dict[str, Any]:
    return _fields(pattern.id, "pattern", pattern) | {
        "kind": pattern.kind,
        "label": pattern.label,
        "members": list(pattern.members),
        "runs": [run.id for run in pattern.runs[-_LISTED:]],
        "count": len(pattern.runs),
        "last_seen": iso(pattern.runs[-1].ended),
        "signature": pattern.signature,
    }


def _suggestion_fields(
    pattern: RunPattern, advice: Advice, old: Note | None, past: NoteHistory
) -> dict[str, Any]:
    fields = _fields(advice.id, "suggestion", pattern) | {
        "action": advice.action,
        "rationale": advice.rationale,
        "based_on": [pattern.id],
        "status": status_of(old, past),
    }
    if past.dismissed:
        fields["dismissed_at"] = iso(past.dismissed)
    return fields


def _survey(index: NoteIndex) -> tuple[list[Note], dict[str, list[str]], list[Malformed]]:
    live = [entry for entry in index.entries() if entry.state == "live"]
    links = {note.id: sorted({other for _, other in index.linked(row)}) for row, note, *_ in live}
    return (
        [entry.note for entry in live],
        {id: others for id, others in links.items() if others},
        index.malformed,
    )


def _overview(runs: int, notes: int, patterns: list[RunPattern], proposed: list[Advice]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[\\*_<>\[\]&]", r"\\\g<0>", " ".join(text.split()))

    counts = {"Runs": runs, "Notes": notes, "Patterns": len(patterns), "Open suggestions": len(proposed)}
    lines = ["# Memory", "", *(f"- {name}: {count}" for name, count in counts.items()), "", "## Patterns", ""]
    lines += [f"- [{p.id}]({PATTERNS}/{p.signature}.md): {plain(p.finding)}" for p in patterns[:_LISTED]]
    lines += ["", "## Suggestions", ""]
    lines += [f"- [{a.id}]({SUGGESTIONS}/{a.id}.md): {plain(a.rationale)}" for a in proposed[:_LISTED]]
    return "\n".join(lines)


class Suggestion(NamedTuple):
    id: str
    file: str
    action: str
    rationale: str
    based_on: Any
    status: str
    salience: float


def suggestions(root: Path) -> list[Suggestion]:
    """Strongest first. They are derived anew, since a clone or a merge brings runs but no suggestions."""
    runs = past_runs(root)
    if runs:
        write_findings(DerivedFiles(root), find_patterns(runs, time.time()))
    entries, past = with_index(root, lambda index: (index.derived(), index.histories))
    found = [
        Suggestion(
            note.id,
            note.file,
            str(note.fields.get("action", "")),
            str(note.fields.get("rationale", note.summary(200))),
            note.fields.get("based_on", []),
            status_of(note, past[note.id]),
            note.fields["salience"],
        )
        for _, note, *_ in entries
        if note.name.startswith(f"{SUGGESTIONS}/")
    ]
    return sorted(found, key=lambda one: (-one.salience, _URGENCY.get(one.action, 2), one.id))


def dismiss(root: Path, suggestion_id: str) -> None:
    known = {found.id: found for found in suggestions(root)}
    if suggestion_id not in known:
        hint = did_you_mean(suggestion_id, known, "`gk suggest` shows the ids")
        raise GkError("SUGGESTION_NOT_FOUND", f"there is no suggestion '{suggestion_id[:100]}'", hint)
    if known[suggestion_id].status != "dismissed":
        save_events(root, [NoteEvent(suggestion_id, "dismissed", time.time())])
        suggestions(root)  # so that its file says so too
