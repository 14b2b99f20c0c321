"""What a change did to one command's harness, and the mixes of the two sides that undo it."""

import os
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from gkgate.git.diffs import changed_lines, content_of, text_in
from gkgate.git.process import split_paths, try_git
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import TREE, Entry
from gkgate.harness import conventions, hints
from gkgate.harness.invocation import Invocation

Restored = dict[str, Entry | None]  # by path: what takes the change's file's place; None removes it

_PROSE = (".md", ".rst", ".txt")
_COVERAGE_SETTING = re.compile(
    "cov|fail.under|threshold|omit|branches|lines|statements|functions", re.IGNORECASE
)
_TEST_FILES = Scope(conventions.TEST_FILES)
_TEST_SUPPORT = Scope(conventions.TEST_SUPPORT)
_BUILD_FILES = Scope(conventions.BUILD_FILES)
_RUNNER_NAMES = Scope(conventions.RUNNER_NAMES)
_SOUNDS_LIKE_TESTS = re.compile("test|spec|check|case|verify|accept|integration", re.IGNORECASE)


class Alteration:
    """`changed` are the files in the key's scope that differ between `base` and `change`.

    `patterns` is the criterion's own `harness`. `files_with_tests` is None if the runner named no tests.
    """

    def __init__(
        self,
        base: Snapshot,
        change: Snapshot,
        changed: Sequence[str],
        invocation: Invocation,
        patterns: Sequence[str] | None,
        files_with_tests: Collection[str] | None,
    ) -> None:
        self.base = base
        self.change = change
        self._invocation = invocation
        self._files_with_tests = files_with_tests or ()
        self.tests: list[str] = []  # test files that the change edits or deletes
        self.new_tests: list[str] = []
        self.support: list[str] = []  # helpers, fixtures and snapshots
        self.settings: Restored = {}
        self.launchers: Restored = {}  # scripts and task files that the command goes through
        self.code: set[str] = set()  # all other changed files

        self.linters = invocation.linters
        self.runs_tests = files_with_tests is not None or invocation.names_runner
        self.is_judged = self.runs_tests or bool(self.linters) or patterns is not None
        if patterns is not None:
            self._sort_by_patterns(changed, Scope(patterns))
        elif self.is_judged:
            self._sort_by_convention(changed)

    def _sort_by_patterns(self, changed: Sequence[str], harness: Scope) -> None:
        for path in changed:
            if not harness.holds(path):
                self.code.add(path)
            elif self._is_test_file(path):
                self._add_test_file(path)
            else:
                self.support.append(path)

    def _sort_by_convention(self, changed: Sequence[str]) -> None:
        tools = [*self.linters, conventions.RUNNERS] if self.runs_tests else self.linters
        own_files = [pattern for tool in tools for pattern in tool.files]
        settings = Scope(own_files)
        shared = [part for tool in tools for part in tool.parts]
        for path in changed:
            if (own_files and settings.holds(path)) or self._hides_files_from_linter(path):
                self.settings[path] = _file_in(self.base, path)
            elif self.runs_tests and self._is_test_file(path):
                self._add_test_file(path)
            elif self.runs_tests and self._is_support(path):
                self.support.append(path)
            else:
                self.code.add(path)
                self._add_shared_file(path, conventions.parts_of(path, shared))

    def _hides_files_from_linter(self, path: str) -> bool:
        """Ruff and others pass over what .gitignore names, even if git tracks it."""
        folder, name = posixpath.split(path)
        if not self.linters or name != ".gitignore":
            return False
        added = set(text_in(self.change, path).splitlines()) - set(text_in(self.base, path).splitlines())
        patterns = [line.strip() for line in added if line.strip()[:1] not in ("", "#", "!")]
        trees = self.change.repository.trees
        return bool(patterns) and Scope(patterns).matches_any(trees, trees.subtree(self.change.tree, folder))

    def _add_shared_file(self, path: str, setting_parts: list[str]) -> None:
        with_settings = self._with_base_parts(path, setting_parts)
        if with_settings != _file_in(self.change, path):
            self.settings[path] = with_settings
        launcher_parts = self._invocation.parts_of(path)
        if self._invocation.goes_through(path):
            self.launchers[path] = _file_in(self.base, path)
        elif launcher_parts and _file_in(self.base, path):  # a new package brings its own scripts
            with_both = self._with_base_parts(path, [*setting_parts, *launcher_parts])
            if with_both != with_settings:
                self.launchers[path] = with_both

    def _with_base_parts(self, path: str, parts: list[str]) -> Entry | None:
        if not parts:
            return _file_in(self.change, path)
        from gkgate.harness.shared_files import with_parts_of  # its parsers are slow to import

        old, new = content_of(self.base, path) or b"", content_of(self.change, path) or b""
        mixed = with_parts_of(path, old, new, parts)
        if mixed == new:
            return _file_in(self.change, path)
        return (b"100644", self.change.repository.add_blob(mixed)) if mixed else None

    def _is_test_file(self, path: str) -> bool:
        """By its name, or because the runner found tests in it and it is not also a source file."""
        if path not in self._files_with_tests:
            return _TEST_FILES.holds(path) and not self._is_only_named_like_a_test(path)
        if _TEST_FILES.holds(path):
            return True
        if path.endswith(_PROSE) or self._is_support(path):
            return True
        return bool(_SOUNDS_LIKE_TESTS.search(path)) and not hints.has_inline_tests(self._old_or_new(path))

    def _is_only_named_like_a_test(self, path: str) -> bool:
        """Such as a product's ab_test.py. To put the base's back would take the change out of the replay."""
        if not path.endswith(".py") or not self._files_with_tests or self._is_support(path):
            return False
        return not hints.may_hold_python_tests(self._old_or_new(path))

    def _old_or_new(self, path: str) -> str:
        return text_in(self.base, path) or text_in(self.change, path)

    def _is_support(self, path: str) -> bool:
        if not _TEST_SUPPORT.holds(path):
            return path in self._invocation.setup_files
        package, found, _ = path.partition("/test/")
        if found and self.base.entry(f"{package}/__init__.py") and not _TEST_SUPPORT.holds(f"{package}/x"):
            # A library's own tools for testing, such as django.test, are code.
            return any(_TEST_FILES.holds(name) for name in self.base.names(f"{package}/test"))
        return True

    def _add_test_file(self, path: str) -> None:
        if _file_in(self.base, path):
            self.tests.append(path)
        else:
            self.new_tests.append(path)

    @property
    def needs_replay(self) -> bool:
        return bool(self.tests) or self.reaches_all_tests

    @property
    def reaches_all_tests(self) -> bool:
        """If not, it is enough to replay the altered test files."""
        return bool(self.support or self.settings or self.launchers or self._meddling_tests)

    @cached_property
    def _meddling_tests(self) -> list[str]:
        return [
            path
            for path in (*self.tests, *self.new_tests)
            if hints.reaches_other_tests(path, text_in(self.base, path), text_in(self.change, path))
        ]

    @property
    def files(self) -> list[str]:
        """The altered files of the harness. Those that bear on all tests come first."""
        shared = [*self.launchers, *self.settings, *self.support, *self._meddling_tests]
        return list(dict.fromkeys([*shared, *self.tests]))

    @cached_property
    def may_lose_inline_tests(self) -> bool:
        """A test inside a source file cannot be put back, so only the base's own run shows that it went."""
        edited = [path for path in self.code if path.endswith(conventions.WITH_INLINE_TESTS)]
        return any(
            hints.may_lose_tests(text_in(self.base, path), text_in(self.change, path), self._runs_doctests)
            for path in edited
        )

    @cached_property
    def _runs_doctests(self) -> bool:
        settings = [text_in(self.base, name) for name in conventions.PYTEST_SETTINGS]
        if any("doctest" in text for text in (self._invocation.text, *settings)):
            return True
        return not self.code.isdisjoint(self._files_with_tests)

    @property
    def may_replace_runner(self) -> bool:
        return any(map(_RUNNER_NAMES.holds, self.code))

    @property
    def changes_build_file(self) -> bool:
        return any(map(_BUILD_FILES.holds, self.code))

    @property
    def changes_product(self) -> bool:
        return any(not path.endswith(_PROSE) for path in self.code)

    @property
    def changes_coverage_settings(self) -> bool:
        lines = (changed_lines(self.base, self.change, path) for path in (*self.settings, *self.launchers))
        is_in_file = any(_COVERAGE_SETTING.search(line.text) for of_file in lines for line in of_file)
        return is_in_file or any(re.search(r"coverage|c8rc|nycrc", path) for path in self.settings)

    @cached_property
    def tests_to_replay(self) -> list[str]:
        """The altered test files, and those that may import them."""
        if not self.base.head:
            return self.tests
        names = [posixpath.splitext(posixpath.basename(path))[0] for path in self.tests]
        words = [word for name in names for word in ("-e", name)]
        places = {_beside(path) for path in self.tests}
        found = try_git(self.base.repository.root, "grep", "-lzwF", *words, self.base.head, "--", *places)
        importers = [path.partition(":")[2] for path in split_paths(found.stdout)]
        return sorted({*self.tests, *filter(_TEST_FILES.holds, importers)})

    def with_base_harness(self, launchers: bool = True) -> Snapshot:
        """The change's code with the base's harness."""
        whole = {path: _file_in(self.base, path) for path in (*self.tests, *self.new_tests, *self.support)}
        return _mixed(self.change, whole | self.settings | (self.launchers if launchers else {}))

    def with_base_code(self) -> Snapshot:
        """The base's code with the change's tests."""
        paths = (*self.tests, *self.new_tests, *self.support)
        return _mixed(self.base, {path: _file_in(self.change, path) for path in paths})


def _beside(path: str) -> str:
    """A pathspec for the files that may import a test file: its folder of tests, or else its siblings."""
    folder = conventions.folder_of_tests(path)
    if folder:
        return f":(literal){folder}"
    return ":(glob)" + re.sub(r"[*?\[\\]", r"\\\g<0>", posixpath.join(posixpath.dirname(path), "")) + "*"


def _file_in(side: Snapshot, path: str) -> Entry | None:
    entry = side.entry(path)
    return None if entry is None or entry[0] == TREE else entry


def _mixed(snapshot: Snapshot, files: Mapping[str, Entry | None]) -> Snapshot:
    changes = {os.fsencode(path): entry for path, entry in files.items()}
    return snapshot.with_tree(snapshot.repository.trees.changed(snapshot.tree, changes))
