"""Starting, stopping and removing an execution from another process."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from threading import Thread

from gkgate.base.errors import GkError, some
from gkgate.execute import carry
from gkgate.execute.branch import Branch, side_branches
from gkgate.execute.execution import FACTS, Execution
from gkgate.execute.progress import quietly
from gkgate.execute.running import Ending, close
from gkgate.execute.site import Site
from gkgate.git import worktrees
from gkgate.git.project import STATE_DIR

_STOP_SECONDS = 60


def spawn(execution: Execution, from_node: str | None = None, force: bool = False) -> None:
    """Start or resume it in a process that outlives this one. Returns once that is at work."""
    with execution.claimed():
        before = (execution.folder / FACTS).stat()
    options = [*([f"--from-node={from_node}"] if from_node else []), *(["--force"] if force else [])]
    argv = [sys.executable, "-P", "-m", "gkgate", "execute", "--json", "--resume", execution.id, *options]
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


def _cleared(execution: Execution) -> Site:
    site = Site(execution, Branch(execution), execution.run(), quietly)
    with site.excludes.applied():
        site.clear()
    return site


def remove(execution: Execution, force: bool = False) -> list[str]:
    """Delete its worktrees, transcripts and branches. Returns the branches."""
    checkout = execution.checkout
    if force and execution.is_live():
        stop(execution)
    with execution.claimed():
        if not force and (unmerged := _unmerged(execution)):
            hint = "merge or push it first, or drop it with --force"
            message = f"run {execution.id} has work that is nowhere else: {some(unmerged)}"
            raise GkError("UNMERGED_WORK", message, hint, {"unmerged": unmerged})
        worktrees.remove_worktrees(checkout, *execution.folder.glob("work-??????"), execution.top)
        # `branch -D` leaves alone a branch that the user has checked out.
        branches = [execution.branch, *side_branches(execution, checkout)]
        gone = [name for name in branches if not worktrees.attempt(checkout, "branch", "-D", name).returncode]
        shutil.rmtree(execution.folder)
    return gone


def _unmerged(execution: Execution) -> list[str]:
    checkout, found = execution.checkout, []
    if execution.root.is_dir():
        if any(execution.folder.glob("work-??????")):
            _cleared(execution)
        edits = [
            name for name in carry.uncommitted(execution.root) if not name.startswith(f"{STATE_DIR}/runs/")
        ]
        found += [f"uncommitted {name}" for name in edits]
    for name in (execution.branch, *side_branches(execution, checkout)):
        elsewhere = (
            "--not",
            execution.facts["start"],
            f"--exclude={execution.branch}*",
            "--branches",
            "--remotes",
        )
        ahead = worktrees.attempt(
            checkout, "rev-list", f"refs/heads/{name}", *elsewhere, "--tags", "--"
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
