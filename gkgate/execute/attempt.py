"""One attempt at a dispatch, from a clean worktree to the ledger.

`Attempt` does the work and checks it, side by side with other attempts. `run_attempt` then merges that
work into the branch and writes the outcome, one attempt at a time.
"""

import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event, RLock
from typing import cast

from gkgate.base.clock import iso
from gkgate.base.environment import clean_environment
from gkgate.base.errors import GkError, counted, some
from gkgate.base.files import Disk
from gkgate.base.processes import Finished
from gkgate.checkout.own_code import environment_for
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import load_policy
from gkgate.execute import agent, isolation
from gkgate.execute.branch import RunBranch, with_markers
from gkgate.execute.execution import Execution, OnProgress
from gkgate.execute.local_files import FileTimes
from gkgate.execute.pool import FileChange, PooledWorktree, Work, WorktreePool
from gkgate.execute.subjects import SUBJECT_REQUEST, commit_subject
from gkgate.execute.transcript import OUTPUT, STDERR, STDOUT, AttemptFacts, ChangedFile, Transcript
from gkgate.git.project import GRAPH_FILE, top_of
from gkgate.git.snapshot import at_worktree
from gkgate.graph.lowering.nodes import section
from gkgate.graph.plan import APPROVAL, Route
from gkgate.hosts.headless import AgentRequest
from gkgate.hosts.limits import limits_of
from gkgate.memory.runs import briefing, run_ended
from gkgate.run.inputs import map_texts, secrets_in
from gkgate.run.ledger import WORKERS, EventDetails, code_seen, is_outcome, now
from gkgate.run.node_checks import RunShell, check_fault, run_proofs, smoke_fault
from gkgate.run.perform import perform
from gkgate.run.reply import lacks_block, read_reply, reply_format, verdict_fault, with_briefs
from gkgate.run.run import Run
from gkgate.run.schedule.outcome import Outcome, as_meant, complaint, failure, try_again
from gkgate.run.schedule.programs import route_for
from gkgate.run.schedule.state import Dispatch

_DENIED = "allow it in the host's settings, or list it in the node's `tools`, as in `Bash(pytest *)`"
_LEDGER_FILES = 200
_PROMPT_NODES = 40
_PROMPT_FILES = 30


class RunContext:
    """What the attempts of one run share."""

    def __init__(self, execution: Execution, branch: RunBranch, run: Run, progress: OnProgress) -> None:
        self.execution = execution
        self.branch = branch
        self.run = run
        self.progress = progress
        self.pool = WorktreePool(execution, branch, run, progress)
        self.lock = RLock()  # guards the branch, and the files in its worktree
        self.outcomes = list(filter(is_outcome, run.all_events()))
        self._before_ledger: str | None = None

    def commit_ledger(self, message: str) -> None:
        """With the evidence and memory. A second call amends the first one's commit."""
        before = self.branch.tip
        if self.branch.commit(message, replacing=self._before_ledger):
            self._before_ledger = self._before_ledger or before

    def mask(self, text: str, root: Path) -> str:
        """For text from the worktree at `root`: the ledger masks only the paths of the run's own."""
        return self.pool.masker.mask(
            text.replace(str(root), ".").replace(str(self.execution.folder), "<run>")
        )


def job_of(dispatch: Dispatch) -> str:
    """The name under which its unmerged work is kept. A hook must not take up its node's."""
    return dispatch["job"] + (":hook" if dispatch["kind"] == "hook" else "")


class Attempt:
    """It changes neither the branch nor the ledger. Each `_*_fault` says what is wrong, or is empty."""

    def __init__(self, context: RunContext, dispatch: Dispatch, transcript: Transcript) -> None:
        self.context = context
        self.dispatch = dispatch
        self.transcript = transcript
        self.began = time.monotonic()
        self.stop = Event()
        self.status = agent.StatusFile(transcript.folder / agent.STATUS)
        self.limits = limits_of(dispatch.get("tools", ()), dispatch.get("constraints", {}))
        self.may_write = dispatch["kind"] != "record" and not self.limits.no_write
        self.work: Work | None = None
        self.saw = ""  # the commit that its reply speaks of: before any edit by a check
        self.is_sound = True  # whether the work may be merged even though it failed
        self.spent: agent.Usage = {}
        self._shared_files: FileTimes = {}

    def milliseconds(self) -> int:
        return round((time.monotonic() - self.began) * 1000)

    def shell(self, root: Path, on_output: Callable[[bytes], object] = lambda chunk: None) -> RunShell:
        run = self.context.run
        return RunShell(root, self.context.execution.id, run.inputs, run.timeout, on_output, self.stop)

    def work_in(self, worktree: PooledWorktree, base: str) -> Outcome:
        context, dispatch = self.context, self.dispatch
        runs_criteria = _runs_criteria(context.run, dispatch)
        context.pool.prepare(worktree, base, self.stop, afresh=runs_criteria)
        earlier = context.branch.kept(worktree.job) if self.may_write else None
        rejected = None
        if earlier and _was_rejected(context.run, dispatch["node"], earlier):
            rejected = earlier
        if rejected:
            earlier = None
        conflicts = worktree.restore(earlier) if earlier else []
        with context.lock:
            self._shared_files = context.pool.shared.hand_out(context.run.root, worktree.root)
        if self.may_write:
            worktree.claim(worktree.job, base)
        began = time.time()
        if dispatch["kind"] == "agent":
            notes = _workspace_notes(context, self.may_write, earlier, rejected, conflicts)
            situation = _earlier_files(context) + section("Your workspace", notes)
            outcome = self.ask(worktree.root, briefing(context.run, dispatch, worktree.root) + situation)
        else:
            with open(self.transcript.folder / STDOUT, "wb", buffering=0) as log:
                shell = self.shell(worktree.root, agent.log_writer(log))
                outcome = perform(shell, dispatch, context.run.is_news, with_checks=False)
            if runs_criteria:
                self._witness(worktree.root, iso(began))
        if self.stop.is_set():
            return outcome
        if dispatch["kind"] == "record":
            self._hand_in(worktree)
            return outcome
        return self._checked(worktree, base, outcome, conflicts, began)

    def follow(self, is_over: bool = False) -> None:
        """Pass on what the agent has reported since the last look."""
        with self.status.lock:
            entries = self.status.poll(is_over)
            if entries:
                self.transcript.note(timeline=self.status.timeline)
        for entry in entries[-5:]:
            if entry["summary"] and not entry["is_ending"]:
                self.context.progress(entry["state"], self.dispatch["job"], entry["summary"])
        agent.trim(self.transcript.folder / STDERR)

    def ask(self, root: Path, situation: str) -> Outcome:
        """Have the agent work in `root`. `situation` is what the executor adds to the prompt."""
        dispatch = self.dispatch
        run = self.context.run
        choice = self.context.execution.choice
        host = agent.host_of(dispatch, run.plan.get("host"), choice)
        self.transcript.note(host=host)
        prompt = dispatch["prompt"] + situation
        if self.limits.writes or host == agent.COMMAND:  # the others' hosts let them write nowhere
            prompt += agent.status_instructions(self.status.path, dispatch)
        prompt += reply_format(dispatch)
        with run.held() as scheduler:
            budget = run.plan["limits"].get("budget_usd")
            left = budget and max(budget - scheduler.spent["cost_usd"], 0.0001)
        request = AgentRequest(
            prompt,
            dispatch.get("agent"),
            dispatch.get("model"),
            self.limits,
            (self.status.path.parent,),
            left,
        )
        env = self.shell(root).variables(dispatch)
        env |= self._own_code(root)
        timeout = dispatch.get("timeout") or run.timeout
        said, finished = agent.ask(
            host, choice, request, root, self.transcript.folder, timeout, env, self.stop
        )

        self.follow(is_over=True)
        self.spent = self.status.spent.copy()
        if said.input_tokens or said.output_tokens:  # the host knows better than the agent
            self.spent["tokens"] = said.input_tokens + said.output_tokens
        if said.cost:
            self.spent["cost_usd"] = said.cost
        if said.denied:
            self.transcript.note(denied=list(said.denied))
            self.context.progress(
                "warning", dispatch["job"], f"{host} refused {some(said.denied)}: {_DENIED}"
            )
        if not said.error:
            return self._answer(said.text, is_model=host != agent.COMMAND)
        # A crash is a failure, whatever the agent claimed before it.
        reply = self.status.applied_to(failure(said.text))["output"]
        cause = said.error
        if host != agent.COMMAND and not finished.timed_out:
            cause = f"{host} failed.\n\n{cause}"
        return _printed_failure(f"{cause}\n\n{self.context.mask(reply, root)[-4000:]}".strip())

    def _answer(self, reply: str, is_model: bool) -> Outcome:
        outcome = self.status.applied_to(read_reply(reply))
        if not self.dispatch.get("gives_verdict"):
            return outcome
        node = self.context.run.node(self.dispatch["node"])
        must_say = is_model or (not self.status.ending and lacks_block(node, reply))
        fault = verdict_fault(node, outcome, must_say=must_say)
        if fault:
            return try_again(f"{fault} It was:\n\n{outcome['output']}")
        return outcome

    def _own_code(self, root: Path) -> dict[str, str]:
        """The variables under which the tests that an agent runs see its code, and not the checkout's."""
        try:
            return environment_for(top_of(root), root, "python3", clean_environment())
        except GkError as error:  # the gate refuses such a command; the agent may never run one
            self.context.progress("warning", self.dispatch["job"], f"{error.message}; {error.hint}")
            return {}

    def _checked(
        self, worktree: PooledWorktree, base: str, outcome: Outcome, conflicts: list[str], began: float
    ) -> Outcome:
        """Commit the work, and put it through the build loop's checks."""
        context, dispatch = self.context, self.dispatch
        said = ""
        if dispatch["kind"] == "agent" and _is_done(dispatch, outcome):
            said = outcome["output"]

        def message(changes: list[FileChange]) -> str:
            subject = commit_subject(said, changes, lambda text: context.mask(text, worktree.root))
            return f"{subject}\n\nMade by {dispatch['job']} in run {context.run.id} of gk execute."

        self.work = work = worktree.snapshot(base, message)
        self.saw = work.commit if self.may_write else base
        if self.may_write:
            worktree.claim(worktree.job, base, work.commit)
        elif work.changes:
            self.work = Work(base, base, [])
            self.transcript.note(files=_changed_files(work))
            names = some((each.path for each in work.changes), 20)
            return failure(f"It may not change files, but changed {names}. That was discarded.")
        self._hand_in(worktree)
        outcome = with_briefs(context.run, dispatch, as_meant(dispatch, outcome))

        fault = self._files_fault(worktree, work, conflicts, began)
        self.is_sound = not fault
        if not _is_done(dispatch, outcome):
            return outcome
        if not fault and (dispatch.get("check") or "smoke" in dispatch):
            fault = self._setup_fault(worktree, work) or self._commands_fault(worktree)
            self._hand_in(worktree)
            if not fault:
                self.work = work = self._as_checked(worktree, work, message)
        if not fault and dispatch["kind"] == "agent" and dispatch.get("keys"):
            fault = self._attachments_fault(worktree.root) or self._proofs_fault(worktree, work)
            self._hand_in(worktree)
        return try_again(fault) if fault else outcome

    def _hand_in(self, worktree: PooledWorktree) -> None:
        """Copy new evidence and memory to the run's worktree."""
        context = self.context
        run_ended(worktree.root)  # the uses of notes, which wait in a local journal
        with context.lock:
            self._shared_files = context.pool.take_in(worktree, self._shared_files)

    def _files_fault(self, worktree: PooledWorktree, work: Work, conflicts: list[str], began: float) -> str:
        """What an agent may not leave behind."""
        if self.dispatch["kind"] != "agent" or not self.may_write:
            return ""
        note = self.transcript.note_check
        marked = with_markers(worktree.top, conflicts)
        if marked:
            return note("conflicts", f"Conflict markers are left in {some(marked, 20)}.")
        most = self.dispatch.get("constraints", {}).get("max_files")
        if most and len(work.changes) > most:
            names = some((each.path for each in work.changes), 20)
            return note("max_files", f"This step may change {most} files, but changed {names}.")
        execution, run = self.context.execution, self.context.run
        node = run.node(self.dispatch["node"])
        asked = f"{node['task']['prompt'] if node and 'task' in node else ''} {run.inputs}"
        faults = isolation.faults(worktree, work, began, (execution.checkout, execution.folder), asked)
        listed = "".join(f"\n- {fault}" for fault in faults)
        return note("isolation", listed and f"The work must not depend on anything outside it:{listed}")

    def _setup_fault(self, worktree: PooledWorktree, work: Work) -> str:
        """It worked before this attempt, so a failure now is the attempt's to mend."""
        try:
            self.context.pool.set_up(worktree, work.commit, self.stop)
        except GkError as error:
            return self.transcript.note_check("setup", error.message)
        return ""

    def _commands_fault(self, worktree: PooledWorktree) -> str:
        """The node's `check` commands, then its `smoke`."""
        dispatch = self.dispatch
        shell = self.shell(worktree.root)

        def on_start(command: str) -> None:
            self.context.progress("check", dispatch["job"], command)

        def on_end(command: str, ran: Finished) -> None:
            self.transcript.note_check(command, shell.fault(command, ran), shell.output(ran))

        fault = check_fault(shell, dispatch, on_start, on_end)
        if fault or "smoke" not in dispatch:
            return fault
        self.context.progress("smoke", dispatch["job"], dispatch["smoke"]["command"])
        return self.transcript.note_check("smoke", smoke_fault(shell, dispatch))

    def _as_checked(
        self, worktree: PooledWorktree, work: Work, message: Callable[[list[FileChange]], str]
    ) -> Work:
        """The work as the checks passed it: with a formatter's edits, without files that they left."""
        left = worktree.untracked()
        if left and self.may_write:
            remark = (
                f"its checks made {some(left)}, which is not kept; have the agent or a `run` node make it"
            )
            self.context.progress("warning", self.dispatch["job"], f"{remark} if it belongs in git")
        worktree.clean()
        if not self.may_write:
            worktree.revert()
        elif worktree.edited():
            return worktree.snapshot(work.base, message)
        return work

    def _attachments_fault(self, root: Path) -> str:
        """An agent that forgot to attach its evidence is reminded, once."""
        dispatch = self.dispatch
        run = self.context.run
        node = run.node(dispatch["node"])
        attached = [key for key in dispatch["keys"] if key not in dispatch.get("proofs", ())]
        wanted = [key for key in attached if key in run.plan["required_keys"]]
        if not (wanted and dispatch["attempt"] == 1 and node and node["retries"]):
            return ""
        snapshot = at_worktree(root)
        policy = load_policy(snapshot, dispatch["graph_file"]).only(wanted)
        for each in judge(policy, snapshot).keys:
            if each.level == "block" and each.state in ("missing", "empty", "ok") and not each.rule.signers:
                options = shlex.join(["--key", each.key, "--graph", dispatch["graph_file"]])
                fault = f"The evidence '{each.key}' does not count: {each.reason}."
                remedy = f"After your last change, run `gk evidence add FILE {options}`."
                return self.transcript.note_check("evidence", f"{fault} {remedy}")
        return ""

    def _proofs_fault(self, worktree: PooledWorktree, work: Work) -> str:
        """Only the setup for the proofs can fail the attempt."""
        if "proofs" not in self.dispatch:
            return ""
        self.context.pool.strip(worktree)
        fault = self._setup_fault(worktree, work)
        if not fault:
            began = now()
            run_proofs(self.shell(worktree.root), self.dispatch)
            self._witness(worktree.root, began)
        return fault

    def _witness(self, root: Path, since: str) -> None:
        """Passes that gk has just seen in a bare worktree need not run again for the final gate."""
        snapshot = at_worktree(root)
        passes = []
        for graph_file in dict.fromkeys([self.dispatch.get("graph_file", GRAPH_FILE), GRAPH_FILE]):
            with suppress(GkError):  # the final gate says what is wrong with a graph
                keys = judge(load_policy(snapshot, graph_file), snapshot).keys
                records = (each.record for each in keys if each.rule.command and each.state == "ok")
                passes += [record["id"] for record in records if record and record["time"] >= since]
        self.context.pool.witness(passes)


def _printed_failure(text: str) -> Outcome:
    """Only its first line is committed. The rest is what a program printed."""
    return {**failure(text), "printed": True}


def _runs_criteria(run: Run, dispatch: Dispatch) -> bool:
    """Whether gk itself will run a criterion's command for it, with no agent before that."""
    if dispatch["kind"] == "agent":
        return False
    if dispatch.get("command", "").strip() == "gk run commands":
        return True
    if not dispatch.get("keys"):
        return False
    policy = load_policy(Disk(run.root), dispatch["graph_file"])
    return any(policy.rule(key).command for key in dispatch["keys"])


def _was_rejected(run: Run, node: str, commit: str) -> bool:
    """Whether a person said no when the node asked about this work."""
    asked_about = None
    for event in filter(is_outcome, run.all_events()):
        if event["node"] != node:
            continue
        if event.get("result") == APPROVAL:
            asked_about = event.get("commit")
        elif event.get("kind") == "approval" and event["status"] == "fail" and asked_about == commit:
            return True
    return False


def _earlier_files(context: RunContext) -> str:
    changed_by: dict[str, list[str]] = {}
    for event in context.outcomes:
        if event.get("merged") and isinstance(event.get("files"), list):
            changed_by.setdefault(event["node"], []).extend(map(str, event["files"]))
    earlier = [f"- {node}: {some(dict.fromkeys(files), _PROMPT_FILES)}" for node, files in changed_by.items()]
    return section("Files that earlier steps changed", earlier[-_PROMPT_NODES:])


def _workspace_notes(
    context: RunContext, may_write: bool, earlier: str | None, rejected: str | None, conflicts: list[str]
) -> list[str]:
    """`earlier` and `rejected` are commits of the job's last attempt."""
    notes = [
        "The current folder is a git worktree of your own. Work only in it, and put no absolute path or "
        "symlink to anything outside it in a file. Do not commit or push: gk does that."
    ]
    if context.branch.slim.is_on:
        notes.append("Old records and runs under .graphkit are left out here. Ignore them in any diff.")
    if may_write:
        notes.append(SUBJECT_REQUEST)
    if rejected:
        notes.append("The changes of your last attempt were rejected, and are not here. Begin afresh.")
    if earlier:
        notes.append(
            "The uncommitted changes here are those of your last attempt, which has not passed. "
            "Keep only what is right in them."
        )
    if conflicts:
        notes.append(
            f"They conflict with the work of other steps in {some(conflicts, _PROMPT_FILES)}. "
            "Resolve the conflict markers so that both sides' work is kept."
        )
    return notes


def _is_done(dispatch: Dispatch, outcome: Outcome) -> bool:
    return (
        outcome["status"] == "ok" and outcome.get("result") != APPROVAL and not complaint(dispatch, outcome)
    )


def _changed_files(work: Work) -> list[ChangedFile]:
    return [ChangedFile(path=each.path, change=each.change) for each in work.changes]


def run_attempt(attempt: Attempt) -> None:
    """Its work ends up on the run's branch or on a side branch, and its outcome in the ledger."""
    context, dispatch = attempt.context, attempt.dispatch
    if dispatch["kind"] == "evidence":  # it only looks, and needs no worktree
        with context.lock:
            outcome = perform(attempt.shell(context.run.root), dispatch, context.run.is_news)
            _finish(attempt, outcome, context.run.root)
        return
    worktree = context.pool.take(job_of(dispatch))
    try:
        base = context.branch.tip
        if dispatch["kind"] == "record":
            base = code_seen(context.outcomes, dispatch["node"], "saw") or base
        outcome = attempt.work_in(worktree, base)
    except (GkError, OSError) as error:
        outcome = _printed_failure(str(error))
        attempt.is_sound = False
    with context.lock:
        is_stopped = attempt.stop.is_set()
        if is_stopped or not attempt.work:
            context.pool.save_work(worktree)
        if is_stopped:
            attempt.transcript.note(status="stopped", duration_ms=attempt.milliseconds(), **attempt.spent)
            context.progress("stopped", dispatch["job"], "")
        else:
            _finish(attempt, outcome, worktree.root)
    context.pool.give_back(worktree)


def _route(run: Run, dispatch: Dispatch, outcome: Outcome) -> Route | None:
    """The route that this outcome will take, if it ends its node."""
    node = run.node(dispatch["node"])
    if not node or dispatch["purpose"] != "work" or outcome.get("result") == APPROVAL:
        return None
    if outcome.get("retry") or complaint(dispatch, outcome):
        if dispatch["attempt"] > node["retries"]:
            return route_for(node, failure(""))
        return None
    return route_for(node, outcome)


def _finish(attempt: Attempt, outcome: Outcome, root: Path) -> None:
    """The caller holds the context's lock. `root` is where the attempt worked."""
    context, dispatch, work = attempt.context, attempt.dispatch, attempt.work
    details = cast(EventDetails, attempt.spent.copy())
    facts = cast(AttemptFacts, attempt.spent.copy())
    if work:
        details["commit"] = facts["commit"] = work.commit
        details["saw"] = facts["saw"] = attempt.saw
    if work and work.changes:
        kept_on, conflicts = _merge_or_keep(attempt, work, outcome)
        details["merged"] = facts["merged"] = not kept_on
        details["files"] = context.run.masked([each.path for each in work.changes[:_LEDGER_FILES]])
        facts["files"] = _changed_files(work)
        facts["kept_on"] = kept_on or None
        if conflicts:
            outcome = failure(_conflict_text(context, dispatch, work, conflicts, kept_on))
    elif work and attempt.may_write:
        context.branch.drop(job_of(dispatch))
    details["duration_ms"] = facts["duration_ms"] = attempt.milliseconds()

    if outcome.get("printed"):
        found = []
    else:
        found = secrets_in(context.pool.masker, outcome)
    if found and dispatch["kind"] == "agent":
        context.progress("warning", dispatch["job"], f"masked in its reply: {some(found)}")
    masked = outcome.copy()  # but for its result, which routes go by and the ledger sees to
    masked["output"] = context.mask(outcome["output"], root)
    if "items" in outcome:
        masked["items"] = map_texts(outcome["items"], lambda text: context.mask(text, root))
    context.outcomes.append(context.run.finish(dispatch, masked, details))

    route = _route(context.run, dispatch, outcome)
    facts["status"] = outcome["status"]
    facts["result"] = outcome.get("result")
    facts["routed_to"] = route["to"] if route else None
    (attempt.transcript.folder / OUTPUT).write_bytes(outcome["output"].encode(errors="replace"))
    attempt.transcript.note(**facts)
    _tell_end(context.progress, attempt.transcript.facts, outcome["output"])


def _merge_or_keep(attempt: Attempt, work: Work, outcome: Outcome) -> tuple[str, list[str]]:
    """The side branch that holds the work if it was not merged, and the files that conflicted."""
    context, dispatch = attempt.context, attempt.dispatch
    # A node that a failure is routed to is there to look at the failed work.
    is_wanted = _is_done(dispatch, outcome) or _route(context.run, dispatch, outcome)
    with context.run.held() as scheduler:
        is_open = dispatch["id"] in scheduler.open  # a route may have withdrawn it
    conflicts = []
    if is_wanted and is_open and attempt.is_sound:
        conflicts = context.branch.merge_work(work.base, work.commit, dispatch["job"])
        if not conflicts:
            context.branch.drop(job_of(dispatch))
            return "", []
    return context.branch.keep(job_of(dispatch), work.commit), conflicts


def _conflict_text(
    context: RunContext, dispatch: Dispatch, work: Work, files: list[str], kept_on: str
) -> str:
    others = dict.fromkeys(
        event["job"]
        for event in context.outcomes
        if event.get("merged") and context.branch.changed_since(work.base, event["commit"], files)
    )
    return (
        f"The work of {dispatch['job']} conflicts with that of {some(others) or 'another step'} in "
        f"{some(files, 20)}. It is kept on the branch {kept_on}. Resuming the run has {dispatch['node']} "
        "resolve the conflict; or first merge that branch yourself in the run's worktree."
    )


def _tell_end(progress: OnProgress, facts: AttemptFacts, output: str) -> None:
    has_failed = facts["status"] == "fail"
    lines = [line for line in output[:2000].splitlines() if line.strip()]
    cause = " ".join(lines[:2]) if has_failed else ""
    if facts["kind"] == "hook" and cause:
        progress("warning", facts["job"], f"a hook failed: {cause}")
    if facts["kind"] not in WORKERS:
        return
    remarks = [f"{(facts['duration_ms'] or 0) / 1000:.1f} s"]
    if facts["merged"]:
        remarks.append(f"{counted(len(facts['files']), 'file')} merged")
    if facts["tokens"]:
        remarks.append(counted(int(facts["tokens"]), "token"))
    if facts["cost_usd"]:
        remarks.append(f"${facts['cost_usd']:.2f}")
    if facts["routed_to"]:
        remarks.append(f"{facts['result'] or facts['status']} -> {facts['routed_to']}")
    elif facts["result"]:
        remarks.append(facts["result"])
    progress("failed" if has_failed else "ok", facts["job"], ", ".join(filter(None, [*remarks, cause])))
