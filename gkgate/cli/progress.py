"""A line on standard error as each of the gate's commands starts and ends."""

import click

from gkgate.evidence.key_judge import ending
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record
from gkgate.report.terminal import printable


def show_progress(rule: Rule, record: Record | None, err: bool = True) -> None:
    if record is None:
        word, rest = click.style("running", dim=True), rule.command
    elif record["outcome"] == "pass":
        word, rest = click.style("passed ", fg="green"), f"{record['command']['milliseconds'] / 1000:.1f} s"
    else:
        word, rest = click.style("failed ", fg="red"), ending(record["command"])
    click.echo(f"{word} {printable(f'{rule.key}: {rest}')}", err=err)
