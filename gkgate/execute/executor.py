"""An execution from wherever it stands to its end: the nodes, the gate, the commit, the pull request."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import count
from threading import Event, Thread
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.evidence.verdict import Verdict
from gkgate.execute.agent import require_hosts
from gkgate.execute.attempt import Attempt, RunContext, job_of, run_attempt
from gkgate.execute.branch import Branch
from gkgate.execute.execution import Choice, Execution, OnProgress
from gkgate.execute.final_gate import run_declared_commands, verdict_of
from gkgate.execute.local_files import (
    SharedFiles,
    copy_definition,
    definition_files,
    uncommitted_settings,
)
from gkgate.execute.publish import publish, require_publishing
from gkgate.execute.transcript import Transcript, close_leftovers, next_number
from gkgate.git.process import ignored
from gkgate.graph.lowering.build import load_plan
from gkgate.graph.plan import Plan
from gkgate.run.history import chain
from gkgate.run.ledger import WORKERS, resume_event
from gkgate.run.lifecycle import end_run, start_run
from gkgate.run.resume import resume_run
from gkgate.run.run import Run
from gkgate.run.schedule.scheduler import Steps
from gkgate.run.schedule.state import Dispatch

DEFAULT_JOBS = 8  # agents mostly wait for their model, so this does not follow the cores
_TICK_SECONDS = 0.1


class ResumeOptions(NamedTuple):
    choice: Choice = Choice()  # what is given replaces the earlier choice
    inputs: Sequence[str] = ()
    from_node: str | None = None
    force: bool = False  # take the graph as it now is in the checkout


class Ending(NamedTuple):
    status: str  # merged, blocked, failed, stopped or waiting
    reason: str = ""
    verdict: Verdict | None = None
    approvals: Sequence[Dispatch] = ()
    unmerged: Sequence[str] = ()  # side branches


def execute(execution: Execution, stop: Event, progress: OnProgress, resume: ResumeOptions) -> Ending:
    """Blocks until the run has ended or only a person can move it on. It changes `os.environ` meanwhile."""
    with execution.claimed(), _watching_for_stop(execution, stop):
        context = _pick_up(execution, resume, progress)
        try:
            ending = _work(context, stop) or _judge(context)
        except (GkError, OSError) as error:
            is_block = isinstance(error, GkError) and error.code == "GATE_BLOCK"
            ending = Ending("blocked" if is_block else "failed", _error_text(error))
            if stop.is_set():
                ending = Ending("stopped")
        ending = close(context, ending)
        if ending.verdict and execution.choice.pr:
            try:
                publish(execution, ending.verdict, progress)
            except GkError as error:
                execution.save(reason=error.message)  # the canvas has no terminal to read it in
                raise
        return ending


def close(context: RunContext, ending: Ending) -> Ending:
    """End the run and commit its evidence and ledger, unless it waits for an answer."""
    run = context.run
    if ending.status != "waiting":
        if not run.ended:
            end_run(run, ending.status)
        context.branch.commit(f"Record run {run.id}: {ending.status}")
    context.execution.save(verdict=ending.verdict and ending.verdict.word, reason=ending.reason)
    return ending._replace(unmerged=context.branch.unmerged)


def _work(context: RunContext, stop: Event) -> Ending | None:
    """Run the nodes, then the gate's commands. None if only the verdict is left."""
    with context.pool.excludes.applied():
        try:
            context.pool.clear()
            steps = _Dispatcher(context, stop).drive()
            if steps.status == "done" and not stop.is_set():
                run_declared_commands(context.pool, stop)
            is_stopped = stop.is_set()
        finally:
            context.pool.clear()
    if is_stopped:
        return Ending("stopped")
    if steps.status == "done":
        return None
    return Ending("waiting" if steps.approvals else "failed", steps.reason, approvals=steps.approvals)


def _judge(context: RunContext) -> Ending:
    verdict = verdict_of(context.execution)
    if not verdict.merge:
        return Ending("blocked", verdict=verdict)
    end_run(context.run, "merged")  # raises if the ledger objects
    return Ending("merged", verdict=verdict)


@contextmanager
def _watching_for_stop(execution: Execution, stop: Event) -> Iterator[None]:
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


def _error_text(error: Exception) -> str:
    if not isinstance(error, GkError):
        return str(error)
    findings = (each for each in error.details.get("findings", ()) if each["severity"] == "error")
    lines = (f"{each['file']}:{each['line']}: {each['message']}" for each in findings)
    return "\n".join(["; ".join(filter(None, (error.message, error.hint))), *lines])


def _pick_up(execution: Execution, resume: ResumeOptions, progress: OnProgress) -> RunContext:
    """Find the run to go on with: a new one, or after an approval, a stop, a failure, a BLOCK or a kill."""
    run = execution.run()
    branch = Branch(execution)
    facts, checkout = execution.facts, execution.checkout
    plan = load_plan(Disk(checkout), run.graph_file, thorough=True) if resume.force else run.plan
    given = {key: value for key, value in resume.choice._asdict().items() if value}
    choice = execution.choice._replace(**given)
    if resume.choice.command and not resume.choice.host:
        choice = choice._replace(host="command")
    require_hosts(checkout, plan, choice)
    if choice.pr:
        require_publishing(checkout, facts["base_branch"])
    definition = definition_files(checkout, plan) if resume.force else []
    if given or resume.force:
        local = [*facts["local"], *uncommitted_settings(checkout, definition, choice.command)]
        execution.save(choice=choice._asdict(), local=list(dict.fromkeys(local)))
    not_code = [facts["prefix"] + folder for folder in SharedFiles(run.plan).not_code]
    if run.ended or run.events():
        branch.commit("Keep the changes made between runs", without=not_code)
    if resume.force:
        copy_definition(checkout, execution.root, definition)
        in_git = set(definition) - set(ignored(execution.root, definition))
        execution.save(start=branch.restart(facts["start"], [facts["prefix"] + path for path in in_git]))

    run = _next_run(execution, run, resume, progress)
    execution.save(runs=list(dict.fromkeys([*facts["runs"], run.id])), verdict=None, reason="")
    return RunContext(execution, branch, run, progress)


def _next_run(execution: Execution, run: Run, resume: ResumeOptions, progress: OnProgress) -> Run:
    steps = run.steps()
    ended = run.ended
    is_changed = resume.force or resume.inputs or resume.from_node
    if not (ended or is_changed or steps.running):  # it is new, or has waited for an answer
        return run
    outdated = _outdated(run.plan, verdict_of(execution)) if ended and ended["status"] == "blocked" else []
    first = resume.from_node or next(iter(outdated), None)
    try:
        found = resume_run(run.root, run.id, from_node=first, force=resume.force, inputs=resume.inputs)
    except GkError as error:
        if error.code == "RESUME_GRAPH_DRIFT":
            error.hint = "--force resumes with the graph as it is in your checkout"
        raise
    reasons = found.redo | dict.fromkeys(outdated, "its evidence does not count for the merged code")
    for name, reason in reasons.items():
        progress("redo", name, reason)
    if found.run and outdated:
        found.run.write(resume_event(outdated))
    if found.run or not ended:
        return found.run or run
    # Only the gate is left. Its verdict may differ now, and an ended run is never rewritten.
    events = [*run.all_events(), resume_event([])]
    plan = load_plan(Disk(run.root), run.graph_file)
    return start_run(run.root, plan, run.inputs, chain(run.root, run.meta), events)


def _outdated(plan: Plan, verdict: Verdict) -> list[str]:
    """The nodes that last attached evidence which is stale. Only they can speak for the code as it is."""
    stale = (each for each in verdict.keys if each.blocks and each.state == "ok" and not each.rule.command)
    authors = {each.record.get("node") for each in stale if each.record and not each.rule.signers}
    return [node["id"] for node in plan["nodes"] if node["id"] in authors]


class _Dispatcher:
    """Starts each dispatch as soon as the scheduler has it ready, until nothing more can start."""

    def __init__(self, context: RunContext, stop: Event) -> None:
        self.context = context
        self.stop = stop
        self.jobs = context.execution.choice.jobs or context.run.plan["limits"].get(
            "max_workers", DEFAULT_JOBS
        )
        self.at_work: dict[Future[None], Attempt] = {}
        self._numbers = count(next_number(context.execution))

    def drive(self) -> Steps:
        """After a failure nothing more starts, but what is at work may finish, so that it is not wasted."""
        close_leftovers(self.context.execution)
        with ThreadPoolExecutor(2 * self.jobs) as threads:
            try:
                while not self.stop.is_set():
                    steps = self.context.run.steps()
                    self._withdraw(steps)
                    for dispatch in steps.ready:
                        if self._has_room(dispatch):
                            self._start(threads, dispatch)
                    if not self.at_work:
                        return steps
                    self._wait()
            finally:
                for attempt in self.at_work.values():
                    attempt.stop.set()
        return self.context.run.steps()

    def _withdraw(self, steps: Steps) -> None:
        wanted = {dispatch["id"] for dispatch in steps.running}
        for attempt in self.at_work.values():
            if attempt.dispatch["id"] not in wanted:
                with self.context.lock:  # not while it is writing its outcome
                    attempt.stop.set()

    def _has_room(self, dispatch: Dispatch) -> bool:
        """gk's own steps do not wait for an agent's place. A job waits until its last dispatch is gone."""
        others = [attempt.dispatch for attempt in self.at_work.values()]
        alike = sum((each["kind"] in WORKERS) == (dispatch["kind"] in WORKERS) for each in others)
        return alike < self.jobs and all(job_of(each) != job_of(dispatch) for each in others)

    def _start(self, threads: ThreadPoolExecutor, dispatch: Dispatch) -> None:
        context = self.context
        context.run.start(dispatch)
        transcript = Transcript(context.execution, next(self._numbers), context.run.id, dispatch)
        if dispatch["kind"] in WORKERS:
            context.progress("started", dispatch["job"], _about(dispatch))
        attempt = Attempt(context, dispatch, transcript)
        self.at_work[threads.submit(run_attempt, attempt)] = attempt

    def _wait(self) -> None:
        done = wait(self.at_work, _TICK_SECONDS, FIRST_COMPLETED).done
        for future in done:
            del self.at_work[future]
            if not self.stop.is_set():  # Ctrl-C also reaches git, which then fails
                future.result()
        if not done:
            for attempt in self.at_work.values():
                attempt.follow()


def _about(dispatch: Dispatch) -> str:
    remarks = [dispatch.get("agent") or dispatch.get("command")]
    if dispatch["purpose"] != "work":
        remarks.insert(0, dispatch["purpose"])
    if dispatch["round"] > 1:
        remarks.append(f"round {dispatch['round']}")
    if dispatch["attempt"] > 1:
        remarks.append(f"attempt {dispatch['attempt']}")
    return ", ".join(filter(None, remarks))
