"""`gk execute`."""

from typing import Any

import click

from gkgate.base.errors import GkError, some
from gkgate.cli.agent_options import can_ask, host_options
from gkgate.cli.live import live, stopping
from gkgate.cli.output import emit, emit_failure, json_option, warn
from gkgate.cli.run import input_option
from gkgate.execute.control import begin, rehearse
from gkgate.execute.execution import Choice, Execution, find_execution
from gkgate.execute.executor import Ending, ResumeOptions, execute
from gkgate.execute.local_files import in_the_way
from gkgate.git.project import find_root
from gkgate.graph.sessions import resolve_graph
from gkgate.report.executions import ending_text, rehearsal_text
from gkgate.report.terminal import printable

_CODES = {
    "blocked": "GATE_BLOCK",
    "failed": "RUN_FAILED",
    "stopped": "INTERRUPTED",
    "waiting": "APPROVAL_PENDING",
}


@click.command("execute")
@click.argument("file", required=False, type=click.Path())
@host_options
@input_option
@click.option(
    "-j", "--jobs", type=click.IntRange(1, 256), help="Nodes at a time.  [default: max_workers, else 8]"
)
@click.option("--pr", is_flag=True, help="Push the branch, and open or update its pull request with gh.")
@click.option("--dry-run", is_flag=True, help="Say what would run; start and write nothing.")
@click.option("--resume", "run_id", metavar="RUN", help="Go on where this run stopped.")
@click.option("--from-node", metavar="NODE", help="With --resume: also redo this node and its dependents.")
@click.option("--force", is_flag=True, help="With --resume: take the graph as it now is in the checkout.")
@json_option
def execute_command(
    file: str | None,
    inputs: tuple[str, ...],
    dry_run: bool,
    run_id: str | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Run a graph with your agent host, and gate the result.

    The run has a branch and worktrees of its own, and leaves your checkout alone. It exits 0 only on MERGE.
    FILE is a graph file or a session graph's id. Without it: the active session graph, else graph.yaml.
    """
    choice = Choice(options["host"], options["program"], options["jobs"], options["pr"])
    if run_id is not None:
        if file or dry_run:
            raise click.UsageError("--resume takes neither FILE nor --dry-run.")
        resume = ResumeOptions(choice, inputs, options["from_node"], options["force"])
        return _drive(find_execution(find_root(), run_id), resume, as_json)
    if options["from_node"] or options["force"]:
        raise click.UsageError("--from-node and --force need --resume.")
    root, path = resolve_graph(file)
    if dry_run:
        facts = rehearse(root, path, choice, inputs)
        emit(as_json, facts, rehearsal_text(facts))
        return 0
    execution = begin(root, path, choice, inputs)
    left_out = execution.facts["left_out"]
    if left_out:
        warn(f"the run starts from your last commit, without the changes to {some(left_out)}")
    return _drive(execution, ResumeOptions(), as_json)


def _drive(execution: Execution, resume: ResumeOptions, as_json: bool) -> int:
    while True:
        with stopping() as stop, live() as progress:
            progress("run", execution.id, "")
            ending = execute(execution, stop, progress, resume)
        if ending.status != "waiting" or not can_ask(as_json):
            return _report(execution, ending, as_json)
        for asked in ending.approvals:
            click.echo(printable(f"\n{asked['node']} asks: {asked['prompt']}", keep_lines=True), err=True)
            is_approved = click.confirm("Approve?", default=None, err=True)
            answer = click.prompt("Anything to tell the agent", default="", show_default=False, err=True)
            execution.run().approve(answer, not is_approved, asked["node"])
            if not is_approved:
                break
        resume = ResumeOptions()


def _report(execution: Execution, ending: Ending, as_json: bool) -> int:
    data = execution.summary() | {
        "gate": ending.verdict and ending.verdict.to_json(),
        "approvals": [{"node": each["node"], "question": each["prompt"]} for each in ending.approvals],
        "unmerged": list(ending.unmerged),
        "commit_first": in_the_way(execution.checkout, execution.branch) if ending.verdict else [],
    }
    if data["status"] == "running":  # `gk run stop` holds the lock for a moment after this process lets go
        data["status"] = ending.status
    if as_json and ending.status != "merged":
        message = ending.reason or ("BLOCK" if ending.verdict else "the run was stopped")
        emit_failure(True, GkError(_CODES[ending.status], message, details=data))
    else:
        emit(as_json, data, ending_text(data, ending.verdict))
    return {"merged": 0, "stopped": 130}.get(ending.status, 1)
