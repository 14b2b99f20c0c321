import click

from gkgate.cli.output import emit, json_option
from gkgate.graph.presets import description, settings
from gkgate.report.terminal import table


@click.command("inspect")
@click.argument("topology")
@json_option
def command(topology: str, as_json: bool) -> None:
    """Show the settings that a topology reads."""
    about, keys = description(topology), settings(topology)
    rows = table([[f"  {key}", meaning] for key, meaning in keys.items()])
    lines = [
        f"{click.style(topology, bold=True)}: {about}",
        "",
        *(
            ["topology_config:", *rows]
            if rows
            else ["It has no settings: depend_on, routes and loops give the order."]
        ),
        "",
        f"start from it with: gk graph new {topology} > graph.yaml",
    ]
    data = {"topology": topology, "description": about, "config_keys": list(keys), "settings": keys}
    emit(as_json, data, "\n".join(lines))
