"""What gk keeps in a clone's git config: its settings and, from git 2.54, its hooks."""

import os
import re
from pathlib import Path

from gkgate.git.process import git, git_line, try_git
from gkgate.git.repository import Repository


def settings(repository: Repository) -> dict[str, list[str]]:
    """The `gk.*` keys of git's config, without that prefix."""
    found: dict[str, list[str]] = {}
    for item in try_git(repository.top, "config", "-z", "--get-regexp", r"^gk\.").stdout.split(b"\0")[:-1]:
        key, _, value = os.fsdecode(item).partition("\n")
        found.setdefault(key.removeprefix("gk."), []).append(value)
    return found


def hooks_folder(repository: Repository) -> Path:
    """Where git looks for hook files, which honours `core.hooksPath` and is shared by linked worktrees."""
    answer = git(repository.top, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
    return Path(os.fsdecode(answer).removesuffix("\n"))


def has_config_hooks(repository: Repository) -> bool:
    """Whether this git runs the hooks that its config names, beside the hook files."""
    numbers = re.findall(rb"\d+", git(repository.top, "--version"))
    return (int(numbers[0]), int(numbers[1])) >= (2, 54)


def config_hook_script(repository: Repository, event: str) -> Path:
    return repository.common / "gk-hooks" / event


def add_config_hook(repository: Repository, event: str) -> None:
    # No absolute path, so that the clone can be moved.
    command = f'sh "$(git rev-parse --git-common-dir)/gk-hooks/{event}"'
    git(repository.top, "config", f"hook.gk-{event}.command", command)
    git(repository.top, "config", "--replace-all", f"hook.gk-{event}.event", event)


def remove_config_hook(repository: Repository, event: str) -> None:
    try_git(repository.top, "config", "--remove-section", f"hook.gk-{event}")


def is_config_hook_set(repository: Repository, event: str) -> bool:
    return git_line(repository.top, "config", f"hook.gk-{event}.command") is not None


def is_config_hook_run(repository: Repository, event: str) -> bool:
    """An older git has no `hook list`, and a newer one marks a hook that is switched off."""
    return f"gk-{event}" in (git_line(repository.top, "hook", "list", event) or "").splitlines()
