"""`gk setup`."""

import os
import sys
from pathlib import Path

import click

from gkgate.cli.hook_install import outcomes, this_program
from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.git.repository import require_repository
from gkgate.report.terminal import printable, table
from gkgate.setup.gating import Setup, SetupOptions


@click.command("setup")
@click.option(
    "--command",
    "line",
    metavar="COMMAND",
    help='What must pass, such as "pytest -q". Default: the commands that gk finds.',
)
@click.option("--key", help="The evidence key for --command.  [default: tests]")
@click.option("--here", is_flag=True, help="Make the current folder a project of its own, as in a monorepo.")
@click.option(
    "--action", metavar="OWNER/REPO@REF", help="gkgate on GitHub. Default: where this gk came from."
)
@click.option("--matrix", is_flag=True, help="Write the workflow that runs each command in its own job.")
@click.option("--dry-run", is_flag=True, help="Show what would be written, and write nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before writing.")
@json_option
def setup_command(
    line: str | None,
    key: str | None,
    here: bool,
    action: str | None,
    matrix: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> int:
    """Take this repository from nothing to gated.

    Finds the test, lint and type-check commands, and writes a graph, git hooks and a GitHub workflow.
    No file is overwritten.
    """
    if key is not None and line is None:
        raise click.UsageError("--key needs --command")
    repository = require_repository(Path.cwd().resolve() if here else find_root(), "the gate")
    setup = Setup(repository, SetupOptions(line, "tests" if key is None else key, action, matrix))
    if dry_run:
        contents = {os.path.relpath(path): text for path, text in setup.new_files().items()}
        data = {"files": outcomes(setup.preview().items()), "contents": contents, "notes": setup.notes()}
        emit(as_json, data, _preview(setup))
        return 0
    if line is None and not as_json:
        if not yes and _in_terminal():
            click.echo(_preview(setup))
            if not click.confirm("\nWrite these?", default=True):
                click.echo("Nothing was written.")
                return 1
        else:
            click.echo(_contents(setup), nl=False)

    written = setup.write(this_program())
    files = outcomes(written.items())
    steps = setup.next_steps(list(written))
    lines = [*_file_table(files), "", "Next:"]
    lines += [f"  {number}. {printable(step)}" for number, step in enumerate(steps, 1)]
    lines += [f"\n{printable(note)}" for note in setup.notes()]
    emit(as_json, {"files": files, "next": steps, "notes": setup.notes()}, "\n".join(lines))
    return 0


def _in_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def _contents(setup: Setup) -> str:
    text = ""
    for path, content in setup.new_files().items():
        text += click.style(printable(os.path.relpath(path)), bold=True) + "\n"
        text += "".join(f"  {printable(line)}".rstrip() + "\n" for line in content.splitlines()) + "\n"
    return text


def _preview(setup: Setup) -> str:
    return _contents(setup) + "\n".join(_file_table(outcomes(setup.preview().items())))


def _file_table(files: dict[str, str]) -> list[str]:
    return table([[printable(path), outcome] for path, outcome in files.items()])
