"""`gk execute`."""

from typing import Any

import click

from gkgate.base.errors import GkError, some
from gkgate.cli.agent_options import can_ask, host_options
from gkgate.cli.live import live, stopping
from gkgate.cli.output import emit, emit_failure, is_person_reading, json_option, warn
from gkgate.cli.run import input_option
from gkgate.execute.control import begin, rehearse, spawn
from gkgate.execute.execution import Choice, Execution, find_execution
from gkgate.execute.executor import Ending, execute
from gkgate.execute.local_files import in_the_way
from gkgate.execute.picking_up import ResumeOptions
from gkgate.execute.run_acceptance import answer_gate
from gkgate.execute.run_rows import execution_row
from gkgate.git.project import find_root
from gkgate.graph.sessions import resolve_graph
from gkgate.report.executions import ending_text, rehearsal_text, verdict_text
from gkgate.report.run_text import next_steps
from gkgate.report.terminal import printable, table
from gkgate.run.run_verdict import RunVerdict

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
@click.option("--detach", is_flag=True, help="Go on in the background; see `gk run logs -f`.")
@click.option("--dry-run", is_flag=True, help="Say what would run; start and write nothing.")
@click.option("--resume", "run_id", metavar="RUN", help="Go on where this run stopped.")
@click.option("-m", "--message", default="", metavar="TEXT", help="With --resume: what to tell the agents.")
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
    proceed = _detach if options["detach"] else _drive
    if run_id is not None:
        if file or dry_run:
            raise click.UsageError("--resume takes neither FILE nor --dry-run.")
        resume = ResumeOptions(choice, inputs, options["from_node"], options["force"], options["message"])
        return proceed(find_execution(find_root(), run_id), resume, as_json)
    if options["from_node"] or options["force"] or options["message"]:
        raise click.UsageError("--from-node, --force and --message need --resume.")
    root, path = resolve_graph(file)
    if dry_run:
        facts = rehearse(root, path, choice, inputs)
        emit(as_json, facts, rehearsal_text(facts))
        return 0
    execution = begin(root, path, choice, inputs)
    left_out = execution.facts["left_out"]
    if left_out:
        warn(f"the run starts from your last commit, without the changes to {some(left_out)}")
    return proceed(execution, ResumeOptions(), as_json)


def _detach(execution: Execution, resume: ResumeOptions, as_json: bool) -> int:
    spawn(execution, **resume._asdict())
    steps = next_steps({"id": execution.id, "stage": "running"})
    emit(as_json, execution_row(execution), "\n".join([f"started {execution.id}", *table(steps)]))
    return 0


def _drive(execution: Execution, resume: ResumeOptions, as_json: bool) -> int:
    while True:
        with stopping() as stop, live() as progress:
            ending = execute(execution, stop, progress, resume)
        if ending.status != "waiting" or not can_ask(as_json):
            return report_ending(execution, ending, as_json)
        if ending.verdict and not (is_person_reading() and _ask_to_accept(execution, ending.verdict)):
            return report_ending(execution, ending, as_json)
        for asked in ending.approvals:
            click.echo(printable(f"\n{asked['node']} asks: {asked['prompt']}", keep_lines=True), err=True)
            is_approved = click.confirm("Approve?", default=None, err=True)
            answer = click.prompt("Anything to tell the agent", default="", show_default=False, err=True)
            execution.run().approve(answer, not is_approved, asked["node"])
            if not is_approved:
                break
        resume = ResumeOptions()


def _ask_to_accept(execution: Execution, verdict: RunVerdict) -> bool:
    """False if the user leaves it for later."""
    click.echo(f"\n{verdict_text(verdict)}\n", err=True)
    choices = click.Choice(("accept", "refuse", "later"))
    word = click.prompt("What the report lists needs your word", type=choices, err=True)
    if word == "refuse":
        answer_gate(
            execution, True, click.prompt("Anything to tell the agent", "", show_default=False, err=True)
        )
    elif word == "accept":
        answer_gate(execution, False)
    return bool(word != "later")


def report_ending(execution: Execution, ending: Ending, as_json: bool) -> int:
    data = execution_row(execution) | {
        "gate": ending.verdict and ending.verdict.gate.to_json() | {"verdict": ending.verdict.word},
        "approvals": [{"node": each["node"], "question": each["prompt"]} for each in ending.approvals],
        "unmerged": list(ending.unmerged),
        "commit_first": [],
    }
    if as_json and ending.verdict:  # for a program that merges by itself; `gk run land` sees to these
        data["commit_first"] = in_the_way(execution.checkout, execution.branch)
    if data["status"] == "running":  # `gk run stop` holds the lock for a moment after this process lets go
        data["status"] = data["stage"] = ending.status
    if as_json and ending.status != "merged":
        message = ending.reason or ("BLOCK" if ending.verdict else "the run was stopped")
        emit_failure(True, GkError(_CODES[ending.status], message, details=data))
    else:
        emit(as_json, data, ending_text(data, ending.verdict, is_person_reading()))
    return {"merged": 0, "stopped": 130}.get(ending.status, 1)
