from pathlib import Path

import click

from gkgate.cli.commands.kit._shared import target_option
from gkgate.cli.commands.kit.install import install_kits
from gkgate.cli.output import emit, json_option
from gkgate.errors import GkError, some
from gkgate.hosts.catalog import host_named
from gkgate.report.terminal import printable


@click.command("new")
@click.option("--dir", "folder", type=click.Path(), help="The project's folder, new or empty.  [required]")
@target_option("claude")
@json_option
def command(folder: str | None, target: str | None, as_json: bool) -> None:
    """Start a project in a new folder, with a host's kit."""
    if not folder:
        raise GkError("MISSING_DIR", "gk new needs a folder", "for example: gk new --dir my-project")
    host = host_named(target or "claude")
    root = Path(folder).resolve()
    if root.exists() and (held := sorted(path.name for path in root.iterdir() if path.name != ".git")):
        hint = "name a new folder, or run `gk kit install` inside this one"
        raise GkError("DIR_NOT_EMPTY", f"{folder} is not empty: it holds {some(held)}", hint)
    root.mkdir(parents=True, exist_ok=True)
    data, text = install_kits(root, [host], force=False, dry_run=False)
    next_steps = "Next, in that folder: `git init`, then `gk graph new diamond > graph.yaml`."
    emit(as_json, {"created": folder} | data, f"Created {printable(folder)}\n{text}\n{next_steps}")
