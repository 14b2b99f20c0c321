"""`gk status`."""

from contextlib import suppress
from typing import Any

import click

from gkgate.base.errors import GkError
from gkgate.cli.output import emit, is_person_reading, json_option
from gkgate.cli.run_status import described, no_run_text
from gkgate.execute.execution import shown_run, was_executed
from gkgate.git.process import start_reading_worktree
from gkgate.git.project import find_root
from gkgate.report.run_text import coverage_text
from gkgate.report.terminal import printable


@click.command("status")
@click.argument("run_id", metavar="[RUN]", required=False)
@json_option
def status_command(run_id: str | None, as_json: bool) -> None:
    """Summarise a run and its evidence. Default: the active run. Exits 0 also on BLOCK."""
    root = find_root()
    execution, run = shown_run(root, run_id)
    if not run:
        return emit(as_json, {"running": False, "run": None, "coverage": None}, no_run_text(root))
    facts, about = described(execution, run)
    if not execution and run.ended and was_executed(run):  # the checkout has moved on since it landed
        return emit(as_json, {"running": False, "run": facts, "coverage": None}, about)
    is_committed = bool(execution and run.ended)
    if not is_committed:
        with suppress(GkError):  # the gate meets the same fault and reports it
            start_reading_worktree(run.root)
    # These wait until they are needed, which keeps the answer "no run is active" quick.
    from gkgate.execute.final_gate import run_verdict
    from gkgate.report.executions import verdict_text
    from gkgate.run.run_verdict import judge_run

    data: dict[str, Any] = {
        "running": not run.ended,
        "run": facts,
        "round": facts["round"],
        "coverage": None,
        "gate_error": None,
    }
    try:
        if execution and is_committed:
            verdict = run_verdict(execution)
        else:
            verdict = judge_run(run)
        data["coverage"] = verdict.gate.to_json()
        data["verdict"] = verdict.word
        data["reason"] = verdict.reason
        if is_committed:
            text = verdict_text(verdict)
        else:
            text = coverage_text(verdict, is_person_reading())
    except GkError as error:
        data["gate_error"] = error.message
        text = f"the gate cannot judge: {printable(error.message)}"
    return emit(as_json, data, f"{about}\n\n{text}")
