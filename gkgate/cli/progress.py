"""A line on standard error as each of the gate's commands starts and ends."""

import click

from gkgate.evidence.record import Record, ending
from gkgate.evidence.verdict import DueCommand
from gkgate.report.terminal import printable

_PURPOSES = {
    "change": "",
    "replay": " with the base's harness",
    "base": " on the base",
    "new tests": " with the new tests on the base",
}


def progress_line(due: DueCommand, record: Record | None) -> str:
    if record is None:
        word = click.style("running", dim=True)
        rest = due.rule.command
    elif record["outcome"] == "pass":
        word = click.style("passed ", fg="green")
        rest = f"{record['command']['milliseconds'] / 1000:.1f} s"
    else:
        word = click.style("failed ", fg="red")
        rest = ending(record["command"])
    return f"{word} {printable(f'{due.rule.key}{_PURPOSES[due.purpose]}: {rest}')}"


def show_progress(due: DueCommand, record: Record | None) -> None:
    click.echo(progress_line(due, record), err=True)
