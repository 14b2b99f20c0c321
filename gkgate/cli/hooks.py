"""`gk hooks`."""

import os
import sys
from pathlib import Path

import click

from gkgate.base.errors import GkError
from gkgate.cli.groups import LazyGroup
from gkgate.cli.output import emit_failure, warn
from gkgate.cli.progress import show_progress
from gkgate.cli.signals import interruptible
from gkgate.formats.findings import raise_errors
from gkgate.git.project import GRAPH_FILE, top_of
from gkgate.git.repository import Repository, require_repository
from gkgate.hooks.commit import check_commit
from gkgate.hooks.git_config import settings
from gkgate.hooks.push import (
    WIP,
    CheckedPush,
    PushSettings,
    check_pushes,
    push_from_pre_commit,
    pushes_from_git,
)
from gkgate.report.scorecard import scorecard_text, summary
from gkgate.report.terminal import printable

hooks_group = LazyGroup(
    "hooks",
    {"hook_install": ("install", "uninstall")},
    help="Validate each commit and judge each push, with git hooks.",
)


def whole_repository() -> Repository:
    return require_repository(top_of(Path.cwd().resolve()), "a hook")


@hooks_group.command("commit", hidden=True)
@click.argument("graphs", nargs=-1)
def commit_command(graphs: tuple[str, ...]) -> None:
    """The pre-commit hook: validate what is being committed."""
    repository = whole_repository()
    checked = check_commit(repository, graphs or settings(repository).get("graph", ()))
    for warning in checked.warnings:
        warn(warning)
    raise_errors(checked.validation.findings)


@hooks_group.command("push", hidden=True)
@click.argument("graphs", nargs=-1)
@click.option("--remote", help="Read git's list of refs for this remote. Without it, ask pre-commit.")
@click.option("--wip", multiple=True, metavar="PATTERN", help="Branches that only warn.")
def push_command(graphs: tuple[str, ...], remote: str | None, wip: tuple[str, ...]) -> int:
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
    name = checked.push.branch + ("" if checked.graph == GRAPH_FILE else f" ({checked.graph})")
    result = checked.result
    if isinstance(result, GkError):
        click.echo(printable(f"gk gate: {name}"))
        emit_failure(False, result)
    elif result.merge:
        has_news = any(each.notes for each in result.keys)
        said = scorecard_text(result) if has_news else printable(f"MERGE, {summary(result)}")
        click.echo(printable(f"gk gate: {name}:") + ("\n" if has_news else " ") + said)
    else:
        click.echo(f"{printable(f'gk gate: {name}')}\n{scorecard_text(result)}")
    if checked.excuse and not checked.passed:
        warn(f"{name} is pushed all the same, because {checked.excuse}")
    return not checked.passed and not checked.excuse
