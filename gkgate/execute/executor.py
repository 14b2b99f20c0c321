"""An execution from wherever it stands to its end: the nodes, the gate, the commit, the pull request."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import count
from threading import Event, Thread
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.execute.attempt import Attempt, RunContext, job_of, run_attempt
from gkgate.execute.execution import Execution, OnProgress
from gkgate.execute.final_gate import needs_commands, run_commands, run_verdict
from gkgate.execute.logs import log_ending, logging_to
from gkgate.execute.picking_up import ResumeOptions, pick_up
from gkgate.execute.publish import publish
from gkgate.execute.transcript import Transcript, close_leftovers, next_number
from gkgate.memory.runs import leave_lessons
from gkgate.run.ledger import WORKERS
from gkgate.run.lifecycle import end_run
from gkgate.run.run_verdict import RunVerdict
from gkgate.run.schedule.scheduler import Steps
from gkgate.run.schedule.state import Dispatch

DEFAULT_JOBS = 8  # agents mostly wait for their model, so this does not follow the cores
_TICK_SECONDS = 0.1


class Ending(NamedTuple):
    status: str  # merged, blocked, failed, stopped or waiting
    reason: str = ""
    verdict: RunVerdict | None = None
    approvals: Sequence[Dispatch] = ()
    unmerged: Sequence[str] = ()  # side branches


def execute(execution: Execution, stop: Event, progress: OnProgress, resume: ResumeOptions) -> Ending:
    """Blocks until the run has ended or only a person can move it on. It changes `os.environ` meanwhile."""
    progress = logging_to(execution, progress)
    with working_on(execution, stop):
        progress("run", execution.id, "")
        ending = drive(pick_up(execution, resume, progress), stop)
        if ending.verdict and execution.choice.pr:
            try:
                publish(execution, ending.verdict, progress)
            except GkError as error:
                execution.save(reason=error.message)  # the canvas has no terminal to read it in
                raise
        return ending


def drive(context: RunContext, stop: Event) -> Ending:
    """Run the nodes and the gate, and commit how the run ended."""
    try:
        with context.pool.in_use():
            ending = _work(context, stop)
    except (GkError, OSError) as error:
        if stop.is_set():
            ending = Ending("stopped")
        else:
            ending = Ending("failed", _error_text(error))
    return close(context, ending)


def close(context: RunContext, ending: Ending) -> Ending:
    """End the run and commit its evidence and ledger, unless a node waits for an answer."""
    run = context.run
    verdict = ending.verdict
    if verdict and _asks(verdict):
        questions = {each.id: each.text for each in verdict.questions}
    else:
        questions = {}
    if not ending.approvals:
        status = "blocked" if questions else ending.status
        if not run.ended:
            end_run(run, status, verdict)
            leave_lessons(run)
        elif status == "stopped":
            ending = ending._replace(reason="its gate was stopped")
        context.commit_ledger(f"Record run {run.id}: {status}")
    context.execution.save(
        verdict=verdict and verdict.word, judged=context.branch.tip, reason=ending.reason, questions=questions
    )
    log_ending(context.execution, ending.status, ending.reason)
    return ending._replace(unmerged=context.branch.unmerged)


def _asks(verdict: RunVerdict) -> bool:
    """Whether a person's acceptance is what it waits for."""
    return verdict.waits_for_a_person and bool(verdict.questions)


def _work(context: RunContext, stop: Event) -> Ending:
    steps = _Dispatcher(context, stop).drive()
    if stop.is_set():
        return Ending("stopped")
    if steps.status != "done":
        return Ending("waiting" if steps.approvals else "failed", steps.reason, approvals=steps.approvals)
    verdict = _judge(context, stop)
    if stop.is_set():
        return Ending("stopped")
    if verdict.merge:
        return Ending("merged", verdict=verdict)
    return Ending("waiting" if _asks(verdict) else "blocked", verdict.reason, verdict)


def _judge(context: RunContext, stop: Event) -> RunVerdict:
    """The verdict is on the branch, so the evidence is committed first."""
    execution = context.execution
    message = f"Record run {context.run.id}"
    context.commit_ledger(message)
    verdict = run_verdict(execution)
    if not needs_commands(execution, verdict.gate):
        return verdict
    refusals = run_commands(context.pool, verdict.gate, stop)
    context.commit_ledger(message)
    verdict = run_verdict(execution)
    return verdict._replace(objections=[*verdict.objections, *refusals])


@contextmanager
def working_on(execution: Execution, stop: Event) -> Iterator[None]:
    """Claim it. `gk run stop` asks with a file, so that it never signals a process id that may be reused."""
    is_over = Event()

    def listen() -> None:
        while not is_over.wait(0.1):
            if execution.stop_request.exists():
                stop.set()

    with execution.claimed():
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
