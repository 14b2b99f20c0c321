import click

from gkgate.cli.commands.graph._cbm import emit_result
from gkgate.cli.output import json_option
from gkgate.git.project import find_root
from gkgate.memory.cbm.tools import query


@click.command("query")
@click.argument("cypher")
@click.argument("project", required=False)
@json_option
def command(cypher: str, project: str | None, as_json: bool) -> None:
    """Run a Cypher query on the code graph (CBM)."""
    emit_result(as_json, query(find_root(), cypher, project))
