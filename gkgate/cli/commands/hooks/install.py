import click

from gkgate.cli.commands.hooks._shared import outcomes, this_program, whole_repository
from gkgate.cli.output import emit, json_option
from gkgate.evidence.hook_graphs import graphs_below
from gkgate.git.hooks import install
from gkgate.git.project import locate_graph
from gkgate.git.repository import require_repository
from gkgate.git.snapshot import at_index
from gkgate.report.terminal import printable


@click.command("install")
@click.argument("file", required=False, type=click.Path())
@json_option
def command(file: str | None, as_json: bool) -> None:
    """Install the pre-commit and pre-push hooks. A hook that is there keeps running.

    They speak for the graph FILE; without it, for each graph.yaml that the repository has now.
    """
    root, path = locate_graph(file)
    repository = require_repository(root, "a hook")
    others = [] if file else graphs_below([at_index(whole_repository())])
    done = outcomes(install(repository, [repository.prefix + path, *others], this_program()))
    emit(as_json, {"hooks": done}, "\n".join(printable(f"{hook}: {what}") for hook, what in done.items()))
