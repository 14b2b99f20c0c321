"""Runs. The executor's live on branches of their own; those of kits and `gk run` live in this checkout."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from gkgate.base.errors import GkError
from gkgate.base.files import Disk, inside
from gkgate.execute import control
from gkgate.execute.execution import Execution, execution_of, executions, find_execution
from gkgate.execute.listing import execution_row
from gkgate.execute.transcript import attempts, read_attempt
from gkgate.graph.load import check_graph, read_graph
from gkgate.graph.lowering.build import load_plan
from gkgate.memory.runs import run_ended
from gkgate.run import ledger
from gkgate.run.active import POINTER, RUNS_DIR, active_run
from gkgate.run.history import INDEX, all_runs
from gkgate.run.lifecycle import end_run
from gkgate.run.run import Run, find_run
from gkgate.ui.api.authoring import choice_of
from gkgate.ui.canvas import Canvas
from gkgate.ui.replay import replay
from gkgate.ui.scene import scene_of

_LISTED = 100  # of each kind
_EXIT_SECONDS = 10
_LONG = ("prompt", "output")


def runs(workspace: Canvas) -> list[dict[str, Any]]:
    """Newest first."""
    listed = []
    merged_back = set()
    for execution in executions(workspace.root)[-_LISTED:]:
        listed.append(execution_row(execution))
        merged_back |= set(execution.facts["runs"])
        with suppress(GkError):  # its summary says that it is unreadable
            listed[-1]["approvals"] = _questions(execution.run())
    for path in (POINTER, f"{RUNS_DIR}/{INDEX}"):
        inside(workspace.root, path)
    for past in all_runs(workspace.root)[-_LISTED:]:
        with suppress(GkError):
            if past.folder.name not in merged_back:
                _keep_inside(workspace.root, past.folder)
                listed.append(past.summary)
                if past.summary["status"] == "active":
                    listed[-1]["approvals"] = _questions(Run(workspace.root, past.folder))
    return sorted(listed, key=lambda each: (each["id"][:15], str(each["started_at"])), reverse=True)


def run(workspace: Canvas, id: str) -> dict[str, Any]:
    execution, found = _find(workspace, id)
    replayed = replay(found)
    tried = attempts(execution) if execution else replayed.attempts
    summary = execution_row(execution) if execution else None
    return replayed.overview | {
        "id": id,
        "execution": summary,
        "status": summary["status"] if summary else _status(found, replayed.overview),
        "routes": replayed.routes,
        "attempts": [{key: value for key, value in each.items() if key not in _LONG} for each in tried],
    }


def _status(found: Run, overview: dict[str, Any]) -> str:
    active = active_run(found.root)
    if not active or active.id != found.id:
        return str(overview["ended"] or "unfinished")
    return "waiting" if overview["approvals"] else "active"


def run_scene(workspace: Canvas, id: str, file: str = "") -> dict[str, Any]:
    """The graph as the run began with it, or with `file` one that its nodes run."""
    _, found = _find(workspace, id)
    files = Disk(found.root)
    path = workspace.graph_path(file or found.graph_file)
    raw = (b"" if file else ledger.read_bytes(found.folder, ledger.SNAPSHOT)) or read_graph(files, path)
    with workspace.copy_of(path) as copy:
        return {"scene": scene_of(check_graph(files, path, raw, thorough=False)), "places": copy.places}


def attempt(workspace: Canvas, id: str, number: str) -> dict[str, Any]:
    execution, found = _find(workspace, id)
    if execution and number.isdecimal():
        return read_attempt(execution, int(number))
    for each in replay(found).attempts:
        if str(each["number"]) == number:
            return each
    raise GkError("ATTEMPT_NOT_FOUND", f"run {id} has no attempt {number[:20]}")


def run_form(workspace: Canvas, file: str) -> dict[str, Any]:
    with workspace.copy_of(file) as copy:
        copy.refresh()
        plan = load_plan(Disk(workspace.root), copy.file)
        return {"inputs": plan["inputs"], "host": plan.get("host", ""), "unsaved": copy.is_dirty}


def start(
    workspace: Canvas, file: str, host: str, inputs: list[str], command: str = "", pr: bool = False
) -> dict[str, Any]:
    choice = choice_of(host, command, pr)
    execution = control.begin(workspace.root, workspace.graph_path(file), choice, [*map(str, inputs)])
    control.spawn(execution)
    return {"id": execution.id, "left_out": execution.facts["left_out"]}


def stop(workspace: Canvas, id: str) -> None:
    execution, found = _find(workspace, id)
    if execution:
        control.stop(execution)
    else:
        end_run(found, "stopped")
        run_ended(workspace.root)


def resume(workspace: Canvas, id: str) -> None:
    control.spawn(find_execution(workspace.root, id))


def approve(workspace: Canvas, id: str, dispatch: str, answer: str, reject: bool) -> None:
    """By the question's own id, so that a late click never answers the next one."""
    execution, found = _find(workspace, id)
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
        if found.steps().running or time.monotonic() > deadline:
            return
        time.sleep(0.05)
    if not found.ended:
        control.spawn(execution)


def _find(workspace: Canvas, run_id: str) -> tuple[Execution | None, Run]:
    execution = execution_of(workspace.root, run_id)
    if execution:
        return execution, execution.run()
    _keep_inside(workspace.root, ledger.run_folder(workspace.root, run_id))
    return None, find_run(workspace.root, run_id)


def _questions(found: Run) -> list[dict[str, str]]:
    return [] if found.ended else replay(found).questions


def _keep_inside(root: Path, folder: Path) -> None:
    """Runs are committed, so a cloned repository may hold links in them."""
    for name in os.listdir(inside(root, os.path.relpath(folder, root))):
        if (folder / name).is_symlink():
            inside(root, os.path.relpath(folder / name, root))


READS = (runs, run, run_scene, attempt, run_form)
CHANGES = (start, stop, resume, approve)
