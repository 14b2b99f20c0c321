import click

from gkgate.cli.commands.hooks._shared import outcomes, this_program
from gkgate.cli.output import emit, json_option
from gkgate.git.hooks import install
from gkgate.git.project import locate_graph
from gkgate.git.repository import require_repository
from gkgate.report.terminal import printable


@click.command("install")
@click.argument("file", required=False, type=click.Path())
@json_option
def command(file: str | None, as_json: bool) -> None:
    """Install the pre-commit and pre-push hooks. A hook that is there keeps running."""
    root, path = locate_graph(file)
    repository = require_repository(root, "a hook")
    done = outcomes(install(repository, repository.prefix + path, this_program()))
    emit(as_json, {"hooks": done}, "\n".join(printable(f"{hook}: {what}") for hook, what in done.items()))
