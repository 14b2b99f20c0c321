"""Reading and writing a project's files without leaving it or half-writing anything."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from gkgate.base.errors import GkError

MIB = 1024 * 1024


class Files(Protocol):
    """One view of a project. Paths are relative to its root and use `/`."""

    def read(self, path: str, limit: int) -> bytes | None:
        """The file's bytes, or None if it is absent. A file past `limit` is an error."""

    def names(self, folder: str) -> list[str]:
        """What the folder holds; nothing if it is absent."""

    def exists(self, path: str) -> bool: ...


def outside_project(path: str) -> GkError:
    return GkError(
        "PATH_OUTSIDE_PROJECT",
        f"{path} leads out of the project",
        "use a path inside the project; a symlink must stay inside it too",
    )


def too_large(path: str, limit: int) -> GkError:
    return GkError("FILE_TOO_LARGE", f"{path} is larger than the limit of {limit / MIB:g} MiB")


def not_a_file(path: str) -> GkError:
    return GkError("NOT_A_FILE", f"{path} is not a regular file")


def inside(root: Path, path: str) -> Path:
    """`root / path` with symlinks resolved, refused if that leaves `root` (itself resolved)."""
    resolved = Path(os.path.realpath(root / path))
    if not resolved.is_relative_to(root):
        raise outside_project(path)
    return resolved


def read_file(path: str | Path, limit: int, shown: str) -> bytes | None:
    """A regular file's bytes, or None if it is absent. `shown` names it in errors."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # opening a FIFO must not hang
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise not_a_file(shown)
        if status.st_size > limit:
            raise too_large(shown, limit)
        return os.read(descriptor, status.st_size)
    finally:
        os.close(descriptor)


class NoFiles:
    """An empty project, for a graph that is looked at by itself."""

    def read(self, path: str, limit: int) -> None:
        return None

    def names(self, folder: str) -> list[str]:
        return []

    def exists(self, path: str) -> bool:
        return False


class Disk:
    """The project as it lies on disk."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._folders: dict[str, str] = {}

    def read(self, path: str, limit: int) -> bytes | None:
        # Resolving each folder once keeps thousands of records cheap to read.
        folder, _, name = path.rpartition("/")
        if folder not in self._folders:
            self._folders[folder] = str(inside(self.root, folder))
        full = f"{self._folders[folder]}/{name}"
        return read_file(inside(self.root, path) if os.path.islink(full) else full, limit, path)

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(inside(self.root, folder))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def exists(self, path: str) -> bool:
        return os.path.exists(inside(self.root, path))


@contextmanager
def _draft_of(path: Path, data: bytes, durable: bool = True) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Git never lists or adds a file of this name, so one that a kill leaves behind cannot be committed.
    draft = path.with_name(f".gk-{os.urandom(6).hex()}.tmp") / ".git"
    try:
        draft.parent.mkdir()
        with open(draft, "xb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield draft
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error  # name the file, not its draft
    finally:
        with suppress(OSError):
            draft.unlink(missing_ok=True)
            draft.parent.rmdir()


def write_atomic(path: Path, data: bytes, durable: bool = True) -> None:
    """Replace `path` in one step, keeping its permissions. Only for files that gk may overwrite.

    A file that gk can make again need not be `durable`: it may be lost when the power fails.
    """
    with _draft_of(path, data, durable) as draft:
        with suppress(FileNotFoundError):
            draft.chmod(stat.S_IMODE(path.stat().st_mode))
        os.replace(draft, path)


def create(path: Path, data: bytes) -> bool:
    """Write `path` whole unless something is there already; say whether it was written."""
    if os.path.lexists(path):
        return False
    with _draft_of(path, data) as draft, locked(path.parent):
        if os.path.lexists(path):
            return False
        os.replace(draft, path)
    return True


def write_generated(path: Path, data: bytes, signature: str) -> None:
    """Write a file, or replace one that has gk's `signature` near its start."""
    if create(path, data):
        return
    if path.is_symlink() or not path.is_file():
        raise not_a_file(os.path.relpath(path))
    with path.open("rb") as file:
        start = file.read(200)
    if start and signature.encode() not in start:
        raise GkError(
            "FILE_EXISTS", f"{os.path.relpath(path)} exists, and gk did not write it", "move it away"
        )
    write_atomic(path, data)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an existing file or folder against other writers; the lock dies with the process.

    Not re-entrant, and `create` locks the folder that it writes in.
    """
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def bundled(path: str) -> Path:
    """A file of `schemas/` or `kits/`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return (package if (package / "schemas").is_dir() else package.parent) / path
