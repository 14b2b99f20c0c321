"""What the push hook checks: each pushed branch, against the remote's default branch."""

import posixpath
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.evidence.gate import judge_change
from gkgate.evidence.verdict import Verdict
from gkgate.git.process import git_line, try_git
from gkgate.git.project import split_project
from gkgate.git.repository import Repository
from gkgate.git.snapshot import at_commit
from gkgate.hooks.graphs import graphs_among

WIP = ("wip/*",)
_BRANCH = "refs/heads/"


class Push(NamedTuple):
    revision: str
    ref: str  # on the remote

    @property
    def branch(self) -> str:
        return self.ref.removeprefix(_BRANCH)


class Checked(NamedTuple):
    push: Push
    graph: str
    result: Verdict | GkError
    excuse: str  # why a BLOCK only warns

    @property
    def passed(self) -> bool:
        return isinstance(self.result, Verdict) and self.result.merge


def pushes_from_git(lines: Iterable[str]) -> list[Push]:
    """Git's lines are: local ref (which may hold spaces), local id, remote ref, remote id."""
    return [Push(*fields[-3:-1]) for line in lines if len(fields := line.split()) >= 4]


def push_from_pre_commit(environment: Mapping[str, str]) -> Push:
    """pre-commit names no id when the push includes the root commit, and nothing when run by hand."""
    revision = environment.get("PRE_COMMIT_TO_REF") or environment.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
    return Push(revision, environment.get("PRE_COMMIT_REMOTE_BRANCH") or f"{_BRANCH}HEAD")


def check_pushes(
    repository: Repository, remote: str, pushes: Iterable[Push], named: Sequence[str], wip: Sequence[str]
) -> Iterator[Checked]:
    """Deletions, tags and notes are not judged."""
    branches = [push for push in pushes if push.ref.startswith(_BRANCH) and push.revision.strip("0")]
    default = _default_branch(repository, remote) if branches else None
    for push in branches:
        base = None if default == push.branch else default  # the first push of the default branch has no base
        commit = at_commit(repository, push.revision)
        sides = [commit, at_commit(repository, base)] if base else [commit]
        for graph in graphs_among(sides, named):
            if base and not commit.entry(graph) and not repository.merge_base(base, push.revision):
                continue  # unrelated history, such as gh-pages
            folder, path = split_project(graph)
            result: Verdict | GkError
            try:
                result = _with_advice(judge_change(commit.inside(folder), path, base), repository, folder)
            except GkError as error:
                result = error
            yield Checked(push, graph, result, _excuse(push, result, wip))


def _with_advice(verdict: Verdict, repository: Repository, folder: str) -> Verdict:
    if verdict.merge:
        return verdict
    notes = [f"run the fixes in {folder}"] if folder else []
    places = [posixpath.join(folder, each.rule.records) for each in verdict.keys if each.blocks]
    if git_line(repository.top, "--literal-pathspecs", "status", "--porcelain", "-unormal", "--", *places):
        notes.append(
            f"some evidence is not committed (`commit -a` skips new files): git add {shlex.join(places)}"
        )
    return verdict._replace(notes=(*verdict.notes, *notes))


def _excuse(push: Push, result: Verdict | GkError, wip: Sequence[str]) -> str:
    if any(fnmatchcase(push.branch, pattern) for pattern in wip):
        return "it is work in progress"
    if isinstance(result, Verdict) and all(each.awaits_signer for each in result.keys if each.blocks):
        return "it only waits for a signer"
    return ""


def _default_branch(repository: Repository, remote: str) -> str | None:
    """A repository that was not made by cloning has to ask the remote, once."""
    top, pointer = repository.top, f"refs/remotes/{remote}/HEAD"
    if known := git_line(top, "rev-parse", "-q", "--verify", "--abbrev-ref", pointer):
        return known
    if git_line(top, "config", f"remote.{remote}.url") is None:  # a push to a URL
        return repository.default_branch()
    try_git(top, "remote", "set-head", "--auto", "--", remote, env={"GIT_TERMINAL_PROMPT": "0"})
    return repository.default_branch(remote)
