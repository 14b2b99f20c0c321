"""The commands about agent hosts: `gk kit`, `init`, `new`, `inventory` and `models`."""

import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.decorators import FC

from gkgate.base.errors import GkError, some
from gkgate.base.files import inside
from gkgate.cli.groups import Group
from gkgate.cli.output import emit, json_option, warn
from gkgate.git.process import ignored
from gkgate.git.project import find_root
from gkgate.hosts.catalog import HOSTS, host_named
from gkgate.hosts.graphkit import has_old_rules, old_kit_files
from gkgate.hosts.hook.answer import answer_host
from gkgate.hosts.host import Host
from gkgate.hosts.inventory import inventory
from gkgate.hosts.kit.formatters import MDFORMAT_HINT, mdformat_warning
from gkgate.hosts.kit.installer import KitChange, install, uninstall, update_agents
from gkgate.hosts.kit.manifest import installed_hosts, manifest_path
from gkgate.hosts.models import model_map, overrides, reset_models, set_models
from gkgate.report.terminal import printable, table

kit_group = Group("kit", help="Give an agent host gk's agents, skills, rules and hooks.")


def host_names(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in HOSTS if name.startswith(typed)]


def target_option(default: str) -> Callable[[FC], FC]:
    # No click.Choice: a wrong name has GraphKit's error code.
    metavar = "|".join(HOSTS)
    return click.option("--target", metavar=metavar, shell_complete=host_names, help=f"Default: {default}.")


dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")


def chosen_hosts(root: Path, target: str | None) -> list[Host]:
    if target is not None:
        return [host_named(target)]
    return installed_hosts(root) or [HOSTS["claude"]]


_KEPT = {
    "edited": "you edited it; --force discards your edit",
    "foreign": "it is not gk's; move it away to get the kit's",
}


def changes_text(host: Host, changes: list[KitChange], dry_run: bool) -> str:
    """A first install is summed up; a dry run names every file that it would touch."""
    lines = []
    for path, action in changes:
        if action in _KEPT:
            lines.append(f"  {click.style('kept   ', fg='yellow')} {printable(path)}: {_KEPT[action]}")
        elif action in ("updated", "reset") or (dry_run and action != "unchanged"):
            lines.append(f"  {action:7} {printable(path)}")
    counts = Counter("kept" if action in _KEPT else action for _, action in changes)
    summary = ", ".join(f"{count} {action}" for action, count in sorted(counts.items())) or "not installed"
    note = " (dry run: nothing was changed)" if dry_run else ""
    return "\n".join([f"{click.style(f'{host.title} kit', bold=True)}: {summary}{note}", *lines])


def changes_json(results: dict[Host, list[KitChange]], dry_run: bool) -> dict[str, Any]:
    files = [
        {"target": host.id, **change._asdict()} for host, changes in results.items() for change in changes
    ]
    return {"targets": [host.id for host in results], "files": files, "dry_run": dry_run}


@kit_group.command("hook")
@click.pass_context
def hook_command(ctx: click.Context, /) -> None:
    """Answer a host about a tool call, a start or a stop. The kit's hooks run this.

    Reads the host's JSON on standard input. Exit status 2 refuses a call, with the reason on standard
    error.
    """
    if sys.stdin.isatty():
        raise GkError("MISSING_ARG", "this command is for agent hosts, which send it JSON on standard input")
    ctx.exit(answer_host())


@kit_group.command("install")
@target_option("the hosts that have the kit already, else claude")
@click.option("--force", is_flag=True, help="Also reset the kit's files that you have edited.")
@dry_run_option
@json_option
def install_command(target: str | None, force: bool, dry_run: bool, as_json: bool) -> None:
    """Install or upgrade a host's kit in this project.

    Settings and AGENTS.md are merged. Your own files, and your edits to the kit's, are kept.
    """
    root = find_root()
    emit(as_json, *install_kits(root, chosen_hosts(root, target), force, dry_run))


def install_kits(root: Path, hosts: list[Host], force: bool, dry_run: bool) -> tuple[dict[str, Any], str]:
    results = {host: install(root, host, force, dry_run) for host in hosts}
    lines = []
    for host, changes in results.items():
        lines.append(changes_text(host, changes, dry_run))
        if old_kit_files(root, host) or has_old_rules(root, host):
            lines.append("GraphKit's kit is still here. `gk doctor` gives the commands that replace it.")
        elif not dry_run and any(change.action == "added" for change in changes):
            advice = _commit_advice(root, host, changes)
            lines.append(f"{advice} In a new {host.title} session, {host.execute} runs a graph.")
            if host.after_install:
                lines.append(host.after_install)
    mdformat = mdformat_warning(root)
    if mdformat:
        warn(f"{mdformat}: {MDFORMAT_HINT}")
    if not shutil.which("gk"):
        warn("gk is not on PATH, and the kit's hooks and skills call it by that name")
    # GraphKit's `installed`: the names in the host's folder.
    names = {change.path.split("/")[:2][-1] for changes in results.values() for change in changes}
    return {"installed": sorted(names)} | changes_json(results, dry_run), "\n".join(lines)


def _commit_advice(root: Path, host: Host, changes: list[KitChange]) -> str:
    paths = [manifest_path(host), *(path for path, action in changes if action not in ("removed", "foreign"))]
    # git refuses to look behind a symlink, so it is asked where each file really lies.
    real = {inside(root, path).relative_to(root).as_posix() for path in paths}
    skipped = ignored(root, sorted(real))
    if not skipped:
        return "Commit these files."
    if len(skipped) == len(real):
        return "git ignores these files, so every clone needs its own `gk kit install`."
    return f"git ignores {printable(some(skipped, 3))}, so other clones will lack those. Commit the rest."


@kit_group.command("uninstall")
@target_option("every host that has the kit")
@click.option("--force", is_flag=True, help="Also remove the kit's files that you have edited.")
@dry_run_option
@json_option
def uninstall_command(target: str | None, force: bool, dry_run: bool, as_json: bool) -> None:
    """Remove a host's kit. Your own files and .graphkit/ stay."""
    root = find_root()
    results = {host: uninstall(root, host, force, dry_run) for host in chosen_hosts(root, target)}
    text = "\n".join(changes_text(host, changes, dry_run) for host, changes in results.items())
    emit(as_json, changes_json(results, dry_run), text)


init_command = click.Command(
    "init",
    callback=install_command.callback,
    params=install_command.params,
    help="The same as `gk kit install`.",
)


@click.command("new")
@click.option("--dir", "folder", type=click.Path(), help="The project's folder, new or empty.  [required]")
@target_option("claude")
@json_option
def new_command(folder: str | None, target: str | None, as_json: bool) -> None:
    """Start a project in a new folder, with a host's kit."""
    if not folder:
        raise GkError("MISSING_DIR", "gk new needs a folder", "for example: gk new --dir my-project")
    host = host_named(target or "claude")
    root = Path(folder).resolve()
    if root.exists():
        held = sorted(path.name for path in root.iterdir() if path.name != ".git")
    else:
        held = []
    if held:
        hint = "name a new folder, or run `gk kit install` inside this one"
        raise GkError("DIR_NOT_EMPTY", f"{folder} is not empty: it holds {some(held)}", hint)
    root.mkdir(parents=True, exist_ok=True)
    data, text = install_kits(root, [host], force=False, dry_run=False)
    next_steps = "Next, in that folder: `git init`, then `gk graph new diamond > graph.yaml`."
    emit(as_json, {"created": folder} | data, f"Created {printable(folder)}\n{text}\n{next_steps}")


@click.command("inventory")
@target_option("the first host that has the kit, else claude")
@json_option
def inventory_command(target: str | None, as_json: bool) -> None:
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
    if not as_json:
        for warning in found["warnings"]:
            warn(warning)
    emit(as_json, found, "\n".join(lines))


@click.command("models")
@click.argument("target", required=False, shell_complete=host_names)
@click.argument("action", required=False, type=click.Choice(["set", "reset"]))
@click.option("--map", "maps", multiple=True, metavar="TIER=MODEL,...", help="With set: the tiers to change.")
@json_option
def models_command(target: str | None, action: str | None, maps: tuple[str, ...], as_json: bool) -> None:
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
    changes = update_agents(root, host) if action else []
    if changes:
        lines.append(changes_text(host, changes, dry_run=False))
    emit(as_json, data, "\n".join(lines))
