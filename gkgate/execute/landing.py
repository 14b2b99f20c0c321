"""`gk run land`: bring a finished run into the branch that is checked out."""

from pathlib import Path
from threading import Event
from typing import NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.execute import agent
from gkgate.execute.attempt import Attempt, RunContext
from gkgate.execute.branch import RunBranch, with_markers
from gkgate.execute.control import remove
from gkgate.execute.execution import Execution, OnProgress, executions, find_execution, quietly
from gkgate.execute.executor import Ending, drive, working_on
from gkgate.execute.local_files import in_the_way
from gkgate.execute.logs import logging_to
from gkgate.execute.picking_up import ResumeOptions, context_for, next_run, take_in_edits
from gkgate.execute.pool import Work
from gkgate.execute.run_rows import execution_row, has_landed_on, is_landed
from gkgate.execute.transcript import Transcript, next_number
from gkgate.git import worktrees
from gkgate.git.process import git_line, try_git
from gkgate.git.project import top_of
from gkgate.run.schedule.state import Dispatch

_JOB = "land"
_MAY_LAND = ("ready", "accepted", "edited")


class Landing(NamedTuple):
    into: str  # the user's branch
    ending: Ending | None  # of the run on the merged code; None if that branch had it already
    is_removed: bool = False
    kept_because: str = ""  # why the run's worktree and branches stay, though they should have gone

    @property
    def has_landed(self) -> bool:
        return self.ending is None or self.ending.status == "merged"


def execution_to_land(root: Path, run_id: str | None) -> Execution:
    """Without an id, the one run that is ready."""
    if run_id:
        return find_execution(root, run_id)
    ready = [each for each in executions(root) if execution_row(each)["stage"] in _MAY_LAND]
    if len(ready) > 1:
        message = f"several runs are ready: {some(each.id for each in ready)}"
        raise GkError("RUN_AMBIGUOUS", message, "name the one that you mean")
    return ready[0] if ready else find_execution(root, None)


def land(
    execution: Execution,
    root: Path,
    stop: Event | None = None,
    progress: OnProgress = quietly,
    *,
    with_agent: bool = False,
    keep: bool = False,
) -> Landing:
    """Merge the branch at `root` into the run, gate that, and on MERGE fast-forward the branch to it.

    It blocks while commands and agents run, and changes `os.environ` meanwhile. A conflict raises
    LAND_CONFLICT and waits in the run's worktree, unless `with_agent` has the run's agent resolve it.
    Then the run is removed, unless `keep`.
    """
    stop = stop or Event()
    progress = logging_to(execution, progress)
    into = _target(execution, root)
    with working_on(execution, stop):
        _require_finished(execution)
        branch = RunBranch(execution)
        if with_agent and branch.is_merging and worktrees.conflicted(branch.top):
            branch.abort_merge()
        take_in_edits(branch, execution.run(), progress)
        ending = None
        if not has_landed_on(execution, f"refs/heads/{into}"):
            _require_room(execution, root)
            ending = _merged_and_gated(branch, root, into, stop, progress, with_agent)
            if ending.status != "merged":
                return Landing(into, ending)
            _fast_forward(execution, root, branch.tip)
    if keep:
        return Landing(into, ending)
    try:
        remove(execution)
    except GkError as error:
        return Landing(into, ending, kept_because=error.message)
    return Landing(into, ending, is_removed=True)


def _target(execution: Execution, root: Path) -> str:
    name = git_line(root, "branch", "--show-current")
    if not name or name == execution.branch:
        message = "a run lands on the branch that is checked out, and here there is no such branch"
        raise GkError("NO_BRANCH", message, "switch to the branch that should get the work")
    return name


def _require_finished(execution: Execution) -> None:
    facts = execution.facts
    ended = execution.run().ended
    if facts["questions"]:
        message = f"run {execution.id} waits for a person: {some(facts['questions'].values())}"
        raise GkError("RUN_NOT_READY", message, f"see `gk run status {execution.id}`")
    if not ended or ended["status"] not in ("merged", "blocked") or facts["refusal"]:
        why = facts["reason"].partition("\n")[0] or "it has not finished"
        hint = f"go on with `gk execute --resume {execution.id}`"
        raise GkError("RUN_NOT_READY", f"run {execution.id} cannot land: {why}", hint)


def _require_room(execution: Execution, root: Path) -> list[str]:
    """Returns the uncommitted files that the run holds just as they are, such as its graph."""
    names = in_the_way(root, execution.branch)
    edited = [name for name in names if _content(root / name) != _content(execution.root / name)]
    if edited:
        message = f"the run changes {some(edited)}, which has uncommitted changes here"
        raise GkError("LAND_BLOCKED", message, "commit or stash those, and land again", {"files": edited})
    return names


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _merged_and_gated(
    branch: RunBranch, root: Path, into: str, stop: Event, progress: OnProgress, with_agent: bool
) -> Ending:
    execution = branch.execution
    run = execution.run()
    target = worktrees.line(root, "rev-parse", "HEAD")
    if not branch.holds(target):
        progress("merge", into, "it has moved since the run began")
        conflicts = branch.merge_base(target, into, leave_conflicts=True)
        if conflicts and with_agent:
            _resolve(RunContext(execution, branch, run, progress), into, conflicts, stop)
        elif conflicts:
            raise _conflict(execution, into, conflicts)
    return drive(context_for(branch, next_run(branch, run, ResumeOptions(), progress), progress), stop)


def _conflict(execution: Execution, into: str, files: list[str], cause: str = "") -> GkError:
    hint = f"resolve it in {execution.top}, `git add` the files there, and land again"
    if not cause:
        hint += f"; or have the run's agent do it: `gk run land {execution.id} --agent`"
    message = f"the run conflicts with {into} in {some(files, 20)}{cause}"
    return GkError("LAND_CONFLICT", message, hint, {"files": files, "folder": str(execution.top)})


def _resolve(context: RunContext, into: str, conflicts: list[str], stop: Event) -> None:
    """The agent works in a worktree of its own, like any node. The merge in the run's gets its files."""
    execution, branch, pool = context.execution, context.branch, context.pool
    dispatch = _dispatch(context, into, conflicts)
    agent.require_host(
        agent.host_of(dispatch, context.run.plan.get("host"), execution.choice), execution.choice
    )
    attempt = Attempt(
        context, dispatch, Transcript(execution, next_number(execution), context.run.id, dispatch)
    )
    attempt.stop = stop
    context.progress("started", _JOB, f"resolving {some(conflicts)}")
    with pool.in_use():
        worktree = pool.take(_JOB)
        pool.prepare(worktree, branch.tip, stop)
        worktree.restore(execution.facts["incoming"])
        outcome = attempt.ask(worktree.root, "")
        work = worktree.snapshot(branch.tip, lambda changes: "Resolve the conflicts")
        marked = with_markers(worktree.top, conflicts)
    if marked:
        outcome = {"status": "fail", "output": f"it left conflict markers in {some(marked)}"}
    attempt.transcript.note(status=outcome["status"], duration_ms=attempt.milliseconds(), **attempt.spent)
    if outcome["status"] == "fail":
        cause = outcome["output"].strip().partition("\n")[0]
        context.progress("failed", _JOB, cause)
        raise _conflict(execution, into, conflicts, f", and the agent did not resolve it: {cause}")
    context.progress("ok", _JOB, "resolved")
    _lay_over_merge(context, work)
    branch.conclude_merge()


def _lay_over_merge(context: RunContext, work: Work) -> None:
    top = context.branch.top
    resolved = context.branch.slim.of(work.commit)
    prefix = context.execution.facts["prefix"]
    not_code = tuple(f"{prefix}{folder}/" for folder in context.pool.shared.not_code)
    worktrees.call(top, "add", "--update")
    differing = worktrees.paths(top, "diff-index", "--cached", "--name-only", resolved)
    code = [path for path in differing if not path.startswith(not_code)]
    worktrees.on_paths(top, ["checkout", "--quiet", "--no-overlay", resolved], code)


def _dispatch(context: RunContext, into: str, conflicts: list[str]) -> Dispatch:
    task = context.run.task or context.run.plan["description"]
    prompt = (
        f"The branch {into} is being merged into finished work, and the two conflict in:\n\n"
        + "".join(f"- {name}\n" for name in conflicts)
        + "\nEdit those files so that what each side meant to do is kept, and no conflict marker is left. "
        "Change nothing else unless the merged code needs it, and weaken no test. Do not commit."
    )
    if task:
        prompt += f"\n\nThe finished work was for this task: {task}"
    return Dispatch(
        id=_JOB, node=_JOB, job=_JOB, kind="agent", purpose="work", round=1, attempt=1, prompt=prompt
    )


def _fast_forward(execution: Execution, root: Path, tip: str) -> None:
    """With the user's own git settings and hooks. Git refuses rather than overwrite anything."""
    if not worktrees.is_ancestor(root, "HEAD", tip):
        raise GkError("LAND_BLOCKED", "your branch moved while the run was being gated", "land again")
    worktrees.on_paths(root, ["add"], _require_room(execution, root))
    done = try_git(top_of(root), "merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", tip)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise GkError("LAND_BLOCKED", f"git merge failed: {said}", "mend that, and land again")


def remove_landed(root: Path) -> tuple[list[str], dict[str, str]]:
    """Remove every run that has landed. Returns their ids, and why each of those that stay does."""
    removed = []
    kept = {}
    for execution in executions(root):
        if execution.status() == "merged" and is_landed(execution):
            try:
                remove(execution)
                removed.append(execution.id)
            except GkError as error:
                kept[execution.id] = error.message
    return removed, kept
