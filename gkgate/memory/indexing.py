"""Bringing the index up to date: read the files that changed, then settle which notes are current."""

import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.memory.events import MAX_EVENT_BYTES, parse_events
from gkgate.memory.fields import Fields, fields_of, link_keys
from gkgate.memory.folder import Stamp, is_event_file
from gkgate.memory.index import Index
from gkgate.memory.notes import MAX_NOTE_BYTES, MEMORY_DIR, Note, malformed, parse_note
from gkgate.memory.threads import positions

_TABLES = f"""
    CREATE TABLE IF NOT EXISTS files (row INTEGER PRIMARY KEY, name BLOB, stamp INTEGER, problem TEXT);
    CREATE INDEX IF NOT EXISTS problems ON files (problem) WHERE problem IS NOT NULL;
    CREATE TABLE IF NOT EXISTS texts (row INTEGER PRIMARY KEY, name, fields, body);
    CREATE TABLE IF NOT EXISTS notes (
        row INTEGER PRIMARY KEY, id, digest, created, declared, supersedes, derived,
        starts, ends, salience, length, paths, state, successor, position
    );
    CREATE INDEX IF NOT EXISTS notes_by_position ON notes (position);
    CREATE TABLE IF NOT EXISTS events (row, id, action, at, number);
    CREATE INDEX IF NOT EXISTS events_by_row ON events (row);
    CREATE TABLE IF NOT EXISTS links (kind, key, row, PRIMARY KEY (kind, key, row)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS links_by_row ON links (row);
    CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5({", ".join(Fields._fields)},
        tokenize = "ascii tokenchars '@'");
    CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab(search, row);
"""


def update(db: sqlite3.Connection, root: Path, files: dict[str, Stamp], now: int) -> bool:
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
    unread, gone = dict(stamps), []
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


def _is_racy(stamp: Stamp, now: int) -> bool:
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
    fields, searched = note.fields, fields_of(note)
    declared = "live"
    if "superseded_by" in fields:
        declared = "superseded"
    elif fields["expired"] or fields.get("status") in ("deprecated", "dismissed"):
        declared = "expired"
    # A derived note's salience is a count of runs; however high, it must not outrank what was written down.
    salience = float(fields["salience"])
    salience = salience / (1 + salience) / 2 if note.is_derived else salience
    facts = (
        *(row, note.id, hashlib.sha1(note.body.encode()).digest(), note.created or 0, declared),
        *("\n".join(fields["supersedes"]), note.is_derived, note.time("valid_from")),
        None if fields["expired"] else note.time("valid_to"),  # GraphKit's decay sets it; `touch` undoes both
        *(salience, searched.body.count(" ") + 1, "\n".join(fields["paths"])),
    )
    db.execute(f"INSERT INTO notes VALUES ({'?, ' * len(facts)} NULL, NULL, NULL)", facts)
    db.execute("INSERT INTO texts VALUES (?, ?, ?, ?)", (row, note.name, json.dumps(fields), note.body))
    db.execute(
        f"INSERT INTO search (rowid, {', '.join(Fields._fields)}) VALUES (?{', ?' * 6})", (row, *searched)
    )
    db.executemany("INSERT INTO links VALUES (?, ?, ?)", [(*key, row) for key in link_keys(note)])


class _Facts(NamedTuple):
    row: int
    id: str
    digest: bytes
    created: float
    declared: str
    supersedes: str
    derived: bool
    state: str | None
    successor: str | None
    position: int | None


def _settle(db: sqlite3.Connection) -> None:
    """Give each note the state and the position that follow from all files together."""
    index = Index(db)
    query = f"SELECT {', '.join(_Facts._fields)} FROM notes JOIN files USING (row) ORDER BY created, name"
    notes = list(map(_Facts._make, db.execute(query)))
    # Two branches may each have captured one fact: the newest copy speaks for all.
    newest = {(note.id, note.digest): note for note in notes}
    restated = {note.id: note.created for note in notes if note.supersedes}
    successors = defaultdict(list)
    for note in notes:
        for old in filter(None, note.supersedes.split("\n")):
            successors[old].append(note)
    states: dict[int, tuple[str, str | None]] = {note.row: ("copy", None) for note in notes}
    for note in newest.values():
        # A text that comes back, itself superseding what had replaced it, is current again.
        later = [
            new.id
            for new in successors.get(note.id, ())
            if new.id != note.id and not restated.get(note.id, 0) > new.created > 0
        ]
        past = index.histories.get(note.id)
        if later or note.declared == "superseded":
            state = "superseded"
        elif past and (past.hides or past.dismissed):
            state = "expired"
        else:
            state = "live" if past and past.restored_turn else note.declared
        states[note.row] = state, later[-1] if later else None
    live = [(n.created, n.id, n.row) for n in notes if states[n.row][0] == "live" and not n.derived]
    placed = positions(live, index.body_terms)
    db.executemany(
        "UPDATE notes SET state = ?, successor = ?, position = ? WHERE row = ?",
        [
            (*settled, note.row)
            for note in notes
            if (settled := (*states[note.row], placed.get(note.row))) != note[-3:]
        ],
    )
