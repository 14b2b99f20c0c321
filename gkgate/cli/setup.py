"""`gk setup`."""

from pathlib import Path

import click

from gkgate.cli.hook_install import outcomes, this_program
from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.git.repository import require_repository
from gkgate.report.terminal import printable, table
from gkgate.setup.project import set_up


@click.command("setup")
@click.option(
    "--command", "line", metavar="COMMAND", required=True, help='What must pass, such as "pytest -q".'
)
@click.option("--key", default="tests", show_default=True, help="The evidence key for it.")
@click.option("--here", is_flag=True, help="Make the current folder a project of its own, as in a monorepo.")
@click.option(
    "--action", metavar="OWNER/REPO@REF", help="gkgate on GitHub. Default: where this gk came from."
)
@click.option("--matrix", is_flag=True, help="Write the workflow that runs each command in its own job.")
@json_option
def setup_command(line: str, key: str, here: bool, action: str | None, matrix: bool, as_json: bool) -> None:
    """Take this repository from nothing to gated.

    Writes a graph, a criterion, git hooks and a GitHub workflow. No file is overwritten.
    """
    repository = require_repository(Path.cwd().resolve() if here else find_root(), "the gate")
    done = set_up(repository, line, key, action, matrix, this_program())
    files, steps = outcomes(done.files), done.todo
    lines = table([[printable(path), outcome] for path, outcome in files.items()])
    lines += ["", "Next:", *(f"  {number}. {printable(step)}" for number, step in enumerate(steps, 1))]
    emit(as_json, {"files": files, "next": steps}, "\n".join(lines))
