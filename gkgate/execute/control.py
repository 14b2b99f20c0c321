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
from typing import Any

from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk, locked
from gkgate.execute.agent import host_of, require_hosts
from gkgate.execute.attempt import RunContext
from gkgate.execute.branch import RunBranch, side_branches
from gkgate.execute.daemons import end_daemons
from gkgate.execute.execution import FACTS, Choice, Execution, ExecutionFacts, quietly, store_of
from gkgate.execute.executor import Ending, close
from gkgate.execute.local_files import (
    RunDefinition,
    copy_definition,
    definition_of,
    hashes_of,
    uncommitted,
    uncommitted_settings,
)
from gkgate.execute.picking_up import ResumeOptions
from gkgate.execute.publish import require_publishing
from gkgate.execute.run_rows import is_landed
from gkgate.execute.slim import SlimCommits, first_checkout
from gkgate.git import worktrees
from gkgate.git.process import git_line
from gkgate.git.project import EVIDENCE_DIR, RUNS_DIR, STATE_DIR, state_dir
from gkgate.git.repository import Repository, require_repository
from gkgate.graph.lowering.build import load_plan
from gkgate.graph.plan import Plan, PlanNode, evidence_folders
from gkgate.run.inputs import complete_inputs, parse_inputs
from gkgate.run.lifecycle import start_run

_STOP_SECONDS = 60


def rehearse(root: Path, graph_file: str, choice: Choice, inputs: Sequence[str]) -> dict[str, object]:
    """What a run would do. Nothing is started or written."""
    plan = _checked_plan(root, graph_file, choice, inputs)
    definition = definition_of(root, plan)
    edits = uncommitted(root)
    nodes = [_rehearsed(node, plan, choice) for node in plan["nodes"] if "task" in node]
    local = uncommitted_settings(root, definition, choice.command, edits)
    left_out = _left_out(edits, [*definition.files, *local])
    return {"graph_path": graph_file, "setup": plan["setup"], "nodes": nodes, "left_out": left_out}


def _rehearsed(node: PlanNode, plan: Plan, choice: Choice) -> dict[str, object]:
    task = node["task"]
    host = None
    if task["kind"] == "agent":
        host = host_of(task, plan.get("host"), choice)
    place = {"id": node["id"], "depend_on": node["depend_on"], "only_if_routed": node["sleeps"], "host": host}
    return {**place, **{key: task.get(key) for key in ("agent", "model", "command", "check", "smoke")}}


def begin(root: Path, graph_file: str, choice: Choice, inputs: Sequence[str] = ()) -> Execution:
    """Make the branch, at the checkout's last commit with the graph as it is on disk. No agent starts."""
    plan = _checked_plan(root, graph_file, choice, inputs)
    definition = definition_of(root, plan)
    edits = uncommitted(root)
    local = uncommitted_settings(root, definition, choice.command, edits)
    repository = require_repository(root, "gk execute")
    store = store_of(repository)
    store.mkdir(mode=0o700, parents=True, exist_ok=True)  # transcripts are not masked
    folder = store / os.urandom(3).hex()
    with locked(store):
        _sweep(root, store)
        try:
            start = _make_worktree(repository, folder / "run", plan, definition, local)
            run = start_run(folder / "run" / repository.prefix, plan, parse_inputs(plan, inputs))
            facts = ExecutionFacts(
                format=1,
                id=run.id,
                runs=[run.id],
                graph=plan["name"],
                graph_path=graph_file,
                started_at=run.meta["started_at"],
                checkout=str(root),
                prefix=repository.prefix,
                base_branch=git_line(root, "branch", "--show-current") or None,
                start=start,
                choice=choice._asdict(),
                local=local,
                left_out=_left_out(edits, [*definition.files, *local]),
                verdict=None,
                judged="",
                reason="",
                pull_request=None,
                # Git cannot have both a branch `gk` and branches below `gk/`.
                branch=f"gk-{run.id}" if "gk" in worktrees.branches(root, "gk") else f"gk/{run.id}",
                definition=hashes_of(root, definition.files),
                questions={},
                is_accepted=False,
                refusal="",
                incoming="",
                witnessed=[],
                pick_ups=0,
            )
            execution = Execution(folder, facts)
            execution.save()  # before its branch is made, so that no branch is ever unknown to gk
        except BaseException:
            _sweep(root, store)
            raise
    return execution


def _sweep(root: Path, store: Path) -> None:
    """Remove what a start that failed or was killed has left. No agent has worked there."""
    for folder in store.glob("??????"):
        if not (folder / FACTS).exists():
            worktrees.remove_worktrees(root, folder / "run")
            shutil.rmtree(folder, ignore_errors=True)


def _make_worktree(
    repository: Repository, top: Path, plan: Plan, definition: RunDefinition, local: list[str]
) -> str:
    """The run's own, on no branch yet. Returns the commit that the run starts from."""
    head = repository.commit("HEAD")
    held = first_checkout(repository, head, {EVIDENCE_DIR, *evidence_folders(plan)})
    worktrees.add_worktree(repository.top, top, held)
    worktrees.call(top, "reset", "--quiet", "--hard")
    copy_definition(repository.root, top / repository.prefix, definition, local)
    state_dir(top / repository.prefix)
    worktrees.call(top, "add", "--all")
    if not worktrees.attempt(top, "diff-index", "--cached", "--quiet", held).returncode:
        return head
    slim = SlimCommits(top, head, is_detached=held != head)
    start = slim.commit(
        worktrees.line(top, "write-tree"), [head], f"Add the files that {plan['name']} runs by"
    )
    worktrees.call(top, "update-ref", "HEAD", slim.of(start))
    return start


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


def _left_out(edits: list[str], taken: list[str]) -> list[str]:
    names = set(edits) - set(taken)
    return sorted(name for name in names if STATE_DIR not in name.split("/"))


def spawn(execution: Execution, from_node: str | None = None, force: bool = False, **options: Any) -> None:
    """Start or resume it in a process that outlives this one. Returns once that is at work.

    `options` are the other fields of `ResumeOptions`.
    """
    resume = ResumeOptions(from_node=from_node, force=force, **options)
    with execution.claimed():
        before = _pick_ups(execution)
    argv = [sys.executable, "-P", "-m", "gkgate", "execute", "--json", "--resume", execution.id]
    values = resume.choice._asdict() | {"from-node": from_node, "force": force, "message": resume.message}
    for name, value in values.items():
        if value is True:
            argv.append(f"--{name}")
        elif value:
            argv.append(f"--{name}={value}")
    argv += [f"--input={each}" for each in resume.inputs]
    # A file of its own: the run's last process may still be printing its result.
    with tempfile.TemporaryFile() as result:
        nothing = subprocess.DEVNULL
        process = subprocess.Popen(
            argv, cwd=execution.checkout, stdin=nothing, stdout=result, stderr=nothing, start_new_session=True
        )
        Thread(target=process.wait, daemon=True).start()
        while True:
            has_exited = process.returncode is not None
            if _pick_ups(execution) != before:
                return
            if has_exited:
                break
            time.sleep(0.02)
        result.seek(0)
        error = {"code": "RUN_FAILED", "message": f"gk execute exited {process.returncode}"}
        with suppress(ValueError, KeyError):
            error = json.load(result)["error"]
    raise GkError(error["code"], error["message"], error.get("hint", ""))


def _pick_ups(execution: Execution) -> int:
    execution.reload()
    return execution.facts["pick_ups"]


def stop(execution: Execution) -> bool:
    """Returns when its children are gone and their work is saved. False if it had ended already."""
    was_live = execution.is_live()
    if was_live:
        execution.stop_request.touch()
    with execution.claimed(_STOP_SECONDS):
        if execution.run().ended:
            end_daemons(execution)
            return was_live
        close(_cleared(execution), Ending("stopped"))
    return True


def _cleared(execution: Execution) -> RunContext:
    context = RunContext(execution, RunBranch(execution), execution.run(), quietly)
    with context.pool.in_use():  # which clears it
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
        end_daemons(execution)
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
        found += [f"uncommitted {name}" for name in uncommitted(execution.root)]
        is_detached = not git_line(execution.top, "branch", "--show-current")
        slim = SlimCommits(execution.top, execution.facts["start"], is_detached)
        if slim.is_on and worktrees.line(execution.top, "rev-parse", "HEAD") != slim.of(slim.anchor):
            found.append(f"the commits in {execution.top}")
    elsewhere = [
        execution.facts["start"],
        f"--exclude={execution.branch}*",
        "--branches",
        "--remotes",
        "--tags",
    ]
    names = list(side_branches(execution, checkout))
    if not is_landed(execution):
        names.insert(0, execution.branch)
    for name in names:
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

    ledger = f"{facts['prefix']}{RUNS_DIR}/"
    return any(not path.startswith(ledger) for path in differing(facts["start"]) & differing("HEAD"))
