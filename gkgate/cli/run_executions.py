"""`gk run land`, `stop` and `rm`, which load the executor."""

import click

from gkgate.base.errors import some
from gkgate.cli.execute import report_ending
from gkgate.cli.live import live, stopping
from gkgate.cli.output import emit, json_option, warn
from gkgate.execute.control import remove, stop
from gkgate.execute.execution import find_execution, meant_execution
from gkgate.execute.landing import execution_to_land, land, remove_landed
from gkgate.git.project import find_root
from gkgate.memory.runs import leave_lessons, run_ended
from gkgate.report.executions import verdict_text
from gkgate.report.terminal import printable
from gkgate.run.lifecycle import end_run
from gkgate.run.run import find_run


@click.command("land")
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--agent", "with_agent", is_flag=True, help="Have the run's agent resolve conflicts.")
@click.option("--keep", is_flag=True, help="Keep the run's worktree, branches and transcripts.")
@json_option
def land_command(run_id: str | None, with_agent: bool, keep: bool, as_json: bool) -> int:
    """Bring a finished `gk execute` run into the current branch.

    If that branch has moved, it is merged into the run, and what is due runs again. Only a MERGE lands.
    Without RUN: the one that is ready.
    """
    root = find_root()
    execution = execution_to_land(root, run_id)
    with stopping() as stop_event, live() as progress:
        landing = land(execution, root, stop_event, progress, with_agent=with_agent, keep=keep)
    if landing.ending and not landing.has_landed:
        return report_ending(execution, landing.ending, as_json)
    if landing.kept_because:
        warn(f"{landing.kept_because}; `gk run rm {execution.id} --force` drops it")
    lines = [printable(f"landed {execution.id} on {landing.into}")]
    if landing.ending and landing.ending.verdict:
        lines.insert(0, f"{verdict_text(landing.ending.verdict)}\n")
    else:
        lines = [printable(f"{landing.into} has {execution.id} already")]
    emit(as_json, {"id": execution.id, "into": landing.into, "removed": landing.is_removed}, "\n".join(lines))
    return 0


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
    leave_lessons(run)
    run_ended(root)
    return emit(as_json, {"id": run.id, "stopped": True}, f"stopped {run.id}")


@click.command("rm")
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--landed", is_flag=True, help="Remove every run whose work has been merged.")
@click.option("--force", is_flag=True, help="Stop it if need be, and drop work that is nowhere else.")
@json_option
def rm_command(run_id: str | None, landed: bool, force: bool, as_json: bool) -> None:
    """Remove the worktrees, branches and transcripts of a `gk execute` run."""
    if landed == bool(run_id) or (landed and force):
        raise click.UsageError("Give either RUN, or --landed alone.")
    if landed:
        removed, kept = remove_landed(find_root())
        for reason in kept.values():
            warn(reason)
        if removed:
            said = f"removed {some(removed, 20)}"
        else:
            said = "no landed run was removed"
        return emit(as_json, {"removed": removed, "kept": list(kept)}, said)
    execution = find_execution(find_root(), run_id)
    branches = remove(execution, force)
    return emit(as_json, {"id": execution.id, "branches": branches}, f"removed {execution.id}")
