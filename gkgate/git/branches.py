"""Which branch some work will merge into, as far as git can tell."""

import os
import re
from typing import NamedTuple

from gkgate.git.process import BRANCHES, SETTINGS, git_line, try_git
from gkgate.git.repository import Repository

_USUAL_DEFAULTS = ("main", "master", "trunk")
_LONG_LIVED = re.compile(
    r"main|master|trunk|develop|development|next|staging|prod|production|(releases?|stable)/.+"
    r"|(releases?|stable|maint|maintenance|support|lts)([-/_]v?\d.*)?|v\d+|v?\d+(\.(\d+|x))+([-_]\w+)?"
)


class Branch(NamedTuple):
    name: str  # as the user types it, such as origin/main
    commit: str


class Branches:
    """The local and remote branches, with the user's settings about them."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self.current = ""  # the branch that is checked out
        self._commits: dict[str, str] = {}  # by full ref
        self._remote_defaults: dict[str, str] = {}  # by remote
        for line in os.fsdecode(try_git(repository.root, *BRANCHES).stdout).splitlines():
            commit, ref, points_to = line[1:].split(" ")
            if points_to:
                self._remote_defaults[ref.split("/")[2]] = points_to
            else:
                self._commits[ref] = commit
            if line.startswith("*"):
                self.current = ref.removeprefix("refs/heads/")

    def knows_default(self, remote: str) -> bool:
        return remote in self._remote_defaults

    def merge_target(self, commit: str, branch: str, remote: str = "origin") -> Branch | None:
        """Where `commit`, on the local `branch` if it has one, is bound for.

        A long-lived branch is compared with its own copy on the remote. Other work goes to the long-lived
        branch that it forked from last.
        """
        chosen = self._chosen(branch, remote)
        if chosen:
            return chosen
        default = self._default(remote)
        own_copy = f"refs/remotes/{remote}/{branch}"
        candidates = self._long_lived(default)
        if own_copy in candidates:
            # Work that another remote's copy already has, as when a fork is synced, is not new.
            same_name = [ref for ref in candidates if ref.split("/", 3)[3:] == [branch]]
            return self._nearest(commit, own_copy, same_name)
        if default is None or default == f"refs/heads/{branch}":
            return None
        return self._nearest(commit, default, [ref for ref in candidates if ref != f"refs/heads/{branch}"])

    def _chosen(self, branch: str, remote: str) -> Branch | None:
        """By the setting that `gh pr create` reads too."""
        for item in os.fsdecode(try_git(self._repository.root, *SETTINGS).stdout).split("\0"):
            key, _, name = item.partition("\n")
            if key == f"branch.{branch}.gh-merge-base":
                refs = (f"refs/remotes/{remote}/{name}", f"refs/remotes/{name}", f"refs/heads/{name}")
                return next((self._branch(ref) for ref in refs if ref in self._commits), None)
        return None

    def _default(self, remote: str) -> str | None:
        remotes = dict.fromkeys([remote, *(ref.split("/")[2] for ref in self._remote_refs())])
        refs = []
        for each in remotes:
            refs.append(self._remote_defaults.get(each, ""))
            refs += [f"refs/remotes/{each}/{name}" for name in _USUAL_DEFAULTS]
        refs += [f"refs/heads/{name}" for name in _USUAL_DEFAULTS]
        return next((ref for ref in refs if ref in self._commits), None)

    def _remote_refs(self) -> list[str]:
        return [ref for ref in self._commits if ref.startswith("refs/remotes/")]

    def _long_lived(self, default: str | None) -> list[str]:
        """Those of the remotes; the local ones only where there is no remote."""
        if default and default.startswith("refs/heads/"):
            names = {ref: ref.split("/", 2)[2] for ref in self._commits if ref.startswith("refs/heads/")}
        else:
            names = {ref: ref.split("/", 3)[-1] for ref in self._remote_refs()}
        return [ref for ref, name in names.items() if ref == default or _LONG_LIVED.fullmatch(name)]

    def _nearest(self, commit: str, preferred: str, candidates: list[str]) -> Branch:
        """The candidate that shares the most history with `commit`; `preferred` on a tie."""
        repository = self._repository
        tips = {self._commits[ref] for ref in (preferred, *candidates)}
        if len(tips) == 1:
            return self._branch(preferred)
        fork = repository.merge_base(commit, *sorted(tips))
        if fork is None or fork == repository.merge_base(commit, self._commits[preferred]):
            return self._branch(preferred)
        holders = git_line(
            repository.top, "for-each-ref", "--format=%(refname)", "--contains", fork, *candidates
        )
        return self._branch(holders.split("\n")[0] if holders else preferred)

    def _branch(self, ref: str) -> Branch:
        return Branch(ref.split("/", 2)[2], self._commits[ref])
