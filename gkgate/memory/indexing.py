"""Bringing the index up to date: read the files that changed, then settle which notes are current."""

import hashlib
import json
import os
import re
import sqlite3
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.memory.index import FileStamp, NoteIndex, NoteTerms, is_event_file
from gkgate.memory.note_events import MAX_EVENT_BYTES, NoteHistory, parse_events
from gkgate.memory.notes import MAX_NOTE_BYTES, MEMORY_DIR, Note, malformed, parse_note
from gkgate.memory.search_terms import terms

_HEADING = re.compile(r"^#{1,6} (.*)", re.MULTILINE)
_SLASH_PATH = re.compile(r"(?<![\w./:-])(?:[\w.-]++/)+[\w.-]++")
_ID_HASH = re.compile(r"-[0-9a-f]{8}$")

_TABLES = f"""
    CREATE TABLE IF NOT EXISTS files (row INTEGER PRIMARY KEY, name BLOB, stamp INTEGER, problem TEXT);
    CREATE INDEX IF NOT EXISTS problems ON files (problem) WHERE problem IS NOT NULL;
    CREATE TABLE IF NOT EXISTS texts (row INTEGER PRIMARY KEY, name, fields, body);
    CREATE TABLE IF NOT EXISTS notes (
        row INTEGER PRIMARY KEY, id, digest, created, declared, supersedes, derived,
        starts, ends, salience, length, paths, state, successor
    );
    CREATE TABLE IF NOT EXISTS events (row, id, action, at, number);
    CREATE INDEX IF NOT EXISTS events_by_row ON events (row);
    CREATE TABLE IF NOT EXISTS links (kind, key, row, PRIMARY KEY (kind, key, row)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS links_by_row ON links (row);
    CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5({", ".join(NoteTerms._fields)}, tokenize = ascii);
    CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab(search, row);
"""


def update(db: sqlite3.Connection, root: Path, files: dict[str, FileStamp], now: int) -> bool:
    """Say whether every file's stamp can be relied on to show its next change."""
    try:
        db.executescript(_TABLES)
    except sqlite3.OperationalError as error:
        if "fts5" not in str(error):
            raise
        hint = "use a Python whose SQLite has it, such as one from python.org or uv"
        raise GkError("SQLITE_UNSUPPORTED", "memory needs SQLite's FTS5 extension", hint) from error
    db.execute("PRAGMA cache_size = -65536")  # KiB: a first indexing stays in memory until its commit
    stamps = {name: None if _is_racy(stamp, now) else hash(stamp) for name, stamp in files.items()}
    unread = dict(stamps)
    gone = []
    for row, name, stamp in db.execute("SELECT row, name, stamp FROM files"):
        if stamp is not None and stamps.get(os.fsdecode(name)) == stamp:
            del unread[os.fsdecode(name)]
        else:
            gone.append((row,))
    disk = Disk(root)
    with db:
        db.executemany("DELETE FROM search WHERE rowid = ?", gone)
        for table in ("files", "texts", "notes", "events", "links"):
            db.executemany(f"DELETE FROM {table} WHERE row = ?", gone)
        for name in sorted(unread):
            _add_file(db, disk, name, unread[name])
        _settle(db)
    return None not in stamps.values()


def _is_racy(stamp: FileStamp, now: int) -> bool:
    """A second write within one tick of the file system's clock would leave the stamp as it is."""
    tick = 20_000_000 if stamp[0] % 1_000_000_000 else 2_000_000_000
    return abs(now - stamp[0]) < tick


def _add_file(db: sqlite3.Connection, disk: Disk, name: str, stamp: int | None) -> None:
    row = db.execute("INSERT INTO files VALUES (NULL, ?, ?, NULL)", (os.fsencode(name), stamp)).lastrowid
    try:
        if not name.isprintable():
            raise malformed("its name is not printable UTF-8")
        raw = disk.read(f"{MEMORY_DIR}/{name}", MAX_EVENT_BYTES if is_event_file(name) else MAX_NOTE_BYTES)
        if raw is None:
            raise malformed("it is a link to nothing")
        if is_event_file(name):
            db.executemany(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?)", [(row, *e) for e in parse_events(raw)]
            )
        else:
            _add_note(db, row, parse_note(name, raw))
    except (GkError, OSError) as error:
        problem = error.strerror if isinstance(error, OSError) else error.message
        db.execute("UPDATE files SET problem = ? WHERE row = ?", (problem, row))


def _add_note(db: sqlite3.Connection, row: int | None, note: Note) -> None:
    fields = note.fields
    searched = _terms_of(note)
    salience = float(fields["salience"])
    if note.is_derived:
        # Its salience is a count of runs. However high, it must not outrank what was written down.
        salience = salience / (1 + salience) / 2
    columns = {
        "row": row,
        "id": note.id,
        "digest": hashlib.sha1(note.body.encode()).digest(),
        "created": note.created or 0,
        "declared": _declared_state(note),
        "supersedes": "\n".join(fields["supersedes"]),
        "derived": note.is_derived,
        "starts": note.time("valid_from"),
        # GraphKit's decay sets both `expired` and `valid_to`, and `touch` must undo both.
        "ends": None if fields["expired"] else note.time("valid_to"),
        "salience": salience,
        "length": searched.body.count(" ") + 1,
        "paths": "\n".join(fields["paths"]),
    }
    db.execute(f"INSERT INTO notes ({', '.join(columns)}) VALUES (:{', :'.join(columns)})", columns)
    db.execute("INSERT INTO texts VALUES (?, ?, ?, ?)", (row, note.name, json.dumps(fields), note.body))
    db.execute("INSERT INTO search (rowid, heading, place, body) VALUES (?, ?, ?, ?)", (row, *searched))
    db.executemany("INSERT INTO links VALUES (?, ?, ?)", [(*key, row) for key in _link_keys(note)])


def _declared_state(note: Note) -> str:
    if "superseded_by" in note.fields:
        return "superseded"
    if note.fields["expired"] or note.fields.get("status") in ("deprecated", "dismissed"):
        return "expired"
    return "live"


def _terms_of(note: Note) -> NoteTerms:
    def joined(*texts: str) -> str:
        return " ".join(terms(" ".join(texts)))

    fields = note.fields
    # An id that gk made from the note's first words says nothing new.
    name = "" if "version" in fields else _ID_HASH.sub("", note.id)
    return NoteTerms(
        heading=joined(fields.get("title", ""), *_HEADING.findall(note.body), *fields["tags"]),
        place=joined(name, fields.get("source", ""), *fields["paths"]),
        body=joined(note.body, str(fields.get("label", "")), str(fields.get("rationale", ""))),
    )


def _link_keys(note: Note) -> set[tuple[str, str]]:
    """Pairs of a kind and a key. A `to` links with an equal `id`; a `source` or `path` with its own kind."""
    keys = {("id", note.id)}
    keys.update(("to", target) for target in note.wikilinks)
    keys.update(("path", path) for path in note.fields["paths"])
    if "source" in note.fields:
        keys.add(("source", note.fields["source"]))
    if "/" in note.body:
        for found in _SLASH_PATH.findall(note.body):
            path = found.rstrip(".")
            if "." in path or path.count("/") > 1:  # unlike "and/or"
                keys.add(("path", path))
    return keys


class _NoteRow(NamedTuple):
    row: int
    id: str
    digest: bytes
    created: float
    declared: str
    supersedes: str
    state: str | None
    successor: str | None


def _settle(db: sqlite3.Connection) -> None:
    """Give each note the state that follows from all files together."""
    query = f"SELECT {', '.join(_NoteRow._fields)} FROM notes JOIN files USING (row) ORDER BY created, name"
    notes = list(map(_NoteRow._make, db.execute(query)))
    histories = NoteIndex(db).histories
    successors = _successors(notes)
    # Two branches may each have captured one fact: the newest copy speaks for all.
    newest = {(note.id, note.digest): note.row for note in notes}
    for note in notes:
        if newest[note.id, note.digest] != note.row:
            settled: tuple[str, str | None] = ("copy", None)
        elif note.id in successors:
            settled = ("superseded", successors[note.id])
        else:
            settled = (_state(note.declared, histories.get(note.id)), None)
        if settled != (note.state, note.successor):
            db.execute("UPDATE notes SET state = ?, successor = ? WHERE row = ?", (*settled, note.row))


def _successors(notes: list[_NoteRow]) -> dict[str, str]:
    """For the id of each superseded note, that of the newest note which supersedes it."""
    restated = {note.id: note.created for note in notes if note.supersedes}
    successors = {}
    for note in notes:
        for old in note.supersedes.splitlines():
            # A text that comes back, itself superseding what had replaced it, is current again.
            came_back = 0 < note.created < restated.get(old, 0)
            if old != note.id and not came_back:
                successors[old] = note.id
    return successors


def _state(declared: str, history: NoteHistory | None) -> str:
    if history is None or declared == "superseded":
        return declared
    if history.hides or history.dismissed:
        return "expired"
    return "live" if history.restored_turn else declared
