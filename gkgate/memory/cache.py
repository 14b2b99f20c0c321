"""The SQLite cache of the memory folder, which is checked against the files before every use."""

import os
import sqlite3
import time
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import Stemmer  # type: ignore[import-not-found]

from gkgate import __version__
from gkgate.base.errors import GkError
from gkgate.base.files import locked, read_file, write_atomic
from gkgate.git.project import local_dir
from gkgate.memory.folder import Stamp, scan, stamp_of
from gkgate.memory.index import Index

T = TypeVar("T")

_FORMAT = 1  # raise it when tables or terms change


def with_index(root: Path, work: Callable[[Index], T]) -> T:
    """Run `work`, which only reads, on an index that matches the files as they are now."""
    now = time.time_ns()
    files = scan(root)
    if files:
        for trust in (True, False):
            # A damaged cache is built again; where none can be written, the index lives in memory.
            with suppress(sqlite3.DatabaseError, _NoCache):
                return _from_disk(root, files, now, work, trust)
    from gkgate.memory.indexing import update

    with closing(sqlite3.connect(":memory:")) as db:
        update(db, root, files, now)
        return work(Index(db))


class _NoCache(Exception):
    pass


def _from_disk(root: Path, files: dict[str, Stamp], now: int, work: Callable[[Index], T], trust: bool) -> T:
    """A seal beside the database holds the stamps of both it and the notes, as gk last left them."""
    try:
        folder = local_dir(root, "cache/memory")
    except (OSError, GkError) as error:
        raise _NoCache from error
    database, seal = folder / "index.db", folder / "seal"
    state = f"{hash(tuple(files.values()))} {zlib.crc32(os.fsencode('/'.join(files)))}"
    with locked(folder):
        try:
            sealed = (read_file(seal, 1024, seal.name) or b"").decode(errors="replace").partition("\n")
            if not trust or sealed[0] != _identity(database):
                sealed = ("", "", "")
                for path in (seal, database, folder / "index.db-journal"):
                    path.unlink(missing_ok=True)
        except (OSError, GkError) as error:
            raise _NoCache from error
        with closing(sqlite3.connect(database)) as db:
            if sealed[2] != state:
                from gkgate.memory.indexing import update

                settled = update(db, root, files, now)
                with suppress(OSError):  # unsealed, it is built again next time
                    write_atomic(seal, f"{_identity(database)}\n{state if settled else ''}".encode())
            return work(Index(db))


def _identity(database: Path) -> str:
    stamp = stamp_of(database.lstat()) if os.path.lexists(database) else None
    return f"{_FORMAT} {__version__} {Stemmer.version()} {stamp}"
