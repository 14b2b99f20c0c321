"""Dropping old records, as a change of its own so that it merges cleanly with every branch."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.evidence.content import graphkit_marker, plain_bytes
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import Policy
from gkgate.evidence.record import Name, names_among, short
from gkgate.evidence.store import Store
from gkgate.git.process import git_line
from gkgate.git.project import own_folder
from gkgate.git.repository import require_repository
from gkgate.git.snapshot import Snapshot, Worktree, at_commit

HELD_DAYS = 30
_COMMON_BYTES = (
    16  # a branch that this clone has never seen may have attached the same few words, such as "LGTM"
)


class Pruned(NamedTuple):
    records: int
    files: list[str]  # the records and their artifacts


def prune(root: Path, policy: Policy, dry_run: bool) -> Pruned:
    repository = require_repository(root, "pruning")
    branch = repository.default_branch()
    if branch is None:
        hint = "name it with `git remote set-head origin --auto`"
        raise GkError("PRUNE_REFUSED", "this clone does not know the default branch", hint)
    here, tip, head = Worktree(repository), at_commit(repository, branch), at_commit(repository, "HEAD")
    stores = [Store(here, rule) for rule in policy.rules.values()]
    fork = repository.merge_base(branch, "HEAD")
    shared = [tip, at_commit(repository, fork)] if fork else [tip]
    if own := [store.rule.key for store in stores if set(store.names) - _held(store, *shared)]:
        message = f"this branch has recorded evidence that {branch} does not hold ({some(own)})"
        raise GkError(
            "PRUNE_REFUSED", message, f"prune on a fresh branch from {branch}, and commit only that"
        )

    age = f"--before={HELD_DAYS}.days.ago"
    old_commit = git_line(root, "rev-list", "-1", "--first-parent", age, branch, "--")
    if not old_commit:
        return Pruned(0, [])
    old = at_commit(repository, old_commit)
    in_use = _in_use(policy, here) | _in_use(policy, head)
    tips = git_line(
        root, "for-each-ref", "--format=%(objectname)", f"--no-merged={branch}", "refs/heads", "refs/remotes"
    )
    branches = [at_commit(repository, commit) for commit in set((tips or "").split())]
    records, files = 0, []
    for store in stores:
        # Records for one tree go together, or dropping a rejection would revive the approval before it.
        aged = _held(store, old) & _held(store, tip)
        kept = {
            name.tree for name in store.names if name not in aged or (store.rule.key, name.tree) in in_use
        }
        dropped = [name for name in store.names if name.tree not in kept]
        if dropped:
            marker = graphkit_marker(plain_bytes(here, store.rule) or b"").get("artifact")
            needed = _artifacts(store, [name for name in store.names if name.tree in kept])
            needed |= _needed_by_branches(store, tip, branches)
            spare = _artifacts(store, dropped, _COMMON_BYTES) - needed - {f"{policy.folder}/{marker}"}
            own_folder(root, store.rule.records)
            records += len(dropped)
            files += [*map(store.path, dropped), *sorted(spare)]  # oldest first, should it be cut short
    for path in () if dry_run else files:
        with suppress(FileNotFoundError):
            (root / path).unlink()
    return Pruned(records, files)


def _held(store: Store, *snapshots: Snapshot) -> set[Name]:
    return {name for snapshot in snapshots for name in names_among(snapshot.names(store.rule.records))}


def _in_use(policy: Policy, snapshot: Snapshot) -> set[tuple[str, str]]:
    """Each key with the trees whose records bear on its verdict."""
    used = set()
    for each in judge(policy.only(policy.rules), snapshot).keys:
        store = Store(snapshot, each.rule)
        newest = {name.family: name for name in store.names}
        used |= {(each.key, name.tree) for name in (*store.current, *store.names[-1:])}
        if each.record:
            used.add((each.key, short(each.record["fingerprint"])))
        else:
            used |= {(each.key, name.tree) for name in newest.values()}
    return used


def _needed_by_branches(store: Store, tip: Snapshot, branches: list[Snapshot]) -> set[str]:
    """Two branches that attach the same bytes give the file one name, and then share it."""
    carried = (Store(branch, store.rule, held_by=[tip]) for branch in branches)
    return {path for each in carried for path in _artifacts(each, each.names)}


def _artifacts(store: Store, names: list[Name], larger_than: int = -1) -> set[str]:
    artifacts = (record["artifact"] for record in map(store.read, names) if record and "artifact" in record)
    return {
        f"{store.rule.records}/{each['file']}"
        for each in artifacts
        if each["bytes"] > larger_than or "-" in each["file"]
    }
