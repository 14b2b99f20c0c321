"""`gk run`. An agent calls it at every step, so each command loads only what it needs."""

import click

from gkgate.cli.groups import LazyGroup

run_group = LazyGroup(
    "run",
    {
        "run_steps": ("next", "node"),
        "run_status": ("status", "list", "logs", "approve"),
        "run_executions": ("land", "stop", "rm"),
        "run_start": ("start",),
        "run_end": ("end",),
        "run_control": ("resume", "commands", "perform"),
    },
    help="Drive a run step by step, and keep its ledger.",
)

input_option = click.option(
    "--input", "inputs", multiple=True, metavar="NAME=VALUE", help="A value for one of the graph's inputs."
)


def echo_output(chunk: bytes) -> None:
    """A run's commands print to standard error, apart from the result."""
    click.echo(chunk, nl=False, err=True)
