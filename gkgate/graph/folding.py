"""Finding two shell commands that YAML has folded into one line.

YAML joins the lines of a plain, quoted or `>` value with spaces. The second command then becomes
arguments of the first, never runs, and cannot fail. A long command may be wrapped in just the same way,
so each joint is judged by the words around it. Nothing is looked up on the machine: a graph must be as
valid in CI as it is on a laptop.
"""

import posixpath
import re
from collections.abc import Iterator

from gkgate.formats.findings import KeyPath, Problem
from gkgate.formats.yaml_reader import YamlError, parse

_JOINT = "\ue000"  # a private-use character, put where YAML joined two lines
_TOKEN = re.compile(
    rf"""{_JOINT}|\#[^\n]*|[;&|(){{}}\n]+(?<!>&)|[0-9]?[<>]+&?
    |(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s;&|()<>{_JOINT}])+""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SHELL_SCRIPT = re.compile(r".*\.(?:sh|bash)|(?:.*/)?(?:s?bin|scripts?)/[^/.]+")
_LOCAL_PROGRAM = re.compile(r"\./[\w-]*(?:test|lint|check|build|run|verify|configure|gradlew|mvnw)[\w-]*")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PROGRAMS = _words(
    """actionlint ant bandit bash bats bazel biome black bun bundle bunx cargo cat cd clang cmake composer
    corepack coverage cp ctest curl dart deno diff docker dotnet echo env eslint exit export false flake8
    flutter gcc git gk go gofmt golangci-lint gradle gradlew grep hadolint hatch helm isort java jest just
    kubectl lint-imports ls make mix mkdir mocha mv mvn mvnw mypy ninja node nox npm npx nx pdm perl php
    phpunit pip pip3 pipenv pipx playwright pnpm podman poetry pre-commit prettier printf pylint pyright
    pytest python python3 rake rm rspec rubocop ruby ruff sbt set sh shellcheck sleep source sudo swift
    terraform timeout touch tox true tsc turbo uv uvx vitest yamllint yarn zig"""
)
# After one of these, the command that it runs is still to come.
_LAUNCHERS = _words(
    """bunx command env exec nice nohup npx retry stdbuf sudo time timeout uvx watch xargs xvfb-run
    cross-env dlx run"""
)
# After one of these, the names of programs are plain arguments.
_TAKES_NAMES = _words("add install remove uninstall which for")
_RUN_IS_COMPLETE = _words("vitest golangci-lint cargo pre-commit dotnet")  # as in `vitest run`
_TASK_RUNNERS = _words("make just rake nox gradle gradlew mvn mvnw")
_READS_SCRIPTS = _words("bash sh source python python3 node ruby perl php shellcheck bats cat")
_FOLDERS = _words("src lib app apps tests docs packages scripts")
_SUBCOMMAND_FIRST = _words("npm pnpm yarn bun uv")
_AWAITS_VALUE = _words("-- -m -c -k -p -exec --with --entrypoint")
_KEYWORDS = _words("if then elif else while until do !")
_VERBS = _words("run test check lint build verify validate")


def check_folding(path: KeyPath, source: str) -> Iterator[Problem]:
    """`source` is the command at `path`, as the YAML file spells it."""
    swallowed = _swallowed_command(source)
    if swallowed:
        message = f"YAML joins these lines into one, so '{swallowed[:60]}' never runs as a command"
        hint = (
            "start the value with | to keep each line a command of its own; "
            "if this is one command, break the line before an option instead"
        )
        yield Problem("folded-command", path, message, hint)


def _swallowed_command(source: str) -> str:
    """The first line of the YAML scalar `source` that looks like a command but is joined to another."""
    tokens = _TOKEN.findall(_with_joints(source))
    command = _Command()
    for index, token in enumerate(tokens):
        if token.startswith("#"):
            hidden = [line for line in token.split(_JOINT)[1:] if not line.lstrip().startswith("#")]
            if hidden:
                return str(hidden[0]).strip()
        elif token == _JOINT:
            line = " ".join(tokens[index + 1 : index + 12]).partition(_JOINT)[0].strip()
            if command.ends_before(line.split()):
                return line
        elif token[0] in ";&|({\n" and token != "{}":
            command = _Command()
        else:
            command.add(token)
    return ""


def _with_joints(source: str) -> str:
    """The scalar's value, with a mark at each line break that YAML turns into a space."""
    lines = [line.rstrip() for line in source.rstrip().split("\n")]
    is_block = bool(re.match(r"(?:[&!]\S*\s+)*>", source))
    for index, line in enumerate(lines[:-1]):
        if line and not line.endswith("\\"):
            lines[index] += _JOINT
    if is_block:
        lines[0] = ">"  # without its comment, and an indentation that counts from a key that is not here
    try:
        value, _ = parse("- " + "\n ".join(lines))
    except YamlError:
        return ""
    return str(value[0]).replace(f"{_JOINT}\n", "\n")


class _Command:
    """What has been read so far of one simple command."""

    def __init__(self) -> None:
        self.first = ""
        self.program = ""  # empty while a launcher still waits for it
        self.last = ""
        self.seen: set[str] = set()
        self.has_arguments = False
        self.takes_names = False
        self.in_container = False

    def add(self, word: str) -> None:
        name = posixpath.basename(word)
        self.takes_names = self.takes_names or word in _TAKES_NAMES
        if name in _LAUNCHERS and self._may_launch(name):
            self.in_container = self.first in ("docker", "podman", "docker-compose", "kubectl")
            self.program = ""
        elif self.program:
            self.has_arguments = True
        elif self._is_program(word):
            self.program = name
            self.has_arguments = False
        if word not in _KEYWORDS and not _ASSIGNMENT.match(word):
            self.first = self.first or name
        self.last = word
        self.seen.add(word)

    def _may_launch(self, name: str) -> bool:
        if name in ("run", "exec", "dlx"):
            return self.program in _PROGRAMS and self.program not in _RUN_IS_COMPLETE
        return not self.program

    def _is_program(self, word: str) -> bool:
        if word in _KEYWORDS or word[0] in "-0123456789" or _ASSIGNMENT.match(word):
            return False
        if self.in_container:  # options, their values and the image come first
            return word in _PROGRAMS
        return not self.last.startswith("-") or (word in _PROGRAMS and self.last != "--with")

    def ends_before(self, line: list[str]) -> bool:
        """Whether the words of the next line begin another command."""
        while line and _ASSIGNMENT.match(line[0]):
            line = line[1:]
        if not line or line[0][0] in "-'\"$;&|<>)":
            return False
        if self.takes_names:
            return self._ends_list_of_names(line)
        if line[0] == self.first and len(line) > 1:
            return True
        if not self.program or self.last in _AWAITS_VALUE or self.last[-1] in "<>\\":
            return False
        if line[0] in _PROGRAMS:
            return self.has_arguments or self.program not in _SUBCOMMAND_FIRST
        return self._is_script(line[0]) or self._is_unknown_program(line)

    def _ends_list_of_names(self, line: list[str]) -> bool:
        """`pip install` may well be followed by `pytest`, as a package or as a command."""
        if line[0] not in _PROGRAMS:
            return self._is_script(line[0])
        if line[0] in self.seen:
            return len(line) == 1 or line[0] != self.first or line[1] in _VERBS | _TAKES_NAMES
        is_complete = "." in self.last or (self.last == "install" and self.program in _SUBCOMMAND_FIRST)
        return is_complete or _has_option_or_verb(line)

    def _is_script(self, word: str) -> bool:
        if self.program == "shellcheck" or (self.program in _READS_SCRIPTS and not self.has_arguments):
            return False
        if word.removeprefix("./") in _FOLDERS:
            return False
        return bool(_SHELL_SCRIPT.fullmatch(word) or _LOCAL_PROGRAM.fullmatch(word))

    def _is_unknown_program(self, line: list[str]) -> bool:
        if not self.has_arguments or self.program in _TASK_RUNNERS or self.last.startswith("-"):
            return False
        is_name = re.fullmatch(r"[a-z][\w-]*", line[0]) and line[0] not in _VERBS | _FOLDERS
        return bool(is_name) and self.last not in _VERBS and _has_option_or_verb(line)


def _has_option_or_verb(line: list[str]) -> bool:
    return len(line) > 1 and (line[1].startswith("-") or line[1] in _VERBS)
