"""A view of the project (working tree, index or commit): its files and its git tree."""

import os
import posixpath
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from gkgate.base.files import Disk, Files, not_a_file, outside_project, too_large
from gkgate.git.changes import Overlooked, WorktreeStatus, overlooked_files, staged_changes, worktree_status
from gkgate.git.process import git_line
from gkgate.git.project import STATE_DIR
from gkgate.git.repository import Repository, open_repository, require_repository
from gkgate.git.scope import Scope
from gkgate.git.trees import EMPTY_TREE, SUBMODULE, SYMLINK, TREE, Entry

_MAX_LINKS = 40
_MANY_NAMES = 2000
_CLOCK_TICK_NS = 2 * 10**9  # within one tick of a file system, a second change would not show


class Snapshot:
    """The project in a commit or the index. `tree` is its folder's git tree."""

    def __init__(
        self,
        repository: Repository,
        tree: bytes,
        head: str | None,
        kind: Literal["commit", "index", "worktree"],
    ) -> None:
        self.repository = repository
        self.tree = tree
        self.head = head
        self.kind = kind
        self._fingerprints: dict[tuple[tuple[str, ...], tuple[str, ...]], bytes] = {}
        self._folders: dict[str, dict[bytes, Entry]] = {}

    def fingerprint(self, patterns: tuple[str, ...] = (), leave_out: tuple[str, ...] = ()) -> bytes:
        """The tree id of the files that `patterns` select, without `.graphkit/` and `leave_out`."""
        if (patterns, leave_out) not in self._fingerprints:
            trees = self.repository.trees
            if len(leave_out) > 1:  # reuse the narrowing, which is the costly step
                tree = trees.without(self.fingerprint(patterns, leave_out[:1]), leave_out[1:])
            else:
                tree = Scope(patterns).narrow(trees, trees.without(self.tree, (STATE_DIR, *leave_out)))
            self._fingerprints[patterns, leave_out] = tree
        return self._fingerprints[patterns, leave_out]

    def changed_from(self, other: "Snapshot", leave_out: tuple[str, ...]) -> list[str]:
        """The files that differ from those of `other`, a snapshot of the same project."""
        trees = self.repository.trees
        old, new = other.fingerprint((), leave_out), self.fingerprint((), leave_out)
        trees.built |= other.repository.trees.built
        return list(trees.differences(old, new))

    def inside(self, folder: str) -> "Snapshot":
        """The same commit or index, for the project in `folder`."""
        outer = self.repository
        if not folder:
            return self
        inner = Repository(outer.root / folder, outer.top, f"{outer.prefix}{folder}/", outer.common)
        inner.trees.built = outer.trees.built
        return Snapshot(inner, outer.trees.subtree(self.tree, folder), self.head, self.kind)

    def with_tree(self, tree: bytes) -> "Snapshot":
        """The project with other files, such as a mix of two commits."""
        return Snapshot(self.repository, tree, self.head, "commit")

    def entry(self, path: str) -> Entry | None:
        return self.repository.trees.find(self.tree, path)

    def in_scope(self, scope: Scope, path: str) -> bool:
        """For a file, a submodule or (ending in `/`) a folder, which counts if any file in it could."""
        if scope.holds(path):
            return True
        entry = self.entry(path) if scope.holds(f"{path}/") else None
        return entry is not None and entry[0] == SUBMODULE

    def _resolve(self, path: str) -> Entry | None:
        """The entry at `path`, through symlinks as a checkout would follow them."""
        pending = path.split("/")[::-1]
        folder = ""
        links = 0
        while pending and links <= _MAX_LINKS:
            here = posixpath.normpath(posixpath.join(folder, pending.pop()))
            if here.startswith(("/", "../")) or here == "..":
                raise outside_project(path)
            entry = self.entry("" if here == "." else here)
            if entry and entry[0] == SYMLINK:
                target = os.fsdecode(self.repository.read(entry[1]))
                if target.startswith("/"):
                    raise outside_project(path)
                pending += target.split("/")[::-1]
                links += 1
            elif entry and entry[0] == SUBMODULE and pending:
                raise outside_project(f"{path} (in the submodule {here})")
            elif not entry or not pending:
                return entry
            else:
                folder = here
        return None

    def _folder(self, folder: str) -> dict[bytes, Entry]:
        if folder not in self._folders:
            entry = self._resolve(folder + "/")
            if entry and entry[0] == TREE:
                self._folders[folder] = self.repository.trees.entries(entry[1])
            else:
                self._folders[folder] = {}
        return self._folders[folder]

    def read(self, path: str, limit: int) -> bytes | None:
        folder, _, name = path.rpartition("/")
        entry = self._folder(folder or ".").get(os.fsencode(name))
        if entry and entry[0] == SYMLINK:
            entry = self._resolve(path)
        if entry is None:
            return None
        if entry[0] in (TREE, SUBMODULE):
            raise not_a_file(path)
        if self.repository.size(entry[1]) > limit:
            raise too_large(path, limit)
        return self.repository.read(entry[1])

    def names(self, folder: str) -> list[str]:
        entry = self._resolve(f"{folder or '.'}/")
        if entry and entry[0] == TREE:
            return self.repository.trees.names(entry[1])
        return []

    def paths_in(self, folders: Iterable[str]) -> list[str]:
        """What the folders hold directly. One outside the project, or behind a link, holds nothing."""
        trees = self.repository.trees
        return [
            posixpath.join(folder, name)
            for folder in folders
            for name in trees.names(trees.subtree(self.tree, folder))
        ]

    def exists(self, path: str) -> bool:
        return self._resolve(path) is not None


class Worktree(Snapshot):
    """The tree that `git add -A` would give. Files are read from disk, so ignored ones are seen too.

    With `only_untracked`, other untracked files are left out, such as those that a command has made since.
    """

    def __init__(
        self,
        repository: Repository,
        only_untracked: Collection[str] | None = None,
        as_checked_out: bool = False,
        said: bytes = b"",
    ) -> None:
        repository.has(EMPTY_TREE)  # loads pygit2 while a `git status` that was started early still runs
        self.status: WorktreeStatus = worktree_status(repository, only_untracked, as_checked_out, said)
        self._as_checked_out = as_checked_out
        tree = repository.trees.changed(repository.project_tree(self.status.head), self.status.changes)
        super().__init__(repository, tree, self.status.head, "worktree")
        self._disk = Disk(repository.root)
        self._large_folders: dict[str, tuple[list[str], int | None]] = {}

    def as_edited_since(self) -> "Worktree":
        """The working tree now, without untracked files that were made since, such as build output."""
        return Worktree(self.repository, set(self.status.untracked), self._as_checked_out)

    def with_new_files(self) -> "Worktree":
        """The tracked files as this snapshot has just seen them, and all untracked ones."""
        return Worktree(self.repository, said=self.status.said)

    @cached_property
    def overlooked(self) -> Overlooked:
        return overlooked_files(self.repository)

    @cached_property
    def _is_sparse_checkout(self) -> bool:
        return git_line(self.repository.top, "config", "--type=bool", "core.sparseCheckout") == "true"

    def _is_sparse(self, path: str) -> bool:
        """Whether git holds a file that a sparse checkout keeps off the disk."""
        is_absent = self.entry(path) is not None and not os.path.lexists(self.repository.root / path)
        return is_absent and self._is_sparse_checkout

    def read(self, path: str, limit: int) -> bytes | None:
        content = self._disk.read(path, limit)
        if content is None and self._is_sparse(path):
            return super().read(path, limit)
        return content

    def names(self, folder: str) -> list[str]:
        on_disk = self._names_on_disk(folder)
        if len(on_disk) > _MANY_NAMES and not self._is_sparse_checkout:
            return on_disk  # to ask git is then cheaper than to compare
        absent = set(super().names(folder)).difference(on_disk)
        if absent and self._is_sparse_checkout:
            return [*on_disk, *absent]
        return on_disk

    def _names_on_disk(self, folder: str) -> list[str]:
        """A large folder is listed again only if it has changed."""
        names, changed = self._large_folders.get(folder, ([], None))
        if changed is None or changed != self._last_change(folder):
            changed = self._last_change(folder)
            names = self._disk.names(folder)
            if len(names) > _MANY_NAMES and changed and changed < time.time_ns() - _CLOCK_TICK_NS:
                self._large_folders[folder] = (names, changed)
        return names

    def _last_change(self, folder: str) -> int | None:
        with suppress(OSError):
            return os.stat(self.repository.root / folder).st_mtime_ns
        return None

    def exists(self, path: str) -> bool:
        return self._disk.exists(path) or self._is_sparse(path)


def added_names(files: Files, folder: str, sides: Iterable[Snapshot]) -> Collection[str]:
    """What the folder holds, and holds in none of `sides`."""
    by_tree = {side.entry(folder): side for side in sides}
    if isinstance(files, Snapshot) and files.kind != "worktree" and files.entry(folder) in by_tree:
        return ()
    names = files.names(folder)
    if by_tree:
        return set(names).difference(*(side.names(folder) for side in by_tree.values()))
    return names


def at_commit(repository: Repository, revision: str) -> Snapshot:
    if repository.is_commit(revision):
        commit = revision
    else:
        commit = repository.commit(revision)
    return Snapshot(repository, repository.project_tree(commit), commit, "commit")


def tracked_files(repository: Repository) -> Worktree:
    """For telling whether the checkout is a commit: no untracked files, and none of git's conversions."""
    return Worktree(repository, only_untracked=(), as_checked_out=True)


def at_index(repository: Repository) -> Snapshot:
    head = repository.find_commit("HEAD")
    tree = repository.trees.changed(repository.project_tree(head), staged_changes(repository, head))
    return Snapshot(repository, tree, head, "index")


def at_worktree(root: Path) -> Worktree | Disk:
    """The working tree; outside git, just the files."""
    repository = open_repository(root)
    return Worktree(repository) if repository else Disk(root)


def take_snapshot(root: Path, staged: bool = False, revision: str | None = None) -> Snapshot | Disk:
    if revision is not None:
        return at_commit(require_repository(root, "--rev"), revision)
    if staged:
        return at_index(require_repository(root, "--staged"))
    return at_worktree(root)
