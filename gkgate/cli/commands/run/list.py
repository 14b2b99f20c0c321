import click

from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.report.runs import runs_text
from gkgate.run.history import all_runs


@click.command("list")
@json_option
def command(as_json: bool) -> None:
    """List the project's runs, oldest first."""
    runs = [run.summary for run in all_runs(find_root())]
    emit(as_json, {"runs": runs}, runs_text(runs))
