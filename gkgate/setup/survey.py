"""Finding a project's stacks, and giving each of their commands a key."""

import re
import shlex
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import TREE
from gkgate.graph.sessions import slug
from gkgate.setup.compiled_stacks import go_stack, java_stack, rust_stack
from gkgate.setup.javascript_stack import javascript_stack
from gkgate.setup.python_stack import python_stack
from gkgate.setup.stack import FoundCommand, SourceFolder, Stack
from gkgate.setup.stored_files import packaging_advice
from gkgate.workspaces.discovery import read_workspace
from gkgate.workspaces.manifests import files_below

_READERS = (python_stack, javascript_stack, go_stack, rust_stack, java_stack)
_NOT_THE_PRODUCT = re.compile(r"\..*|docs?|examples?|samples?|tests?|vendor|third[-_]party|bench\w*")


class Survey(NamedTuple):
    stacks: list[Stack]
    packaging_advice: list[str]
    needs_services: bool = False  # such as a database


def survey(snapshot: Snapshot, given_command: str | None) -> Survey:
    files = [path for path, _ in files_below(snapshot, "", (TREE, snapshot.tree))]
    root = SourceFolder(snapshot, "", files, read_workspace(snapshot))
    needs_services = root.own_ci_says("\n    services:")
    return Survey(_find_stacks(root, given_command), list(packaging_advice(root)), needs_services)


def _find_stacks(root: SourceFolder, given_command: str | None) -> list[Stack]:
    """Those of the root folder or, if it has no command, also of folders such as backend/ and frontend/."""
    stacks = _stacks_in(root, given_command)
    if not any(stack.commands for stack in stacks) and not (given_command and stacks):
        for folder in root.subfolders():
            if not _NOT_THE_PRODUCT.fullmatch(folder.path):
                stacks += [stack for stack in _stacks_in(folder, given_command) if stack.commands]
    has_tests = any(command.key == "tests" for stack in stacks for command in stack.commands)
    target = root.find("Makefile", r"^(test|check)\s*:(?!=)")
    if target and not has_tests:
        return [*stacks, Stack("make", "", [FoundCommand("tests", f"make {target}")])]
    if given_command is None and has_tests:
        # Nothing needs a package.json that only holds a formatter, say.
        return [stack for stack in stacks if stack.commands]
    return stacks


def _stacks_in(folder: SourceFolder, given_command: str | None) -> list[Stack]:
    stacks = (reader(folder, given_command) for reader in _READERS)
    return [stack for stack in stacks if stack]


def keyed_commands(stacks: list[Stack]) -> list[FoundCommand]:
    """Each command as it runs from the project's root, under a key that no other has."""
    uses = Counter(command.key for stack in stacks for command in stack.commands)
    commands: dict[str, FoundCommand] = {}
    for stack in stacks:
        for command in stack.commands:
            key = command.key
            if uses[key] > 1:
                key += f"-{slug(stack.folder or stack.language)}"
            while key in commands:
                key += f"-{stack.language}"
            line = command.line
            if stack.folder:
                line = f"cd {shlex.quote('./' + stack.folder)} && {line}"
            commands[key] = replace(command, key=key, line=line)
    return list(commands.values())
