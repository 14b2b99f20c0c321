from typing import Any, BinaryIO

import click

from gkgate.cli.commands.run._shared import performer
from gkgate.cli.output import emit, json_option, warn
from gkgate.errors import GkError
from gkgate.files import MIB, too_large
from gkgate.git.project import find_root
from gkgate.report.runs import line_text
from gkgate.report.terminal import printable
from gkgate.run.reply import read_items, read_reply
from gkgate.run.reporting import mark_started, report, report_advisor
from gkgate.run.run import current_run

_MAX_BYTES = 16 * MIB
_COUNT = click.IntRange(min=0)
_MAX_AMOUNT = 10**15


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
def command(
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
