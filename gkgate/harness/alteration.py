"""What a change did to one command's harness, and the mixes of the two sides that undo it."""

import copy
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from gkgate.base.errors import GkError
from gkgate.git.diffs import changed_lines, content_of, text_in
from gkgate.git.process import split_paths, try_git
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import TREE, Entry
from gkgate.harness import conventions, hints
from gkgate.harness.conditions import lists_tests_from_elsewhere
from gkgate.harness.helpers import may_be_helper
from gkgate.harness.invocation import Invocation
from gkgate.harness.loaded_files import loaded_files, may_be_product

Restored = dict[str, Entry | None]  # by path: what takes the change's file's place; None removes it

_COVERAGE_SETTING = re.compile(
    "cov|fail.under|threshold|omit|branches|lines|statements|functions", re.IGNORECASE
)
_TEST_FILES = Scope(conventions.TEST_FILES)
_TEST_SUPPORT = Scope(conventions.TEST_SUPPORT)
_RUNNER_SETTINGS = Scope([*conventions.RUNNERS.files, "vite.config.*"])
_INERT = Scope(conventions.INERT)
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
        self._loaded: set[str] = set()  # the files that the command or its settings have a tool load

        self.linters = invocation.linters
        self.runs_tests = files_with_tests is not None or invocation.names_runner
        self._is_by_convention = patterns is None
        self.is_judged = self.runs_tests or bool(self.linters) or patterns is not None
        if patterns is not None:
            self._sort_by_patterns(changed, Scope(patterns))
        elif self.is_judged:
            self._sort_by_convention(changed)
        for old, new in self._moved_folders():
            self._leave_where_moved(old, new)

    def _sort_by_patterns(self, changed: Sequence[str], harness: Scope) -> None:
        for path in changed:
            if not harness.holds(path):
                self.code.add(path)
            elif self._is_test_file(path):
                self._add_test_file(path)
            else:
                self.support.append(path)

    def _sort_by_convention(self, changed: Sequence[str]) -> None:
        if self.runs_tests:
            tools = [*self.linters, conventions.RUNNERS]
        else:
            tools = self.linters
        own_files = Scope([pattern for tool in tools for pattern in tool.files] or ["!*"])
        shared = [part for tool in tools for part in tool.parts]

        def is_settings(path: str) -> bool:
            is_vites = self._invocation.goes_through(path) and "vite.config" in path
            return own_files.holds(path) or path in self._invocation.option_files or is_vites

        folders = {*conventions.folders_above(changed), *self._invocation.folders}
        folders.update(map(posixpath.dirname, self._invocation.option_files))
        self._loaded = loaded_files(self.base, folders, is_settings, shared) | self._invocation.option_files
        for path in changed:
            if own_files.holds(path) or self._hides_files_from_linter(path):
                self.settings[path] = _file_in(self.base, path)
            elif self.runs_tests and self._is_test_file(path):
                self._add_test_file(path)
            elif self.runs_tests and self._is_support(path):
                self.support.append(path)
            elif path in self._loaded and not may_be_product(path):
                self.settings[path] = _file_in(self.base, path)
            else:
                self.code.add(path)
                self._add_shared_file(path, conventions.parts_of(path, shared))

    def _moved_folders(self) -> set[tuple[str, str]]:
        """From where and to where a test file has moved unchanged."""
        arrived = {(posixpath.basename(path), self.change.entry(path)): path for path in self.new_tests}
        moves = set()
        for path in self.tests:
            twin = arrived.get((posixpath.basename(path), self.base.entry(path)))
            if twin and not self.change.entry(path):
                shared = len(posixpath.commonpath([path[::-1], twin[::-1]]))
                moves.add((path[:-shared], twin[:-shared]))
        return moves

    def _leave_where_moved(self, old: str, new: str) -> None:
        """Tests that moved with their code are still the base's, and would not find it from the old place."""

        def twins_of(paths: Iterable[str]) -> dict[str, str]:
            gone = [path for path in paths if path.startswith(old) and not self.change.entry(path)]
            return {path: new + path.removeprefix(old) for path in gone}

        twins = twins_of([*self.tests, *self.support])
        if not any(map(self.change.entry, twins_of(self.code).values())):
            return
        if any(self.base.entry(path) != self.change.entry(twin) for path, twin in twins.items()):
            return
        if any(twin not in self._files_with_tests for twin in twins_of(self.tests).values()):
            return
        moved = {*twins, *twins.values()}
        self.code |= moved
        for paths in (self.tests, self.new_tests, self.support):
            paths[:] = [path for path in paths if path not in moved]

    def _hides_files_from_linter(self, path: str) -> bool:
        """Ruff and others pass over what .gitignore names, even if git tracks it."""
        folder, name = posixpath.split(path)
        if not self.linters or name != ".gitignore":
            return False
        old, new = ({line.strip() for line in text.splitlines()} for text in self._texts(path))
        patterns = [line for line in new - old if line[:1] not in ("", "#", "!")]
        patterns += [line[1:] for line in old - new if line.startswith("!")]
        trees = self.change.repository.trees
        try:
            scope = Scope(patterns)
        except GkError:  # git takes patterns that a key's `paths` may not hold
            return True
        return bool(patterns) and scope.matches_any(trees, trees.subtree(self.change.tree, folder))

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

        old = content_of(self.base, path) or b""
        new = content_of(self.change, path) or b""
        mixed = with_parts_of(path, old, new, parts)
        if mixed == new:
            return _file_in(self.change, path)
        if mixed:
            return (b"100644", self.change.repository.add_blob(mixed))
        return None

    def _is_test_file(self, path: str) -> bool:
        """By its name, or because the runner found tests in it and it is not also a source file."""
        if path not in self._files_with_tests:
            if path.endswith(conventions.PROSE) and posixpath.basename(path) in self._invocation.text:
                return self._runs_doctests and hints.has_doctests(text_in(self.base, path))
            return _TEST_FILES.holds(path) and not self._is_only_named_like_a_test(path)
        if _TEST_FILES.holds(path):
            return True
        if path.endswith(conventions.PROSE) or self._is_support(path):
            return True
        old, new = self._texts(path)
        return bool(_SOUNDS_LIKE_TESTS.search(path)) and not hints.has_inline_tests(old or new)

    def _is_only_named_like_a_test(self, path: str) -> bool:
        """Such as a product's ab_test.py. To put the base's back would take the change out of the replay."""
        if not path.endswith(".py") or not self._files_with_tests or self._is_support(path):
            return False
        old, new = self._texts(path)
        if not old and hints.reaches_other_tests(path, old, new):  # the runner imports it all the same
            return False
        return not hints.may_hold_python_tests(old or new)

    def _texts(self, path: str) -> tuple[str, str]:
        return text_in(self.base, path), text_in(self.change, path)

    def _is_support(self, path: str) -> bool:
        if not self.base.in_scope(_TEST_SUPPORT, path):
            folder = conventions.FOLDER_OF_TESTS.match(path)
            return folder is not None and any(file.startswith(folder[0]) for file in self._files_with_tests)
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

    @cached_property
    def inline_tests(self) -> Restored:
        """Source files in which the change alters a test, with that test as the base has it."""
        if not self.runs_tests or not self._is_by_convention:
            return {}
        kinds: tuple[str, ...] = (".rs",)
        if self._runs_doctests:
            kinds += (".py",)
        if "vitest" in self._invocation.text:
            kinds += conventions.JAVASCRIPT
        sources = sorted(path for path in self.code if path.endswith(kinds))
        old = {path: text_in(self.base, path) for path in sources}
        if not any(map(hints.has_inline_tests, old.values())):
            return {}
        from gkgate.harness.inline_tests import with_base_tests  # most projects never need its patterns

        new = {path: text_in(self.change, path) for path in sources if _file_in(self.change, path)}
        restored: Restored = {}
        for path, text in with_base_tests(old, new).items():
            entry = _file_in(self.change, path)
            restored[path] = entry and (entry[0], self.change.repository.add_blob(text.encode()))
        return restored

    @cached_property
    def with_possible_helpers(self) -> "Alteration | None":
        """The same change, with files that may be the tests' helpers taken for such. None if it has none."""
        candidates = self.code.difference(self.launchers, self.settings)
        helpers = candidates & self._loaded
        if self.runs_tests and self._is_by_convention:
            helpers.update(path for path in candidates if may_be_helper(self.base, path, self._is_harness))
        if not helpers:
            return None
        wider = copy.copy(self)
        wider.support = [*self.support, *sorted(helpers)]
        wider.code = self.code.difference(helpers)
        return wider

    def _is_harness(self, path: str) -> bool:
        return _RUNNER_SETTINGS.holds(path) or self._is_test_file(path) or self._is_support(path)

    @property
    def needs_replay(self) -> bool:
        return bool(self.tests or self.inline_tests) or self.reaches_all_tests

    @property
    def reaches_all_tests(self) -> bool:
        """If not, it is enough to replay the altered test files."""
        return bool(self.support or self.settings or self.launchers or self._meddling_tests)

    @cached_property
    def _meddling_tests(self) -> list[str]:
        return [
            path
            for path in (*self.tests, *self.new_tests)
            if hints.reaches_other_tests(path, *self._texts(path), self._invocation.isolates_files)
        ]

    @property
    def files(self) -> list[str]:
        """The altered files of the harness. Those that bear on all tests come first."""
        shared = [*self.launchers, *self.settings, *self.support, *self._meddling_tests]
        return list(dict.fromkeys([*shared, *self.tests, *self.inline_tests]))

    @cached_property
    def may_lose_inline_tests(self) -> bool:
        """Not every test inside a source file can be put back. Only the base's own run shows that it went."""
        edited = [path for path in self.code if path.endswith(conventions.WITH_INLINE_TESTS)]
        return any(hints.may_lose_tests(*self._texts(path), self._runs_doctests) for path in edited)

    @property
    def _runs_doctests(self) -> bool:
        settings = [text_in(self.base, name) for name in conventions.PYTEST_SETTINGS]
        if any("doctest" in text for text in (self._invocation.text, *settings)):
            return True
        return not self.code.isdisjoint(self._files_with_tests)

    @cached_property
    def steering_files(self) -> list[str]:
        """Product files that may stand in for the runner, or have a say in which tests it finds."""
        readable = [path for path in self.code if path.endswith((".py", ".toml", ".cfg", "go.mod"))]
        steering = {path for path in readable if hints.may_steer_runner(path, *self._texts(path))}
        if not self._files_with_tests:  # as a new file `check` makes `make check` do nothing
            new = [path for path in self.code if not self.base.entry(path)]
            steering.update(filter(self._invocation.mentions, new))
        return sorted(steering.union(filter(_RUNNER_NAMES.holds, self.code)))

    @cached_property
    def tests_that_may_vanish(self) -> set[str]:
        """The base's test files in which the changed product may decide what tests there are."""
        if not self.changes_product:
            return set()
        folders = {posixpath.dirname(file) for file in self._files_with_tests if file}
        beside = set(self.base.paths_in(folders))
        files = {path for path in beside if path in self._files_with_tests or _TEST_FILES.holds(path)}
        found = {path for path in files if lists_tests_from_elsewhere(text_in(self.base, path))}
        for folder in conventions.folders_above(files):
            conftest = posixpath.join(folder, "conftest.py")
            if lists_tests_from_elsewhere(text_in(self.base, conftest)):
                found.update(path for path in files if path.startswith(posixpath.join(folder, "")))
        return found

    @property
    def unmakes_package(self) -> bool:
        """unittest does not look for tests below a folder that has no `__init__.py`."""
        return any(path.endswith("/__init__.py") and not self.change.entry(path) for path in self.code)

    @property
    def changes_build_file(self) -> bool:
        return any(map(_BUILD_FILES.holds, self.code))

    @property
    def changes_product(self) -> bool:
        return any(not path.endswith(conventions.PROSE) and not _INERT.holds(path) for path in self.code)

    @property
    def may_skip_tests(self) -> bool:
        return self.needs_replay or bool(self.new_tests) or not all(map(_INERT.holds, self.code))

    @property
    def leaves_product_alone(self) -> bool:
        from gkgate.harness import retooling  # its parsers are slow to import

        return retooling.leaves_product_alone(self.base, self.change, self.code)

    @property
    def changes_coverage_settings(self) -> bool:
        lines = (changed_lines(self.base, self.change, path) for path in (*self.settings, *self.launchers))
        is_in_file = any(_COVERAGE_SETTING.search(line.text) for of_file in lines for line in of_file)
        return is_in_file or any(re.search(r"coverage|c8rc|nycrc", path) for path in self.settings)

    @cached_property
    def tests_to_replay(self) -> list[str]:
        """The altered test files, and those that may import them."""
        if not self.base.head or not self.tests:
            return [*self.tests, *self.inline_tests]
        names = [posixpath.splitext(posixpath.basename(path))[0] for path in self.tests]
        words = [word for name in names for word in ("-e", name)]
        places = {_beside(path) for path in self.tests}
        found = try_git(self.base.repository.root, "grep", "-lzwF", *words, self.base.head, "--", *places)
        importers = [path.partition(":")[2] for path in split_paths(found.stdout)]
        return sorted({*self.tests, *self.inline_tests, *filter(_TEST_FILES.holds, importers)})

    def with_base_harness(self, launchers: bool = True) -> Snapshot:
        """The change's code with the base's harness."""
        whole = {path: _file_in(self.base, path) for path in (*self.tests, *self.new_tests, *self.support)}
        restored = whole | self.inline_tests | self.settings
        if launchers:
            restored |= self.launchers
        return _mixed(self.change, restored)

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
