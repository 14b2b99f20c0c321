"""`gk hooks install` and `gk hooks uninstall`."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from gkgate.cli.hooks import whole_repository
from gkgate.cli.output import emit, json_option, warn
from gkgate.git.project import locate_graph
from gkgate.git.repository import require_repository
from gkgate.git.snapshot import at_index
from gkgate.hooks.graphs import graphs_below
from gkgate.hooks.install import hook_problems, install, uninstall
from gkgate.report.terminal import printable


def this_program() -> Path | None:
    """The `gk` that is running, for hooks that an editor starts with another PATH."""
    candidates = (Path(sys.argv[0]).absolute(), Path(sys.executable).with_name("gk"))
    return next((path for path in candidates if path.name == "gk" and path.is_file()), None)


def outcomes(changes: Iterable[tuple[Path, str]]) -> dict[str, str]:
    return {os.path.relpath(path): outcome for path, outcome in changes}


@click.command("install")
@click.argument("file", required=False, type=click.Path())
@json_option
def install_command(file: str | None, as_json: bool) -> None:
    """Install the pre-commit and pre-push hooks. Other tools' hooks keep running.

    They speak for the graph FILE; without it, for each graph.yaml that the repository has now.
    """
    root, path = locate_graph(file)
    repository = require_repository(root, "a hook")
    others = [] if file else graphs_below([at_index(whole_repository())])
    done = outcomes(install(repository, [repository.prefix + path, *others], this_program()))
    _show(done, as_json)
    for problem in hook_problems(repository):
        warn(f"{problem.message}; {problem.hint}")


@click.command("uninstall")
@json_option
def uninstall_command(as_json: bool) -> None:
    """Remove gk's hooks, and put back the ones that they replaced."""
    _show(outcomes(uninstall(whole_repository())), as_json)


def _show(done: dict[str, str], as_json: bool) -> None:
    emit(as_json, {"hooks": done}, "\n".join(printable(f"{hook}: {what}") for hook, what in done.items()))
