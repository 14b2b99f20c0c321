"""`gk run status`, `list` and `approve`, for the runs of kits and of `gk execute` alike."""

import click

from gkgate.cli.output import emit, json_option
from gkgate.execute.execution import executions, meant_execution
from gkgate.git.project import find_root
from gkgate.report.runs import execution_text, run_text, runs_text
from gkgate.report.terminal import printable
from gkgate.run.active import active_run
from gkgate.run.history import all_runs
from gkgate.run.run import find_run, overview


@click.command("status")
@click.argument("run_id", metavar="[RUN]", required=False)
@json_option
def status_command(run_id: str | None, as_json: bool) -> None:
    """Show where each node of a run stands. Default: the active run."""
    root = find_root()
    active = active_run(root)
    data: dict[str, object] = {
        "active": active and str(active.folder),
        "advisor_events": 0,
        "resumes_chain": [],
    }
    execution = meant_execution(root, run_id)
    if execution:
        facts = overview(execution.run())
        summary = execution.summary()
        text = f"{run_text(facts)}\n\n{execution_text(summary)}"
        return emit(as_json, data | facts | {"execution": summary}, text)
    if not run_id and not active:
        return emit(as_json, data, "no run is active")
    facts = overview(find_run(root, run_id))
    return emit(as_json, data | facts, run_text(facts))


@click.command("list")
@json_option
def list_command(as_json: bool) -> None:
    """List the project's runs, oldest first."""
    root = find_root()
    by_id = {run.summary["id"]: run.summary for run in all_runs(root)}
    for execution in executions(root):  # their ledgers are on their own branches until those are merged
        by_id[execution.id] = by_id.get(execution.id, {}) | execution.summary()
    runs = sorted(by_id.values(), key=lambda run: (run["id"][:15], str(run["started_at"])))
    emit(as_json, {"runs": runs}, runs_text(runs))


@click.command("approve")
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--answer", default="", metavar="TEXT", help="What to tell the agent that asked.")
@click.option("--reject", is_flag=True, help="Refuse, which fails the node that asked.")
@click.option("--node", help="Whose question to answer. Default: the oldest.")
@json_option
def approve_command(run_id: str | None, answer: str, reject: bool, node: str | None, as_json: bool) -> None:
    """Answer the question that the run is waiting on."""
    root = find_root()
    execution = meant_execution(root, run_id)
    run = execution.run() if execution else find_run(root, run_id)
    asked = run.approve(answer, reject, node)
    data = {"run": run.id, "node": asked["node"], "question": asked["prompt"], "approved": not reject}
    then = f"\nnext: gk execute --resume {execution.id}" if execution and not execution.is_live() else ""
    emit(as_json, data, f"{'rejected' if reject else 'approved'} {printable(asked['node'])}{then}")
