"""What a change did to one command's harness, and the mixes of the two sides that undo it."""

import json
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from gkgate.git.diffs import changed_lines, content_of
from gkgate.git.process import split_paths, try_git
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import TREE, Entry
from gkgate.harness import conventions
from gkgate.harness.conventions import Tool

Restored = dict[str, Entry | None]  # by path: what takes the change's file's place; None removes it

_WORD = re.compile(r"[\w./:@*-]+")
_NODE_LAUNCHERS = frozenset(("npm", "pnpm", "yarn", "bun", "turbo", "run-s", "run-p", "npm-run-all"))
_SCRIPT_SUFFIXES = ("", ".sh", ".bash")
_PROSE = (".md", ".rst", ".txt")
_COVERAGE_SETTING = re.compile(
    "cov|fail.under|threshold|omit|branches|lines|statements|functions", re.IGNORECASE
)
_TEST_FILES = Scope(conventions.TEST_FILES)
_TEST_SUPPORT = Scope(conventions.TEST_SUPPORT)
_BUILD_FILES = Scope(conventions.BUILD_FILES)
# A new test file that holds one of these decides how other files' tests run.
_STEERS_OTHERS = re.compile(rb"^func (TestMain|init)\(|^pytest_plugins\b", re.MULTILINE)
_INLINE_TEST = re.compile(
    rb"^\s*(?:#\[(?:\w+::)?(?:test|cfg\(test)|>>> |@Test\b|.*import\.meta\.vitest).*", re.M
)


class Invocation:
    """A command as the base runs it: with the scripts and task files that it goes through."""

    def __init__(self, base: Snapshot, command: str, folder: str) -> None:
        self._base = base
        self._folder = folder
        self.text = command
        self.launchers: set[str] = set()  # files and parts of files, named as in `conventions`
        pending = [command]
        while pending:
            for text in self._reached_from(pending.pop()):
                self.text += f"\n{text}"
                pending.append(text)

    def _reached_from(self, text: str) -> list[str]:
        words = _WORD.findall(re.sub(r"(?m)^\s*#.*", "", text))
        reached = self._package_scripts(words) if _NODE_LAUNCHERS.intersection(words) else []
        for word in words:
            for name in conventions.LAUNCHERS.get(posixpath.basename(word), ()):
                if self._add(name) and name.lower().endswith(("makefile", "justfile")):
                    reached.append(_recipes(self._text_of(name), words))
            if posixpath.splitext(word)[1] in _SCRIPT_SUFFIXES and ("/" in word or "." in word):
                script = self._text_of(word)
                if script and self._add(word):
                    reached.append(script)
        return reached

    def _package_scripts(self, words: list[str]) -> list[str]:
        scripts = {}
        with suppress(ValueError, AttributeError, TypeError):
            scripts = dict(json.loads(self._text_of("package.json")).get("scripts", {}))
        prefixes = tuple(word.rstrip("*") for word in words if word.endswith(":*"))
        named = [name for name in scripts if name in words or name.startswith(prefixes)]
        names = [hook + name for name in named for hook in ("pre", "", "post")]
        return [str(scripts.get(name, "")) for name in names if self._add(f"package.json:scripts.{name}")]

    def _path(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self._folder, name))

    def _text_of(self, name: str) -> str:
        content = content_of(self._base, self._path(name)) or b""
        return "" if b"\0" in content else content.decode("utf-8-sig", "replace")

    def _add(self, name: str) -> bool:
        """Whether the launcher is new to the list."""
        file, colon, part = name.partition(":")
        launcher = self._path(file) + colon + part
        is_new = launcher not in self.launchers
        self.launchers.add(launcher)
        return is_new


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
    return text


class Alteration:
    """`changed` are the files in the key's scope that differ between `base` and `change`.

    `patterns` is the criterion's own `harness`. `files_with_tests` is None if the runner named no tests.
    """

    def __init__(
        self,
        base: Snapshot,
        change: Snapshot,
        changed: Sequence[str],
        key: str,
        invocation: Invocation,
        patterns: Sequence[str] | None,
        files_with_tests: Collection[str] | None,
    ) -> None:
        self.base = base
        self.change = change
        self._files_with_tests = files_with_tests or ()
        self.tests: list[str] = []  # test files that the change edits or deletes
        self.new_tests: list[str] = []
        self.support: list[str] = []  # helpers, fixtures and snapshots
        self.settings: Restored = {}
        self.launchers: Restored = {}
        self.code: list[str] = []  # all other changed files

        linters = _linters(key, invocation.text)
        names_runner = re.search(conventions.RUNNERS.words, f"{key} {_without_paths(invocation.text)}")
        self.runs_tests = files_with_tests is not None or bool(names_runner) or patterns is not None
        self.is_judged = self.runs_tests or bool(linters)
        tools = [*linters, *([conventions.RUNNERS] if self.runs_tests else [])]
        if patterns is None:
            self._sort_by_convention(changed, tools, invocation.launchers if self.is_judged else set())
        else:
            self._sort_by_patterns(changed, Scope(patterns))

    def _sort_by_patterns(self, changed: Sequence[str], harness: Scope) -> None:
        for path in changed:
            if not harness.holds(path):
                self.code.append(path)
            elif self._is_test_file(path):
                self._add_test_file(path)
            else:
                self.support.append(path)

    def _sort_by_convention(self, changed: Sequence[str], tools: list[Tool], launchers: set[str]) -> None:
        own_files = [pattern for tool in tools for pattern in tool.files]
        is_settings = Scope(own_files).holds if own_files else lambda path: False
        shared = [part for tool in tools for part in tool.parts]
        for path in changed:
            if is_settings(path):
                self.settings[path] = self._file_in(self.base, path)
            elif self.runs_tests and self._is_test_file(path):
                self._add_test_file(path)
            elif self.runs_tests and self._is_support(path):
                self.support.append(path)
            else:
                self.code.append(path)
                self._note_shared_file(path, _parts_for(posixpath.basename(path), shared), launchers)

    def _note_shared_file(self, path: str, setting_parts: list[str], launchers: set[str]) -> None:
        launcher_parts = _parts_for(path, launchers)
        ours = self._file_in(self.change, path)
        with_settings = self._with_parts(path, setting_parts)
        if with_settings != ours:
            self.settings[path] = with_settings
        if path in launchers:
            self.launchers[path] = self._file_in(self.base, path)
        elif launcher_parts:
            with_both = self._with_parts(path, [*setting_parts, *launcher_parts])
            if with_both != with_settings:
                self.launchers[path] = with_both

    def _with_parts(self, path: str, parts: list[str]) -> Entry | None:
        ours = self._file_in(self.change, path)
        if not parts:
            return ours
        from gkgate.harness.shared_files import with_parts_of  # its parsers are slow to import

        old, new = content_of(self.base, path) or b"", content_of(self.change, path) or b""
        mixed = with_parts_of(path, old, new, parts)
        if mixed == new:
            return ours
        return (b"100644", self.change.repository.add_blob(mixed)) if mixed else None

    def _is_test_file(self, path: str) -> bool:
        return _TEST_FILES.holds(path) or (path in self._files_with_tests and self._is_support(path))

    def _is_support(self, path: str) -> bool:
        if not _TEST_SUPPORT.holds(path):
            return False
        package, found, _ = path.partition("/test/")
        if found and self.base.entry(f"{package}/__init__.py") and not _TEST_SUPPORT.holds(f"{package}/x"):
            # A library's own tools for testing, such as django.test, are code.
            return any(_TEST_FILES.holds(name) for name in self.base.names(f"{package}/test"))
        return True

    def _add_test_file(self, path: str) -> None:
        if self._file_in(self.base, path):
            self.tests.append(path)
        elif _STEERS_OTHERS.search(content_of(self.change, path) or b""):
            self.support.append(path)
        else:
            self.new_tests.append(path)

    @staticmethod
    def _file_in(side: Snapshot, path: str) -> Entry | None:
        entry = side.entry(path)
        return None if entry is None or entry[0] == TREE else entry

    @property
    def needs_replay(self) -> bool:
        return bool(self.tests or self.support or self.settings or self.launchers)

    @property
    def is_only_tests(self) -> bool:
        return not (self.support or self.settings or self.launchers)

    @property
    def files(self) -> list[str]:
        """The altered files of the harness."""
        return list(dict.fromkeys([*self.tests, *self.support, *self.settings, *self.launchers]))

    @cached_property
    def may_drop_inline_tests(self) -> bool:
        """Whether a source file has lost a line that marks a test. Such a test cannot be put back."""
        for path in self.code:
            if path.endswith((".rs", ".py", ".java", ".kt", ".ts", ".js", ".rst", ".md", ".txt")):
                before = _INLINE_TEST.findall(content_of(self.base, path) or b"")
                if before and (path in self._files_with_tests or not before[0].strip().startswith(b">>>")):
                    return True
                if before and not _INLINE_TEST.search(content_of(self.change, path) or b""):
                    return True
        return False

    @cached_property
    def code_files(self) -> frozenset[str]:
        return frozenset(self.code)

    @property
    def changes_product(self) -> bool:
        return any(not path.endswith(_PROSE) for path in self.code)

    @property
    def changes_coverage_settings(self) -> bool:
        for path in (*self.settings, *self.launchers):
            if any(
                _COVERAGE_SETTING.search(line.text) for line in changed_lines(self.base, self.change, path)
            ):
                return True
        return False

    def tests_to_replay(self) -> list[str]:
        """The altered test files, and those that may import them."""
        modules = [
            posixpath.basename(path).removesuffix(".py") for path in self.tests if path.endswith(".py")
        ]
        if not modules or not self.base.head:
            return self.tests
        words = [word for module in modules for word in ("-e", module)]
        folders = {
            f":(literal){path.partition('/')[0]}" if "/" in path else ":(glob)*.py" for path in self.tests
        }
        found = try_git(self.base.repository.root, "grep", "-lzwF", *words, self.base.head, "--", *folders)
        importers = [path.partition(":")[2] for path in split_paths(found.stdout)]
        return sorted({*self.tests, *(path for path in importers if _TEST_FILES.holds(path))})

    @property
    def changes_build_file(self) -> bool:
        return any(_BUILD_FILES.holds(path) for path in self.code)

    def with_base_harness(self, launchers: bool = True) -> Snapshot:
        """The change's code with the base's harness."""
        whole = {
            path: self._file_in(self.base, path) for path in (*self.tests, *self.new_tests, *self.support)
        }
        return _mixed(self.change, whole | self.settings | (self.launchers if launchers else {}))

    def with_base_code(self) -> Snapshot:
        """The base's code with the change's tests."""
        paths = (*self.tests, *self.new_tests, *self.support)
        return _mixed(self.base, {path: self._file_in(self.change, path) for path in paths})


def _mixed(snapshot: Snapshot, files: Mapping[str, Entry | None]) -> Snapshot:
    changes = {os.fsencode(path): entry for path, entry in files.items()}
    return snapshot.with_tree(snapshot.repository.trees.changed(snapshot.tree, changes))


def _parts_for(file: str, parts: Iterable[str]) -> list[str]:
    return [part.removeprefix(f"{file}:") for part in parts if part.startswith(f"{file}:")]


def _linters(key: str, text: str) -> list[Tool]:
    named = [tool for tool in conventions.LINTERS if re.search(rf"(?<![\w.-])({tool.words})(?![\w.-])", text)]
    runs_any = re.search(r"\b(pre-commit|prek)\b", text) or (
        not named and re.search(conventions.ANY_LINTER, f"{key}\n{text}", re.MULTILINE)
    )
    return list(conventions.LINTERS) if runs_any else named


def _without_paths(text: str) -> str:
    """Without what a linter is pointed at, so that `ruff check src tests` is not taken for a test run."""
    linter = "|".join(tool.words for tool in conventions.LINTERS)
    text = re.sub(r"(?m)^\s*#.*", "", text)
    return re.sub(rf"(?<![\w.-])({linter}|go vet|gofmt)(?![\w.-])[^\n;&|]*", "", text)
