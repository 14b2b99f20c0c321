"""`gk run status`, `list`, `logs` and `approve`, for the runs of kits and of `gk execute` alike."""

import os
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from gkgate.base.errors import GkError, some
from gkgate.cli.live import progress_text
from gkgate.cli.output import emit, is_person_reading, json_option, warn
from gkgate.execute.execution import Execution, executions, find_execution, meant_execution, shown_run
from gkgate.execute.logs import read_log
from gkgate.execute.run_rows import NEWEST, execution_row, is_landed, listed_runs
from gkgate.execute.transcript import attempts, read_attempt
from gkgate.git.project import find_root
from gkgate.report.run_text import next_steps, run_text, runs_text
from gkgate.report.terminal import printable, table
from gkgate.run.active import active_run
from gkgate.run.inputs import secrets_in
from gkgate.run.ledger import WORKERS, run_ids
from gkgate.run.run import Run, find_run, overview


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
    execution, run = shown_run(root, run_id)
    if not run:
        return emit(as_json, data, no_run_text(root))
    facts, text = described(execution, run)
    return emit(as_json, data | facts, text)


def described(execution: Execution | None, run: Run) -> tuple[dict[str, Any], str]:
    """Where a run stands, as data and as text."""
    facts = overview(run)
    if not execution:
        return facts, run_text(facts, None, is_person_reading())
    row = execution_row(execution)
    facts |= {key: row[key] for key in ("started_at", "tokens", "cost_usd")}
    return facts | {"execution": row}, run_text(facts, row, is_person_reading())


def no_run_text(root: Path) -> str:
    known = [(each, each.status()) for each in executions(root)]
    ready = [each.id for each, status in known if status == "merged" and not is_landed(each)]
    stuck = [f"{each.id} ({status})" for each, status in known if status in ("failed", "blocked", "stopped")]
    lines = ["no run is active"]
    if ready:
        lines.append(f"ready for `gk run land`: {some(ready)}")
    if stuck:
        lines.append(f"see `gk status RUN` for: {some(stuck)}")
    return "\n".join(lines)


@click.command("list")
@click.option("--all", "in_full", is_flag=True, help=f"Not only the newest {NEWEST} runs in the checkout.")
@json_option
def list_command(in_full: bool, as_json: bool) -> None:
    """List the project's runs, oldest first."""
    root = find_root()
    runs = listed_runs(root, None if in_full else NEWEST, with_older=as_json)
    older = 0 if in_full else max(0, len(run_ids(root)) - NEWEST)
    emit(as_json, {"runs": runs}, "" if as_json else runs_text(runs, older))


@click.command("logs")
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends or waits.")
@click.option("--node", help="Print what this node's last attempt wrote instead.")
@json_option
def logs_command(run_id: str | None, follow: bool, node: str | None, as_json: bool) -> None:
    """Show the progress of a `gk execute` run. Default: the newest."""
    if follow and (as_json or node):
        raise click.UsageError("--follow goes with neither --json nor --node.")
    execution = find_execution(find_root(), run_id)
    if node:
        tried = [each for each in attempts(execution, node) if each["kind"] in WORKERS]
        if not tried:
            names = some(dict.fromkeys(each["node"] for each in attempts(execution)), 20) or "none"
            raise GkError("ATTEMPT_NOT_FOUND", f"'{node[:100]}' has not run", f"nodes that have: {names}")
        attempt = read_attempt(execution, tried[-1]["number"])
        parts = (str(attempt["output"] or attempt["stdout"]), str(attempt["stderr"]))
        emit(as_json, attempt, printable("\n".join(filter(None, parts)), keep_lines=True))
    elif as_json:
        emit(True, {"id": execution.id, "lines": [line._asdict() for line in read_log(execution)]}, "")
    else:
        for line in read_log(execution, follow):
            clock = f"{datetime.fromisoformat(line.at).astimezone():%H:%M:%S}"
            click.echo(progress_text(clock, line.word, line.subject, line.remark))


@click.command("approve")
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--answer", default="", metavar="TEXT", help="What to tell the agent that asked.")
@click.option("--reject", is_flag=True, help="Refuse, which fails the node that asked.")
@click.option("--node", help="Whose question to answer. Default: the oldest.")
@json_option
def approve_command(run_id: str | None, answer: str, reject: bool, node: str | None, as_json: bool) -> None:
    """Answer the question that the run waits on, or accept the changed rules and retired tests it lists."""
    root = find_root()
    if "GK_NODE" in os.environ:
        raise GkError("NOT_A_PERSON", "a run's own node cannot answer in a person's place", "tell the user")
    execution = meant_execution(root, run_id)
    run = execution.run() if execution else find_run(root, run_id)
    is_for_gate = (
        execution.facts["questions"] if execution else not run.ended and run.steps().status == "done"
    )
    if is_for_gate:
        return _answer_gate(execution, run, reject, answer, as_json)
    found = secrets_in(run.masker, answer)
    if found:
        warn(f"masked in the answer: {some(found)}")
    asked = run.approve(answer, reject, node)
    data = {"run": run.id, "node": asked["node"], "question": asked["prompt"], "approved": not reject}
    then = f"\nnext: gk execute --resume {execution.id}" if execution and not execution.is_live() else ""
    return emit(as_json, data, f"{'rejected' if reject else 'approved'} {printable(asked['node'])}{then}")


def _answer_gate(execution: Execution | None, run: Run, reject: bool, answer: str, as_json: bool) -> None:
    # It loads the gate, which `gk run list` does without.
    from gkgate.execute.run_acceptance import answer_gate, answer_gate_of_session

    if execution:
        questions = answer_gate(execution, reject, answer)
        then = table(next_steps(execution_row(execution)))
    else:
        questions = answer_gate_of_session(run, reject, answer)
        then = ["next: tell the agent to go on"]
    lines = [printable(f"{'refused' if reject else 'accepted'}: {text}") for text in questions]
    data = {"run": execution.id if execution else run.id, "questions": questions, "approved": not reject}
    emit(as_json, data, "\n".join([*lines, *then]))
