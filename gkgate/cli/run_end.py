"""`gk run end`, which has no need of the planner."""

import click

from gkgate.base.errors import GkError, some
from gkgate.cli.output import emit, json_option, warn
from gkgate.git.project import find_root
from gkgate.memory.runs import leave_lessons, run_ended
from gkgate.run.lifecycle import STATUSES, end_run
from gkgate.run.run import Run, current_run


@click.command("end")
@click.option(
    "--status", metavar="|".join(STATUSES), help="Default: merged, or failed if the run has failed."
)
@json_option
def end_command(status: str | None, as_json: bool) -> None:
    """End the active run. It ends as merged only if its verdict is MERGE."""
    run = current_run(find_root())
    summary = end_run(run, status or _usual_status(run))
    leave_lessons(run)
    run_ended(run.root)
    if "unfinished" in summary:
        warn(f"the gate says MERGE, but these nodes did not succeed: {some(summary['unfinished'], 10)}")
    emit(as_json, summary, f"ended {run.id} as {summary['status']}")


def _usual_status(run: Run) -> str:
    try:
        return "failed" if run.steps().status == "failed" else "merged"
    except GkError:  # its plan is damaged, and ending it is the way out
        return "failed"
