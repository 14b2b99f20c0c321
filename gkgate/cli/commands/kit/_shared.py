"""Options and output that the commands about hosts have in common."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.decorators import FC

from gkgate.hosts.catalog import HOSTS, Host, host_named
from gkgate.hosts.kit.install import Change
from gkgate.hosts.kit.manifest import installed_hosts
from gkgate.report.terminal import printable


def host_names(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in HOSTS if name.startswith(typed)]


def target_option(default: str) -> Callable[[FC], FC]:
    # No click.Choice: a wrong name has GraphKit's error code.
    metavar = "|".join(HOSTS)
    return click.option("--target", metavar=metavar, shell_complete=host_names, help=f"Default: {default}.")


dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")


def chosen_hosts(root: Path, target: str | None) -> list[Host]:
    return [host_named(target)] if target is not None else installed_hosts(root) or [HOSTS["claude"]]


_KEPT = {
    "edited": "you edited it; --force discards your edit",
    "foreign": "it is not gk's; move it away to get the kit's",
}


def changes_text(host: Host, changes: list[Change], dry_run: bool) -> str:
    """A first install is summed up; a dry run names every file that it would touch."""
    quiet = ("unchanged",) if dry_run else ("unchanged", "added", "removed")
    lines = [
        f"  {click.style('kept   ', fg='yellow')} {printable(path)}: {_KEPT[action]}"
        if action in _KEPT
        else f"  {action:7} {printable(path)}"
        for path, action in changes
        if action not in quiet
    ]
    counts = Counter("kept" if action in _KEPT else action for _, action in changes)
    summary = ", ".join(f"{count} {action}" for action, count in sorted(counts.items())) or "not installed"
    note = " (dry run: nothing was changed)" if dry_run else ""
    return "\n".join([f"{click.style(f'{host.title} kit', bold=True)}: {summary}{note}", *lines])


def changes_json(results: dict[Host, list[Change]], dry_run: bool) -> dict[str, Any]:
    files = [
        {"target": host.id, **change._asdict()} for host, changes in results.items() for change in changes
    ]
    return {"targets": [host.id for host in results], "files": files, "dry_run": dry_run}
