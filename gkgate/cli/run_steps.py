"""`gk run next` and `gk run node`."""

import os
import shlex
from pathlib import Path
from typing import Any, BinaryIO, cast

import click

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, too_large, write_atomic
from gkgate.cli.output import emit, json_option, warn
from gkgate.cli.run import echo_output
from gkgate.git.project import find_root, local_dir
from gkgate.memory.runs import briefing
from gkgate.report.run_text import line_text, steps_text
from gkgate.report.terminal import printable
from gkgate.run.handouts import file_name, hand_out
from gkgate.run.ledger import EventDetails
from gkgate.run.reply import lacks_block, read_items, read_reply, reply_format
from gkgate.run.run import Run, current_run
from gkgate.run.schedule.state import Dispatch
from gkgate.run.stepping import advance, mark_started, report, report_advisor

_MAX_BYTES = 16 * MIB
_COUNT = click.IntRange(min=0)
_MAX_AMOUNT = 10**15
_FOR_THE_USER = "Only the user can answer, in their own terminal: `gk status` shows them the question."
_DISPATCH_DEFAULTS: dict[str, Any] = {
    "agent": None,
    "model": None,
    "tools": [],
    "skills": [],
    "constraints": {},
    "results": [],
}


@click.command("next")
@click.option(
    "--start",
    is_flag=True,
    help="Count the dispatches as started, and put each prompt in a file. Each is then listed only once.",
)
@json_option
def next_command(start: bool, as_json: bool) -> None:
    """List the dispatches that are ready, or say why there are none.

    First does the steps that need no agent: `run` nodes, hooks and evidence. When every node is done, it runs
    the gate's commands that are due, and gives the run's verdict.
    """
    emit(as_json, *_next_steps(current_run(find_root()), start))


def _next_steps(run: Run, start: bool) -> tuple[dict[str, Any], str]:
    """For programs, and for people."""
    steps = advance(run, echo_output)
    ready = [each for each in steps.ready if each["kind"] == "agent"]
    dispatches = [_handout(run, each, start) for each in ready]
    data: dict[str, Any] = {
        "run": run.id,
        "status": steps.status,
        "reason": steps.reason,
        "dispatches": dispatches,
        "running": [each["id"] for each in steps.running],
        "approvals": [{"node": each["node"], "question": each["prompt"]} for each in steps.approvals],
    }
    if steps.approvals:
        asked = [f"{each['node']} asks the user: {each['prompt']}" for each in steps.approvals]
        return data, printable("\n\n".join([*asked, _FOR_THE_USER]), keep_lines=True)
    if steps.status == "done" and os.environ.get("GK_RUN") != run.id:
        data["verdict"], text = _verdict(run)
        return data, text
    return data, steps_text(steps, dispatches)


def _verdict(run: Run) -> tuple[dict[str, Any], str]:
    # These take longer to import than all the rest of `gk run next`.
    from gkgate.cli.progress import show_progress
    from gkgate.cli.signals import interruptible
    from gkgate.report.scorecard import scorecard_text
    from gkgate.run.run_verdict import judge_run

    with interruptible():
        verdict = judge_run(run, run_commands=True, progress=show_progress)
    then = "gk run end"
    if verdict.waits_for_a_person:
        then = f"tell the user. {_FOR_THE_USER}"
    elif not verdict.merge:
        then = f"gk run resume {run.id} --from-node NODE --message TEXT, or gk run end --status blocked"
    data = {"word": verdict.word, "reason": verdict.reason, "next": then, "gate": verdict.gate.to_json()}
    lines = ["done: nothing is left to run"]
    if not verdict.gate.merge or verdict.merge:  # or its MERGE would be taken for the run's
        lines.append(scorecard_text(verdict.gate))
    lines += [printable(f"BLOCK: {each}") for each in verdict.objections]
    return data, "\n".join([*lines, f"next: {then}"])


def _handout(run: Run, dispatch: Dispatch, start: bool) -> dict[str, Any]:
    """The dispatch with its whole prompt, and where its reply goes."""
    hand_out(run, dispatch)
    folder = local_dir(run.root, "tmp") / run.id
    folder.mkdir(exist_ok=True)
    reply_file = str(folder / f"{file_name(dispatch)}.md")
    options = ["--dispatch", dispatch["id"], "--output", reply_file, "--status", "ok"]
    if start:
        options += ["--next", "--json"]
    arguments = [dispatch["node"], *options]
    if dispatch["node"].startswith("-"):  # or it would be read as an option
        arguments = [*options, "--", dispatch["node"]]
    prompt = dispatch["prompt"] + briefing(run, dispatch, run.root) + reply_format(dispatch)
    if start:
        prompt = _by_file(prompt, folder / f"{file_name(dispatch)}.prompt.md", reply_file)
        run.start(dispatch)
    return {
        **_DISPATCH_DEFAULTS,
        **dispatch,
        "prompt": prompt,
        "reply_file": reply_file,
        "report": shlex.join(["gk", "run", "node", *arguments]),
    }


def _by_file(prompt: str, file: Path, reply_file: str) -> str:
    """A short prompt, so that the session retypes neither the task nor the reply.

    It keeps the heading, by which the kit's hook tells which node a subagent works on.
    """
    write_atomic(file, prompt.encode(errors="replace"))
    heading = next((line for line in prompt.split("\n") if line.startswith("# ")), prompt.partition("\n")[0])
    return (
        f"{heading}\n\nYour task is in {file}. Read all of it, and do what it says.\n\n"
        f"Write your whole reply to {reply_file}, which you may do even if you may change no other file, and "
        "answer with one line. If you cannot write there, answer with the whole reply."
    )


@click.command("node")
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
@click.option("--next", "goes_on", is_flag=True, help="Then do what `gk run next --start` does.")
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
    goes_on: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Record how a dispatch of NODE went, and run the node's checks."""
    run = current_run(find_root())
    reply = ""
    if output:
        reply = _read(output, "--output").decode("utf-8-sig", "replace")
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

    details = _details(options)
    outcome = read_reply(reply)
    if status == "fail":
        outcome["status"] = "fail"
    if result:
        outcome["result"] = result
    if items:
        outcome["items"] = read_items(_read(items, "--items"), "--items")
    # Only the skill's `report` has --next, so that reply is a model's.
    must_say = goes_on or bool(dispatch and output and lacks_block(run.node(node), reply))
    line, warnings = report(run, node, dispatch, outcome, details, echo_output, must_say)
    for warning in warnings:
        warn(warning)
    data, text = _next_steps(run, start=True) if goes_on else ({}, "")
    data |= {"run": run.id, "node": node, "line": line, "warnings": warnings}
    if goes_on:  # the session has no need of the reply again
        data["line"] = {key: value for key, value in line.items() if key not in ("output", "items")}
    return emit(as_json, data, f"{line_text(line)}\n{text}".rstrip())


def _details(options: dict[str, Any]) -> EventDetails:
    """Each of these options has the name of its field in the ledger."""
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if isinstance(value, int | float) and not value <= _MAX_AMOUNT:  # also true of nan
            raise click.BadParameter("it is not a usable number", param_hint=f"--{name.replace('_', '-')}")
    if "evidence" in given:
        given["evidence"] = [key.strip() for key in given["evidence"].split(",") if key.strip()]
    return cast(EventDetails, given)


def _read(file: BinaryIO, option: str) -> bytes:
    data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise too_large(option, _MAX_BYTES)
    return data
