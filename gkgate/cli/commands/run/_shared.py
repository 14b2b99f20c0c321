import click

input_option = click.option(
    "--input", "inputs", multiple=True, metavar="NAME=VALUE", help="A value for one of the graph's inputs."
)


def to_stderr(chunk: bytes) -> None:
    """A command's output, kept apart from the result."""
    click.echo(chunk, nl=False, err=True)
