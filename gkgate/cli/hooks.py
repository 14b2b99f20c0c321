"""`gk hooks`."""

from pathlib import Path

import click

from gkgate.cli.groups import LazyGroup
from gkgate.cli.output import warn
from gkgate.formats.findings import raise_errors
from gkgate.git.project import top_of
from gkgate.git.repository import Repository, require_repository
from gkgate.hooks.commit import check_commit
from gkgate.hooks.git_config import settings
from gkgate.hooks.watch import hook_warnings

hooks_group = LazyGroup(
    "hooks",
    {"hook_install": ("install", "uninstall"), "hook_push": ("push",)},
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
    for warning in (*checked.warnings, *hook_warnings(repository)):
        warn(warning)
    raise_errors(checked.validation.findings)
