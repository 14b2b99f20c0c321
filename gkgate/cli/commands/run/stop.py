import click

from gkgate.cli.output import emit, json_option
from gkgate.errors import GkError, some
from gkgate.execute.control import stop
from gkgate.execute.execution import executions, find_execution
from gkgate.git.project import find_root
from gkgate.memory.runs import run_ended
from gkgate.run.active import active_run
from gkgate.run.end import end_run
from gkgate.run.run import current_run


@click.command("stop")
@click.argument("run_id", metavar="[RUN]", required=False)
@json_option
def command(run_id: str | None, as_json: bool) -> None:
    """End a run and all that it has started; its work is kept.

    Without RUN: the one that is at work.
    """
    root = find_root()
    known = [] if run_id else [each.summary() for each in executions(root)]
    live = [each["id"] for each in known if each["status"] == "running"]
    active = active_run(root)
    if active and not live and run_id in (None, active.id):  # one that a kit drives
        end_run(current_run(root), "stopped")
        run_ended(root)
        return emit(as_json, {"id": active.id, "stopped": True}, f"stopped {active.id}")
    unended = [each["id"] for each in known if each["status"] in ("waiting", "interrupted")]
    ids = [run_id] if run_id else live or unended
    if not ids:
        raise GkError("NO_ACTIVE_RUN", "no run is at work", "`gk run list` shows the runs")
    if len(ids) > 1:
        raise GkError("RUN_AMBIGUOUS", f"several runs are under way: {some(ids)}", "name the one to stop")
    execution = find_execution(root, ids[0])
    stopped = stop(execution)
    said = f"stopped {execution.id}\ngo on with: gk execute --resume {execution.id}"
    return emit(
        as_json, {"id": execution.id, "stopped": stopped}, said if stopped else f"{execution.id} had ended"
    )
