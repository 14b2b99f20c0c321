import click

from gkgate.cli.commands.graph._cbm import emit_result
from gkgate.cli.output import json_option
from gkgate.git.project import find_root
from gkgate.memory.cbm.tools import search


@click.command("search")
@click.argument("pattern")
@click.argument("project", required=False)
@json_option
def command(pattern: str, project: str | None, as_json: bool) -> None:
    """Find symbols whose name matches a regular expression (CBM)."""
    emit_result(as_json, search(find_root(), pattern, project))
