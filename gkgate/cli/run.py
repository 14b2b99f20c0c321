"""`gk run`."""

import json
import re
import shlex
import sys
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from gkgate.base.errors import GkError, some
from gkgate.base.files import MIB, Disk, too_large
from gkgate.cli.groups import Group
from gkgate.cli.output import emit, json_option, warn
from gkgate.execute.control import remove, stop
from gkgate.execute.execution import executions, find_execution, meant_execution
from gkgate.git.project import find_root, local_dir
from gkgate.graph.lowering.build import load_plan
from gkgate.graph.sessions import resolve_graph
from gkgate.hosts.workflow_steps import perform_for_workflow
from gkgate.memory.runs import run_ended
from gkgate.report.runs import execution_text, line_text, run_text, runs_text, steps_text
from gkgate.report.terminal import printable
from gkgate.run.active import active_run
from gkgate.run.end import STATUSES, end_run
from gkgate.run.history import all_runs
from gkgate.run.inputs import parse_inputs
from gkgate.run.overview import overview
from gkgate.run.reply import read_items, read_reply, reply_format
from gkgate.run.reporting import advance, is_urgent, mark_started, report, report_advisor
from gkgate.run.resume import resume_run
from gkgate.run.run import Run, current_run, find_run
from gkgate.run.schedule.state import Dispatch
from gkgate.run.start import start_run

run_group = Group("run", help="Drive a run step by step, and keep its ledger.")


if TYPE_CHECKING:
    from gkgate.run.perform import Performer
    from gkgate.run.run import Run

input_option = click.option(
    "--input", "inputs", multiple=True, metavar="NAME=VALUE", help="A value for one of the graph's inputs."
)


def performer(run: "Run") -> "Performer":
    """Its commands print to standard error, apart from the result."""
    from gkgate.run.perform import Performer
    from gkgate.run.smoke import smoke_fault

    return Performer(
        run, on_output=lambda chunk: click.echo(chunk, nl=False, err=True), smoke_fault=smoke_fault
    )


@run_group.command("approve")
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


@run_group.command("end")
@click.option(
    "--status", metavar="|".join(STATUSES), help="Default: merged, or failed if the run has failed."
)
@json_option
def end_command(status: str | None, as_json: bool) -> None:
    """End the active run. It ends as merged only if the gate says MERGE."""
    run = current_run(find_root())
    summary = end_run(run, status or _usual_status(run))
    run_ended(run.root)
    if "unfinished" in summary:
        warn(f"the gate says MERGE, but these nodes did not succeed: {some(summary['unfinished'], 10)}")
    emit(as_json, summary, f"ended {run.id} as {summary['status']}")


def _usual_status(run: Run) -> str:
    try:
        return "failed" if run.steps().status == "failed" else "merged"
    except GkError:  # its plan is damaged, and ending it is the way out
        return "failed"


@run_group.command("list")
@json_option
def list_command(as_json: bool) -> None:
    """List the project's runs, oldest first."""
    root = find_root()
    by_id = {run.summary["id"]: run.summary for run in all_runs(root)}
    for execution in executions(root):  # their ledgers are on their own branches until those are merged
        by_id[execution.id] = by_id.get(execution.id, {}) | execution.summary()
    runs = sorted(by_id.values(), key=lambda run: (run["id"][:15], str(run["started_at"])))
    emit(as_json, {"runs": runs}, runs_text(runs))


_ALWAYS: dict[str, Any] = {
    "agent": None,
    "model": None,
    "tools": [],
    "skills": [],
    "constraints": {},
    "results": [],
}


@run_group.command("next")
@json_option
def next_command(as_json: bool) -> None:
    """List the dispatches that are ready, or say why there are none.

    First does the steps that need no agent: `run` nodes, hooks and evidence.
    """
    run = current_run(find_root())
    steps = advance(run, performer)
    dispatches = [_handout(run, each) for each in steps.ready if each["kind"] == "agent"]
    data = {
        "run": run.id,
        "status": steps.status,
        "reason": steps.reason,
        "dispatches": dispatches,
        "running": [each["id"] for each in steps.running],
        "approvals": [{"node": each["node"], "question": each["prompt"]} for each in steps.approvals],
    }
    emit(as_json, data, "" if as_json else steps_text(steps, dispatches))


def _handout(run: Run, dispatch: Dispatch) -> dict[str, Any]:
    """The dispatch with its whole prompt, and where its reply goes."""
    prompt = dispatch["prompt"]
    if "recall" in dispatch:
        from gkgate.memory.runs import recall_notes

        notes = [f"- {hit.line()}" for hit in recall_notes(run.root, **dispatch["recall"])]
        prompt += "\n\n## Recalled notes\n\n" + ("\n".join(notes) or "None.")
    folder = local_dir(run.root, "tmp") / run.id
    folder.mkdir(exist_ok=True)
    # Spelling out odd characters keeps two ids from sharing a file.
    name = re.sub(r"[^a-z0-9#_-]", lambda found: f".{ord(found[0]):x}.", dispatch["id"])[-200:]
    reply_file = str(folder / f"{name.replace('#', '.')}.md")
    options = ["--dispatch", dispatch["id"], "--output", reply_file, "--status", "ok"]
    arguments = (
        [*options, "--", dispatch["node"]] if dispatch["node"][0] == "-" else [dispatch["node"], *options]
    )
    report = shlex.join(["gk", "run", "node", *arguments])
    return (
        _ALWAYS
        | dict(dispatch)
        | {"prompt": prompt + reply_format(dispatch), "reply_file": reply_file, "report": report}
    )


_MAX_BYTES = 16 * MIB
_COUNT = click.IntRange(min=0)
_MAX_AMOUNT = 10**15


@run_group.command("node")
@click.argument("node")
@click.option(
    "--status", metavar="ok|fail|started", help="How it went; started only says that work has begun."
)
@click.option(
    "--dispatch", metavar="ID", help="The dispatch, from `gk run next`. Default: the node's oldest."
)
@click.option("--output", type=click.File("rb"), help="The agent's reply, or - for standard input.")
@click.option("--result", help="One of the node's results, if the reply does not end with it.")
@click.option("--items", type=click.File("rb"), help="A briefs.json, if the reply does not end with items.")
@click.option("--notes", help="A short note.")
@click.option("--tokens", type=_COUNT, help="Tokens used; they count towards limits.budget_tokens.")
@click.option(
    "--cost-usd", type=click.FloatRange(min=0), help="The cost; it counts towards limits.budget_usd."
)
@click.option("--duration-ms", type=_COUNT, help="How long it took.")
@click.option("--evidence", metavar="KEY,KEY", help="The keys that it produced. Default: those that exist.")
@click.option("--agent", help="The agent, if not the planned one.")
@click.option("--model", help="The model, if not the planned one.")
@click.option("--wave", type=_COUNT, help="Its wave, for the record.")
@click.option("--advisor-fired", type=int, metavar="ROUND", help="Record instead that its advisor was asked.")
@click.option("--streak", type=int, help="With --advisor-fired: failed rounds in a row.")
@json_option
def node_command(
    node: str,
    status: str | None,
    dispatch: str | None,
    output: BinaryIO | None,
    result: str | None,
    items: BinaryIO | None,
    advisor_fired: int | None,
    streak: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Record how a dispatch of NODE went, and run the node's checks."""
    run = current_run(find_root())
    reply = _read(output, "--output").decode("utf-8-sig", "replace") if output else ""
    if advisor_fired is not None:
        event = report_advisor(run, node, advisor_fired, streak, reply or options["notes"] or "")
        return emit(as_json, {"run": run.id, "event": event}, f"noted the advisor of {printable(node)}")
    if status == "started":
        started = mark_started(run, node, dispatch)["id"]
        return emit(
            as_json, {"run": run.id, "node": node, "dispatch": started}, f"started {printable(started)}"
        )
    if status not in ("ok", "fail"):
        raise GkError("BAD_STATUS", "--status must be ok, fail or started")

    for name, value in options.items():
        if isinstance(value, int | float) and not value <= _MAX_AMOUNT:  # also true of nan
            raise click.BadParameter("it is not a usable number", param_hint=f"--{name.replace('_', '-')}")
    outcome = read_reply(reply)
    if status == "fail":
        outcome["status"] = "fail"
    if result:
        outcome["result"] = result
    if items:
        outcome["items"] = read_items(_read(items, "--items"), "--items")
    facts = {name: value for name, value in options.items() if value is not None}
    if "evidence" in facts:
        facts["evidence"] = [key.strip() for key in facts["evidence"].split(",") if key.strip()]
    line, warnings = report(run, node, dispatch, outcome, facts, performer)
    for warning in warnings:
        warn(warning)
    return emit(as_json, {"run": run.id, "node": node, "line": line, "warnings": warnings}, line_text(line))


def _read(file: BinaryIO, option: str) -> bytes:
    if len(data := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
        raise too_large(option, _MAX_BYTES)
    return data


@run_group.command("perform", hidden=True)
def perform_command() -> None:
    """Do a step for a compiled workflow, which can run no command itself. JSON comes in and goes out."""
    click.echo(json.dumps(perform_for_workflow(find_root(), sys.stdin.buffer.read())))


@run_group.command("resume")
@click.argument("run_id", metavar="RUN")
@click.option("--from-node", metavar="NODE", help="Also redo this node and its dependents.")
@click.option("--dry-run", is_flag=True, help="Say what would run, and write nothing.")
@click.option("--force", is_flag=True, help="Go on although the graph has changed.")
@input_option
@json_option
def resume_command(
    run_id: str, from_node: str | None, dry_run: bool, force: bool, inputs: tuple[str, ...], as_json: bool
) -> None:
    """Begin a run that goes on where RUN stopped.

    Nodes that failed, or whose evidence is gone or was replaced, run again with their dependents.
    """
    found = resume_run(find_root(), run_id, from_node=from_node, dry_run=dry_run, force=force, inputs=inputs)
    data: dict[str, object] = {
        "resumed": bool(found.run),
        "pending": found.pending,
        "satisfied": found.satisfied,
        "skipped": [{"node": name, "reason": "no route led to it"} for name in found.skipped],
        "redo": [{"node": name, "reason": reason} for name, reason in found.redo.items()],
    }
    if found.run:
        data["run"], last = {"id": found.run.id, "dir": str(found.run.folder)}, f"started {found.run.id}"
    elif found.pending:
        data["reason"], last = "DRY_RUN", "a dry run: nothing was written"
    else:
        data["reason"], last = "NOTHING_TO_RESUME", "nothing is left to run"
    lines = [f"redo {name}: {reason}" for name, reason in found.redo.items()]
    lines += [
        f"{label}: {some(names, 20)}"
        for label, names in (("done", found.satisfied), ("to run", found.pending))
        if names
    ]
    emit(as_json, data, "\n".join(map(printable, [*lines, last])))


@run_group.command("rm")
@click.argument("run_id", metavar="RUN")
@click.option("--force", is_flag=True, help="Stop it if need be, and drop work that is nowhere else.")
@json_option
def rm_command(run_id: str, force: bool, as_json: bool) -> None:
    """Remove the worktrees, branches and transcripts of a `gk execute` run."""
    if not run_id:
        raise click.UsageError("RUN is empty.")
    execution = find_execution(find_root(), run_id)
    branches = remove(execution, force)
    emit(as_json, {"id": execution.id, "branches": branches}, f"removed {execution.id}")


@run_group.command("start")
@click.argument("file", required=False, type=click.Path())
@click.option("--graph", type=click.Path(), help="The same as FILE.")
@input_option
@json_option
def start_command(file: str | None, graph: str | None, inputs: tuple[str, ...], as_json: bool) -> None:
    """Validate a graph and begin a run of it.

    FILE is a graph file or a session graph's id. Without it: the active session graph, else graph.yaml.
    """
    root, path = resolve_graph(graph or file)
    try:
        plan = load_plan(Disk(root), path, thorough=True)
    except GkError as error:
        error.code = error.code.replace("GRAPH_FILE_", "GRAPH_")  # GraphKit's code for this command
        raise
    run = start_run(root, plan, parse_inputs(plan, inputs))
    advance(run, performer, is_urgent)
    emit(as_json, {"id": run.id, "dir": str(run.folder)}, f"started {run.id}\nnext: gk run next")


@run_group.command("status")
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
    if execution := meant_execution(root, run_id):
        facts, summary = overview(execution.run()), execution.summary()
        text = f"{run_text(facts)}\n\n{execution_text(summary)}"
        return emit(as_json, data | facts | {"execution": summary}, text)
    if not run_id and not active:
        return emit(as_json, data, "no run is active")
    facts = overview(find_run(root, run_id))
    return emit(as_json, data | facts, run_text(facts))


@run_group.command("stop")
@click.argument("run_id", metavar="[RUN]", required=False)
@json_option
def stop_command(run_id: str | None, as_json: bool) -> None:
    """End a run and all that it has started; its work is kept.

    Without RUN: the one that is under way.
    """
    root = find_root()
    if execution := meant_execution(root, run_id):
        stopped = stop(execution)
        said = f"stopped {execution.id}\ngo on with: gk execute --resume {execution.id}"
        data = {"id": execution.id, "stopped": stopped}
        return emit(as_json, data, said if stopped else f"{execution.id} had ended")
    run = find_run(root, run_id)  # one that a kit drives
    end_run(run, "stopped")
    run_ended(root)
    return emit(as_json, {"id": run.id, "stopped": True}, f"stopped {run.id}")
