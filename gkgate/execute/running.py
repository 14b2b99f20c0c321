"""An execution from wherever it stands to its end: the nodes, the gate, the commit, the pull request."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.evidence.gate import commands_due
from gkgate.evidence.judge import judge
from gkgate.evidence.key_judge import Terms
from gkgate.evidence.policy import load_policy
from gkgate.evidence.recorder import Origin, run_and_record
from gkgate.evidence.verdict import Verdict
from gkgate.execute.driver import Driver
from gkgate.execute.execution import Execution
from gkgate.execute.judging import projects_policy, verdict_of
from gkgate.execute.progress import Progress
from gkgate.execute.publish import publish
from gkgate.execute.resuming import Resume, pick_up
from gkgate.execute.site import Site
from gkgate.git.snapshot import at_worktree
from gkgate.run.end import end_run
from gkgate.run.inputs import masker_for
from gkgate.run.schedule.state import Dispatch


class Ending(NamedTuple):
    status: str  # merged, blocked, failed, stopped or waiting
    reason: str = ""
    verdict: Verdict | None = None
    approvals: Sequence[Dispatch] = ()
    unmerged: Sequence[str] = ()  # side branches


def execute(execution: Execution, stop: Event, progress: Progress, resume: Resume) -> Ending:
    """Blocks until the run has ended or only a person can move it on. It changes `os.environ` meanwhile."""
    with execution.claimed(), _listening(execution, stop):
        site = pick_up(execution, resume, progress)
        try:
            with site.excludes.applied():
                try:
                    ending = _work(site, stop)
                finally:
                    site.clear()
            if ending.status == "merged":
                verdict = verdict_of(execution)
                if verdict.merge:  # the ledger may still object
                    end_run(site.run, "merged")
                ending = Ending("merged" if verdict.merge else "blocked", verdict=verdict)
        except (GkError, OSError) as error:
            status = "blocked" if isinstance(error, GkError) and error.code == "GATE_BLOCK" else "failed"
            ending = Ending("stopped") if stop.is_set() else Ending(status, _said(error))
        ending = close(site, ending)
        if ending.verdict and execution.choice.pr:
            try:
                publish(execution, ending.verdict, progress)
            except GkError as error:
                execution.save(reason=error.message)  # the canvas has no terminal to read it in
                raise
        return ending


def close(site: Site, ending: Ending) -> Ending:
    """End the run and commit its evidence and ledger, unless it waits for an answer."""
    run = site.run
    if ending.status != "waiting":
        if not run.ended:
            end_run(run, ending.status)
        site.branch.commit(f"Record run {run.id}: {ending.status}")
    site.execution.save(verdict=ending.verdict and ending.verdict.word, reason=ending.reason)
    return ending._replace(unmerged=site.branch.unmerged)


def _work(site: Site, stop: Event) -> Ending:
    """`merged` says only that the gate is next."""
    site.clear()
    steps = Driver(site, stop).drive()
    if steps.status == "done" and not stop.is_set():
        _run_declared_commands(site, stop)
    if stop.is_set():
        return Ending("stopped")
    if steps.status == "done":
        return Ending("merged")
    return Ending("waiting" if steps.approvals else "failed", steps.reason, approvals=steps.approvals)


def _run_declared_commands(site: Site, stop: Event) -> None:
    """All of them, in a worktree as bare as a clone: an agent's own run may owe a pass to ignored files."""
    run = site.run
    snapshot = at_worktree(run.root)
    terms = Terms(rerun=True)
    own = load_policy(snapshot, run.graph_file)
    due = {
        (rule.key, rule.command): rule
        for policy in filter(None, (projects_policy(site.execution, own), own))
        for rule in commands_due(judge(policy, snapshot, terms), terms)
    }
    if not due:
        return
    workspace = site.take("gate")
    site.prepare(workspace, site.branch.tip, stop, afresh=True)
    held = site.shared.hand_out(run.root, workspace.root)
    for rule in due.values():
        site.progress("gate", rule.key, rule.command or "")
        origin = Origin(run.id, masker=masker_for(workspace.root, run.inputs))
        ran = run_and_record(workspace.root, rule.command or "", [rule], origin, stop=stop)
        if ran.finished.stopped:
            break
        for warning in ran.recorded[0].warnings:
            site.progress("warning", rule.key, warning)
        held = site.shared.take_in(workspace.root, run.root, held)
        workspace.revert()  # what one command leaves is not the next one's code
        workspace.clean()


@contextmanager
def _listening(execution: Execution, stop: Event) -> Iterator[None]:
    """`gk run stop` asks with a file, so that it never has to signal a process id that may be reused."""
    is_over = Event()

    def listen() -> None:
        while not is_over.wait(0.1):
            if execution.stop_request.exists():
                stop.set()

    Thread(target=listen, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


def _said(error: Exception) -> str:
    if not isinstance(error, GkError):
        return str(error)
    findings = (each for each in error.details.get("findings", ()) if each["severity"] == "error")
    lines = (f"{each['file']}:{each['line']}: {each['message']}" for each in findings)
    return "\n".join(["; ".join(filter(None, (error.message, error.hint))), *lines])
