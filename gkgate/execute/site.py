"""What the dispatches of one run share: its branch, its ledger and a pool of worktrees."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Event, Lock, RLock
from typing import Any

from gkgate.base.errors import GkError, some
from gkgate.base.processes import run_command
from gkgate.execute import carry
from gkgate.execute.branch import Branch
from gkgate.execute.execution import Execution
from gkgate.execute.progress import Progress
from gkgate.execute.shared import Shared
from gkgate.execute.workspace import Workspace
from gkgate.git import worktrees
from gkgate.masking import Masker
from gkgate.run.inputs import input_variables, masker_for
from gkgate.run.ledger import Line
from gkgate.run.perform import Performer
from gkgate.run.run import Run
from gkgate.run.schedule.state import Dispatch


class Site:
    def __init__(self, execution: Execution, branch: Branch, run: Run, progress: Progress) -> None:
        self.execution, self.branch, self.run, self.progress = execution, branch, run, progress
        self.prefix = execution.facts["prefix"]
        self.shared = Shared(run.plan)
        self.turn = RLock()  # at the run's worktree
        self.history: list[Line] = [*run.inherited(), *run.events()]
        self.excludes = carry.Excludes(execution.folder / "excludes", execution.checkout)
        self.excludes.add(self.prefix + path for path in execution.facts["local"])
        self._masker = masker_for(execution.checkout, run.inputs)
        self._idle: list[Workspace] = []
        self._pool_turn = Lock()

    def variables(self, dispatch: Dispatch) -> dict[str, str]:
        return Performer(self.run).variables(dispatch)

    def performer(self, workspace: Workspace, stop: Event, on_output: Callable[[bytes], object]) -> Performer:
        return Performer(self.run, workspace.root, on_output, stop)

    def masked(self, value: Any, root: Path) -> Any:
        """The ledger masks only the paths of the run's own worktree."""
        if isinstance(value, dict):
            kept = ("status", "result")  # routes go by these, and the ledger sees to them
            return {key: each if key in kept else self.masked(each, root) for key, each in value.items()}
        if isinstance(value, list):
            return [self.masked(each, root) for each in value]
        if not isinstance(value, str):
            return value
        text = value.replace(str(root), ".").replace(str(self.execution.folder), "<run>")
        return self._masker.mask(text)

    def take(self, job: str) -> Workspace:
        """The worktree that the job had before, if that is free: what it installed is still there."""
        with self._pool_turn:  # git fails to add a worktree while another is half made
            if self._idle:
                self._idle.sort(key=lambda each: each.job == job)
                workspace = self._idle.pop()
            else:
                top = self.execution.folder / f"work-{os.urandom(3).hex()}"
                options = ("--quiet", "--no-checkout", "--detach")
                worktrees.call(self.execution.top, "worktree", "add", *options, str(top), self.branch.tip)
                workspace = Workspace(top, self.prefix, self.shared)
        workspace.job = job
        return workspace

    def give_back(self, workspace: Workspace) -> None:
        workspace.release()
        with self._pool_turn:
            self._idle.append(workspace)

    def save_work(self, workspace: Workspace) -> None:
        if unsaved := workspace.unsaved():
            self.branch.keep(*unsaved)
        workspace.release()

    def clear(self) -> None:
        """Remove every worktree but the run's, also those of a gk that was killed. Their work is kept."""
        self._idle.clear()
        tops = list(self.execution.folder.glob("work-??????"))
        for top in tops:
            self.save_work(Workspace(top, self.prefix, self.shared))
        worktrees.remove_worktrees(self.execution.top, *tops)

    def prepare(self, workspace: Workspace, commit: str, stop: Event, afresh: bool = False) -> None:
        workspace.check_out(commit, ignored_too=afresh)
        self._furnish(workspace)
        self.set_up(workspace, commit, stop)

    def _furnish(self, workspace: Workspace) -> None:
        local = self.execution.facts["local"]
        missing = (path for path in local if not os.path.lexists(workspace.root / path))
        carry.copy(self.execution.checkout, workspace.root, missing)

    def set_up(self, workspace: Workspace, commit: str, stop: Event) -> None:
        """Again whenever the code has changed: so may its dependencies, or a copy that was installed."""
        if not self.run.plan["setup"] or workspace.set_up_for == commit:
            return
        is_repeat = bool(workspace.set_up_for)
        env = {"GK_RUN": self.run.id, **input_variables(self.run.inputs)}
        fault = self._run_setup(workspace, env, stop)
        if fault and is_repeat and not stop.is_set():  # such as a `mkdir` that works only once
            workspace.clean(ignored_too=True)
            self._furnish(workspace)
            fault = self._run_setup(workspace, env, stop)
        workspace.set_up_for = "?" if fault else commit
        if left := workspace.untracked():
            self.excludes.add(left)
            self.progress("warning", "setup", f"it left {some(left)}, which gk keeps out of the commits")
        workspace.revert()
        if fault:
            raise GkError("SETUP_FAILED", fault)

    def _run_setup(self, workspace: Workspace, env: Mapping[str, str], stop: Event) -> str:
        for command in self.run.plan["setup"]:
            self.progress("setup", workspace.job, command)
            ran = run_command(command, workspace.root, self.run.timeout, env=env, stop=stop)
            if not ran.passed:
                how = "timed out" if ran.timed_out else f"exited {ran.exit}"
                said = ran.output.masked(Masker(workspace.root).mask)
                return f"The setup command `{command}` {how}.\n\n{said}"
        return ""
