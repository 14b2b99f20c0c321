"""The plug-in for unittest. It watches the outermost suite, so it works under any runner class."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

from .event_recorder import Recorder, describe, raised_at, start_recording

_NO_TESTS_RAN = 5  # the exit status from Python 3.12


def install(unittest: Any) -> None:
    if hasattr(unittest, "TestProgram"):  # else it is the project's own module of that name
        _watch_loading(unittest)
        _watch_running(unittest)


def _watch_loading(unittest: Any) -> None:
    create_tests = unittest.TestProgram.createTests

    def create_tests_watched(program: Any, *args: Any, **options: Any) -> None:
        """Leaves an unfinished run behind if the process ends while it imports the tests."""
        recorder = start_recording("unittest")
        try:
            create_tests(program, *args, **options)
        except BaseException:
            if recorder:
                recorder.close(finished=False)
            raise
        if recorder:
            recorder.discard()

    unittest.TestProgram.createTests = create_tests_watched


def _watch_running(unittest: Any) -> None:
    run_suite = unittest.TestSuite.run
    run_tests = unittest.TestProgram.runTests
    selecting = False

    def run_suite_watched(suite: Any, result: Any, *args: Any, **options: Any) -> Any:
        nonlocal selecting
        recorder = start_recording("unittest")
        if recorder is None:
            return run_suite(suite, result, *args, **options)
        selecting = recorder.request.selecting
        with _Watcher(recorder, suite, result):
            return run_suite(suite, result, *args, **options)

    def run_tests_allowing_none(program: Any) -> None:
        try:
            run_tests(program)
        except SystemExit as stop:
            if selecting and stop.code == _NO_TESTS_RAN and "GK_RUNNERS" in os.environ:
                stop.code = 0
            raise

    unittest.TestSuite.run = run_suite_watched
    unittest.TestProgram.runTests = run_tests_allowing_none


class _Watcher:
    """Listens to a result object for the length of one suite."""

    def __init__(self, recorder: Recorder, suite: Any, result: Any) -> None:
        self._recorder = recorder
        self._result = result
        self._patched: list[str] = []
        self._places: dict[str, tuple[str, str, int]] = {}  # by unittest's own id
        self._waiting: set[str] = set()
        self._select(suite)

    def _select(self, suite: Any) -> None:
        kept = []
        for test in suite._tests:
            if hasattr(test, "addTest") and hasattr(test, "_tests"):
                self._select(test)
            elif hasattr(test, "id"):
                place = _place(test)
                if not self._recorder.request.wants(place[0]):
                    continue
                self._places[_id(test)] = place
                self._waiting.add(_id(test))
            kept.append(test)
        if self._recorder.request.selecting:
            suite._tests = kept

    def __enter__(self) -> None:
        if self._recorder.request.keep_going:
            self._result.failfast = False
        self._listen("addSuccess", lambda test: self._record(test, "passed"))
        self._listen("addError", self._failed)
        self._listen("addFailure", self._failed)
        self._listen("addSkip", self._skipped)
        self._listen("addSubTest", self._subtest_ended)
        self._listen("addExpectedFailure", lambda test, _: self._record(test, "skipped", "expected failure"))
        self._listen("addUnexpectedSuccess", lambda test: self._record(test, "failed", "unexpected success"))

    def __exit__(self, error_type: object, *details: object) -> None:
        for name in self._patched:
            delattr(self._result, name)
        for test_id in self._waiting:
            path, name, _ = self._places[test_id]
            self._recorder.unrun(path, name)
        self._recorder.close(finished=error_type is None)

    def _listen(self, name: str, listener: Any) -> None:
        method = getattr(self._result, name, None)
        if method is None:
            return

        def listen_and_call(*args: Any, **options: Any) -> Any:
            listener(*args, *options.values())
            return method(*args, **options)

        setattr(self._result, name, listen_and_call)
        self._patched.append(name)

    def _failed(self, test: Any, error: Any) -> None:
        self._record(test, "failed", describe(error[1]))

    def _subtest_ended(self, test: Any, subtest: Any, error: Any) -> None:
        if error is not None:
            self._failed(test, error)

    def _skipped(self, test: Any, reason: str) -> None:
        error = sys.exc_info()[1]  # unittest reports a skip while it handles the exception
        place = raised_at(error) if error else ("", 0)
        # With a skipped subtest, unittest reports nothing about the test itself.
        if type(test).__name__ == "_SubTest":
            test = test.test_case
        self._record(test, "skipped", str(reason), place)

    def _record(self, test: Any, outcome: str, message: str = "", skip: tuple[str, int] = ("", 0)) -> None:
        broken = type(test).__name__ == "_FailedTest"
        if broken:
            message = message.strip().splitlines()[-1]
        for test_id in self._ids_covered_by(test):
            self._waiting.discard(test_id)
            path, name, line = self._places.get(test_id) or _place(test)
            self._recorder.case(path, name, line, outcome, message, broken, skip)

    def _ids_covered_by(self, test: Any) -> list[str]:
        """What happens in the setup of a class or module happens to each of its tests."""
        setup = re.fullmatch(r"setUp(?:Class|Module) \((.+)\)", _id(test))
        if setup:
            covered = sorted(name for name in self._waiting if name.startswith(setup.group(1) + "."))
            if covered:
                return covered
        return [_id(test)]


def _id(test: Any) -> str:
    """Test cases often keep something of their own in `id`, which hides the method."""
    kind = type(test)
    try:
        return str(kind.id(test))
    except Exception:
        return f"{kind.__module__}.{kind.__qualname__}.{getattr(test, '_testMethodName', '')}"


def _place(test: Any) -> tuple[str, str, int]:
    """The test's file, name and line."""
    kind = type(test)
    if kind.__module__ == "unittest.loader":  # stands for a module that failed or skipped on import
        path = _find_module(test._testMethodName)
        return path, "" if path else test._testMethodName, 0
    if hasattr(test, "_dt_test"):
        doctest = test._dt_test
        return os.path.abspath(doctest.filename or ""), _id(test), (doctest.lineno or 0) + 1
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not file or kind.__module__.startswith("unittest."):
        return "", _id(test), 0
    name = _id(test)
    prefix = f"{kind.__module__}.{kind.__qualname__}."
    if name.startswith(prefix):
        name = f"{kind.__qualname__}::{name[len(prefix) :]}"
    return os.path.abspath(file), name, _line(getattr(kind, getattr(test, "_testMethodName", ""), None), file)


def _line(method: Any, file: str) -> int:
    from inspect import unwrap  # unittest has loaded it

    code = getattr(unwrap(method), "__code__", None)
    return code.co_firstlineno if code and code.co_filename == file else 0


def _find_module(name: str) -> str:
    for folder in sys.path:
        stem = os.path.join(os.path.abspath(folder), *name.split("."))
        for path in (stem + ".py", os.path.join(stem, "__init__.py")):
            if os.path.isfile(path):
                return path
    return ""
