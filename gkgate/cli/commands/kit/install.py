import shutil
from pathlib import Path
from typing import Any

import click

from gkgate.cli.commands.kit._shared import (
    changes_json,
    changes_text,
    chosen_hosts,
    dry_run_option,
    target_option,
)
from gkgate.cli.output import emit, json_option, warn
from gkgate.git.project import find_root
from gkgate.hosts.catalog import Host
from gkgate.hosts.kit.install import install
from gkgate.hosts.leftovers import has_old_rules, old_kit_files


@click.command("install")
@target_option("the hosts that have the kit already, else claude")
@click.option("--force", is_flag=True, help="Also reset the kit's files that you have edited.")
@dry_run_option
@json_option
def command(target: str | None, force: bool, dry_run: bool, as_json: bool) -> None:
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
            lines.append(f"Commit these files. In a new {host.title} session, {host.execute} runs a graph.")
            if host.id == "codex":
                lines.append("Codex loads them once you trust the project and approve its hooks with /hooks.")
    if not shutil.which("gk"):
        warn("gk is not on PATH, and the kit's hooks and skills call it by that name")
    # GraphKit's `installed`: the names in the host's folder.
    names = {change.path.split("/")[:2][-1] for changes in results.values() for change in changes}
    return {"installed": sorted(names)} | changes_json(results, dry_run), "\n".join(lines)
