import click

from gkgate.cli.commands.kit._shared import changes_text, chosen_hosts, host_names
from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.hosts.kit.install import update_agents
from gkgate.hosts.models import model_map, overrides, reset_models, set_models
from gkgate.report.terminal import table


@click.command("models")
@click.argument("target", required=False, shell_complete=host_names)
@click.argument("action", required=False, type=click.Choice(["set", "reset"]))
@click.option("--map", "maps", multiple=True, metavar="TIER=MODEL,...", help="With set: the tiers to change.")
@json_option
def command(target: str | None, action: str | None, maps: tuple[str, ...], as_json: bool) -> None:
    """Show or change the model that each tier means on a host.

    \b
    gk models opencode set --map opus=anthropic/claude-opus-4-5,haiku=inherit
    gk models opencode reset
    """
    if maps and action != "set":
        raise click.UsageError("--map goes with set: gk models TARGET set --map TIER=MODEL")
    root = find_root()
    host = chosen_hosts(root, target)[0]
    data: object
    if action == "set":
        data = set_models(root, host, ",".join(maps).split(","))
    elif action == "reset":
        reset_models(root, host)
        data = {"reset": True}
    else:
        data = model_map(root, host)
    own = overrides(root, host)
    rows = [(tier, model, "" if tier in own else "default") for tier, model in model_map(root, host).items()]
    lines = [click.style(f"{host.title} models", bold=True), *(f"  {line}" for line in table(rows))]
    if action and (changes := update_agents(root, host)):
        lines.append(changes_text(host, changes, dry_run=False))
    emit(as_json, data, "\n".join(lines))
