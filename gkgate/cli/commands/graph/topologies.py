import click

from gkgate.cli.output import emit, json_option
from gkgate.graph.presets import description, settings, topologies
from gkgate.report.terminal import table


@click.command("topologies")
@json_option
def command(as_json: bool) -> None:
    """List the shapes that a graph can have."""
    described = {name: description(name) for name in topologies()}
    data = [
        {"name": name, "description": text, "config_keys": list(settings(name))}
        for name, text in described.items()
    ]
    rows = [[click.style(name, bold=True), text] for name, text in described.items()]
    emit(as_json, {"topologies": data}, "\n".join(table(rows)))
