"""Holds a subagent to the limits of the node that it works on in the active run."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gkgate.git.project import STATE_DIR, enclosing_project
from gkgate.hosts.hook.shell_line import reading_tools
from gkgate.hosts.hook.tool_call import ToolCall
from gkgate.hosts.limits import WRITING, ToolLimits, is_standard, limits_of
from gkgate.run.active import active_run

if TYPE_CHECKING:
    from gkgate.run.run import Run
    from gkgate.run.schedule.state import Dispatch


class _Assignment(NamedTuple):
    run: "Run"
    dispatch: "Dispatch"

    @property
    def limits(self) -> ToolLimits:
        return limits_of(self.dispatch.get("tools", ()), self.dispatch.get("constraints", {}))


def _open_work(call: ToolCall) -> list[_Assignment]:
    """What the subagent may be working on. Hosts name its agent, but know nothing of nodes."""
    for root in (call.cwd, *call.cwd.parents):  # it may be in a worktree below the project
        active = active_run(root)
        if active:
            from gkgate.graph.project_checks import agent_slug
            from gkgate.run.run import Run

            run = Run(Path(os.path.realpath(root)), active.folder)
            steps = run.steps()
            return [
                _Assignment(run, dispatch)
                for dispatch in (*steps.running, *steps.ready)
                if agent_slug(dispatch.get("agent", "")) == agent_slug(call.agent)
            ]
    return []


def briefing(call: ToolCall) -> str:
    """The constraints, in case whoever wrote the subagent's prompt left them out."""
    lines = set()
    for _, dispatch in _open_work(call):
        limits = {key: value for key, value in dispatch.items() if key in ("tools", "constraints") and value}
        if limits:
            node = json.dumps(dispatch["node"])
            lines.add(f"If your task is the node {node}, you are held to: {json.dumps(limits)}")
    return "\n".join(sorted(lines))


def over_limit(call: ToolCall, changed: list[Path]) -> str | None:
    faults = [(work, _fault(call, changed, work)) for work in _open_work(call)]
    if len({fault is None for _, fault in faults}) > 1:
        # Where nodes share an agent, the heading of its prompt tells them apart. In doubt, it is let through.
        prompt = _subagent_prompt(call)
        faults = [(work, fault) for work, fault in faults if _heading(work) in prompt] or faults
    if not faults or not all(fault for _, fault in faults):
        return None
    work, fault = faults[0]
    return (
        f"the node '{work.dispatch['node']}' of the active run {work.run.id} may not {fault}. Go on without "
        f"it, or report that you cannot. Scratch files may go in {STATE_DIR}/tmp/."
    )


def _subagent_prompt(call: ToolCall) -> str:
    from gkgate.hosts.catalog import HOSTS

    for host in HOSTS.values():
        prompt = host.subagent_prompt(call.message)
        if prompt is not None:
            return prompt
    return str(call.message.get("agent_prompt", ""))  # the kit's plugins send it along


def _heading(work: _Assignment) -> str:
    lines = work.dispatch["prompt"].split("\n")
    return next((line for line in lines if line.startswith("# ")), lines[0])


def _fault(call: ToolCall, changed: list[Path], work: _Assignment) -> str | None:
    limits = work.limits
    others = [path for path in changed if not _is_own_output(path, work)]
    if call.tool in WRITING:
        if limits.writes or (changed and not others):
            return None
        return "change files"
    if call.tool == "Bash" and not limits.no_exec:
        return _shell_fault(call.command, others, work)
    # A host's own helpers, such as its to-do list or the tool that returns a result, are always allowed.
    is_limited = is_standard(call.tool) or call.tool.startswith("mcp__")
    if is_limited and not limits.allows(call.tool):
        return f"use {call.tool}"
    return None


def _shell_fault(command: str, changed: list[Path], work: _Assignment) -> str | None:
    limits = work.limits
    if not limits.allows("Bash"):
        # Some hosts read and search only by shell, so a line may stand in for the tools that are allowed.
        writes = any(path != Path(os.devnull) for path in changed)
        if writes or not all(map(limits.allows, reading_tools(command))):
            return "run this command"
    if limits.no_write and any(path.is_relative_to(work.run.root) for path in changed):
        return "change files"
    return None


def _is_own_output(path: Path, work: _Assignment) -> bool:
    root = work.run.root
    node = work.run.node(work.dispatch["node"])
    if str(path) == os.environ.get("GK_STATUS_FILE"):
        return True
    if path.is_relative_to(root / STATE_DIR / "tmp"):
        return enclosing_project(path.parent) == root  # not in a worktree there
    if node is None or not path.is_relative_to(root / node["evidence_dir"]):
        return False
    return path.name in ("briefs.json", *(f"{key}.md" for key in node["evidence"]))
