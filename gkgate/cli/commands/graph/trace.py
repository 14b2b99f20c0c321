import click

from gkgate.cli.commands.graph._cbm import emit_result
from gkgate.cli.output import json_option
from gkgate.git.project import find_root
from gkgate.memory.cbm.tools import trace


@click.command("trace")
@click.argument("function")
@click.argument("project", required=False)
@json_option
def command(function: str, project: str | None, as_json: bool) -> None:
    """Show a function's callers and callees (CBM)."""
    emit_result(as_json, trace(find_root(), function, project))
