"""The dispatches that need no agent: commands, checks, hooks and evidence."""

import io
import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any, Protocol

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.base.processes import Finished
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import Rule, load_policy
from gkgate.evidence.recorder import Origin, attach, run_and_record
from gkgate.git.snapshot import at_worktree
from gkgate.graph.model import Smoke
from gkgate.graph.plan import APPROVAL
from gkgate.masking import Masker
from gkgate.run.inputs import input_variables, masker_for
from gkgate.run.reply import read_output
from gkgate.run.schedule.outcome import Outcome, as_meant, failure, success, try_again
from gkgate.run.schedule.state import Dispatch
from gkgate.run.stamps import stamp

_ENOUGH = {"content": ("ok", "unsigned"), "presence": ("ok", "unsigned", "empty")}


class Setting(Protocol):
    """What steps need to know of their run. A `Run` is one."""

    root: Path
    id: str

    @property
    def inputs(self) -> dict[str, Any]: ...

    @property
    def timeout(self) -> float: ...

    def is_news(self, key: str, stamp: str) -> bool:
        """Whether somebody has recorded this evidence since the run last looked."""


class Performer:
    """Works in `root`, which may be a worktree other than the run's. It writes nothing in the ledger."""

    def __init__(
        self,
        run: Setting,
        root: Path | None = None,
        on_output: Callable[[bytes], object] = lambda chunk: None,
        stop: Event | None = None,
        smoke_fault: Callable[[Smoke, Path, Mapping[str, str], Event], str] | None = None,
    ) -> None:
        """Without `smoke_fault`, the caller sees to `smoke`."""
        self.run, self.root, self.on_output, self.stop = run, root or run.root, on_output, stop
        self.smoke_fault = smoke_fault

    def perform(self, dispatch: Dispatch) -> Outcome:
        """Any dispatch but an agent's or an approval. A command's checks are included."""
        try:
            if dispatch["kind"] == "evidence":
                where = (self.root, dispatch["graph_file"], dispatch["keys"])
                return _look_at_evidence(*where, dispatch["need"], dispatch.get("since"))
            return self._record(dispatch) if dispatch["kind"] == "record" else self._command(dispatch)
        except GkError as error:
            return failure(f"{error.message}; {error.hint}" if error.hint else error.message)

    def checked(self, dispatch: Dispatch, outcome: Outcome) -> Outcome:
        """`outcome`, or a failure that asks for another attempt if one of the dispatch's checks fails."""
        outcome = as_meant(dispatch, outcome)
        if outcome["status"] == "fail" or outcome.get("result") == APPROVAL:
            return outcome
        for command in dispatch.get("check", ()):
            if not (ran := self._shell(dispatch, command)).passed:
                return try_again(self._complaint(command, ran))
        if self.smoke_fault and (smoke := dispatch.get("smoke")):
            fault = self.smoke_fault(smoke, self.root, self.variables(dispatch), self.stop or Event())
            if fault:
                return try_again(fault)
        if "proofs" in dispatch:  # their outcome is for a loop or the gate to act on
            snapshot = at_worktree(self.root)
            policy = load_policy(snapshot, dispatch["graph_file"]).only(dispatch["proofs"])
            for each in judge(policy, snapshot).keys:
                if each.freshness != "fresh" and each.state != "no-match":
                    self._run_criteria(dispatch, [each.rule])
        return outcome

    def variables(self, dispatch: Dispatch) -> dict[str, str]:
        return {"GK_RUN": self.run.id, "GK_NODE": dispatch["node"], **input_variables(self.run.inputs)}

    @cached_property
    def _masker(self) -> Masker:
        return masker_for(self.root, self.run.inputs)

    def _shell(self, dispatch: Dispatch, command: str, rules: Sequence[Rule] = ()) -> Finished:
        """Run a command, and record the run as evidence under each of `rules`."""
        timeout = dispatch.get("timeout") or self.run.timeout
        if rules and command != dispatch.get("command", "").strip():
            timeout = rules[0].timeout
        env = self.variables(dispatch)
        origin = Origin(self.run.id, dispatch["node"], masker=self._masker)
        ran = run_and_record(
            self.root,
            command,
            rules,
            origin,
            timeout=timeout,
            env=env,
            on_output=self.on_output,
            stop=self.stop,
        )
        for recorded in ran.recorded:
            for warning in recorded.warnings:
                self.on_output(f"warning: {warning}\n".encode(errors="replace"))
        return ran.finished

    def _complaint(self, command: str, ran: Finished) -> str:
        how = f"timed out after {ran.seconds:.0f} s" if ran.timed_out else f"exited {ran.exit}"
        return f"`{command}` {how}.\n\n{ran.output.masked(self._masker.mask)}".strip()

    def _rules(self, dispatch: Dispatch) -> list[Rule]:
        if not dispatch.get("keys"):
            return []
        policy = load_policy(Disk(self.root), dispatch["graph_file"])
        return [policy.rule(key) for key in dispatch["keys"]]

    def _command(self, dispatch: Dispatch) -> Outcome:
        command, rules = dispatch["command"].strip(), self._rules(dispatch)
        own = [rule for rule in rules if rule.command in (None, command)]
        if not (ran := self._shell(dispatch, command, own)).passed:
            return failure(self._complaint(command, ran))
        outcome = self.checked(dispatch, read_output(dispatch, ran.output.masked(self._masker.mask)))
        others = [rule for rule in rules if rule not in own and outcome["status"] == "ok"]
        return self._run_criteria(dispatch, others) or outcome

    def _run_criteria(self, dispatch: Dispatch, rules: list[Rule]) -> Outcome | None:
        """The first failure among the commands that these rules declare."""
        for rule in rules:
            if rule.command and not (ran := self._shell(dispatch, rule.command, [rule])).passed:
                return failure(self._complaint(rule.command, ran))
        return None

    def _record(self, dispatch: Dispatch) -> Outcome:
        """Attach the node's reply, unless it is blank or somebody has recorded the key meanwhile."""
        rules, text = self._rules(dispatch), dispatch["prompt"]
        has_words = bool(re.sub(r"^### .*", "", text, flags=re.MULTILINE).strip())
        for rule in rules:
            is_untouched = not self.run.is_news(rule.key, stamp(self.root, rule.folder, rule.key))
            if has_words and not rule.command and (is_untouched or dispatch["rejects"]):
                origin = Origin(self.run.id, dispatch["node"])
                reply = io.BytesIO(f"{text}\n".encode(errors="replace"))
                attach(self.root, rule, reply, origin, passed=not dispatch["rejects"])
        return self._run_criteria(dispatch, [] if dispatch["rejects"] else rules) or success("")


def _look_at_evidence(
    root: Path, graph_file: str, keys: Sequence[str], need: str, since: str | None
) -> Outcome:
    """Whether each key has what is needed, and is other than `since`. The result is the next `since`."""
    snapshot = at_worktree(root)
    policy = load_policy(snapshot, graph_file).only(keys)
    before = since.split(",") if since else []
    stamps, faults = [], []
    for place, verdict in enumerate(judge(policy, snapshot).keys):
        stamps.append(stamp(root, policy.folder, verdict.key) or "none")
        if "+" in stamps[-1]:  # a plain file that is written again with the same words is new too
            stamps[-1] += f"@{os.stat(root / verdict.rule.view).st_mtime_ns}"
        if not (verdict.satisfied if need == "pass" else verdict.state in _ENOUGH[need]):
            faults.append(f"{verdict.key}: {verdict.reason or verdict.state}")
            faults += (
                verdict.record["command"]["output"][-40:]
                if verdict.record and "command" in verdict.record
                else []
            )
        elif stamps[-1:] == before[place : place + 1]:
            faults.append(f"{verdict.key}: nothing was recorded in this round")
    return {"status": "fail" if faults else "ok", "output": "\n".join(faults), "result": ",".join(stamps)}
