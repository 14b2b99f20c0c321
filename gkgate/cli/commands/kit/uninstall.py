import click

from gkgate.cli.commands.kit._shared import (
    changes_json,
    changes_text,
    chosen_hosts,
    dry_run_option,
    target_option,
)
from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.hosts.kit.install import uninstall


@click.command("uninstall")
@target_option("every host that has the kit")
@click.option("--force", is_flag=True, help="Also remove the kit's files that you have edited.")
@dry_run_option
@json_option
def command(target: str | None, force: bool, dry_run: bool, as_json: bool) -> None:
    """Remove a host's kit. Your own files and .graphkit/ stay."""
    root = find_root()
    results = {host: uninstall(root, host, force, dry_run) for host in chosen_hosts(root, target)}
    text = "\n".join(changes_text(host, changes, dry_run) for host, changes in results.items())
    emit(as_json, changes_json(results, dry_run), text)
