import click

from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.report.terminal import printable
from gkgate.run.run import current_run


@click.command("approve")
@click.option("--answer", default="", metavar="TEXT", help="What to tell the agent that asked.")
@click.option("--reject", is_flag=True, help="Refuse, which fails the node that asked.")
@click.option("--node", help="Whose question to answer. Default: the oldest.")
@json_option
def command(answer: str, reject: bool, node: str | None, as_json: bool) -> None:
    """Answer the question that the run is waiting on."""
    run = current_run(find_root())
    asked = run.approve(answer, reject, node)
    data = {"run": run.id, "node": asked["node"], "question": asked["prompt"], "approved": not reject}
    emit(as_json, data, f"{'rejected' if reject else 'approved'} {printable(asked['node'])}")
