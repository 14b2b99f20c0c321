import json

import click

from gkgate.cli.output import emit, json_option
from gkgate.graph.schema import schema_names, schema_text


@click.command("schema")
@click.argument("name", required=False, type=click.Choice(schema_names()))
@json_option
def command(name: str | None, as_json: bool) -> None:
    """Print a file format's JSON Schema, for editors. Without a name, list them."""
    if name is None:
        emit(as_json, {"schemas": schema_names()}, "\n".join(schema_names()))
    else:
        emit(as_json, json.loads(schema_text(name)), schema_text(name).rstrip())
