"""Dropping old records and runs, as a change of its own so that it merges cleanly with every branch."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.evidence.content import graphkit_marker, plain_bytes
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import Policy, Rule
from gkgate.evidence.record import Name, names_among, short
from gkgate.evidence.rejections import rejections_in
from gkgate.evidence.signing import Keyring
from gkgate.evidence.store import Store
from gkgate.git.process import git_line
from gkgate.git.project import RUNS_DIR, own_folder
from gkgate.git.repository import require_repository
from gkgate.git.snapshot import Snapshot, Worktree, added_names, at_commit
from gkgate.git.trees import EMPTY_TREE, TREE

HELD_DAYS = 30
_COMMON_BYTES = 16  # a branch that this clone has never seen may have attached the same word, such as "LGTM"


class Pruned(NamedTuple):
    records: int
    runs: int
    files: list[str]  # the records, their artifacts, and the files of the runs


def prune(root: Path, policy: Policy, dry_run: bool) -> Pruned:
    repository = require_repository(root, "pruning")
    branch = repository.default_branch()
    if branch is None:
        hint = "name it with `git remote set-head origin --auto`"
        raise GkError("PRUNE_REFUSED", "this clone does not know the default branch", hint)
    here = Worktree(repository)
    tip = at_commit(repository, branch)
    _refuse_own_evidence(policy, here, tip, branch)
    old_commit = git_line(
        root, "rev-list", "-1", "--first-parent", f"--before={HELD_DAYS}.days.ago", branch, "--"
    )
    if not old_commit:
        return Pruned(0, 0, [])
    old = at_commit(repository, old_commit)
    refs = ("refs/heads", "refs/remotes")
    unmerged = git_line(root, "for-each-ref", "--format=%(objectname)", f"--no-merged={branch}", *refs) or ""
    branches = [at_commit(repository, commit) for commit in set(unmerged.split())]
    in_use = _in_use(policy, here) | _in_use(policy, at_commit(repository, "HEAD"))

    records = 0
    files = []
    for rule in policy.rules.values():
        store = Store(here, rule)
        kept, dropped = _sort_out(store, [old, tip], {tree for key, tree in in_use if key == rule.key})
        if dropped:
            own_folder(root, rule.records)
            records += len(dropped)
            spare = _spare_artifacts(store, kept, dropped) - _needed_by(branches, rule, tip)
            files += [*map(store.path, dropped), *sorted(spare)]  # oldest first, should it be cut short
    runs = list(_old_runs(here, old, tip))
    files += [path for run in runs for path in run]
    if not dry_run:
        _delete(root, files)
    return Pruned(records, len(runs), files)


def _refuse_own_evidence(policy: Policy, here: Worktree, tip: Snapshot, branch: str) -> None:
    fork = here.repository.merge_base(branch, "HEAD")
    shared = [tip, at_commit(here.repository, fork)] if fork else [tip]
    own = [rule.key for rule in policy.rules.values() if names_among(added_names(here, rule.records, shared))]
    if own:
        message = f"this branch has recorded evidence that {branch} does not hold ({some(own)})"
        raise GkError(
            "PRUNE_REFUSED", message, f"prune on a fresh branch from {branch}, and commit only that"
        )


def _in_use(policy: Policy, snapshot: Snapshot) -> set[tuple[str, str]]:
    """Each key with the trees whose records bear on its verdict."""
    used = set()
    for each in judge(policy.only(policy.rules), snapshot).keys:
        key = each.rule.declared_key
        used |= {(key, short(rejection.record["fingerprint"])) for rejection in each.rejections}
        if not each.rule.is_committed:
            continue
        store = Store(snapshot, each.rule)
        groups = [None] if each.record else [[family] for family in store.families]
        newest = (next(store.newest_first(families), None) for families in groups)
        used |= {(key, name.tree) for name in (*store.current, *newest) if name}
        if each.record:
            used.add((key, short(each.record["fingerprint"])))
    return used


def _sort_out(store: Store, holders: list[Snapshot], in_use: set[str]) -> tuple[list[Name], list[Name]]:
    """The records to keep, and those to drop. All for one tree go together, or one could be revived."""
    folder = store.rule.records
    young = [name for side in holders for name in names_among(added_names(store.files, folder, [side]))]
    trees = in_use | {name.tree for name in young}
    while True:
        kept = [name for name in store.names if name.tree in trees]
        answers = {
            each.answer.tree for each in rejections_in(store, Keyring(store.files), kept) if each.answer
        }
        if answers <= trees:
            return kept, [name for name in store.names if name.tree not in trees]
        trees |= answers


def _spare_artifacts(store: Store, kept: list[Name], dropped: list[Name]) -> set[str]:
    marker = graphkit_marker(plain_bytes(store.files, store.rule) or b"").get("artifact")
    needed = {path for path, _ in _artifacts(store, kept)} | {f"{store.rule.folder}/{marker}"}
    return {path for path, may_be_shared in _artifacts(store, dropped) if not may_be_shared} - needed


def _needed_by(branches: list[Snapshot], rule: Rule, tip: Snapshot) -> set[str]:
    """Two branches that attach the same bytes give the file one name, and then share it."""
    carried = (Store(branch, rule, held_by=[tip]) for branch in branches)
    return {path for store in carried for path, _ in _artifacts(store, store.names)}


def _artifacts(store: Store, names: Iterable[Name]) -> Iterator[tuple[str, bool]]:
    """Each attached file's path, and whether an unknown branch is likely to have attached the same."""
    runs = {family for family, record in store.families.items() if "command" in record}
    for name in names:
        record = None if name.family in runs else store.read_once(name)
        if record and "artifact" in record:
            file, size = record["artifact"]["file"], record["artifact"]["bytes"]
            yield f"{store.rule.records}/{file}", size <= _COMMON_BYTES and "-" not in file


def _old_runs(here: Worktree, old: Snapshot, tip: Snapshot) -> Iterator[list[str]]:
    """The files of each run that had ended by then, and has not changed since."""
    trees = here.repository.trees
    then, now, ours = (trees.entries(trees.subtree(side.tree, RUNS_DIR)) for side in (old, tip, here))
    for name, entry in then.items():
        if entry[0] == TREE and now.get(name) == ours.get(name) == entry:
            folder = f"{RUNS_DIR}/{os.fsdecode(name)}"
            files = list(trees.differences(EMPTY_TREE, entry[1], prefix=f"{folder}/"))
            if f"{folder}/end.json" in files:
                yield files


def _delete(root: Path, files: list[str]) -> None:
    own_folder(root, RUNS_DIR)
    for path in files:
        with suppress(FileNotFoundError):
            (root / path).unlink()
    for folder in sorted(
        {os.path.dirname(path) for path in files if path.startswith(f"{RUNS_DIR}/")}, reverse=True
    ):
        with suppress(OSError):  # it holds a file that git does not
            (root / folder).rmdir()
