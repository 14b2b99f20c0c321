"""Questions to the index. Only this module and `indexing` know its tables."""

import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from gkgate.memory.events import Event, History, histories
from gkgate.memory.fields import Fields
from gkgate.memory.notes import MEMORY_DIR, Note

MAX_SHARERS = 20  # a source or path that more notes share says nothing about any two of them

_CURRENT = "state = 'live' AND coalesce(starts <= :now, 1) AND coalesce(ends > :now, 1)"
_ROWS = "(SELECT value FROM json_each(:rows))"


class Entry(NamedTuple):
    row: int
    note: Note
    state: str  # live, expired, superseded, or pending until its valid_from
    superseded_by: str | None


class Malformed(NamedTuple):
    file: str
    reason: str


class Candidate(NamedTuple):
    row: int
    id: str
    position: int | None
    created: float
    salience: float
    length: int
    fields: Fields


class Index:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.now = time.time()

    def _ask(self, query: str, rows: Iterable[int] = (), **values: Any) -> sqlite3.Cursor:
        return self._db.execute(query, {"now": self.now, "rows": json.dumps(list(rows)), **values})

    @cached_property
    def malformed(self) -> list[Malformed]:
        found = self._ask("SELECT name, problem FROM files WHERE problem IS NOT NULL")
        return sorted(Malformed(f"{MEMORY_DIR}/{os.fsdecode(name)}", problem) for name, problem in found)

    def events(self) -> list[Event]:
        return list(map(Event._make, self._ask("SELECT id, action, at, number FROM events")))

    @cached_property
    def histories(self) -> defaultdict[str, History]:
        return histories(self.events())

    def _entries(self, condition: str, rows: Iterable[int] = (), **values: Any) -> list[Entry]:
        state = f"CASE WHEN state != 'live' OR {_CURRENT} THEN state WHEN ends <= :now THEN 'expired' END"
        query = f"""
            SELECT row, name, fields, body, coalesce({state}, 'pending'), successor
            FROM notes JOIN texts USING (row) WHERE state != 'copy' AND {condition} ORDER BY created, name
        """
        return [
            Entry(
                row,
                note := Note(name, json.loads(fields), body),
                state,
                new or note.fields.get("superseded_by"),
            )
            for row, name, fields, body, state, new in self._ask(query, rows, **values)
        ]

    def entries(self) -> list[Entry]:
        """Every note, oldest first."""
        return self._entries("1")

    def at(self, rows: Iterable[int]) -> dict[int, Entry]:
        return {entry.row: entry for entry in self._entries(f"row IN {_ROWS}", rows)}

    def having(self, kind: str, key: str) -> list[Entry]:
        """The notes with this `id` or `source`, oldest first."""
        return self._entries(
            "row IN (SELECT row FROM links WHERE kind = :kind AND key = :key)", kind=kind, key=key
        )

    def derived(self) -> list[Entry]:
        return self._entries("derived")

    def ids(self) -> list[str]:
        return [id for (id,) in self._ask("SELECT DISTINCT id FROM notes")]

    def about_code(self) -> Iterator[tuple[int, list[str]]]:
        """The current notes that name paths."""
        found = self._ask(f"SELECT row, paths FROM notes WHERE paths != '' AND {_CURRENT}")
        return ((row, paths.split("\n")) for row, paths in found)

    def linked(self, row: int) -> list[tuple[int, str]]:
        """The current notes linked with this one, as row and id; those joined by `[[id]]` come first."""
        found: dict[int, str] = {}
        keys = self._ask("SELECT kind, key FROM links WHERE row = :row ORDER BY kind DESC, key", row=row)
        for kind, key in sorted(keys, key=lambda pair: pair[0] not in ("to", "id")):
            shared = kind in ("source", "path")
            others = self._ask(
                f"SELECT row, id FROM links JOIN notes USING (row) WHERE kind = :kind AND key = :key "
                f"AND {_CURRENT} LIMIT :limit",
                kind={"to": "id", "id": "to"}.get(kind, kind),
                key=key,
                limit=MAX_SHARERS + 1 if shared else -1,
            ).fetchall()
            if not shared or len(others) <= MAX_SHARERS:
                found.update(sorted(others, key=lambda other: other[1]))
        return [other for other in found.items() if other[0] != row]

    def body_terms(self, row: int) -> list[str]:
        body: str = self._db.execute("SELECT body FROM search WHERE rowid = ?", (row,)).fetchone()[0]
        return body.split()

    def size(self) -> tuple[int, float]:
        """How many notes there are, and their mean length in terms."""
        count, length = self._ask("SELECT count(*), avg(length) FROM notes").fetchone()
        return count, length or 1

    def frequencies(self, first: str, last: str) -> dict[str, int]:
        """In how many notes each term from `first` to `last` stands."""
        query = "SELECT term, doc FROM vocabulary WHERE term >= :first AND term <= :last"
        return dict(self._ask(query, first=first, last=last))

    def best_matches(self, terms: Iterable[str], limit: int, among: Iterable[int] | None) -> list[int]:
        """Current notes that hold any of the terms, by FTS5's own BM25 times the weight of salience."""
        query = f"""
            SELECT row FROM search CROSS JOIN notes ON row = search.rowid
            WHERE search MATCH :terms AND {_CURRENT} AND {"1" if among is None else f"+row IN {_ROWS}"}
            ORDER BY bm25(search, 2, 2, 1, 1, 0, 1) * (0.5 + min(salience, 1)), created DESC, id LIMIT :limit
        """
        match = " OR ".join(f'"{term}"' for term in terms)
        return [row for (row,) in self._ask(query, among or (), terms=match, limit=limit)] if match else []

    def with_neighbours(self, rows: list[int], reach: int) -> list[Candidate]:
        """These notes, and the current ones within `reach` of them in a thread."""
        query = f"""
            SELECT row, id, position, created, salience, length, search.*
            FROM notes CROSS JOIN search ON search.rowid = row WHERE {_CURRENT} AND row IN (
                SELECT value FROM json_each(:rows) UNION
                SELECT near.row FROM notes AS hit CROSS JOIN notes AS near WHERE hit.row IN {_ROWS}
                AND near.position BETWEEN hit.position - :reach AND hit.position + :reach
            )
        """
        return [
            Candidate._make((*row[:6], Fields._make(row[6:]))) for row in self._ask(query, rows, reach=reach)
        ]
