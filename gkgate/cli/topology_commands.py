"""The `gk graph` commands about topologies: `topologies`, `inspect` and `new`."""

import click

from gkgate.cli.output import emit, json_option
from gkgate.graph.presets import description, preset_text, settings, topologies
from gkgate.report.terminal import table


@click.command("inspect")
@click.argument("topology")
@json_option
def inspect_command(topology: str, as_json: bool) -> None:
    """Show the settings that a topology reads."""
    about = description(topology)
    keys = settings(topology)
    rows = table([[f"  {key}", meaning] for key, meaning in keys.items()])
    lines = [f"{click.style(topology, bold=True)}: {about}", ""]
    if rows:
        lines += ["topology_config:", *rows]
    else:
        lines.append("It has no settings: depend_on, routes and loops give the order.")
    lines += ["", f"start from it with: gk graph new {topology} > graph.yaml"]
    data = {"topology": topology, "description": about, "config_keys": list(keys), "settings": keys}
    emit(as_json, data, "\n".join(lines))


@click.command("new")
@click.argument("topology")
@json_option
def new_command(topology: str, as_json: bool) -> None:
    """Print a graph to start from.

    For example: gk graph new diamond > graph.yaml
    """
    text = preset_text(topology)
    emit(as_json, {"topology": topology, "yaml": text}, text.rstrip())


@click.command("topologies")
@json_option
def topologies_command(as_json: bool) -> None:
    """List the shapes that a graph can have."""
    described = {name: description(name) for name in topologies()}
    data = [
        {"name": name, "description": text, "config_keys": list(settings(name))}
        for name, text in described.items()
    ]
    rows = [[click.style(name, bold=True), text] for name, text in described.items()]
    emit(as_json, {"topologies": data}, "\n".join(table(rows)))
