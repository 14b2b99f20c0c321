"""Giving a scratch checkout the ignored files that the project needs, and none of its caches.

Installed dependencies are large and only read, so they are linked. All else is copied, because commands
write to it. Each call compares with what is there, and writes only what differs.
"""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gkgate.checkout.node_links import workspace_dependents
from gkgate.checkout.others import OtherCheckouts, common_folder, is_python_environment, names_in
from gkgate.checkout.slots import remove
from gkgate.git.process import git, split_paths

_CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".coverage"}
    | {".cache", ".turbo", ".nx", ".next", ".parcel-cache", ".eslintcache", ".gradle", ".graphkit", ".git"}
    | {".vite", ".vite-temp", ".vitest", ".tmp", ".nyc_output"}
)
_CACHE_ENDINGS = (".pyc", ".tsbuildinfo")
# Build folders with one of these remember the path of the user's sources, and would build from there.
_CACHE_MARKS = frozenset({"CACHEDIR.TAG", "CMakeCache.txt", "meson-info", "maven-status"})
# Copies are dated back, so that `make` and its like never take the user's output for that of these sources.
_AGE_NS = 20 * 365 * 24 * 3600 * 10**9
_OLDEST_NS = 10 * 366 * 24 * 3600 * 10**9  # zip files hold no date before 1980


def list_ignored(top: Path) -> list[str]:
    """The ignored files and folders, without what is inside such a folder."""
    args = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    outermost: list[str] = []
    for path in sorted(split_paths(git(top, *args))):
        if not (outermost and outermost[-1].endswith("/") and path.startswith(outermost[-1])):
            outermost.append(path)
    paths = [path.rstrip("/") for path in outermost]
    return [path for path in paths if not _is_cache(path)]


def _is_cache(path: str) -> bool:
    return os.path.basename(path) in _CACHES or path.endswith(_CACHE_ENDINGS)


class IgnoredFiles:
    """`others.top` is the scratch checkout. Links into any other checkout are made to lead into it."""

    def __init__(self, others: OtherCheckouts, user_top: Path) -> None:
        self._others = others
        self._repository = common_folder(user_top)
        self.environments: list[str] = []  # the links to virtualenvs
        self.node_modules: list[str] = []
        # Node looks for a linked package's dependencies beside the user's copy, so these are copied.
        self._dependents: set[str] = set()

    def mirror(self, source: str, target: str) -> None:
        try:
            status = os.lstat(source)
        except FileNotFoundError:
            remove(target)
            return
        if _is_cache(source):
            remove(target)
        elif stat.S_ISREG(status.st_mode):
            _copy(source, status, target)
        elif source.endswith("/node_modules") and os.path.isdir(source):
            self.node_modules.append(target)
            source = os.path.realpath(source)
            self._dependents |= workspace_dependents(source)
            self._mirror_packages(source, target)
        elif is_python_environment(source):
            self.environments.append(target)
            _link(source, target)
        elif stat.S_ISLNK(status.st_mode):
            self._mirror_link(source, target)
        elif stat.S_ISDIR(status.st_mode):
            self._mirror_folder(source, target)
        else:
            remove(target)

    def _mirror_folder(self, source: str, target: str) -> None:
        names = names_in(source)
        is_worktree = ".git" in names and common_folder(Path(source)) == self._repository
        if is_worktree or _CACHE_MARKS.intersection(names):
            remove(target)
            return
        _make_folder(target, names)
        for name in names:
            self.mirror(f"{source}/{name}", f"{target}/{name}")

    def _mirror_link(self, source: str, target: str) -> None:
        _link(str(self._others.counterpart(source) or os.path.realpath(source)), target)

    def _mirror_packages(self, source: str, target: str) -> None:
        """A real folder of links, so that caches such as `node_modules/.vite` stay in the scratch."""
        with os.scandir(source) as listing:
            entries = [entry for entry in listing if entry.name not in _CACHES]
        _make_folder(target, [entry.name for entry in entries])
        for entry in entries:
            inner = f"{target}/{entry.name}"
            if entry.name == ".bin" and entry.is_dir():
                self._mirror_programs(entry.path, inner)
            elif entry.name.startswith("@") and entry.is_dir():
                self._mirror_packages(entry.path, inner)
            elif entry.is_symlink():
                self._mirror_link(entry.path, inner)
            elif entry.is_dir() and entry.path not in self._dependents:
                _link(entry.path, inner)
            else:
                self.mirror(entry.path, inner)

    def _mirror_programs(self, source: str, target: str) -> None:
        names = names_in(source)
        _make_folder(target, names)
        for name in names:
            program = f"{source}/{name}"
            if os.path.islink(program) and not os.path.isabs(os.readlink(program)):
                _link(os.readlink(program), f"{target}/{name}")
            else:  # pnpm's scripts find the program from their own place
                self.mirror(program, f"{target}/{name}")


def _make_folder(target: str, names: Iterable[str]) -> None:
    """A real folder that holds nothing but `names`."""
    if os.path.islink(target) or not os.path.isdir(target):
        remove(target)
        os.mkdir(target)
    for name in set(os.listdir(target)).difference(names):
        remove(f"{target}/{name}")


def _link(destination: str, target: str) -> None:
    with suppress(OSError):
        if os.readlink(target) == destination:
            return
    if os.path.lexists(target):
        remove(target)
    os.symlink(destination, target)


def _copy(source: str, status: os.stat_result, target: str) -> None:
    date = status.st_mtime_ns - _AGE_NS
    if date < _OLDEST_NS:
        date = _OLDEST_NS + status.st_mtime_ns % _OLDEST_NS
    with suppress(FileNotFoundError):
        copy = os.lstat(target)
        if (copy.st_mode, copy.st_size, copy.st_mtime_ns) == (status.st_mode, status.st_size, date):
            return
        remove(target)
    with suppress(FileNotFoundError, PermissionError):  # what gk cannot read, the command cannot either
        shutil.copy(source, target)
        os.utime(target, ns=(date, date))
