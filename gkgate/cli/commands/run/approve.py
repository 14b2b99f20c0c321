import click

from gkgate.cli.output import emit, json_option
from gkgate.execute.execution import meant_execution
from gkgate.git.project import find_root
from gkgate.report.terminal import printable
from gkgate.run.run import find_run


@click.command("approve")
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--answer", default="", metavar="TEXT", help="What to tell the agent that asked.")
@click.option("--reject", is_flag=True, help="Refuse, which fails the node that asked.")
@click.option("--node", help="Whose question to answer. Default: the oldest.")
@json_option
def command(run_id: str | None, answer: str, reject: bool, node: str | None, as_json: bool) -> None:
    """Answer the question that the run is waiting on."""
    root = find_root()
    execution = meant_execution(root, run_id)
    run = execution.run() if execution else find_run(root, run_id)
    asked = run.approve(answer, reject, node)
    data = {"run": run.id, "node": asked["node"], "question": asked["prompt"], "approved": not reject}
    then = f"\nnext: gk execute --resume {execution.id}" if execution and not execution.is_live() else ""
    emit(as_json, data, f"{'rejected' if reject else 'approved'} {printable(asked['node'])}{then}")
