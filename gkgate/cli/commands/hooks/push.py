import os
import sys

import click

from gkgate.cli.commands.hooks._shared import whole_repository
from gkgate.cli.output import emit_failure, warn
from gkgate.errors import GkError
from gkgate.evidence.push_check import WIP, Checked, check_pushes, push_from_pre_commit, pushes_from_git
from gkgate.git.hooks import settings
from gkgate.git.project import GRAPH_FILE
from gkgate.report.scorecard import scorecard_text, summary
from gkgate.report.terminal import printable


@click.command("push", hidden=True)
@click.argument("graphs", nargs=-1)
@click.option("--remote", help="Read git's list of refs for this remote. Without it, ask pre-commit.")
@click.option("--wip", multiple=True, metavar="PATTERN", help="Branches that only warn.")
def command(graphs: tuple[str, ...], remote: str | None, wip: tuple[str, ...]) -> int:
    """The pre-push hook: judge each pushed branch."""
    repository = whole_repository()
    config = settings(repository)
    if remote is None:
        remote, pushes = (
            os.environ.get("PRE_COMMIT_REMOTE_NAME", "origin"),
            [push_from_pre_commit(os.environ)],
        )
    else:
        pushes = pushes_from_git(map(os.fsdecode, sys.stdin.buffer))
    named, lenient = graphs or config.get("graph", ()), wip or config.get("wip", WIP)
    stopped = [_show(checked) for checked in check_pushes(repository, remote, pushes, named, lenient)]
    if any(stopped):
        click.echo("\nCommit the evidence and push again, or skip this check with `git push --no-verify`.")
    return int(any(stopped))


def _show(checked: Checked) -> bool:
    """Say how one branch fared, and whether that stops the push."""
    name = checked.push.branch + ("" if checked.graph == GRAPH_FILE else f" ({checked.graph})")
    result = checked.result
    if isinstance(result, GkError):
        click.echo(printable(f"gk gate: {name}"))
        emit_failure(False, result)
    elif result.merge:
        click.echo(printable(f"gk gate: {name}: MERGE, {summary(result)}"))
    else:
        click.echo(f"{printable(f'gk gate: {name}')}\n{scorecard_text(result)}")
    if checked.excuse and not checked.passed:
        warn(f"{name} is pushed all the same, because {checked.excuse}")
    return not checked.passed and not checked.excuse
