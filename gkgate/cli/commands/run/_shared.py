from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from gkgate.run.perform import Performer
    from gkgate.run.run import Run

input_option = click.option(
    "--input", "inputs", multiple=True, metavar="NAME=VALUE", help="A value for one of the graph's inputs."
)


def performer(run: "Run") -> "Performer":
    """Its commands print to standard error, apart from the result."""
    from gkgate.execute.smoke import smoke_fault
    from gkgate.run.perform import Performer

    return Performer(
        run, on_output=lambda chunk: click.echo(chunk, nl=False, err=True), smoke_fault=smoke_fault
    )
