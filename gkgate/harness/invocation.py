"""A command as the base runs it: with the scripts and task files that it goes through."""

import json
import posixpath
import re
from collections.abc import Iterable, Sequence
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
_STARTED_PROGRAM = re.compile(r"(?:\b(?:python[\d.]*|node|tsx|ruby|uv run) +|(?<![\w.])\./)([\w./-]+)")
_RUNS_CHECKS = re.compile(r"test|lint|^(\./)?(scripts?|tools|\.?ci)/")
_STARTED_MODULE = re.compile(r"\bpython[\d.]* +-m +([\w.]+)")
_STARTS_CHECKS = re.compile(r"\b(pytest|unittest|jest|vitest|mocha|node:test|ruff|mypy|flake8|eslint)\b")
_SOURCED = re.compile(
    r"""(?m)(?:^|[;&|])[ \t]*(?:\.|source|-?include) +["']?(?:\$\(.*?\)|\$\{?\w+\}?)?["']?/?([\w./-]+)"""
)
_ENTERS_PACKAGES = re.compile(r"\b(turbo|lerna|nx|workspaces?)\b|\s(-r|-ws?|-F|--recursive|--filter)\b")
_TOOL_CALL = re.compile(
    rf"\b(?:\w*test|jest|mocha|ava|tap|node|tsx|coverage|uv|dotenv|{conventions.ANY_LINTER})\s[^\n;&|]*"
)
_FILE_OPTION = re.compile(
    r"(?:\s(?:-[cpr]|--(?:(?:cov-)?config|rcfile|ignore-path|project|require|import|env-file)[\w-]*)[ =]+"
    r"""|\s@|\$\((?:shell )?(?:cat|<) *)["']?([\w./-]+)"""
)
_ISOLATING_RUNNER = re.compile(r"\b(jest|vitest|ava|tap|borp|playwright)\b|--test\b")


class Invocation:
    """`changed` are the files that the change alters. A command for all packages is followed into theirs."""

    def __init__(
        self, base: Snapshot, key: str, command: str, folder: str, changed: Sequence[str] = ()
    ) -> None:
        self._base = base
        self._key = key
        self._changed = changed
        self.folders = [folder]  # that the command enters
        self._scripts: set[str] = set()  # by path
        self._task_files: set[str] = set()  # by name, in any folder, as in `conventions.LAUNCHERS`
        self._is_for_linting = bool(re.search(conventions.LINTING, f"{key}\n{command}", re.MULTILINE))
        texts = [command]
        for text in texts:  # the list grows as it is read
            texts += [found for found in self._reached_from(_COMMENT.sub("", text)) if found not in texts]
        self.text = _COMMENT.sub("", "\n".join(texts))
        self._words = set(_WORD.findall(self.text))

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
        rest = re.sub(_program(f"{conventions.ANY_LINTER}|go vet|gofmt") + r"[^\n;&|]*", "", self.text)
        if rest == self.text:  # it names no linter, so the key's name is worth something
            rest += f" {self._key}"
        return bool(re.search(conventions.RUNNERS.words, rest))

    @property
    def isolates_files(self) -> bool:
        """Whether a JavaScript runner keeps each test file from the others."""
        names = [name for name in self._base.names(self.folders[0]) if name.startswith("vite")]
        settings = [text for name in names for text in self._read(name).values()]
        return bool(_ISOLATING_RUNNER.search(self.text)) and "isolat" not in " ".join([self.text, *settings])

    def mentions(self, path: str) -> bool:
        """Whether the file, its module or its new folder is a word of the command."""
        names = [path, f"./{path}", path.removesuffix(".py")]
        folder = path.partition("/")[0]
        if not self._base.entry(folder):
            names.append(folder)
        return not self._words.isdisjoint(names)

    def goes_through(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        is_included = path.endswith(".mk") and "Makefile" in self._task_files
        names = (name, f"{posixpath.basename(folder)}/{name}")
        return is_included or path in self._scripts or not self._task_files.isdisjoint(names)

    @cached_property
    def option_files(self) -> set[str]:
        """The files that a runner or linter is told to take settings from, as by `--config`."""
        names = [name for call in _TOOL_CALL.finditer(self.text) for name in _FILE_OPTION.findall(call[0])]
        paths = {
            posixpath.normpath(posixpath.join(folder, name)) for folder in self.folders for name in names
        }
        return {path for path in paths if posixpath.basename(path) not in conventions.SHARED_FILES}

    def parts_of(self, path: str) -> list[str]:
        """The parts of a shared file that the command goes through, such as `scripts.test`."""
        return conventions.parts_of(path, self._task_files)

    def _reached_from(self, text: str) -> list[str]:
        self._enter(posixpath.join(self.folders[0], name) for name in _OTHER_FOLDER.findall(text))
        words = _WORD.findall(text)
        reached = self._task_texts(words) + self._script_texts(text, words)
        if _NODE_LAUNCHERS.intersection(words) or "--run" in words:
            if _ENTERS_PACKAGES.search(text):
                above = conventions.folders_above(self._changed)
                self._enter(name for name in above if self._base.entry(posixpath.join(name, "package.json")))
            reached += self._package_scripts(words)
        return reached

    def _enter(self, folders: Iterable[str]) -> None:
        self.folders = list(dict.fromkeys([*self.folders, *folders]))

    def _task_texts(self, words: list[str]) -> list[str]:
        texts = []
        for program in dict.fromkeys(map(posixpath.basename, words)):
            for name in conventions.LAUNCHERS.get(program, ()):
                self._task_files.add(name)
                file, _, part = name.partition(":")
                if file.lower().endswith(("makefile", "justfile")):
                    texts += [_recipes(text, words) for text in self._read(file).values()]
                elif program in conventions.OPAQUE_LAUNCHERS and not self._is_for_linting:
                    texts += [_part(file, text, part) for text in self._read(file).values()]
        return texts

    def _script_texts(self, text: str, words: list[str]) -> list[str]:
        names = [word for word in words if posixpath.splitext(word)[1] in _SHELL_SUFFIXES]
        names = [name for name in names if "/" in name or "." in name]
        scripts: dict[str, str] = {}
        for name in names:
            scripts |= self._read(name)
        for name in _SOURCED.findall(text):  # perhaps from the folder of the script that does so
            beside = [posixpath.join(posixpath.dirname(script), name) for script in self._scripts]
            scripts |= self._read(name) | self._texts(beside)
        modules = [name.replace(".", "/") + ".py" for name in _STARTED_MODULE.findall(text)]
        for name in (*_STARTED_PROGRAM.findall(text), *modules):
            scripts |= {path: code for path, code in self._read(name).items() if _runs_checks(name, code)}
        self._scripts.update(scripts)
        return list(scripts.values())

    def _package_scripts(self, words: list[str]) -> list[str]:
        texts = []
        prefixes = tuple(word.rstrip("*") for word in words if word.endswith(":*"))
        for manifest in self._read("package.json").values() or ["{}"]:
            scripts: dict[str, object] = {}
            with suppress(ValueError, AttributeError, TypeError):
                scripts |= json.loads(manifest).get("scripts", {})
            named = [*words, *(name for name in scripts if name.startswith(prefixes))]
            if "t" in words:  # npm's short form
                named.append("test")
            names = [hook + name for name in named for hook in ("pre", "", "post")]
            self._task_files.update(f"package.json:scripts.{name}" for name in names)
            texts += [str(scripts[name]) for name in names if name in scripts]
        return texts

    def _read(self, name: str) -> dict[str, str]:
        """By path: the base's files of that name, in the folders that the command enters."""
        return self._texts(posixpath.join(folder, name) for folder in self.folders)

    def _texts(self, paths: Iterable[str]) -> dict[str, str]:
        texts = {path: text_in(self._base, path) for path in map(posixpath.normpath, paths)}
        return {path: text for path, text in texts.items() if text}


def _runs_checks(name: str, code: str) -> bool:
    """A program that is not a shell script may be the product itself."""
    if _RUNS_CHECKS.search(name):
        return True
    return bool(_STARTS_CHECKS.search(_COMMENT.sub("", code))) and not re.search(r"def test|>>> ", code)


def _part(name: str, text: str, part: str) -> str:
    if not part:
        return text
    from gkgate.harness.shared_files import with_parts_of  # its parsers are slow to import

    return with_parts_of(name, text.encode(), b"", [part]).decode()


def _program(names: str) -> str:
    return rf"(?<![\w.-])({names})(?![\w.-])"


def _recipes(task_file: str, targets: Sequence[str]) -> str:
    """The recipes of those targets and of what they need. Other targets say nothing of this key."""
    rules = re.findall(r"(?m)^([\w. -]+):(?!=)(.*(?:\n[ \t].*)*)", task_file)
    wanted = [target for target in targets if any(target in names.split() for names, _ in rules)]
    if not wanted:
        return task_file
    text = "".join(re.findall(r"(?m)^-?include .*\n", task_file))
    for target in wanted:  # the list grows as it is read
        for names, recipe in rules:
            if target in names.split():
                text += f"{recipe}\n"
                needed = [recipe.partition("\n")[0], *re.findall(r"\b(?:MAKE|make|just)\b(.*)", recipe)]
                wanted += [word for word in " ".join(needed).split() if word not in wanted]
    variables = dict(re.findall(r"(?m)^(\w+) *[:?]?= *(.*)", task_file))
    return re.sub(r"\$[({](\w+)[)}]", lambda used: variables.get(used[1], used[0]), text)
