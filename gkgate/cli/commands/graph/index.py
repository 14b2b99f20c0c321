import click

from gkgate.cli.commands.graph._cbm import emit_result
from gkgate.cli.output import json_option
from gkgate.git.project import find_root
from gkgate.memory.cbm.tools import index_code


@click.command("index")
@click.argument("mode", required=False, type=click.Choice(["fast", "moderate", "full"]))
@json_option
def command(mode: str | None, as_json: bool) -> None:
    """Index the project's code with codebase-memory-mcp (CBM)."""
    emit_result(as_json, index_code(find_root(), mode))
