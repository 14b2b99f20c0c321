"""Keeping a project's old records and runs out of a run's worktrees.

Where there are many, a worktree holds a *slim commit*: a child of the real commit that only deletes them.
No branch ever holds one. A sparse checkout would not do, because every git command would still read and write
an index with a line for each old file.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from threading import RLock

from gkgate.evidence.change import change_to_merge
from gkgate.git import worktrees
from gkgate.git.changes import Changes
from gkgate.git.project import RUNS_DIR
from gkgate.git.repository import Repository, require_repository
from gkgate.git.snapshot import at_commit
from gkgate.git.trees import EMPTY_TREE, TREE

MANY_FILES = 500  # fewer cost too little to be worth a detached HEAD
_NEWEST_RECORDS = 5  # of each key, which stay
_MESSAGE = "Leave old records and runs out of this worktree of gk"


def first_checkout(repository: Repository, commit: str, evidence_folders: Iterable[str]) -> str:
    """What a new run's worktree holds: `commit`, or its slim commit if that spares many files."""
    trees = repository.trees
    project = repository.project_tree(commit)
    keys = {
        f"{folder}/{os.fsdecode(name)}": tree
        for folder in evidence_folders
        for mode, name, tree in trees.rows(trees.subtree(project, folder))
        if mode == TREE
    }
    runs = trees.rows(trees.subtree(project, RUNS_DIR))
    # A tree object takes about 100 bytes for a record, and a run has about six files.
    if sum(map(repository.size, keys.values())) // 100 + 6 * len(runs) < MANY_FILES:
        return commit
    change = change_to_merge(at_commit(repository, commit))
    settled = change.start.tree if change else project
    folders = {RUNS_DIR: trees.build(row for row in runs if row[0] != TREE)}
    for path, tree in keys.items():
        folders[path] = _recent_records(repository, tree, trees.subtree(settled, path))
    changes: Changes = {
        os.fsencode(repository.prefix + path): None if tree == EMPTY_TREE else (TREE, tree)
        for path, tree in folders.items()
    }
    return worktrees.commit_tree(repository.top, _changed(repository, commit, changes), [commit], _MESSAGE)


def _recent_records(repository: Repository, folder: bytes, settled: bytes) -> bytes:
    """A key's newest records, those that the user's branch has yet to merge, and their artifacts."""
    rows = repository.trees.rows(folder)
    records = [row for row in rows if row[1][8:9] == b"T"]  # in order of time
    kept = set(records[-_NEWEST_RECORDS:])
    if folder != settled:
        kept.update(set(records).difference(repository.trees.rows(settled)))
    texts = b"".join(repository.read(oid) for mode, _, oid in kept if mode != TREE)
    words = {word[:64] for word in texts.split(b'"')}
    others = (row for row in rows if row[1][8:9] != b"T")
    kept.update(row for row in others if row[1][:64] in words or row[1].startswith(b"."))
    return repository.trees.build_from({name: (mode, oid) for mode, name, oid in kept})


def _changed(repository: Repository, commit: str, changes: Changes) -> str:
    """The id of the commit's tree with these changes, stored in git."""
    first_line = repository.read(bytes.fromhex(commit)).partition(b"\n")[0]
    tree = repository.trees.changed(bytes.fromhex(first_line.split()[1].decode()), changes)
    repository.keep(tree)
    return tree.hex()


class SlimCommits:
    """Translates between real commits and what worktrees hold. While it is off, those are the same."""

    def __init__(self, top: Path, start: str, is_detached: bool) -> None:
        """It is on if the run's worktree at `top` stands on a slim commit that is newer than `start`."""
        self._top = top
        self._lock = RLock()
        self._known: dict[str, str] = {}  # by real commit
        self.anchor = ""  # the real commit that the run's worktree stood on
        if is_detached:
            options = ("-1", "--first-parent", "--format=%H %P", f"--grep=^{_MESSAGE}$")
            found = worktrees.line(top, "rev-list", *options, "HEAD", f"^{start}").split()[2:]
            if found:
                self.anchor = found[1]
                self._known[self.anchor] = found[0]
                self._repository = require_repository(top, "gk execute")

    @property
    def is_on(self) -> bool:
        return bool(self.anchor)

    def of(self, commit: str) -> str:
        """What a worktree holds for a real commit."""
        if not self.is_on:
            return commit
        with self._lock:
            if commit not in self._known:
                tree = self._carried(self.anchor, commit, onto=self._known[self.anchor])
                self.note(commit, tree)
            return self._known[commit]

    def note(self, commit: str, tree: str) -> None:
        """Remember that `tree` is the real commit's, less the old files."""
        self._known[commit] = worktrees.commit_tree(self._top, tree, [commit], _MESSAGE)

    def commit(self, tree: str, parents: list[str], message: str, made_on: str = "") -> str:
        """A real commit of a worktree's `tree`, which began as `made_on` or else as the first parent."""
        if not self.is_on:
            return worktrees.commit_tree(self._top, tree, parents, message)
        made_on = made_on or parents[0]
        with self._lock:
            whole = self._carried(self.of(made_on), tree, onto=made_on)
            commit = worktrees.commit_tree(self._top, whole, parents, message)
            self.note(commit, tree)
        return commit

    def _carried(self, old: str, new: str, onto: str) -> str:
        """The tree of the commit `onto`, with what differs between `old` and `new` laid over it."""
        fields = worktrees.paths(self._top, "diff-tree", "-r", "--no-renames", old, new)
        changes: Changes = {}
        for facts, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, oid, kind = facts.split()
            changes[os.fsencode(path)] = None if kind == "D" else (mode.encode(), bytes.fromhex(oid))
        return _changed(self._repository, onto, changes)
