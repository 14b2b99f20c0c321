"""Making an execution, and starting, stopping and removing it from another process."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread

from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk
from gkgate.execute.agent import host_of, require_hosts
from gkgate.execute.attempt import RunContext
from gkgate.execute.branch import Branch, commit_all, side_branches
from gkgate.execute.execution import FACTS, Choice, Execution, ExecutionFacts, quietly, store_of
from gkgate.execute.executor import Ending, close
from gkgate.execute.local_files import (
    copy_definition,
    definition_files,
    uncommitted,
    uncommitted_settings,
)
from gkgate.execute.publish import require_publishing
from gkgate.git import worktrees
from gkgate.git.process import git_line
from gkgate.git.project import STATE_DIR, state_dir
from gkgate.git.repository import require_repository
from gkgate.graph.lowering.build import load_plan
from gkgate.graph.plan import Plan
from gkgate.run.inputs import complete_inputs, parse_inputs
from gkgate.run.lifecycle import start_run

_STOP_SECONDS = 60


def rehearse(root: Path, graph_file: str, choice: Choice, inputs: Sequence[str]) -> dict[str, object]:
    """What a run would do. Nothing is started or written."""
    plan = _checked_plan(root, graph_file, choice, inputs)
    definition = definition_files(root, plan)
    nodes = [
        {
            "id": node["id"],
            "depend_on": node["depend_on"],
            "only_if_routed": node["sleeps"],
            "host": host_of(node["task"], plan.get("host"), choice)
            if node["task"]["kind"] == "agent"
            else None,
            **{key: node["task"].get(key) for key in ("agent", "model", "command", "check", "smoke")},
        }
        for node in plan["nodes"]
        if "task" in node
    ]
    left_out = _left_out(root, [*definition, *uncommitted_settings(root, definition, choice.command)])
    return {"graph_path": graph_file, "setup": plan["setup"], "nodes": nodes, "left_out": left_out}


def begin(root: Path, graph_file: str, choice: Choice, inputs: Sequence[str] = ()) -> Execution:
    """Make the branch, at the checkout's last commit with the graph as it is on disk. No agent starts."""
    plan = _checked_plan(root, graph_file, choice, inputs)
    definition = definition_files(root, plan)
    local = uncommitted_settings(root, definition, choice.command)
    prefix = worktrees.line(root, "rev-parse", "--show-prefix")
    store = store_of(root)
    assert store
    store.mkdir(mode=0o700, parents=True, exist_ok=True)  # transcripts are not masked
    folder = store / os.urandom(3).hex()
    top = folder / "run"
    try:
        worktrees.call(root, "worktree", "add", "--quiet", "--detach", str(top), "HEAD")
        copy_definition(root, top / prefix, definition)
        state_dir(top / prefix)
        start = commit_all(top, f"Add the files that {plan['name']} runs by")
        run = start_run(top / prefix, plan, parse_inputs(plan, inputs))
        facts = ExecutionFacts(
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
    names = set(uncommitted(root)) - set(taken)
    return sorted(name for name in names if STATE_DIR not in name.split("/"))


def spawn(execution: Execution, from_node: str | None = None, force: bool = False) -> None:
    """Start or resume it in a process that outlives this one. Returns once that is at work."""
    with execution.claimed():
        before = (execution.folder / FACTS).stat()
    argv = [sys.executable, "-P", "-m", "gkgate", "execute", "--json", "--resume", execution.id]
    if from_node:
        argv.append(f"--from-node={from_node}")
    if force:
        argv.append("--force")
    # A file of its own: the run's last process may still be printing its result.
    with tempfile.TemporaryFile() as result:
        nothing = subprocess.DEVNULL
        process = subprocess.Popen(
            argv, cwd=execution.checkout, stdin=nothing, stdout=result, stderr=nothing, start_new_session=True
        )
        Thread(target=process.wait, daemon=True).start()
        while True:
            has_exited = process.returncode is not None
            if (execution.folder / FACTS).stat().st_mtime_ns != before.st_mtime_ns:
                return
            if has_exited:
                break
            time.sleep(0.02)
        result.seek(0)
        error = {"code": "RUN_FAILED", "message": f"gk execute exited {process.returncode}"}
        with suppress(ValueError, KeyError):
            error = json.load(result)["error"]
    raise GkError(error["code"], error["message"], error.get("hint", ""))


def stop(execution: Execution) -> bool:
    """Returns when its children are gone and their work is saved. False if it had ended already."""
    was_live = execution.is_live()
    if was_live:
        execution.stop_request.touch()
    with execution.claimed(_STOP_SECONDS):
        if execution.run().ended:
            return was_live
        close(_cleared(execution), Ending("stopped"))
    return True


def _cleared(execution: Execution) -> RunContext:
    context = RunContext(execution, Branch(execution), execution.run(), quietly)
    with context.pool.excludes.applied():
        context.pool.clear()
    return context


def remove(execution: Execution, force: bool = False) -> list[str]:
    """Delete its worktrees, transcripts and branches. Returns the branches."""
    checkout = execution.checkout
    if force and execution.is_live():
        stop(execution)
    with execution.claimed():
        unmerged = [] if force else _unmerged(execution)
        if unmerged:
            hint = "merge or push it first, or drop it with --force"
            message = f"run {execution.id} has work that is nowhere else: {some(unmerged)}"
            raise GkError("UNMERGED_WORK", message, hint, {"unmerged": unmerged})
        worktrees.remove_worktrees(checkout, *execution.pooled_tops(), execution.top)
        # `branch -D` leaves alone a branch that the user has checked out.
        branches = [execution.branch, *side_branches(execution, checkout)]
        gone = [name for name in branches if not worktrees.attempt(checkout, "branch", "-D", name).returncode]
        shutil.rmtree(execution.folder)
    return gone


def _unmerged(execution: Execution) -> list[str]:
    checkout = execution.checkout
    found = []
    if execution.root.is_dir():
        if execution.pooled_tops():
            _cleared(execution)
        edits = [name for name in uncommitted(execution.root) if not name.startswith(f"{STATE_DIR}/runs/")]
        found += [f"uncommitted {name}" for name in edits]
    elsewhere = [
        execution.facts["start"],
        f"--exclude={execution.branch}*",
        "--branches",
        "--remotes",
        "--tags",
    ]
    for name in (execution.branch, *side_branches(execution, checkout)):
        ahead = worktrees.attempt(
            checkout, "rev-list", f"refs/heads/{name}", "--not", *elsewhere, "--"
        ).stdout
        if ahead and _adds_to_checkout(execution, name):
            found.append(f"the branch {name}")
    return found


def _adds_to_checkout(execution: Execution, name: str) -> bool:
    """False after a squash or rebase merge, and for a branch with nothing but the ledger of a failed run."""
    checkout, facts = execution.checkout, execution.facts

    def differing(commit: str) -> set[str]:
        return set(worktrees.paths(checkout, "diff-tree", "-r", "--name-only", commit, f"refs/heads/{name}"))

    ledger = f"{facts['prefix']}{STATE_DIR}/runs/"
    return any(not path.startswith(ledger) for path in differing(facts["start"]) & differing("HEAD"))
