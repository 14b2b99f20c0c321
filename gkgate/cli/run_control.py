"""`gk run resume` and `perform`, which load the gate."""

import json
import sys

import click

from gkgate.base.errors import some
from gkgate.cli.output import emit, json_option
from gkgate.cli.run import input_option
from gkgate.evidence.verdict import Verdict
from gkgate.git.project import find_root
from gkgate.hosts.workflow_steps import perform_for_workflow
from gkgate.memory.runs import leave_lessons
from gkgate.report.scorecard import scorecard_text
from gkgate.report.terminal import printable
from gkgate.run.active import active_run
from gkgate.run.commands import run_commands
from gkgate.run.resume import resume_run
from gkgate.run.run import Run


@click.command("resume")
@click.argument("run_id", metavar="RUN")
@click.option("--from-node", metavar="NODE", help="Also redo this node and its dependents.")
@click.option("--dry-run", is_flag=True, help="Say what would run, and write nothing.")
@click.option("--force", is_flag=True, help="Go on although the graph has changed.")
@click.option("--message", default="", help="What the agents should know as they go on.")
@input_option
@json_option
def resume_command(
    run_id: str,
    from_node: str | None,
    dry_run: bool,
    force: bool,
    message: str,
    inputs: tuple[str, ...],
    as_json: bool,
) -> None:
    """Begin a run that goes on where RUN stopped.

    Nodes that failed, or whose evidence is gone, stale or replaced, run again with their dependents.
    So do the nodes whose work was rejected, and they are told why.
    """
    root = find_root()
    active = active_run(root)
    found = resume_run(
        root, run_id, from_node=from_node, dry_run=dry_run, force=force, inputs=inputs, message=message
    )
    if active and found.run:  # the resume has ended it
        leave_lessons(Run(root, active.folder))
    data: dict[str, object] = {
        "resumed": bool(found.run),
        "pending": found.pending,
        "satisfied": found.satisfied,
        "skipped": [{"node": name, "reason": "no route led to it"} for name in found.skipped],
        "redo": [{"node": name, "reason": reason} for name, reason in found.redo.items()],
    }
    if found.run:
        data["run"] = {"id": found.run.id, "dir": str(found.run.folder)}
        last = f"started {found.run.id}"
    elif found.pending:
        data["reason"] = "DRY_RUN"
        last = "a dry run: nothing was written"
    else:
        data["reason"] = "NOTHING_TO_RESUME"
        last = "nothing is left to run"
    lines = [f"redo {name}: {reason}" for name, reason in found.redo.items()]
    if found.satisfied:
        lines.append(f"done: {some(found.satisfied, 20)}")
    if found.pending:
        lines.append(f"to run: {some(found.pending, 20)}")
    emit(as_json, data, "\n".join(map(printable, [*lines, last])))


@click.command("commands")
@click.option("--must-fail", is_flag=True, help="Fail if they all pass, as a test that shows a bug must not.")
def commands_command(must_fail: bool) -> int:
    """Run the gate's commands that are due, and fail if one does.

    It is for a graph's `run` node, ahead of a review. Other evidence is not looked at.
    """
    commands = run_commands(find_root())
    failing = [each for each in commands if each.state == "failed"]
    if must_fail and any(each.tests for each in commands):  # a linter's complaint shows no bug
        commands = [each for each in commands if each.tests]
        failing = [each for each in failing if each.tests]
    if failing:
        click.echo(scorecard_text(Verdict(failing, None, "the working tree")))
    if not commands:
        click.echo("The gate has no command for this change, so nothing was run.")
        return 0
    if not failing:
        but = ""
        if must_fail:
            but = " One of them must fail now: no test shows the bug yet."
        click.echo(printable(f"These pass: {some(each.key for each in commands)}.{but}"))
    return 0 if bool(failing) == must_fail else 1


@click.command("perform", hidden=True)
def perform_command() -> None:
    """Do a step for a compiled workflow, which can run no command itself. JSON comes in and goes out."""
    click.echo(json.dumps(perform_for_workflow(find_root(), sys.stdin.buffer.read())))
