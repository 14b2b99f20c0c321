import click

from gkgate.cli.output import emit, json_option
from gkgate.execute.control import stop
from gkgate.execute.execution import meant_execution
from gkgate.git.project import find_root
from gkgate.memory.runs import run_ended
from gkgate.run.end import end_run
from gkgate.run.run import find_run


@click.command("stop")
@click.argument("run_id", metavar="[RUN]", required=False)
@json_option
def command(run_id: str | None, as_json: bool) -> None:
    """End a run and all that it has started; its work is kept.

    Without RUN: the one that is under way.
    """
    root = find_root()
    if execution := meant_execution(root, run_id):
        stopped = stop(execution)
        said = f"stopped {execution.id}\ngo on with: gk execute --resume {execution.id}"
        data = {"id": execution.id, "stopped": stopped}
        return emit(as_json, data, said if stopped else f"{execution.id} had ended")
    run = find_run(root, run_id)  # one that a kit drives
    end_run(run, "stopped")
    run_ended(root)
    return emit(as_json, {"id": run.id, "stopped": True}, f"stopped {run.id}")
