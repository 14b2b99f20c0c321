"""A command as the base runs it: with the scripts and task files that it goes through."""

import json
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from gkgate.git.diffs import text_in
from gkgate.git.snapshot import Snapshot
from gkgate.harness import conventions
from gkgate.harness.conventions import Tool

_WORD = re.compile(r"[\w./:@*-]+")
_COMMENT = re.compile(r"(?m)^\s*#.*")
_NODE_LAUNCHERS = frozenset(("npm", "pnpm", "yarn", "bun", "turbo", "run-s", "run-p", "npm-run-all"))
_OTHER_FOLDER = re.compile(r"(?:\bcd|\s-C|--prefix|--dir|--cwd|--directory)[ =]+[\"']?([\w./-]+)")
_SHELL_SUFFIXES = ("", ".sh", ".bash")
# A program in another language may be the product itself, so its name must say that it runs checks.
_STARTED_PROGRAM = re.compile(r"(?:\b(?:python[\d.]*|node|tsx|ruby|uv run) +|(?<![\w.])\./)([\w./-]+)")
_RUNS_CHECKS = re.compile(r"test|lint|^(\./)?(scripts?|tools|\.?ci)/")
_SETUP_SETTING = re.compile(r"""(?:setupFiles\w*|globalSetup)["']?:\s*(\[[^\]]*|.*)""")
_ANY_LINTER = "|".join(tool.words for tool in conventions.LINTERS)


class Invocation:
    def __init__(self, base: Snapshot, key: str, command: str, folder: str) -> None:
        self._base = base
        self._key = key
        self._folders = [folder]
        self._scripts: set[str] = set()  # by path
        self._task_files: set[str] = set()  # by name, in any folder, as in `conventions.LAUNCHERS`
        texts = [command]
        for text in texts:  # the list grows as it is read
            texts += [found for found in self._reached_from(_COMMENT.sub("", text)) if found not in texts]
        self.text = _COMMENT.sub("", "\n".join(texts))

    @property
    def linters(self) -> list[Tool]:
        """All of them, where the command lints and does not say with what."""
        named = [tool for tool in conventions.LINTERS if re.search(_program(tool.words), self.text)]
        is_for_linting = re.search(conventions.LINTING, f"{self._key}\n{self.text}", re.MULTILINE)
        if re.search(r"\b(pre-commit|prek)\b", self.text) or (is_for_linting and not named):
            return list(conventions.LINTERS)
        return named

    @property
    def names_runner(self) -> bool:
        """What a linter is pointed at does not count, or `ruff check src tests` would be a test run."""
        rest = re.sub(_program(f"{_ANY_LINTER}|go vet|gofmt") + r"[^\n;&|]*", "", self.text)
        if rest == self.text:  # it names no linter, so the key's name is worth something
            rest += f" {self._key}"
        return bool(re.search(conventions.RUNNERS.words, rest))

    def goes_through(self, path: str) -> bool:
        is_included = path.endswith(".mk") and "Makefile" in self._task_files
        return is_included or path in self._scripts or posixpath.basename(path) in self._task_files

    @cached_property
    def setup_files(self) -> set[str]:
        """The files that the settings of a JavaScript runner have it load before the tests."""
        folder = self._folders[0]
        names = [name for name in self._base.names(folder) if name.startswith(conventions.NODE_SETTINGS)]
        settings = "\n".join(text_in(self._base, posixpath.join(folder, name)) for name in names)
        listed = " ".join(_SETUP_SETTING.findall(settings)).replace("<rootDir>", ".")
        return {posixpath.normpath(posixpath.join(folder, name)) for name in _WORD.findall(listed)}

    def parts_of(self, path: str) -> list[str]:
        """The parts of a shared file that the command goes through, such as `scripts.test`."""
        return conventions.parts_of(path, self._task_files)

    def _reached_from(self, text: str) -> list[str]:
        self._folders += [posixpath.join(self._folders[0], name) for name in _OTHER_FOLDER.findall(text)]
        words = _WORD.findall(text)
        reached = self._task_texts(words) + self._script_texts(text, words)
        if _NODE_LAUNCHERS.intersection(words):
            reached += self._package_scripts(words)
        return reached

    def _task_texts(self, words: list[str]) -> list[str]:
        names = [name for word in words for name in conventions.LAUNCHERS.get(posixpath.basename(word), ())]
        self._task_files.update(names)
        with_recipes = [name for name in names if name.lower().endswith(("makefile", "justfile"))]
        return [_recipes(text, words) for name in with_recipes for text in self._read(name).values()]

    def _script_texts(self, text: str, words: list[str]) -> list[str]:
        names = [word for word in words if posixpath.splitext(word)[1] in _SHELL_SUFFIXES]
        names = [name for name in names if "/" in name or "." in name]
        names += filter(_RUNS_CHECKS.search, _STARTED_PROGRAM.findall(text))
        scripts: dict[str, str] = {}
        for name in names:
            scripts |= self._read(name)
        self._scripts.update(scripts)
        return list(scripts.values())

    def _package_scripts(self, words: list[str]) -> list[str]:
        scripts: dict[str, object] = {}
        for manifest in self._read("package.json").values():
            with suppress(ValueError, AttributeError, TypeError):
                scripts |= json.loads(manifest).get("scripts", {})
        prefixes = tuple(word.rstrip("*") for word in words if word.endswith(":*"))
        named = [*words, *(name for name in scripts if name.startswith(prefixes))]
        names = [hook + name for name in named for hook in ("pre", "", "post")]
        self._task_files.update(f"package.json:scripts.{name}" for name in names)
        return [str(scripts[name]) for name in names if name in scripts]

    def _read(self, name: str) -> dict[str, str]:
        """By path: the base's files of that name, in the folders that the command enters."""
        paths = [posixpath.normpath(posixpath.join(folder, name)) for folder in self._folders]
        texts = {path: text_in(self._base, path) for path in paths}
        return {path: text for path, text in texts.items() if text}


def _program(names: str) -> str:
    return rf"(?<![\w.-])({names})(?![\w.-])"


def _recipes(task_file: str, targets: Sequence[str]) -> str:
    """The recipes of those targets and of what they need. Other targets say nothing of this key."""
    rules = re.findall(r"(?m)^([\w. -]+):(?!=)(.*(?:\n[ \t].*)*)", task_file)
    wanted = [target for target in targets if any(target in names.split() for names, _ in rules)]
    if not wanted:
        return task_file
    text = ""
    for target in wanted:  # the list grows as it is read
        for names, recipe in rules:
            if target in names.split():
                text += f"{recipe}\n"
                wanted += [word for word in recipe.partition("\n")[0].split() if word not in wanted]
    variables = dict(re.findall(r"(?m)^(\w+) *[:?]?= *(.*)", task_file))
    return re.sub(r"\$[({](\w+)[)}]", lambda used: variables.get(used[1], used[0]), text)
