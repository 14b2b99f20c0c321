"""Reading runs. The executor's live on branches of their own; those of kits and `gk run` in this checkout."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from gkgate.base.errors import GkError
from gkgate.base.files import Disk, inside
from gkgate.execute.execution import Execution, execution_of, executions
from gkgate.execute.logs import read_log
from gkgate.execute.run_rows import RunRow, execution_row, listed_runs, past_row
from gkgate.execute.transcript import attempts, read_attempt
from gkgate.git.process import git_line
from gkgate.git.project import RUNS_DIR
from gkgate.graph.load import check_graph, read_graph
from gkgate.graph.plan import APPROVAL
from gkgate.run import ledger
from gkgate.run.active import POINTER, active_run
from gkgate.run.history import INDEX, PastRun
from gkgate.run.run import Run, find_run
from gkgate.ui.canvas import Canvas
from gkgate.ui.retrace import Retraced, retrace
from gkgate.ui.scene import scene_of

_LISTED = 100  # of the runs in the checkout
_LONG = ("prompt", "output")
_NOTICES = ("taken", "warning", "redo", "merge", "push")  # words in an execution's log


def runs(canvas: Canvas) -> list[RunRow]:
    """Newest first, each with its open questions. A run that another one resumes is part of that one."""
    root = canvas.root
    for path in (POINTER, f"{RUNS_DIR}/{INDEX}"):
        inside(root, path)
    executed = {each.id: each for each in executions(root)}
    listed = []
    for row in reversed(listed_runs(root, _LISTED)):
        if "resumed_by" in row:
            continue
        with suppress(GkError):
            if "branch" not in row:
                _keep_inside(root, ledger.run_folder(root, row["id"]))
            listed.append(row)
            if row["status"] in ("active", "running", "waiting"):
                if row["id"] in executed:
                    found = executed[row["id"]].run()
                else:
                    found = find_run(root, row["id"])
                row["approvals"] = [] if found.ended else retrace(found).approvals
    return listed


def run(canvas: Canvas, id: str) -> dict[str, Any]:
    execution, found = named_run(canvas, id)
    retraced = retrace(found)
    tried = retraced.attempts
    if execution:
        tried = _with_ledger_facts(list(attempts(execution)), retraced)
    shown = retraced.overview | {
        "routes": retraced.routes,
        "attempts": [{key: value for key, value in each.items() if key not in _LONG} for each in tried],
    }
    if execution:
        checked_out = git_line(canvas.root, "branch", "--show-current")
        shown |= execution_row(execution) | {"activity": _activity(execution), "checked_out": checked_out}
    else:
        summary = {"id": id, "status": status_of(None, found), "started_at": found.meta["started_at"]}
        shown |= past_row(canvas.root, PastRun(found.folder, summary))
    return shown


def status_of(execution: Execution | None, found: Run) -> str:
    if execution:
        return execution.status()
    ended = found.ended
    active = active_run(found.root)
    if not active or active.id != found.id:
        return ended["status"] if ended else "unfinished"
    return "waiting" if retrace(found).approvals else "active"


def _with_ledger_facts(transcripts: list[Any], retraced: Retraced) -> list[dict[str, Any]]:
    """A transcript has neither the attempt's item nor the answer to its question."""
    in_ledger = {each["dispatch"]: each for each in retraced.attempts}
    completed = []
    for each in transcripts:
        known = in_ledger.get(each["dispatch"], {})
        answer = known.get("answer") if each["result"] == APPROVAL else None
        completed.append({**each, "item": known.get("item"), "answer": answer})
    return completed


def _activity(execution: Execution) -> list[dict[str, str]]:
    """What gk itself has done since the run was last continued, such as the gate's commands."""
    steps: list[dict[str, str]] = []
    commands: dict[str, dict[str, str]] = {}  # those at work
    lines = list(read_log(execution))
    for line in lines:
        # A warning may end by naming an option, for which the Continue form has a box.
        step = {"state": line.word, "subject": line.subject, "remark": line.remark.partition("; add --")[0]}
        if line.word == "run":
            steps = []
            commands.clear()
        elif line.word == "gate":
            commands[line.subject] = step
            steps.append(step)
        elif line.word in ("ok", "failed") and line.subject in commands:
            # A replay or a run on the base may fail as it should; the verdict says what follows from it.
            is_comparison = line.subject.endswith(")")
            commands.pop(line.subject).update(state="ran" if is_comparison else line.word, ending=line.remark)
        elif line.word in _NOTICES:
            steps.append(step)
    is_live = execution.is_live()
    for step in commands.values():
        step["state"] = "running" if is_live else "stopped"
    if is_live and lines and lines[-1].word in ("setup", "check", "smoke"):  # the log has no end for these
        last = lines[-1]
        steps.append({"state": "running", "subject": f"{last.subject} ({last.word})", "remark": last.remark})
    return steps


def run_scene(canvas: Canvas, id: str, file: str = "") -> dict[str, Any]:
    """The graph as the run began with it, or with `file` one that its nodes run."""
    _, found = named_run(canvas, id)
    files = Disk(found.root)
    path = canvas.graph_path(file or found.graph_file)
    raw = (b"" if file else ledger.read_bytes(found.folder, ledger.SNAPSHOT)) or read_graph(files, path)
    with canvas.copy_of(path) as copy:
        return {"scene": scene_of(check_graph(files, path, raw, thorough=False)), "places": copy.places}


def attempt(canvas: Canvas, id: str, number: str) -> dict[str, Any]:
    execution, found = named_run(canvas, id)
    retraced = retrace(found)
    if execution and number.isdecimal():
        return _with_ledger_facts([read_attempt(execution, int(number))], retraced)[0]
    for each in retraced.attempts:
        if str(each["number"]) == number:
            return each
    raise GkError("ATTEMPT_NOT_FOUND", f"run {id} has no attempt {number[:20]}")


def named_run(canvas: Canvas, run_id: str) -> tuple[Execution | None, Run]:
    execution = execution_of(canvas.root, run_id)
    if execution:
        return execution, execution.run()
    _keep_inside(canvas.root, ledger.run_folder(canvas.root, run_id))
    return None, find_run(canvas.root, run_id)


def _keep_inside(root: Path, folder: Path) -> None:
    """Runs are committed, so a cloned repository may hold links in them."""
    for name in os.listdir(inside(root, os.path.relpath(folder, root))):
        if (folder / name).is_symlink():
            inside(root, os.path.relpath(folder / name, root))


READS = (runs, run, run_scene, attempt)
CHANGES = ()
