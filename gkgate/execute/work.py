"""One dispatch, from a clean worktree to an outcome. It changes neither the branch nor the ledger."""

import time
from pathlib import Path
from threading import Event

from gkgate.base.errors import some
from gkgate.execute import agent, prompts, status_file
from gkgate.execute.attempts import Attempt
from gkgate.execute.site import Site
from gkgate.execute.vetting import Vetting, without
from gkgate.execute.workspace import Work, Workspace
from gkgate.graph.lowering.nodes import section
from gkgate.graph.plan import APPROVAL
from gkgate.hosts.headless import AgentRequest
from gkgate.hosts.limits import limits_of
from gkgate.memory.runs import recall_notes, run_ended
from gkgate.run.briefs import with_briefs
from gkgate.run.reply import read_reply, reply_format
from gkgate.run.schedule.outcome import Outcome, as_meant, complaint, failure, try_again
from gkgate.run.schedule.state import Dispatch

_DENIED = "allow it in the host's settings, or list it in the node's `tools`, as in `Bash(pytest *)`"


class Worker:
    def __init__(self, site: Site, dispatch: Dispatch, attempt: Attempt) -> None:
        self.site, self.dispatch, self.attempt = site, dispatch, attempt
        self.stop = Event()
        self.status = status_file.StatusFile(attempt.folder / agent.STATUS)
        self.limits = limits_of(dispatch.get("tools", ()), dispatch.get("constraints", {}))
        self.may_write = dispatch["kind"] != "record" and not self.limits.no_write
        self.work: Work | None = None
        self.saw = ""  # the commit that its reply speaks of: before any edit by a check
        self.is_sound = True  # whether the work may be merged even though it failed
        self.spent: dict[str, float] = {}
        self._held: dict[str, int | None] = {}

    def perform(self, workspace: Workspace, base: str) -> Outcome:
        site, dispatch = self.site, self.dispatch
        site.prepare(workspace, base, self.stop)
        earlier = site.branch.kept(workspace.job) if self.may_write else None
        conflicts = workspace.restore(earlier) if earlier else []
        with site.turn:
            self._held = site.shared.hand_out(site.run.root, workspace.root)
        if self.may_write:
            workspace.claim(workspace.job, base)
        began = time.time()
        if dispatch["kind"] == "agent":
            outcome = self._ask(
                workspace.root, prompts.situation(dispatch, site.history, bool(earlier), conflicts)
            )
        else:
            outcome = self._run(workspace)
        if self.stop.is_set():
            return outcome
        if dispatch["kind"] == "record":
            self._hand_in(workspace)
            return outcome
        message = site.masked(f"{dispatch['job']}: {outcome['output'].strip() or 'work'}", workspace.root)
        message = f"{message.splitlines()[0][:72]}\n\nMade in run {site.run.id} of gk execute."
        self.work = work = workspace.snapshot(base, message)
        self.saw = work.commit if self.may_write else base
        if work.changes and not self.may_write:
            names = [each.path for each in work.changes]
            self.work = Work(base, base, [])
            self.attempt.note(files=[{"path": path, "change": change} for path, change, _ in work.changes])
            return failure(f"It may not change files, but changed {some(names, 20)}. That was discarded.")
        if self.may_write:
            workspace.claim(workspace.job, base, work.commit)
        self._hand_in(workspace)
        outcome = with_briefs(site.run, dispatch, as_meant(dispatch, outcome))
        if fault := self._vet(workspace, work, outcome, conflicts, began, message):
            return try_again(fault)
        return outcome

    def _hand_in(self, workspace: Workspace) -> None:
        run_ended(workspace.root)  # the uses of notes, which wait in a local journal
        with self.site.turn:
            self._held = self.site.shared.take_in(workspace.root, self.site.run.root, self._held)

    def _vet(
        self,
        workspace: Workspace,
        work: Work,
        outcome: Outcome,
        conflicts: list[str],
        began: float,
        message: str,
    ) -> str:
        dispatch = self.dispatch
        vetting = Vetting(self.site, dispatch, workspace, self.attempt, self.stop)
        fault = (
            vetting.files(work, conflicts, began) if dispatch["kind"] == "agent" and self.may_write else ""
        )
        self.is_sound = not fault
        if outcome["status"] == "fail" or outcome.get("result") == APPROVAL or complaint(dispatch, outcome):
            return ""
        if not fault and (dispatch.get("check") or "smoke" in dispatch):
            fault = vetting.commands(work)
            self._hand_in(workspace)
            self.work = work = work if fault else vetting.settled(work, message, self.may_write)
        if not fault and dispatch["kind"] == "agent" and dispatch.get("keys"):
            fault = vetting.evidence(work)
            self._hand_in(workspace)
        return fault

    def _run(self, workspace: Workspace) -> Outcome:
        with open(self.attempt.folder / agent.STDOUT, "wb", buffering=0) as log:

            def keep(chunk: bytes) -> None:
                log.write(chunk[: max(0, agent.KEPT_BYTES - log.tell())])

            return self.site.performer(workspace, self.stop, keep).perform(without(self.dispatch, "check"))

    def _ask(self, root: Path, situation: str) -> Outcome:
        site, dispatch, run = self.site, self.dispatch, self.site.run
        choice = site.execution.choice
        host = agent.host_of(dispatch, run.plan.get("host"), choice)
        self.attempt.note(host=host)
        prompt = dispatch["prompt"]
        if "recall" in dispatch:
            notes = [f"- {hit.line()}" for hit in recall_notes(root, **dispatch["recall"])]
            prompt += section("Recalled notes", notes or ["None."])
        prompt += situation
        if self.limits.writes or host == agent.COMMAND:  # the others' hosts let them write nowhere
            prompt += status_file.instructions(self.status.path, dispatch)
        with run.held() as scheduler:
            budget = run.plan["limits"].get("budget_usd")
            left = budget and max(budget - scheduler.spent["cost_usd"], 0.0001)
        prompt += reply_format(dispatch)
        job = AgentRequest(
            prompt,
            dispatch.get("agent"),
            dispatch.get("model"),
            self.limits,
            (self.status.path.parent,),
            left,
        )
        env = site.variables(dispatch)
        timeout = dispatch.get("timeout") or run.timeout
        said, finished = agent.ask(host, choice, job, root, self.attempt.folder, timeout, env, self.stop)

        self.follow(is_over=True)
        by_host = {"tokens": said.input_tokens + said.output_tokens, "cost_usd": said.cost}
        self.spent = self.status.spent | {measure: value for measure, value in by_host.items() if value}
        if said.denied:
            self.attempt.note(denied=said.denied)
            site.progress("warning", dispatch["job"], f"{host} refused {some(said.denied)}: {_DENIED}")
        if said.error and (finished.timed_out or not self.status.ending):
            return failure(f"{said.error}\n\n{said.text[-4000:]}".strip())
        return self.status.over(read_reply(said.text))

    def follow(self, is_over: bool = False) -> None:
        """Pass on what the agent has reported since the last look."""
        with self.status.turn:
            if entries := self.status.poll(is_over):
                self.attempt.note(timeline=self.status.timeline)
        for entry in entries[-5:]:
            if entry["summary"] and not entry["is_ending"]:
                self.site.progress(entry["state"], self.dispatch["job"], entry["summary"])
        agent.trim(self.attempt.folder / agent.STDERR)
