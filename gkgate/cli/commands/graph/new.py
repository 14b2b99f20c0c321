import click

from gkgate.cli.output import emit, json_option
from gkgate.graph.presets import preset_text


@click.command("new")
@click.argument("topology")
@json_option
def command(topology: str, as_json: bool) -> None:
    """Print a graph to start from.

    For example: gk graph new diamond > graph.yaml
    """
    text = preset_text(topology)
    emit(as_json, {"topology": topology, "yaml": text}, text.rstrip())
