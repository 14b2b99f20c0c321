import click

from gkgate.cli.output import emit, json_option
from gkgate.execute.execution import executions
from gkgate.git.project import find_root
from gkgate.report.runs import runs_text
from gkgate.run.history import all_runs


@click.command("list")
@json_option
def command(as_json: bool) -> None:
    """List the project's runs, oldest first."""
    root = find_root()
    by_id = {run.summary["id"]: run.summary for run in all_runs(root)}
    for execution in executions(root):  # their ledgers are on their own branches until those are merged
        by_id[execution.id] = by_id.get(execution.id, {}) | execution.summary()
    runs = sorted(by_id.values(), key=lambda run: (run["id"][:15], str(run["started_at"])))
    emit(as_json, {"runs": runs}, runs_text(runs))
