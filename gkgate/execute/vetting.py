"""The build loop's checks: what an attempt has to pass before its work is merged."""

import shlex
from collections.abc import Callable
from threading import Event
from typing import cast

from gkgate.base.errors import GkError, some
from gkgate.base.processes import Output
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import load_policy
from gkgate.execute import isolation
from gkgate.execute.attempts import Attempt
from gkgate.execute.site import Site
from gkgate.execute.workspace import Work, Workspace
from gkgate.git.snapshot import at_worktree
from gkgate.masking import Masker
from gkgate.run.perform import Performer
from gkgate.run.schedule.outcome import success
from gkgate.run.schedule.state import Dispatch
from gkgate.run.smoke import smoke_fault


def without(dispatch: Dispatch, *fields: str) -> Dispatch:
    return cast(Dispatch, {key: value for key, value in dispatch.items() if key not in fields})


class Vetting:
    """Each method gives the complaint, or nothing if all is well."""

    def __init__(
        self, site: Site, dispatch: Dispatch, workspace: Workspace, attempt: Attempt, stop: Event
    ) -> None:
        self.site, self.dispatch, self.workspace, self.attempt = site, dispatch, workspace, attempt
        self.stop = stop

    def _noted(self, name: str, fault: str, output: str = "") -> str:
        check = {"name": name, "passed": not fault, "output": fault or output}
        self.attempt.note(checks=[*self.attempt.facts["checks"], check])
        return fault

    def _performer(self, on_output: Callable[[bytes], object] = lambda chunk: None) -> Performer:
        return self.site.performer(self.workspace, self.stop, on_output)

    def _set_up(self, work: Work) -> str:
        """It worked before this attempt, so a failure now is the attempt's to mend."""
        try:
            self.site.set_up(self.workspace, work.commit, self.stop)
        except GkError as error:
            return self._noted("setup", error.message)
        return ""

    def files(self, work: Work, conflicts: list[str], began: float) -> str:
        """What an agent may not leave behind."""
        execution = self.site.execution
        if marked := self.workspace.with_markers(conflicts):
            return self._noted("conflicts", f"Conflict markers are left in {some(marked, 20)}.")
        most = self.dispatch.get("constraints", {}).get("max_files")
        if most and len(work.changes) > most:
            names = some((each.path for each in work.changes), 20)
            return self._noted("max_files", f"This step may change {most} files, but changed {names}.")
        node = self.site.run.node(self.dispatch["node"])
        asked = f"{node['task']['prompt'] if node and 'task' in node else ''} {self.site.run.inputs}"
        faults = isolation.faults(self.workspace, work, began, (execution.checkout, execution.folder), asked)
        listed = "".join(f"\n- {fault}" for fault in faults)
        return self._noted(
            "isolation", listed and f"The work must not depend on anything outside it:{listed}"
        )

    def commands(self, work: Work) -> str:
        """The node's `check` commands, then its `smoke`."""
        if fault := self._set_up(work):
            return fault
        for command in self.dispatch.get("check", ()):
            self.site.progress("check", self.dispatch["job"], command)
            output, one = Output(), without(self.dispatch, "proofs")
            one["check"] = [command]
            outcome = self._performer(output.add).checked(one, success(""))
            if fault := self._noted(
                command, outcome["output"], output.masked(Masker(self.workspace.root).mask)
            ):
                return fault
        if smoke := self.dispatch.get("smoke"):
            self.site.progress("smoke", self.dispatch["job"], smoke["command"])
            env = self.site.variables(self.dispatch)
            return self._noted("smoke", smoke_fault(smoke, self.workspace.root, env, self.stop))
        return ""

    def settled(self, work: Work, message: str, may_write: bool) -> Work:
        """The work as the checks passed it: with a formatter's edits, without files that they left."""
        self.workspace.clean()
        if not may_write:
            self.workspace.revert()
            return work
        return self.workspace.snapshot(work.base, message) if self.workspace.edited() else work

    def evidence(self, work: Work) -> str:
        """Run the criteria's commands. An agent that forgot to attach its evidence is reminded, once."""
        dispatch, root = self.dispatch, self.workspace.root
        plan, node = self.site.run.plan, self.site.run.node(dispatch["node"])
        attached = [key for key in dispatch["keys"] if key not in dispatch.get("proofs", ())]
        wanted = [key for key in attached if key in plan["required_keys"]]
        if wanted and dispatch["attempt"] == 1 and node and node["retries"]:
            snapshot = at_worktree(root)
            policy = load_policy(snapshot, dispatch["graph_file"]).only(wanted)
            for each in judge(policy, snapshot).keys:
                if each.blocks and each.state in ("missing", "empty", "ok") and not each.rule.signers:
                    options = shlex.join(["--key", each.key, "--graph", dispatch["graph_file"]])
                    fault = f"The evidence '{each.key}' does not count: {each.reason}."
                    remedy = f"After your last change, run `gk evidence add FILE {options}`."
                    return self._noted("evidence", f"{fault} {remedy}")
        if "proofs" not in dispatch:
            return ""
        return (
            self._set_up(work) or self._performer().checked(without(dispatch, "check"), success(""))["output"]
        )
