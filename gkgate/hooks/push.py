"""What the push hook checks: what each pushed branch adds to the branch that it will merge into."""

import posixpath
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from gkgate.base.errors import GkError
from gkgate.evidence.change import Change, change_against
from gkgate.evidence.gate import open_gate
from gkgate.evidence.record import lacks_a_program
from gkgate.evidence.terms import Terms
from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.git.branches import Branch, Branches
from gkgate.git.process import git_line, try_git
from gkgate.git.project import split_project
from gkgate.git.repository import Repository
from gkgate.git.snapshot import Snapshot, Worktree, at_commit
from gkgate.hooks.graphs import graphs_among

if TYPE_CHECKING:
    from gkgate.evidence.due import CommandProgress

WIP = ("wip/*",)
_BRANCH = "refs/heads/"


class Push(NamedTuple):
    revision: str
    ref: str  # on the remote
    before: str = ""  # the remote's commit for it

    @property
    def branch(self) -> str:
        return self.ref.removeprefix(_BRANCH)


class PushSettings(NamedTuple):
    remote: str
    graphs: Sequence[str]
    wip: Sequence[str]  # branches that only warn
    runs_commands: bool
    progress: "CommandProgress"


class CheckedPush(NamedTuple):
    push: Push
    graph: str
    result: Verdict | GkError
    excuse: str  # why a BLOCK only warns

    @property
    def passed(self) -> bool:
        return isinstance(self.result, Verdict) and self.result.merge


def pushes_from_git(lines: Iterable[str]) -> list[Push]:
    """Git's lines are: local ref (which may hold spaces), local id, remote ref, remote id."""
    return [Push(*fields[-3:]) for fields in map(str.split, lines) if len(fields) >= 4]


def push_from_pre_commit(environment: Mapping[str, str]) -> Push:
    """pre-commit names no id when the push includes the root commit, and nothing when run by hand."""
    revision = environment.get("PRE_COMMIT_TO_REF") or environment.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
    ref = environment.get("PRE_COMMIT_REMOTE_BRANCH") or f"{_BRANCH}HEAD"
    return Push(revision, ref, environment.get("PRE_COMMIT_FROM_REF", ""))


def check_pushes(
    repository: Repository, pushes: Iterable[Push], settings: PushSettings
) -> Iterator[CheckedPush]:
    """Deletions, tags and notes are not judged, nor is a commit that a long-lived branch has already."""
    pushes = [push for push in pushes if push.ref.startswith(_BRANCH) and push.revision.strip("0")]
    if not pushes:
        return
    branches = _branches(repository, settings.remote)
    for push in pushes:
        commit = at_commit(repository, push.revision)
        target = branches.merge_target(commit.head or "", push.branch, settings.remote)
        change = target and change_against(commit, target.commit, target.name)
        if change and change.start.head == commit.head:
            continue
        sides = [commit]
        if change:
            sides.append(change.base)
        for graph in graphs_among(sides, settings.graphs):
            if change and not commit.entry(graph) and not _was_gated(change, graph):
                continue
            yield _check(push, commit, target, graph, settings)


def _branches(repository: Repository, remote: str) -> Branches:
    """A repository that was not made by cloning has to ask the remote for its default branch, once."""
    branches = Branches(repository)
    if branches.knows_default(remote) or git_line(repository.top, "config", f"remote.{remote}.url") is None:
        return branches
    try_git(repository.top, "remote", "set-head", "--auto", "--", remote, env={"GIT_TERMINAL_PROMPT": "0"})
    return Branches(repository)


def _was_gated(change: Change, graph: str) -> bool:
    """A branch that is older than the gate, or unrelated such as gh-pages, has not deleted it."""
    repository = change.end.repository
    is_related = repository.merge_base(change.base.head or "", change.end.head or "") is not None
    return is_related and change.start.entry(graph) is not None


def _check(
    push: Push, whole: Snapshot, target: Branch | None, graph: str, settings: PushSettings
) -> CheckedPush:
    folder, path = split_project(graph)
    commit = whole.inside(folder)
    is_wip = any(fnmatchcase(push.branch, pattern) for pattern in settings.wip)
    try:
        gate = open_gate(commit, path, Terms(target and change_against(commit, target.commit, target.name)))
        verdict = gate.verdict()
        adds_code = verdict.merge or _adds_code(push, settings.remote, commit, verdict)
        left_to_ci = _why_left_to_ci(commit, settings) if verdict.due else ""
        if verdict.due and adds_code and not left_to_ci and not is_wip:
            from gkgate.evidence.due import RunSettings, settle  # a push with nothing due needs neither
            from gkgate.evidence.recorder import Origin

            on_disk = Worktree(commit.repository)
            running = RunSettings(
                commit.repository.root, Origin(), progress=settings.progress, on_disk=on_disk
            )
            verdict = settle(gate, verdict, running._replace(only_forecasts=True))
    except GkError as error:
        excuse = ""
        if is_wip:
            excuse = "it is work in progress"
        elif error.code == "BASE_INVALID":
            excuse = "it waits for a person"
        return CheckedPush(push, graph, error, excuse)
    if is_wip:
        excuse = "it is work in progress"
    elif not adds_code:
        excuse = "it adds no code"
    else:
        excuse = _waiting(verdict, left_to_ci, settings.runs_commands)
    return CheckedPush(push, graph, _with_advice(verdict, whole.repository, folder), excuse)


def _adds_code(push: Push, remote: str, commit: Snapshot, verdict: Verdict) -> bool:
    """A reviewer who pushes an approval does not answer for the branch."""
    repository = commit.repository
    # pre-commit also gives one for a new branch, which then has no copy on the remote.
    is_update = git_line(
        repository.top, "rev-parse", "-q", "--verify", f"refs/remotes/{remote}/{push.branch}"
    )
    if not is_update or not push.before.strip("0") or not repository.is_commit(push.before):
        return True
    folders = tuple({each.rule.folder for each in verdict.keys})
    return at_commit(repository, push.before).fingerprint((), folders) != commit.fingerprint((), folders)


def _why_left_to_ci(commit: Snapshot, settings: PushSettings) -> str:
    if not settings.runs_commands:
        return "gk.runOnPush is false"
    if commit.repository.find_commit("HEAD") != commit.head:
        return "this commit is not checked out"
    return ""


def _waiting(verdict: Verdict, left_to_ci: str, runs_commands: bool) -> str:
    """What the push only waits for; empty if its author has something to mend."""
    blocking = [each for each in verdict.keys if each.blocks]
    for_ci = [each for each in blocking if _is_for_ci(each, runs_commands)]
    if any(not each.waits_for for each in blocking if each not in for_ci):
        return ""
    reasons = []
    if for_ci:
        reasons.append("it is left to CI" + (f" ({left_to_ci})" if left_to_ci else ""))
    if len(for_ci) < len(blocking):
        reasons.append("it only waits for a person")
    return " and ".join(reasons)


def _is_for_ci(each: KeyVerdict, runs_commands: bool) -> bool:
    if each.state == "failed" and each.record and "command" in each.record and not each.rule.is_committed:
        return lacks_a_program(each.record) or not runs_commands
    return each.waits_for == "a run"


def _with_advice(verdict: Verdict, repository: Repository, folder: str) -> Verdict:
    if verdict.merge:
        return verdict
    notes = [f"run the fixes in {folder}"] if folder else []
    places = [
        posixpath.join(folder, each.rule.records)
        for each in verdict.keys
        if each.blocks and each.rule.is_committed
    ]
    if places and git_line(
        repository.top, "--literal-pathspecs", "status", "--porcelain", "-unormal", "--", *places
    ):
        notes.append(
            f"some evidence is not committed (`commit -a` skips new files): git add {shlex.join(places)}"
        )
    return verdict.with_notes(*notes)
