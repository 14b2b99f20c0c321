import click

from gkgate.cli.output import emit, json_option
from gkgate.execute.control import remove
from gkgate.execute.execution import find_execution
from gkgate.git.project import find_root


@click.command("rm")
@click.argument("run_id", metavar="RUN")
@click.option("--force", is_flag=True, help="Stop it if need be, and drop work that is nowhere else.")
@json_option
def command(run_id: str, force: bool, as_json: bool) -> None:
    """Remove the worktrees, branches and transcripts of a `gk execute` run."""
    if not run_id:
        raise click.UsageError("RUN is empty.")
    execution = find_execution(find_root(), run_id)
    branches = remove(execution, force)
    emit(as_json, {"id": execution.id, "branches": branches}, f"removed {execution.id}")
