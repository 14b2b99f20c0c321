"""The plug-in for pytest 7 and later. It uses the old style of hook wrapper, which every version knows."""

from __future__ import annotations

import os
import sys
from typing import Any, Generator, NamedTuple  # noqa: UP035

import pluggy

from .event_recorder import Recorder, Request, describe, raised_at, start_recording

hook = pluggy.HookimplMarker("pytest")
_NO_TESTS_COLLECTED = 5


def install(config_module: Any) -> None:
    """Join each run without `-p` or PYTEST_PLUGINS, which fail the run if the plug-in cannot be imported."""
    manager = getattr(config_module, "PytestPluginManager", None)
    version = getattr(sys.modules.get("_pytest._version"), "version_tuple", (0,))
    if manager is None or not hasattr(manager, "consider_env") or version[0] < 7:
        return
    consider_env = manager.consider_env

    def consider_env_and_join(self: Any) -> None:
        consider_env(self)
        self.register(_Starter())

    manager.consider_env = consider_env_and_join


class _Starter:
    """Decides what this run is: the command's own, an xdist worker of it, or one inside a test."""

    @hook(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        options = vars(early_config.known_args_namespace)
        recorder = None
        if not any(options.get(name) for name in ("help", "version", "markers", "cacheshow")):
            recorder = start_recording("pytest")
        if recorder is None:
            yield
            return
        reporter = _Reporter(early_config, recorder)
        early_config.add_cleanup(reporter.close)
        early_config.pluginmanager.register(reporter)
        early_config.pluginmanager.register(_Witness(recorder.request))
        outcome = yield
        if outcome.excinfo and hasattr(outcome.excinfo[1], "path"):  # a conftest.py or a plug-in's import
            error = outcome.excinfo[1]
            message = describe(error.__cause__ or error)
            if error.path:
                recorder.case(str(error.path), "", 0, "failed", message, broken=True)
            else:
                recorder.case("", "pytest's start", 0, "failed", message, broken=True)

    def pytest_configure(self, config: Any) -> None:
        folder = getattr(config, "workerinput", {}).get("gk_runners")
        if folder:
            request = Request(folder)
            request.hide()
            config.pluginmanager.register(_Witness(request))


class _Witness:
    """Works where the tests run: selects them, and sees their errors before other hooks can rewrite them."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._errors: dict[str, BaseException] = {}  # by phase: reruns log reports after all phases

    @hook(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        if self._request.keep_going:
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True

    @hook(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        if self._request.wants(str(collection_path)) or collection_path.name == "__init__.py":
            return None
        return True if collection_path.is_file() else None

    @hook(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self._request.selecting:  # files that the command names are never ignored
            items[:] = [item for item in items if self._request.wants(str(item.path))]

    @hook(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self._errors.pop("call", None)
        outcome = yield
        if outcome.excinfo:
            self._errors["call"] = outcome.excinfo[1]

    @hook(hookwrapper=True, trylast=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        if call.when == "setup":
            self._errors.clear()
        yield
        if call.excinfo:
            self._errors.setdefault(call.when, call.excinfo.value)

    @hook(tryfirst=True)  # and before the reporter's, which is registered earlier
    def pytest_runtest_logreport(self, report: Any) -> None:
        # Attributes of a report travel from an xdist worker to the main process.
        error = self._errors.pop(report.when, None)
        if error is not None:
            if report.passed:
                report.gk_hidden_error = describe(error)
            elif report.skipped:
                report.gk_skipped_at = raised_at(error)


class _Verdict(NamedTuple):
    outcome: str
    message: str = ""
    skipped_at: tuple[str, int] = ("", 0)


class _Reporter:
    """Works in the main process, and records each test once its teardown is over."""

    def __init__(self, config: Any, recorder: Recorder) -> None:
        self._config = config
        self._recorder = recorder
        self._paths: dict[str, str] = {}
        self._waiting: set[str] = set()
        self._verdicts: dict[str, _Verdict] = {}
        self._interrupted = False
        self._finished = False

    def _place(self, nodeid: str) -> tuple[str, str]:
        file, _, name = nodeid.partition("::")
        return self._paths.get(file) or os.path.join(self._config.rootpath, file), name

    @hook(hookwrapper=True)
    def pytest_sessionstart(self) -> Generator[None, Any, None]:
        request = self._recorder.request
        coverage = self._config.pluginmanager.get_plugin("_cov")
        if request.selecting and coverage:
            coverage.options.cov_fail_under = 0  # a part of the tests cannot meet the bar for all
        request.expose_plugins()  # xdist starts its workers now
        yield
        request.hide()

    @hook(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["gk_runners"] = self._recorder.request.folder

    @hook(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._waiting.update(ids)

    def pytest_collectstart(self, collector: Any) -> None:
        # The id of a file outside pytest's rootdir is not a path from there.
        self._paths[collector.nodeid.partition("::")[0]] = str(collector.path)

    @hook(tryfirst=True)
    def pytest_collection_finish(self, session: Any) -> None:
        if not self._config.option.collectonly:
            self._waiting.update(item.nodeid for item in session.items)

    @hook(tryfirst=True)
    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            path, name = self._place(report.nodeid)
            verdict = _verdict(report)
            self._recorder.case(
                path, name, 0, verdict.outcome, verdict.message, report.failed, verdict.skipped_at
            )

    @hook(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        nodeid = report.nodeid
        if report.when == "setup" or report.outcome not in ("passed", "failed", "skipped"):
            self._verdicts.pop(nodeid, None)  # a rerun starts afresh
        if report.when == "setup" and report.passed and not hasattr(report, "gk_hidden_error"):
            return  # a third of all reports, and they decide nothing
        verdict = _verdict(report)
        earlier = self._verdicts.get(nodeid)
        if _decides(report, verdict) and (earlier is None or earlier.outcome != "failed"):
            self._verdicts[nodeid] = verdict
        if report.when not in ("setup", "call"):  # the teardown, or the crash of a worker
            self._record(nodeid, report.location)

    def _record(self, nodeid: str, location: Any) -> None:
        verdict = self._verdicts.pop(nodeid, None)
        if verdict is None:
            return
        self._waiting.discard(nodeid)
        path, name = self._place(nodeid)
        line = 0
        if location[1] is not None and os.path.basename(location[0]) == os.path.basename(path):
            line = location[1] + 1
        self._recorder.case(path, name, line, verdict.outcome, verdict.message, skipped_at=verdict.skipped_at)

    def pytest_keyboard_interrupt(self) -> None:
        self._interrupted = True  # also by pytest.exit() and by errors in collection

    def pytest_internalerror(self) -> None:
        self._interrupted = True

    @hook(tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        for nodeid in list(self._verdicts):
            self._record(nodeid, ("", None))
        for nodeid in self._waiting:
            self._recorder.unrun(*self._place(nodeid))
        self._finished = not self._interrupted
        if self._recorder.request.selecting and session.exitstatus == _NO_TESTS_COLLECTED:
            session.exitstatus = 0

    def close(self) -> None:
        self._recorder.close(self._finished)


def _decides(report: Any, verdict: _Verdict) -> bool:
    """Any failure decides a test. A pass of its setup does not, nor a pass or skip of a subtest."""
    if verdict.outcome == "failed":
        return True
    if hasattr(report, "context") or report.when == "teardown":
        return False
    return verdict.outcome == "skipped" or (verdict.outcome == "passed" and report.when == "call")


def _verdict(report: Any) -> _Verdict:
    if hasattr(report, "gk_hidden_error"):
        return _Verdict("failed", f"{report.gk_hidden_error} (a hook reported it as passed)")
    if report.failed:
        return _Verdict("failed", _cause(report))
    if not report.skipped:
        return _Verdict(report.outcome)
    path, line, reason = "", 0, f"expected failure {getattr(report, 'wasxfail', '')}"
    if isinstance(report.longrepr, (tuple, list)):
        path, line, reason = report.longrepr
    raised_path, raised_line = getattr(report, "gk_skipped_at", ("", 0))
    if raised_path and not hasattr(report, "wasxfail"):
        path, line = raised_path, raised_line
    return _Verdict("skipped", reason.replace("Skipped: ", "", 1), (str(path), line or 0))


def _cause(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)
    lines = str(report.longrepr).splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E  ")]
    return "\n".join(marked or lines[-8:])
