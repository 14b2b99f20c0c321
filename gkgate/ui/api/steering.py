"""Starting, answering, stopping, continuing and landing runs."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from threading import Event
from typing import Any

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.execute import control
from gkgate.execute.execution import Execution, find_execution
from gkgate.execute.local_files import hashes_of, uncommitted
from gkgate.git.process import git_line
from gkgate.git.project import STATE_DIR
from gkgate.graph.lowering.build import load_plan
from gkgate.memory.runs import run_ended
from gkgate.run.lifecycle import end_run
from gkgate.run.run import Run
from gkgate.ui.api.drafting import choice_of
from gkgate.ui.api.following import named_run
from gkgate.ui.canvas import Canvas
from gkgate.ui.working_copy import unsaved_files

_EXIT_SECONDS = 60
_TICK_SECONDS = 0.05


def run_form(canvas: Canvas, file: str) -> dict[str, Any]:
    with canvas.copy_of(file) as copy:
        copy.refresh()
    plan = load_plan(Disk(canvas.root), copy.file)
    if not plan["nodes"]:
        raise GkError("NO_NODES", f"{copy.file} has no nodes, as it is saved")
    return {
        "inputs": plan["inputs"],
        "host": plan.get("host", ""),
        "unsaved": bool(unsaved_files(canvas.root)),
    }


def start(
    canvas: Canvas, file: str, host: str, inputs: list[str], command: str = "", pr: bool = False
) -> dict[str, Any]:
    choice = choice_of(host, command, pr)
    execution = control.begin(canvas.root, canvas.graph_path(file), choice, [*map(str, inputs)])
    control.spawn(execution)
    return {"id": execution.id, "left_out": execution.facts["left_out"]}


def stop(canvas: Canvas, id: str) -> None:
    execution, found = named_run(canvas, id)
    if execution:
        control.stop(execution)
    else:
        end_run(found, "stopped")
        run_ended(canvas.root)


def resume_form(canvas: Canvas, id: str) -> dict[str, Any]:
    """What the run was started with, and which of the user's changes it would and would not see."""
    execution = find_execution(canvas.root, id)
    facts, choice = execution.facts, execution.choice
    hashes = hashes_of(execution.checkout, facts["definition"])
    known = {*facts["local"], *facts["definition"]}
    edits = [path for path in uncommitted(execution.checkout) if STATE_DIR not in path.split("/")]
    is_stuck = execution.status() in ("failed", "blocked")
    checked_out = git_line(execution.checkout, "branch", "--show-current") or None
    return {
        "host": choice.host or ("command" if choice.command else ""),
        "command": choice.command or "",
        "is_stuck": is_stuck,
        "takes_graph": is_stuck and checked_out == facts["base_branch"],
        "base_branch": facts["base_branch"],
        "folder": str(execution.root),
        "changed_graph": [path for path in hashes if hashes[path] != facts["definition"][path]],
        "uncommitted": [path for path in edits if path not in known],
        "unsaved": bool(unsaved_files(canvas.root)),
    }


def resume(
    canvas: Canvas, id: str, host: str = "", command: str = "", message: str = "", take_graph: bool = False
) -> None:
    execution = find_execution(canvas.root, id)
    canvas.jobs.forget("landing")  # how it failed says nothing of what the run does next
    control.spawn(execution, force=take_graph, choice=choice_of(host, command), message=message.strip())


def approve(canvas: Canvas, id: str, dispatch: str, answer: str, reject: bool) -> None:
    """By the question's own id, so that a late click never answers the next one."""
    execution, found = named_run(canvas, id)
    with found.held() as scheduler:
        oldest = next(iter(scheduler.steps().approvals), None)
        if not oldest or oldest["id"] != dispatch:
            raise GkError("NO_APPROVAL_PENDING", "that question has been answered or withdrawn")
        found.approve(answer, reject)
    if execution:
        _resume_if_it_exits(execution, found)


def _resume_if_it_exits(execution: Execution, found: Run) -> None:
    """A process with only a question left exits. The answer may come just too late for it to notice."""
    deadline = time.monotonic() + _EXIT_SECONDS
    while execution.is_live():
        if found.ended or found.steps().running or time.monotonic() > deadline:
            return
        time.sleep(_TICK_SECONDS)
    if not found.ended:
        control.spawn(execution)


def land(canvas: Canvas, id: str, with_agent: bool = False) -> None:
    """The run is kept, so that its page stays."""
    execution = find_execution(canvas.root, id)
    canvas.jobs.start("landing", {"run": execution.id}, lambda stop: _land(execution, with_agent, stop))


def _land(execution: Execution, with_agent: bool, stop: Event) -> None:
    """In a process of its own, because landing changes `os.environ`, which the server's threads share."""
    argv = [sys.executable, "-P", "-m", "gkgate", "run", "land", execution.id, "--keep", "--json"]
    if with_agent:
        argv.append("--agent")
    nothing = subprocess.DEVNULL
    process = subprocess.Popen(
        argv,
        cwd=execution.checkout,
        stdin=nothing,
        stdout=subprocess.PIPE,
        stderr=nothing,
        start_new_session=True,
    )
    printed = None
    while printed is None:
        if stop.is_set():
            execution.stop_request.touch()
        with suppress(subprocess.TimeoutExpired):
            printed = process.communicate(timeout=_TICK_SECONDS)[0]
    if process.returncode:
        _raise_unless_gated(execution, process.returncode, printed)


def _raise_unless_gated(execution: Execution, status: int, printed: bytes) -> None:
    error: dict[str, Any] = {"code": "RUN_FAILED", "message": f"gk run land exited {status}"}
    with suppress(ValueError, KeyError):
        error = json.loads(printed)["error"]
    if "stage" in error.get("details", {}):  # the merged code is not MERGE, and the run itself says why
        return
    hint = error.get("hint", "")
    if error["code"] == "LAND_CONFLICT":
        hint = f"resolve it in `{execution.top}`, `git add` the files there, and land again"
    raise GkError(error["code"], error["message"], hint)


def remove(canvas: Canvas, id: str) -> None:
    control.remove(find_execution(canvas.root, id))


READS = (run_form, resume_form)
CHANGES = (start, stop, resume, approve, land, remove)
