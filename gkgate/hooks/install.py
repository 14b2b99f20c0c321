"""Installing gk's git hooks so that everyone else's keep running, and taking them out again.

There are three ways in, and gk takes the first that works: git's config, the project's hook manager, or a
file in the hooks folder.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.git.process import git, tracked, try_git
from gkgate.git.repository import Repository
from gkgate.hooks import git_config, hook_files
from gkgate.hooks.git_config import settings
from gkgate.hooks.managers import Husky, Manager, find_managers
from gkgate.hooks.pre_commit_config import names_gk
from gkgate.hooks.scripts import (
    EVENTS,
    FolderUsers,
    block_for_git_config,
    is_ours,
    put_block,
    read_script,
    remove_script,
    users_lines,
)

Outcomes = Iterator[tuple[Path, str]]  # each file, and what became of it


class HookProblem(NamedTuple):
    message: str
    hint: str


class _Clone:
    """Where a clone's hooks are, and who else has a say in them."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.top = repository.top
        self.git_folder = repository.common
        self.folder = git_config.hooks_folder(repository)
        self.managers = find_managers(self.top, self.folder)
        self.husky = next((manager for manager in self.managers if isinstance(manager, Husky)), None)

    @property
    def is_shared(self) -> bool:
        """Whether other repositories may use the hooks folder."""
        return not (self.folder.is_relative_to(self.top) or self.folder.is_relative_to(self.git_folder))

    @property
    def folder_is_huskys(self) -> bool:
        return self.husky is not None and self.folder in (self.husky.folder, self.husky.folder / "_")

    @property
    def has_lfs_objects(self) -> bool:
        return any((self.git_folder / "lfs/objects").glob("*"))

    def folder_users(self, event: str) -> FolderUsers:
        if self.is_shared:
            return "other repositories"
        is_private = self.folder.is_relative_to(self.git_folder)
        if is_private and not git_config.is_config_hook_set(self.repository, event):
            return "this clone"
        return "other gits"

    def managers_for(self, event: str) -> list[Manager]:
        return [manager for manager in self.managers if manager.accepts(self.folder / event)]

    def manager_runs_gk(self, event: str) -> bool:
        for file in hook_files.files_run_by(self.folder / event):
            if hook_files.is_pre_commits(file) and names_gk(self.top, event):
                return True
            if any(each.is_started_by(file, event) and each.is_registered(event) for each in self.managers):
                return True
        return False

    def hook_file_runs_gk(self, event: str) -> bool:
        files = hook_files.files_run_by(self.folder / event)
        if any(is_ours(file) for file in files):
            return True
        # Version 0.1 put its script in the place of husky's.
        husky = self.husky
        if husky is None or not is_ours(husky.settings_file(event)):
            return False
        return any(husky.is_started_by(file, event) for file in files)


def places(repository: Repository) -> dict[Path, str]:
    """The files that `install` would write, and what for."""
    clone = _Clone(repository)
    if git_config.has_config_hooks(repository):
        return {clone.git_folder / "config": "will name gk's hooks"}
    found = {}
    for event in EVENTS:
        for manager in clone.managers_for(event):
            found[manager.script(event)] = f"will be gk's {event} hook"
            found[manager.settings_file(event)] = f"will have {manager.name} run gk"
        if not clone.folder_is_huskys and not clone.manager_runs_gk(event):
            found[hook_files.place_for(clone.folder / event)] = "will run gk, unless a hook manager does"
    return found


def install(repository: Repository, graphs: Sequence[str], program: Path | None) -> Outcomes:
    """`graphs` are paths from the top of the repository. `program` is the gk that the hooks start."""
    clone = _Clone(repository)
    if clone.folder.exists() and not clone.folder.is_dir():
        hint = "run `git config --unset core.hooksPath`"
        raise GkError("HOOKS_DISABLED", f"core.hooksPath is {clone.folder}", hint)
    in_config = git_config.has_config_hooks(repository)
    if not in_config and not clone.folder_is_huskys:
        for event in EVENTS:
            hook_files.check_no_conflict(clone.folder / event)
    if program:
        git(clone.top, "config", "gk.program", str(program))
    for graph in sorted({*graphs} - {*settings(repository).get("graph", ())}):
        git(clone.top, "config", "--add", "gk.graph", graph)
    for event in EVENTS:
        if in_config:
            yield from _install_in_config(clone, event)
        else:
            yield from _install_in_files(clone, event)


def _install_in_config(clone: _Clone, event: str) -> Outcomes:
    script = git_config.config_hook_script(clone.repository, event)
    outcome = put_block(script, block_for_git_config(event))
    git_config.add_config_hook(clone.repository, event)
    yield script, f"{outcome}; git's config runs it beside the other hooks"

    # What an older gk or git left: renew it where others depend on it, and remove it elsewhere.
    if clone.husky and (clone.husky.unwrap(event) or clone.husky.has_call(event)):
        yield from clone.husky.register(event)
    hook = clone.folder / event
    old = hook_files.find_hook_file(hook)
    if old is None or users_lines(old) is None:
        return
    if clone.is_shared or tracked(clone.top, str(old)):
        yield from hook_files.install_hook_file(hook, clone.folder_users(event))
    else:
        yield from hook_files.remove_hook_file(hook)


def _install_in_files(clone: _Clone, event: str) -> Outcomes:
    if clone.husky:
        clone.husky.unwrap(event)
    for manager in clone.managers_for(event):
        yield from manager.register(event)
    if clone.folder_is_huskys:
        return
    hook = clone.folder / event
    if not clone.manager_runs_gk(event):
        # Also for a manager that has yet to write its hook file.
        yield from hook_files.install_hook_file(hook, clone.folder_users(event))
    elif not clone.is_shared:
        yield from hook_files.remove_hook_file(hook)


def uninstall(repository: Repository) -> Outcomes:
    clone = _Clone(repository)
    for event in EVENTS:
        changes = list(_uninstall(clone, event))
        hook = clone.folder / event
        if changes:
            yield from changes
        elif hook.exists():
            yield hook, "not gk's, so left alone"
        else:
            yield hook, "not installed"
    for key in ("gk.program", "gk.graph"):
        try_git(clone.top, "config", "--unset-all", key)
    yield from _give_lfs_its_hook(clone)


def _give_lfs_its_hook(clone: _Clone) -> Outcomes:
    """git-lfs could not install its hook while gk's was there, and gk's no longer uploads for it."""
    hook = clone.folder / "pre-push"
    if not clone.has_lfs_objects:
        return
    if any(re.search("git[ -]lfs|lefthook", read_script(file)) for file in hook_files.files_run_by(hook)):
        return
    if not os.path.lexists(hook) and try_git(clone.top, "lfs", "update").returncode == 0:
        yield hook, "is now the hook of git-lfs"
    else:
        yield hook, 'does not upload LFS objects without gk: have it run `git lfs pre-push "$@"`'


def _uninstall(clone: _Clone, event: str) -> Outcomes:
    git_config.remove_config_hook(clone.repository, event)
    script = git_config.config_hook_script(clone.repository, event)
    if is_ours(script):
        yield script, remove_script(script)
        with suppress(OSError):  # the other script is still there
            script.parent.rmdir()
    if clone.husky and clone.husky.unwrap(event):
        yield clone.husky.settings_file(event), "no longer runs gk"
    for manager in clone.managers:
        yield from manager.unregister(event)
    # The hooks folder may have been another when gk was installed.
    folders = [clone.folder, clone.git_folder / "hooks"]
    if clone.husky:
        folders.append(clone.husky.folder)
    for folder in folders:
        yield from hook_files.remove_hook_file(folder / event)


def hook_problems(repository: Repository) -> list[HookProblem]:
    """Why a commit or a push from this worktree would not reach gk. Empty if both would. Runs no hook."""
    clone = _Clone(repository)
    config = settings(repository)
    events_by_problem: dict[HookProblem, list[str]] = {}
    for event in EVENTS:
        problem = _why_not_run(clone, event, is_installed="graph" in config)
        if problem:
            events_by_problem.setdefault(problem, []).append(event)
    problems = [
        HookProblem(f"gk's {' and '.join(events)} hook will not run: {problem.message}", problem.hint)
        for problem, events in events_by_problem.items()
    ]
    scripts = [
        read_script(file) for file in hook_files.files_run_by(clone.folder / "pre-push") if is_ours(file)
    ]
    if clone.has_lfs_objects and any("git lfs" not in script for script in scripts):
        message = "the push hook is that of gk 0.1, with which a push can leave LFS objects behind"
        problems.append(HookProblem(message, "run `gk hooks install`"))
    programs = [*config.get("program", ()), "gk"]
    if "graph" in config and not any(shutil.which(program) for program in programs):
        problems.append(HookProblem("the hooks cannot find gk, which has moved", "run `gk hooks install`"))
    return problems


def _why_not_run(clone: _Clone, event: str, is_installed: bool) -> HookProblem | None:
    reinstall = "run `gk hooks install`"
    if git_config.is_config_hook_run(clone.repository, event):
        if git_config.config_hook_script(clone.repository, event).is_file():
            return None
        return HookProblem("its script is gone", reinstall)
    if clone.manager_runs_gk(event):
        return _why_switched_off(clone)
    if clone.hook_file_runs_gk(event) and (is_installed or not clone.is_shared):
        return _why_not_lasting(clone, event)
    if git_config.is_config_hook_set(clone.repository, event):
        if git_config.has_config_hooks(clone.repository):
            hint = f"remove hook.gk-{event}.enabled or hook.{event}.enabled from git's config"
            return HookProblem("git's config switches it off", hint)
        return HookProblem("this git is too old for hooks in its config", reinstall)
    if not is_installed:
        return HookProblem("this clone has not installed gk's hooks", reinstall)
    return _why_displaced(clone, event)


def _why_switched_off(clone: _Clone) -> HookProblem | None:
    for manager in clone.managers:
        variable, value = manager.off_switch
        if os.environ.get(variable) == value:
            return HookProblem(f"{variable}={value} switches off {manager.name}", f"unset {variable}")
    return None


def _why_not_lasting(clone: _Clone, event: str) -> HookProblem | None:
    """A hook file that runs today, but that a manager will drop because gk could not register with it."""
    kept = read_script(hook_files.kept_hook(clone.folder / event))
    if "SKIP_SIMPLE_GIT_HOOKS" in kept and not any(each.is_registered(event) for each in clone.managers):
        hint = "move its settings from JavaScript to package.json, and run `gk hooks install`"
        return HookProblem("simple-git-hooks overwrites it when it next installs", hint)
    return None


def _why_displaced(clone: _Clone, event: str) -> HookProblem:
    hook = clone.folder / event
    if clone.folder.exists() and not clone.folder.is_dir():
        return HookProblem(f"core.hooksPath is {clone.folder}", "run `git config --unset core.hooksPath`")
    if clone.husky and clone.folder_is_huskys and clone.husky.is_registered(event):
        return HookProblem("husky's own hooks are missing from this worktree", "run `npx husky` here")
    if hook.is_file() and not os.access(hook, os.X_OK):
        return HookProblem("its file is not executable", "run `gk hooks install`")
    return HookProblem("another tool has replaced or bypassed it", "run `gk hooks install`")
