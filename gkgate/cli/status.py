"""`gk status`."""

from contextlib import suppress
from typing import Any

import click

from gkgate.base.errors import GkError
from gkgate.cli.output import emit, json_option
from gkgate.git.process import STATUS, start_early
from gkgate.git.project import find_root
from gkgate.report.runs import coverage_text, run_text
from gkgate.report.terminal import printable
from gkgate.run.active import active_run


@click.command("status")
@json_option
def status_command(as_json: bool) -> None:
    """Summarise the active run and its evidence. Exits 0 also on BLOCK."""
    root = find_root()
    active = active_run(root)
    # Each import in here waits until it is needed, which keeps the answer "no run is active" quick.
    if not active:
        from gkgate.execute.execution import meant_execution

        execution = meant_execution(root, None)
        if execution:
            root = execution.root
            active = active_run(root)
    if not active:
        return emit(as_json, {"running": False, "run": None, "coverage": None}, "no run is active")
    from gkgate.run.run import Run, overview

    facts = overview(Run(root, active.folder))
    with suppress(GkError):  # the gate meets the same fault and reports it
        start_early(root, STATUS)  # in a large repository it takes as long as the imports below
    from gkgate.evidence.gate import run_gate

    data: dict[str, Any] = {
        "running": True,
        "run": facts,
        "round": facts["round"],
        "coverage": None,
        "gate_error": None,
    }
    try:
        verdict = run_gate(root, active.graph_file)
        data["coverage"] = verdict.to_json()
        data["verdict"] = verdict.word
        text = coverage_text(verdict)
    except GkError as error:
        data["gate_error"] = error.message
        text = f"the gate cannot judge: {printable(error.message)}"
    return emit(as_json, data, f"{run_text(facts)}\n\n{text}")
