import click

from gkgate.cli.output import emit, json_option
from gkgate.execute.execution import meant_execution
from gkgate.git.project import find_root
from gkgate.report.runs import execution_text, run_text
from gkgate.run.active import active_run
from gkgate.run.overview import overview
from gkgate.run.run import find_run


@click.command("status")
@click.argument("run_id", metavar="[RUN]", required=False)
@json_option
def command(run_id: str | None, as_json: bool) -> None:
    """Show where each node of a run stands. Default: the active run."""
    root = find_root()
    active = active_run(root)
    data: dict[str, object] = {
        "active": active and str(active.folder),
        "advisor_events": 0,
        "resumes_chain": [],
    }
    if execution := meant_execution(root, run_id):
        facts, summary = overview(execution.run()), execution.summary()
        text = f"{run_text(facts)}\n\n{execution_text(summary)}"
        return emit(as_json, data | facts | {"execution": summary}, text)
    if not run_id and not active:
        return emit(as_json, data, "no run is active")
    facts = overview(find_run(root, run_id))
    return emit(as_json, data | facts, run_text(facts))
