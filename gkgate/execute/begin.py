"""Making an execution: its branch, worktree and first run. No agent starts here."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.execute import carry
from gkgate.execute.agent import host_of, require_hosts
from gkgate.execute.branch import commit_all
from gkgate.execute.execution import Choice, Execution, Facts, store_of
from gkgate.execute.publish import require_publishing
from gkgate.git import worktrees
from gkgate.git.process import git_line
from gkgate.git.project import STATE_DIR, state_dir
from gkgate.git.repository import require_repository
from gkgate.graph.lowering.build import load_plan
from gkgate.graph.plan import Plan
from gkgate.run.inputs import complete_inputs, parse_inputs
from gkgate.run.start import start_run


def rehearse(root: Path, graph_file: str, choice: Choice, inputs: Sequence[str]) -> dict[str, object]:
    """What a run would do. Nothing is started or written."""
    plan = _checked_plan(root, graph_file, choice, inputs)
    definition = carry.definition_files(root, plan)
    nodes = [
        {
            "id": node["id"],
            "depend_on": node["depend_on"],
            "only_if_routed": node["sleeps"],
            "host": host_of(task, plan.get("host"), choice) if task["kind"] == "agent" else None,
            **{key: task.get(key) for key in ("agent", "model", "command", "check", "smoke")},
        }
        for node in plan["nodes"]
        if (task := node.get("task"))
    ]
    left_out = _left_out(root, [*definition, *carry.local_files(root, definition, choice.command)])
    return {"graph_path": graph_file, "setup": plan["setup"], "nodes": nodes, "left_out": left_out}


def begin(root: Path, graph_file: str, choice: Choice, inputs: Sequence[str] = ()) -> Execution:
    """The branch starts at the checkout's last commit, with the graph as it is on disk."""
    plan = _checked_plan(root, graph_file, choice, inputs)
    definition = carry.definition_files(root, plan)
    local = carry.local_files(root, definition, choice.command)
    prefix = worktrees.line(root, "rev-parse", "--show-prefix")
    store = store_of(root)
    assert store
    store.mkdir(mode=0o700, parents=True, exist_ok=True)  # transcripts are not masked
    folder = store / os.urandom(3).hex()
    top = folder / "run"
    try:
        worktrees.call(root, "worktree", "add", "--quiet", "--detach", str(top), "HEAD")
        carry.copy_definition(root, top / prefix, definition)
        state_dir(top / prefix)
        start = commit_all(top, f"Add the files that {plan['name']} runs by")
        run = start_run(top / prefix, plan, parse_inputs(plan, inputs))
        facts = Facts(
            format=1,
            id=run.id,
            runs=[run.id],
            graph=plan["name"],
            graph_path=graph_file,
            started_at=run.meta["started_at"],
            checkout=str(root),
            prefix=prefix,
            base_branch=git_line(root, "branch", "--show-current") or None,
            start=start,
            choice=choice._asdict(),
            local=local,
            left_out=_left_out(root, [*definition, *local]),
            verdict=None,
            reason="",
            pull_request=None,
        )
        execution = Execution(folder, facts)
        worktrees.call(top, "switch", "--quiet", "--no-track", "--create", execution.branch)
        execution.save()
    except BaseException:
        worktrees.remove_worktrees(root, top)
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return execution


def _checked_plan(root: Path, graph_file: str, choice: Choice, inputs: Sequence[str]) -> Plan:
    """Whatever would stop the run later is found before any token is spent."""
    plan = load_plan(Disk(root), graph_file, thorough=True)
    if not plan["nodes"]:
        hint = 'name a graph that has some (`gk graph list`), or write one with `gk draft "..."`; '
        hint += "`gk gate --run` runs only the gate"
        raise GkError("NO_NODES", f"{graph_file} has no nodes, so there is nothing to execute", hint)
    require_hosts(root, plan, choice)
    complete_inputs(plan, parse_inputs(plan, inputs))
    if not require_repository(root, "gk execute").find_commit("HEAD"):
        hint = "make one: `git commit --allow-empty -m Start`"
        raise GkError("NO_COMMIT", "a run branches off the last commit, and there is none", hint)
    if choice.pr:
        require_publishing(root, git_line(root, "branch", "--show-current"))
    return plan


def _left_out(root: Path, taken: list[str]) -> list[str]:
    names = set(carry.uncommitted(root)) - set(taken)
    return sorted(name for name in names if STATE_DIR not in name.split("/"))
