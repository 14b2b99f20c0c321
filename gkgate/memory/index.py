"""The SQLite index of the memory folder: a cache that is checked against the files before every use.

Only this module and `indexing` know its tables.
"""

import json
import os
import sqlite3
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import Stemmer  # type: ignore[import-not-found]

from gkgate import __version__
from gkgate.base.errors import GkError
from gkgate.base.files import inside, locked, read_file, write_atomic
from gkgate.git.project import local_dir
from gkgate.memory.note_events import NoteEvent, NoteHistory, histories
from gkgate.memory.notes import EVENTS, MEMORY_DIR, Note

T = TypeVar("T")
FileStamp = tuple[int, int, int, int]
MAX_SHARERS = 20  # a source or path that more notes share says nothing about any two of them

_FORMAT = 2  # raise it when tables or terms change
_NOT_NOTES = ("index.md", "log.md")
_NO_STAMP = (0, 0, 0, 0)
_CURRENT = "state = 'live' AND coalesce(starts <= :now, 1) AND coalesce(ends > :now, 1)"
_STATE_NOW = f"""
    CASE WHEN state != 'live' OR {_CURRENT} THEN state WHEN ends <= :now THEN 'expired' ELSE 'pending' END
"""
_ROWS = "(SELECT value FROM json_each(:rows))"


class IndexedNote(NamedTuple):
    row: int
    note: Note
    state: str  # live, expired, superseded, or pending until its valid_from
    superseded_by: str | None


class Malformed(NamedTuple):
    file: str
    reason: str


class NoteTerms(NamedTuple):
    """A note as recall sees it. Each field is terms with a space between them."""

    heading: str  # title, headings and tags
    place: str  # id, source and paths
    body: str


class Candidate(NamedTuple):
    row: int
    salience: float
    length: int
    terms: NoteTerms


class NoteIndex:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.now = time.time()

    def _ask(self, query: str, rows: Iterable[int] = (), **values: Any) -> sqlite3.Cursor:
        return self._db.execute(query, {"now": self.now, "rows": json.dumps(list(rows)), **values})

    @cached_property
    def malformed(self) -> list[Malformed]:
        found = self._ask("SELECT name, problem FROM files WHERE problem IS NOT NULL")
        return sorted(Malformed(f"{MEMORY_DIR}/{os.fsdecode(name)}", problem) for name, problem in found)

    def events(self) -> list[NoteEvent]:
        return list(map(NoteEvent._make, self._ask("SELECT id, action, at, number FROM events")))

    @cached_property
    def histories(self) -> defaultdict[str, NoteHistory]:
        return histories(self.events())

    def _entries(self, condition: str, rows: Iterable[int] = (), **values: Any) -> list[IndexedNote]:
        query = f"""
            SELECT row, name, fields, body, {_STATE_NOW}, successor
            FROM notes JOIN texts USING (row) WHERE state != 'copy' AND {condition} ORDER BY created, name
        """
        found = []
        for row, name, fields, body, state, successor in self._ask(query, rows, **values):
            note = Note(name, json.loads(fields), body)
            found.append(IndexedNote(row, note, state, successor or note.fields.get("superseded_by")))
        return found

    def entries(self) -> list[IndexedNote]:
        """Every note, oldest first."""
        return self._entries("1")

    def at(self, rows: Iterable[int]) -> dict[int, IndexedNote]:
        return {entry.row: entry for entry in self._entries(f"row IN {_ROWS}", rows)}

    def having(self, kind: str, key: str) -> list[IndexedNote]:
        """The notes with this `id` or `source`, oldest first."""
        return self._entries(
            "row IN (SELECT row FROM links WHERE kind = :kind AND key = :key)", kind=kind, key=key
        )

    def derived(self) -> list[IndexedNote]:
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

    def size(self) -> tuple[int, float]:
        """How many notes there are, and their mean length in terms."""
        count, length = self._ask("SELECT count(*), avg(length) FROM notes").fetchone()
        return count, length or 1

    def frequencies(self, first: str, last: str) -> dict[str, int]:
        """In how many notes each term from `first` to `last` stands."""
        query = "SELECT term, doc FROM vocabulary WHERE term >= :first AND term <= :last"
        return dict(self._ask(query, first=first, last=last))

    def candidates(self, terms: Iterable[str], limit: int, among: Iterable[int] | None) -> list[Candidate]:
        """The current notes that hold any of the terms and rank best by FTS5's own BM25; newest first."""
        match = " OR ".join(f'"{term}"' for term in terms)
        if not match:
            return []
        wanted = "1" if among is None else f"+row IN {_ROWS}"  # the + keeps SQLite from searching row by row
        query = f"""
            SELECT row, salience, length, search.* FROM (
                SELECT row, salience, length, created, id FROM search CROSS JOIN notes ON row = search.rowid
                WHERE search MATCH :terms AND {_CURRENT} AND {wanted}
                ORDER BY bm25(search, 2, 1, 1) * (0.5 + min(salience, 1)), created DESC, id LIMIT :limit
            ) CROSS JOIN search ON search.rowid = row ORDER BY created DESC, id
        """
        found = self._ask(query, among or (), terms=match, limit=limit)
        return [Candidate(row, salience, length, NoteTerms(*rest)) for row, salience, length, *rest in found]


def with_index(root: Path, work: Callable[[NoteIndex], T]) -> T:
    """Run `work`, which only reads, on an index that matches the files as they are now."""
    now = time.time_ns()
    files = scan(root)
    if files:
        for trust in (True, False):
            # A damaged cache is built again; where none can be written, the index lives in memory.
            with suppress(sqlite3.DatabaseError, _NoCache):
                return _from_disk(root, files, now, work, trust)
    with closing(sqlite3.connect(":memory:")) as db:
        _update(db, root, files, now)
        return work(NoteIndex(db))


class _NoCache(Exception):
    pass


def _from_disk(
    root: Path, files: dict[str, FileStamp], now: int, work: Callable[[NoteIndex], T], trust: bool
) -> T:
    """A seal beside the database holds the stamps of both it and the notes, as gk last left them."""
    try:
        folder = local_dir(root, "cache/memory")
    except (OSError, GkError) as error:
        raise _NoCache from error
    database = folder / "index.db"
    seal = folder / "seal"
    state = f"{hash(tuple(files.values()))} {zlib.crc32(os.fsencode('/'.join(files)))}"
    with locked(folder):
        try:
            sealed = (read_file(seal, 1024, seal.name) or b"").decode(errors="replace")
            sealed_identity, _, sealed_state = sealed.partition("\n")
            if not trust or sealed_identity != _identity(database):
                sealed_state = ""
                for path in (seal, database, folder / "index.db-journal"):
                    path.unlink(missing_ok=True)
        except (OSError, GkError) as error:
            raise _NoCache from error
        with closing(sqlite3.connect(database)) as db:
            if sealed_state != state:
                settled = _update(db, root, files, now)
                with suppress(OSError):  # unsealed, it is built again next time
                    write_atomic(seal, f"{_identity(database)}\n{state if settled else ''}".encode())
            return work(NoteIndex(db))


def _update(db: sqlite3.Connection, root: Path, files: dict[str, FileStamp], now: int) -> bool:
    from gkgate.memory.indexing import update  # most recalls find the cache up to date

    return update(db, root, files, now)


def _identity(database: Path) -> str:
    stamp = stamp_of(database.lstat()) if os.path.lexists(database) else None
    return f"{_FORMAT} {__version__} {Stemmer.version()} {stamp}"


def stamp_of(status: os.stat_result) -> FileStamp:
    """Changes with any write: a program can put back a file's mtime, but not its ctime."""
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def scan(root: Path) -> dict[str, FileStamp]:
    """Notes at the top and one folder down, and event files, by their path in the memory folder."""
    found: dict[str, FileStamp] = {}
    if os.path.lexists(root / MEMORY_DIR):
        for folder in _scan_folder(root, "", found):
            _scan_folder(root, f"{folder}/", found)
    return found


def is_event_file(name: str) -> bool:
    return name.endswith(".json")


def _scan_folder(root: Path, prefix: str, found: dict[str, FileStamp]) -> list[str]:
    """Add one folder's files to `found`, and return the folders in it."""
    endings = (".md", ".json") if prefix == f"{EVENTS}/" else (".md",)
    folders = []
    try:
        # Through a descriptor, each stat looks up one name instead of a whole path.
        descriptor = os.open(inside(root, f"{MEMORY_DIR}/{prefix}"), os.O_RDONLY | os.O_DIRECTORY)
        try:
            for entry in os.scandir(descriptor):
                name = entry.name
                if name[0] == "." or name in _NOT_NOTES:
                    continue
                if name.endswith(endings):
                    try:
                        found[prefix + name] = stamp_of(entry.stat())
                    except OSError:  # reading it will name the cause
                        found[prefix + name] = _NO_STAMP
                elif entry.is_dir():
                    folders.append(name)
        finally:
            os.close(descriptor)
    except OSError as error:
        message = f"cannot read the folder {MEMORY_DIR}/{prefix}: {error.strerror}"
        raise GkError("MEMORY_DIR_UNREADABLE", message, "make it a folder that you may read") from error
    return folders
