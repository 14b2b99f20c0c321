"""`gk run start` and `gk run end`."""

import click

from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk
from gkgate.cli.output import emit, json_option, warn
from gkgate.cli.run import echo_output, input_option
from gkgate.git.project import find_root
from gkgate.graph.lowering.build import load_plan
from gkgate.graph.sessions import resolve_graph
from gkgate.memory.runs import leave_lessons, run_ended
from gkgate.run.inputs import parse_inputs
from gkgate.run.lifecycle import STATUSES, end_run, start_run
from gkgate.run.run import Run, current_run
from gkgate.run.stepping import advance, is_urgent


@click.command("start")
@click.argument("file", required=False, type=click.Path())
@click.option("--graph", type=click.Path(), help="The same as FILE.")
@input_option
@json_option
def start_command(file: str | None, graph: str | None, inputs: tuple[str, ...], as_json: bool) -> None:
    """Validate a graph and begin a run of it.

    FILE is a graph file or a session graph's id. Without it: the active session graph, else graph.yaml.
    """
    root, path = resolve_graph(graph or file)
    try:
        plan = load_plan(Disk(root), path, thorough=True)
    except GkError as error:
        error.code = error.code.replace("GRAPH_FILE_", "GRAPH_")  # GraphKit's code for this command
        raise
    run = start_run(root, plan, parse_inputs(plan, inputs))
    advance(run, echo_output, is_urgent)
    emit(as_json, {"id": run.id, "dir": str(run.folder)}, f"started {run.id}\nnext: gk run next")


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
