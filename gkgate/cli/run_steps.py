"""`gk run next` and `gk run node`."""

import re
import shlex
from typing import Any, BinaryIO, cast

import click

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, too_large
from gkgate.cli.output import emit, json_option, warn
from gkgate.cli.run import echo_output
from gkgate.git.project import find_root, local_dir
from gkgate.report.runs import line_text, steps_text
from gkgate.report.terminal import printable
from gkgate.run.ledger import EventDetails
from gkgate.run.reply import read_items, read_reply, reply_format
from gkgate.run.run import Run, current_run
from gkgate.run.schedule.state import Dispatch
from gkgate.run.stepping import advance, mark_started, report, report_advisor

_MAX_BYTES = 16 * MIB
_COUNT = click.IntRange(min=0)
_MAX_AMOUNT = 10**15
_DISPATCH_DEFAULTS: dict[str, Any] = {
    "agent": None,
    "model": None,
    "tools": [],
    "skills": [],
    "constraints": {},
    "results": [],
}


@click.command("next")
@json_option
def next_command(as_json: bool) -> None:
    """List the dispatches that are ready, or say why there are none.

    First does the steps that need no agent: `run` nodes, hooks and evidence.
    """
    run = current_run(find_root())
    steps = advance(run, echo_output)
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
        from gkgate.memory.runs import recall_prompt  # slow to import, and only a curator needs it

        prompt += recall_prompt(run.root, **dispatch["recall"])
    folder = local_dir(run.root, "tmp") / run.id
    folder.mkdir(exist_ok=True)
    # Spelling out odd characters keeps two ids from sharing a file.
    name = re.sub(r"[^a-z0-9#_-]", lambda found: f".{ord(found[0]):x}.", dispatch["id"])[-200:]
    reply_file = str(folder / f"{name.replace('#', '.')}.md")
    options = ["--dispatch", dispatch["id"], "--output", reply_file, "--status", "ok"]
    arguments = [dispatch["node"], *options]
    if dispatch["node"].startswith("-"):  # or it would be read as an option
        arguments = [*options, "--", dispatch["node"]]
    return {
        **_DISPATCH_DEFAULTS,
        **dispatch,
        "prompt": prompt + reply_format(dispatch),
        "reply_file": reply_file,
        "report": shlex.join(["gk", "run", "node", *arguments]),
    }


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

    details = _details(options)
    outcome = read_reply(reply)
    if status == "fail":
        outcome["status"] = "fail"
    if result:
        outcome["result"] = result
    if items:
        outcome["items"] = read_items(_read(items, "--items"), "--items")
    line, warnings = report(run, node, dispatch, outcome, details, echo_output)
    for warning in warnings:
        warn(warning)
    return emit(as_json, {"run": run.id, "node": node, "line": line, "warnings": warnings}, line_text(line))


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
