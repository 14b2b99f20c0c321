import click

from gkgate.cli.commands.hooks._shared import whole_repository
from gkgate.cli.output import warn
from gkgate.evidence.commit_check import check_commit
from gkgate.git.hooks import settings
from gkgate.graph.findings import raise_errors


@click.command("commit", hidden=True)
@click.argument("graphs", nargs=-1)
def command(graphs: tuple[str, ...]) -> None:
    """The pre-commit hook: validate what is being committed."""
    repository = whole_repository()
    checked = check_commit(repository, graphs or settings(repository).get("graph", ()))
    for warning in checked.warnings:
        warn(warning)
    raise_errors(checked.validation.findings)
