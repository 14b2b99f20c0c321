"""`gk run start`."""

import click

from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk
from gkgate.cli.output import emit, json_option, warn
from gkgate.cli.run import echo_output, input_option
from gkgate.graph.lowering.build import load_plan
from gkgate.graph.sessions import resolve_graph
from gkgate.run.inputs import parse_inputs
from gkgate.run.lifecycle import start_run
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
    if "secret_inputs" in run.meta:
        warn(f"the ledger has the input {some(run.meta['secret_inputs'])} masked; agents get it whole")
    advance(run, echo_output, is_urgent)
    emit(as_json, {"id": run.id, "dir": str(run.folder)}, f"started {run.id}\nnext: gk run next")
