"""`gk hooks push`, apart from the commit hook so that a commit does not load the judge."""

import os
import sys
from pathlib import Path

import click

from gkgate.base.errors import GkError
from gkgate.cli.hooks import whole_repository
from gkgate.cli.output import emit_failure, warn
from gkgate.cli.progress import show_progress
from gkgate.cli.signals import interruptible
from gkgate.git.process import git_line
from gkgate.git.project import GRAPH_FILE
from gkgate.hooks.git_config import settings
from gkgate.hooks.push import (
    WIP,
    CheckedPush,
    PushSettings,
    check_pushes,
    push_from_pre_commit,
    pushes_from_git,
)
from gkgate.hooks.watch import hook_warnings
from gkgate.report.scorecard import scorecard_text, summary
from gkgate.report.terminal import printable


@click.command("push", hidden=True)
@click.argument("graphs", nargs=-1)
@click.option("--remote", help="Read git's list of refs for this remote. Without it, ask pre-commit.")
@click.option("--wip", multiple=True, metavar="PATTERN", help="Branches that only warn.")
def push_command(graphs: tuple[str, ...], remote: str | None, wip: tuple[str, ...]) -> int:
    """The pre-push hook: judge each pushed branch."""
    try:
        repository = whole_repository()
    except GkError:
        if git_line(Path.cwd(), "rev-parse", "--is-inside-work-tree") == "false":
            return 0  # a bare clone shares its hooks with its worktrees, but has no files to test
        raise
    for warning in hook_warnings(repository):
        warn(warning)
    config = settings(repository)
    if remote is None:
        remote = os.environ.get("PRE_COMMIT_REMOTE_NAME", "origin")
        pushes = [push_from_pre_commit(os.environ)]
    else:
        pushes = pushes_from_git(map(os.fsdecode, sys.stdin.buffer))
    runs_commands = config.get("runonpush", ["true"])[-1].lower() not in ("false", "no", "off", "0")
    chosen = PushSettings(
        remote, graphs or config.get("graph", ()), wip or config.get("wip", WIP), runs_commands, show_progress
    )
    with interruptible():
        stopped = [_show(checked) for checked in check_pushes(repository, pushes, chosen)]
    if any(stopped):
        click.echo("\nThe push is stopped. Mend this, commit, and push again.")
    return int(any(stopped))


def _show(checked: CheckedPush) -> bool:
    """Say how one branch fared, and whether that stops the push."""
    name = checked.push.branch
    if checked.graph != GRAPH_FILE:
        name += f" ({checked.graph})"
    result = checked.result
    if isinstance(result, GkError):
        click.echo(printable(f"gk gate: {name}"))
        emit_failure(False, result)
    elif result.merge and any(each.notes for each in result.keys):
        click.echo(f"{printable(f'gk gate: {name}:')}\n{scorecard_text(result)}")
    elif result.merge:
        click.echo(printable(f"gk gate: {name}: MERGE, {summary(result)}"))
    else:
        click.echo(f"{printable(f'gk gate: {name}')}\n{scorecard_text(result)}")
    if checked.excuse and not checked.passed:
        warn(f"{name} is pushed all the same, because {checked.excuse}")
    return not checked.passed and not checked.excuse
