"""Recall: the notes that best fit a query or the current change."""

import time
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gkgate.memory.index import Malformed, NoteIndex, with_index
from gkgate.memory.note_events import journal_uses
from gkgate.memory.notes import Note
from gkgate.memory.search import Scored, by_salience, rank

if TYPE_CHECKING:
    from gkgate.memory.code import WorkingCode

STALE = 0.5
LINKED = 0.5
_LINE = 600
_TEXT = 4000


class Hit(NamedTuple):
    note: Note
    why: Scored
    changed_paths: list[str]
    linked_from: str | None = None

    @property
    def id(self) -> str:
        return self.note.id

    @property
    def file(self) -> str:
        return self.note.file

    @property
    def text(self) -> str:
        return self.note.body

    @property
    def stale(self) -> bool:
        return bool(self.changed_paths)

    def line(self) -> str:
        """For a prompt."""
        line = f"[{self.id}] {self.note.summary(_LINE)}"
        if self.stale:
            line += f" (may be out of date: {', '.join(self.changed_paths)} changed since)"
        return line

    def to_json(self, explain: bool = False) -> dict[str, Any]:
        data = {
            "id": self.id,
            "file": self.file,
            "salience": self.note.fields["salience"],
            "linked": self.linked_from is not None,
            "score": round(self.why.score, 4),
            "text": self.text[:_TEXT],
            "truncated": len(self.text) > _TEXT,
            "tags": self.note.fields["tags"],
            "paths": self.note.fields["paths"],
            "stale": self.stale,
            "changed_paths": self.changed_paths,
        }
        if explain:
            data["explain"] = {"parts": self.why.parts, "factors": self.why.factors}
        return data


class Recalled(NamedTuple):
    hits: list[Hit]
    malformed: list[Malformed]


def recall(root: Path, query: str, limit: int, changed: bool = False, base: str | None = None) -> Recalled:
    """With `changed`, only notes on files of the current change, which the query then need not narrow."""
    search = _Search(root, limit)
    files = search.code.current_change(base) if changed else None
    recalled = with_index(root, lambda index: Recalled(search.run(index, query, files), index.malformed))
    with suppress(OSError):  # a read-only checkout still answers
        journal_uses(root, [hit.id for hit in recalled.hits if not hit.note.is_derived], time.time())
    return recalled


class _Search:
    def __init__(self, root: Path, limit: int) -> None:
        self.root = root
        self.limit = limit

    @cached_property
    def code(self) -> "WorkingCode":
        from gkgate.memory.code import WorkingCode  # loads pygit2, which only notes on code need

        return WorkingCode(self.root)

    def run(self, index: NoteIndex, query: str, files: list[str] | None) -> list[Hit]:
        depth = self.limit + 100  # room for stale notes to sink
        if files is None:
            hits = self._best(index, rank(index, query, depth))
            return hits + self._linked(index, hits)
        touched = _touched(index, files)
        if query.strip():
            return self._best(index, rank(index, query, depth, set(touched)))
        scored = [
            by_salience(row, {"(changed files)": touched[row]}, note.fields["salience"])
            for row, note, *_ in reversed(index.at(touched).values())
        ]
        return self._best(index, sorted(scored, key=lambda found: -found.score))

    def _hit(self, note: Note, why: Scored, linked_from: str | None = None) -> Hit:
        if note.fields["fingerprints"]:
            changed = self.code.changed_under(note)
        else:
            changed = []
        return Hit(note, why.times("code changed", STALE) if changed else why, changed, linked_from)

    def _best(self, index: NoteIndex, scored: list[Scored]) -> list[Hit]:
        """Staleness only lowers a score, so git is asked only about notes that could still make the list."""
        entries = index.at(found.row for found in scored)
        hits: list[Hit] = []
        for found in scored:
            if len(hits) == self.limit and found.score <= hits[-1].why.score:
                break
            hits.append(self._hit(entries[found.row].note, found))
            if len(hits) >= self.limit:
                hits = sorted(hits, key=lambda hit: -hit.why.score)[: self.limit]
        return sorted(hits, key=lambda hit: -hit.why.score)

    def _linked(self, index: NoteIndex, hits: list[Hit]) -> list[Hit]:
        """Linked notes take the places that are left."""
        taken = {hit.why.row for hit in hits}
        origins: dict[int, Hit] = {}
        free = self.limit - len(hits)
        for hit in hits:
            if len(origins) >= free:
                break
            for row, _ in index.linked(hit.why.row):
                if row not in taken:
                    origins.setdefault(row, hit)
        rows = list(origins)[:free]
        entries = index.at(rows)
        linked = []
        for row in rows:
            origin = origins[row].id
            why = Scored(row, {f"(linked with {origin})": hits[-1].why.score}, {"link": LINKED})
            linked.append(self._hit(entries[row].note, why, origin))
        return linked


def _touched(index: NoteIndex, files: list[str]) -> dict[int, float]:
    """Notes whose paths hold a changed file. One that names the very file beats one that names a folder."""
    from gkgate.memory.code import scope_of

    named = set(files)
    folders = {file[:end] for file in files for end, char in enumerate(file) if char == "/"}

    @cache
    def weight(path: str) -> float:
        plain = path.removeprefix("./").strip("/")
        if plain in named:
            return 3.0
        if "*" in path or "?" in path or plain in ("", "."):
            return float(any(map(scope_of([path]).holds, files)))
        return float(plain in folders)

    weights = {row: sum(map(weight, paths)) for row, paths in index.about_code()}
    return {row: total for row, total in weights.items() if total}
