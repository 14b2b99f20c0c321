"""The folders in which scratch checkouts live between calls, so that a call only writes what differs.

They are in the system's temporary folder. Inside the user's checkout or home, test runners would pick up
the settings and `node_modules` of the folders above, and jest and vitest skip every path with `.git` in it.
"""

import fcntl
import hashlib
import itertools
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.base.files import locked
from gkgate.checkout.others import common_folder, names_in, real

KEPT_SLOTS = 6  # over all of a user's repositories, beside those in use
_IDLE = "idle"


def remove(path: str | Path) -> None:
    """Remove whatever is at `path`, even read-only folders, and never what a link leads to."""
    if os.path.islink(path) or os.path.isfile(path):
        os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.isdir(path):
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            remove(os.path.join(path, name))
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)


def _pool(top: Path) -> Path:
    temporary = real(tempfile.gettempdir())
    if temporary.is_relative_to(top) or {".git", "node_modules"} & set(temporary.parts):
        temporary = real("/tmp")
    pool = temporary / f"gk-scratch-{os.getuid()}"
    pool.mkdir(mode=0o700, exist_ok=True)
    status = pool.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        message = f"{pool} is not a private folder of yours, so gk will not run code in it"
        raise GkError("SCRATCH_FAILED", message, "remove it, or set TMPDIR to another folder")
    return pool


def _try_lock(slot: Path) -> int | None:
    descriptor = os.open(slot, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _drop_oldest(pool: Path) -> None:
    slots = sorted(pool.iterdir(), key=os.path.getmtime, reverse=True)
    for slot in slots[KEPT_SLOTS:]:
        lock = _try_lock(slot)
        if lock is not None:
            with suppress(OSError):
                remove(slot)
            os.close(lock)


@contextmanager
def claim_folder(top: Path) -> Iterator[Path]:
    """A folder for this caller alone: empty, or as the last call for the same repository left it."""
    pool = _pool(top)
    repository = hashlib.sha256(os.fsencode(common_folder(top))).hexdigest()[:12]
    with locked(pool):
        for number in itertools.count():
            slot = pool / f"{repository}-{number}"
            slot.mkdir(exist_ok=True)
            lock = _try_lock(slot)
            if lock is not None:
                break
        os.utime(slot)
        _drop_oldest(pool)
    assert lock is not None
    try:
        folder = _take(slot)
        yield folder
        (slot / _IDLE).touch()
    finally:
        os.close(lock)


def _take(slot: Path) -> Path:
    names = names_in(slot)
    if len(names) == 2 and _IDLE in names:
        names.remove(_IDLE)
        (slot / _IDLE).unlink()
        return slot / names[0]
    # The last call was killed or failed. Its command may still be writing, so the path is not used again.
    for name in names:
        with suppress(OSError):
            remove(slot / name)
    folder = slot / os.urandom(4).hex()
    folder.mkdir()
    return folder
