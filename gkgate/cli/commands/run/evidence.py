import json

import click

from gkgate.git.project import locate_graph
from gkgate.run.perform import look_at_evidence


@click.command("evidence", hidden=True)
@click.argument("keys", nargs=-1, required=True)
@click.option("--graph", type=click.Path())
@click.option("--need", type=click.Choice(["pass", "content", "presence"]), default="pass")
@click.option("--since")
def command(keys: tuple[str, ...], graph: str | None, need: str, since: str | None) -> None:
    """The scheduler's look at evidence, for a compiled workflow, which has no files of its own."""
    click.echo(json.dumps(look_at_evidence(*locate_graph(graph), keys, need, since)))
