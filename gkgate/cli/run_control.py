"""`gk run stop` and `gk run rm`, which need the executor."""

import click

from gkgate.cli.output import emit, json_option
from gkgate.execute.control import remove, stop
from gkgate.execute.execution import find_execution, meant_execution
from gkgate.git.project import find_root
from gkgate.memory.runs import run_ended
from gkgate.run.lifecycle import end_run
from gkgate.run.run import find_run


@click.command("stop")
@click.argument("run_id", metavar="[RUN]", required=False)
@json_option
def stop_command(run_id: str | None, as_json: bool) -> None:
    """End a run and all that it has started; its work is kept.

    Without RUN: the one that is under way.
    """
    root = find_root()
    execution = meant_execution(root, run_id)
    if execution:
        stopped = stop(execution)
        said = f"stopped {execution.id}\ngo on with: gk execute --resume {execution.id}"
        data = {"id": execution.id, "stopped": stopped}
        return emit(as_json, data, said if stopped else f"{execution.id} had ended")
    run = find_run(root, run_id)  # one that a kit drives
    end_run(run, "stopped")
    run_ended(root)
    return emit(as_json, {"id": run.id, "stopped": True}, f"stopped {run.id}")


@click.command("rm")
@click.argument("run_id", metavar="RUN")
@click.option("--force", is_flag=True, help="Stop it if need be, and drop work that is nowhere else.")
@json_option
def rm_command(run_id: str, force: bool, as_json: bool) -> None:
    """Remove the worktrees, branches and transcripts of a `gk execute` run."""
    if not run_id:
        raise click.UsageError("RUN is empty.")
    execution = find_execution(find_root(), run_id)
    branches = remove(execution, force)
    emit(as_json, {"id": execution.id, "branches": branches}, f"removed {execution.id}")
