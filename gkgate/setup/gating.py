"""From nothing to gated: a graph, hooks and a workflow. No graph or workflow that exists is replaced."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk, create
from gkgate.evidence.policy import Policy, load_policy
from gkgate.git.process import git_line, ignored
from gkgate.git.project import GRAPH_FILE, STATE_DIR, own_folder
from gkgate.git.repository import Repository
from gkgate.git.snapshot import Worktree
from gkgate.graph.checks import is_key
from gkgate.graph.sessions import slug
from gkgate.hooks import install, pre_commit_config
from gkgate.setup import stored_files
from gkgate.setup.action_source import own_action
from gkgate.setup.graph_file import graph_text
from gkgate.setup.stack import FoundCommand
from gkgate.setup.survey import Survey, keyed_commands, survey
from gkgate.setup.workflow_file import UNKNOWN_ACTION, check_name, is_movable, workflow_text


class SetupOptions(NamedTuple):
    command: str | None  # None: find the project's commands
    key: str
    action: str | None
    matrix: bool


class Setup:
    """What `gk setup` has found and will write. Making one changes nothing."""

    def __init__(self, repository: Repository, options: SetupOptions) -> None:
        _check(options)
        self.repository = repository
        self._options = options
        self._action = options.action or own_action() or UNKNOWN_ACTION
        self._todo: list[str] = []
        # A graph that the hooks would refuse stops us before anything is written.
        self._policy: Policy | None = None
        if (repository.root / GRAPH_FILE).exists():
            self._policy = load_policy(Disk(repository.root))

        stacks, self._packaging_advice, needs_services = self._survey()
        if options.command:
            self.commands = [FoundCommand(options.key, options.command.strip())]
        else:
            self.commands = keyed_commands(stacks)
        if not self.commands and self._policy is None:
            message = "found no test, lint or type-check command in this project"
            raise GkError("NO_COMMAND_FOUND", message, 'name one with `gk setup --command "YOUR TESTS"`')

        if repository.prefix:
            name = f"gk-{slug(repository.prefix)}.yml"
        else:
            name = "gk.yml"
        self._workflow = own_folder(repository.top, ".github/workflows") / name
        if needs_services and not self._workflow.exists():
            self._todo.append(f"copy the `services` that the tests need from your workflows to {name}")
        branch = _default_branch(repository)
        self._texts = {
            repository.root / GRAPH_FILE: graph_text(slug(repository.root.name), self.commands),
            self._workflow: workflow_text(stacks, repository.prefix, branch, self._action, options.matrix),
        }

    def _survey(self) -> Survey:
        try:
            return survey(Worktree(self.repository), self._options.command)
        except GkError as error:
            if error.code != "BAD_MANIFEST" or self._options.command is None:
                raise
            self._todo.append(f"add the workflow's install steps, which gk could not find ({error.message})")
            return Survey([], [])

    def new_files(self) -> dict[Path, str]:
        """The graph and the workflow with their text, unless they exist."""
        return {path: text for path, text in self._texts.items() if not os.path.lexists(path)}

    def preview(self) -> dict[Path, str]:
        """Each file that `write` would touch, and how."""
        files = dict.fromkeys(self._texts, "will be kept as it is")
        files |= dict.fromkeys(self.new_files(), "will be created")
        if self._wants_hooks():
            files |= install.places(self.repository)
        for config in self._fixer_configs():
            files[config] = f"will exclude {self._stored_folder()}/"
        if stored_files.prettier_would_format(self.repository.root):
            files[self.repository.root / stored_files.PRETTIER_IGNORE] = f"will exclude {STATE_DIR}/"
        return files

    def write(self, program: Path | None) -> dict[Path, str]:
        """Each file with what became of it. `program` is the gk that the hooks start."""
        files = {}
        for path, text in self._texts.items():
            files[path] = "created" if create(path, text.encode()) else "kept as it is"
        if self._wants_hooks():
            files.update(install.install(self.repository, [self.repository.prefix + GRAPH_FILE], program))
        stored = self._stored_folder()
        for config in self._fixer_configs():
            if pre_commit_config.exclude_folder(config, stored):
                files[config] = f"now excludes {stored}/"
            else:
                self._todo.append(
                    f"add {stored}/ to the top-level `exclude` of {config.name}, "
                    "or its fixers will corrupt evidence"
                )
        if stored_files.prettier_would_format(self.repository.root):
            stored_files.keep_prettier_out(self.repository.root)
            files[self.repository.root / stored_files.PRETTIER_IGNORE] = f"now excludes {STATE_DIR}/"
        return files

    def next_steps(self, files: list[Path]) -> list[str]:
        """What only the user can do, once `files` are written."""
        steps = [*self._graph_steps(), *self._todo]
        if UNKNOWN_ACTION in self._workflow.read_text(errors="replace"):
            workflow = self._workflow.relative_to(self.repository.top)
            steps.append(f"in {workflow}, replace {UNKNOWN_ACTION} with gkgate's repository and commit")
        for problem in install.hook_problems(self.repository):
            steps.append(f"{problem.message}; {problem.hint}")
        if self.repository.prefix:
            steps.append(
                f"check that the commands need nothing outside {self.repository.prefix}: no other file counts"
            )
        check = check_name(self.repository.prefix)
        return [
            *steps,
            "gk gate --run",
            *self._commit_steps(files),
            f"on GitHub, make `{check}` a required check of the default branch",
        ]

    def notes(self) -> list[str]:
        notes = []
        if not self._action.startswith("./"):
            notes.append(
                "If gkgate's repository is private, allow its use under Settings > Actions > General > "
                "Access there. Only private repositories of the same owner can then run the workflow."
            )
        if is_movable(self._action):
            notes.append(
                f"{self._action} can be moved to other code. Name a commit instead to rule that out."
            )
        for advice in self._packaging_advice:
            notes.append(
                f"Commands commit nothing, but reviews and runs are committed in {STATE_DIR}/. "
                f"To keep those out of your package, {advice}."
            )
        return notes

    def _wants_hooks(self) -> bool:
        return not pre_commit_config.names_gk(self.repository.top, "pre-push")

    def _stored_folder(self) -> str:
        if self._policy and not self._policy.folder.startswith(f"{STATE_DIR}/"):
            return self.repository.prefix + self._policy.folder
        return self.repository.prefix + STATE_DIR

    def _fixer_configs(self) -> list[Path]:
        configs = pre_commit_config.config_files(self.repository.top)
        return [each for each in configs if not pre_commit_config.excludes(each, self._stored_folder())]

    def _graph_steps(self) -> Iterator[str]:
        """What the graph lacks: any tests or, if it was there already, the command that the user gave."""
        has_tests = any(command.key.startswith("tests") for command in self.commands)
        if self._policy is None and self._options.command is None and not has_tests:
            yield f"gk found no tests: add their command to {GRAPH_FILE}, or MERGE says nothing about them"
        if self._policy is None or self._options.command is None:
            return
        key = self._options.key
        if key not in self._policy.required:
            yield f"add {key} to evidence.required_keys in {GRAPH_FILE}"
        if key not in self._policy.rules or self._policy.rules[key].command != self.commands[0].line:
            yield f"set `command` in the criterion of {key} to the one you gave"

    def _commit_steps(self, files: list[Path]) -> Iterator[str]:
        top = self.repository.top
        paths = [
            path.relative_to(top).as_posix()
            for path in files
            if path.is_relative_to(top) and not path.is_relative_to(self.repository.common) and path.exists()
        ]
        skipped = ignored(top, paths)
        if skipped:
            yield f"git ignores {some(skipped)}, so CI and other clones will lack it: change the ignore rules"
        rest = [os.path.relpath(top / path) for path in paths if path not in skipped]
        if rest:
            yield f'git add {shlex.join(rest)} && git commit -m "Add the gate"'


def _check(options: SetupOptions) -> None:
    if not is_key(options.key):
        raise GkError("BAD_USAGE", f"'{options.key}' cannot be an evidence key")
    if options.command is not None and not options.command.strip():
        raise GkError("BAD_USAGE", "the command is empty")
    if options.action and not re.fullmatch(r"[\w./-]+@[\w./-]+|\./[\w./-]*", options.action):
        raise GkError("BAD_USAGE", f"'{options.action}' is not an action", "write OWNER/REPO@REF")


def _default_branch(repository: Repository) -> str:
    default = (repository.default_branch() or "").removeprefix("origin/")
    return default or git_line(repository.top, "symbolic-ref", "-q", "--short", "HEAD") or "main"
