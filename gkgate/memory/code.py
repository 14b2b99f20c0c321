"""Notes about code: which files they name, and whether those have changed since."""

import glob
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.base.files import outside_project
from gkgate.git.project import STATE_DIR
from gkgate.git.repository import open_repository, require_repository
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Worktree
from gkgate.git.trees import EMPTY_TREE
from gkgate.memory.notes import Note


def _pattern(path: str) -> str:
    """A note's path in gitignore's terms. Brackets are part of a name, as in `app/[id]/page.tsx`."""
    anywhere = "*" in path and "/" not in path
    pattern = path.removeprefix("./").replace("[", r"\[")
    return pattern if anywhere or path == "." else f"/{pattern}"


def scope_of(paths: Iterable[str]) -> Scope:
    return Scope([_pattern(path) for path in paths])


def project_path(root: Path, typed: str) -> str:
    """A path typed in the current folder, from the project root."""
    path = Path(os.path.abspath(typed))
    if path != root:
        path = path.parent.resolve() / path.name
    if not path.is_relative_to(root):
        raise outside_project(typed)
    return path.relative_to(root).as_posix()


class WorkingCode:
    """The working tree, read from git only if a note asks about it."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def _worktree(self) -> Worktree | None:
        repository = open_repository(self.root)
        return Worktree(repository) if repository else None

    def fingerprints(self, paths: Iterable[str]) -> dict[str, str]:
        """For a new note; none outside git. A path must match a file, so that a typo cannot pass."""
        found = {}
        for path in paths:
            if self._worktree:
                found[path] = self._worktree.fingerprint((_pattern(path),)).hex()
                matches = found[path] != EMPTY_TREE.hex()
            else:
                matches = any(glob.iglob(path.replace("[", "[[]"), root_dir=self.root, recursive=True))
            if not matches:
                hint = f"give --path a file, folder or glob; what git ignores and {STATE_DIR}/ do not count"
                raise GkError("PATH_NOT_FOUND", f"'{path}' matches no file of the project", hint)
        return found

    def changed_under(self, note: Note) -> list[str]:
        """Those of the note's paths whose files differ from when it was written."""
        known = note.fields["fingerprints"]
        paths = [path for path in note.fields["paths"] if path in known]
        if not (paths and self._worktree):
            return []
        return [path for path in paths if self._worktree.fingerprint((_pattern(path),)).hex() != known[path]]

    def current_change(self, base: str | None) -> list[str]:
        """The files in which the working tree differs from where it left `base` or the default branch."""
        repository = require_repository(self.root, "--changed")
        worktree = self._worktree = Worktree(repository)
        base = repository.commit(base) if base else repository.default_branch()
        fork = None
        if base and worktree.head:
            fork = repository.merge_base(base, worktree.head)
        before = repository.trees.without(repository.project_tree(fork or worktree.head), (STATE_DIR,))
        return list(repository.trees.differences(before, worktree.fingerprint()))
