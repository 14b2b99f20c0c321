import textwrap

import click

from gkgate.cli.commands.kit._shared import chosen_hosts, target_option
from gkgate.cli.output import emit, json_option, warn
from gkgate.git.project import find_root
from gkgate.hosts.inventory import inventory
from gkgate.report.terminal import printable


@click.command("inventory")
@target_option("the first host that has the kit, else claude")
@json_option
def command(target: str | None, as_json: bool) -> None:
    """List a host's agents, skills, hooks and MCP servers by name.

    Looks in the project and in your home folder. Starts nothing, and prints no setting's value.
    """
    root = find_root()
    host = chosen_hosts(root, target)[0]
    found = inventory(root, host)
    rows = {
        "agents": [one["name"] + (f" ({one['model']})" if "model" in one else "") for one in found["agents"]],
        **{kind: found[kind] for kind in ("skills", "commands", "hooks", "tools")},
        "MCP servers": [server["name"] for server in found["mcpServers"]],
    }
    lines = [click.style(host.title, bold=True)]
    for title, names in rows.items():
        text = printable(", ".join(names)) or "none"
        lines += textwrap.wrap(
            text, 100, initial_indent=f"  {title:13}", subsequent_indent=" " * 15, break_on_hyphens=False
        )
    for warning in () if as_json else found["warnings"]:
        warn(warning)
    emit(as_json, found, "\n".join(lines))
