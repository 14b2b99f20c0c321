import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import GIT_ENVIRONMENT, Repo, seeded


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a missing program is a failure. Only the tests for a newer git wait for their own run."""
    report = yield
    if report.skipped and os.environ.get("TESTS_MAY_NOT_SKIP") and "needs git 2." not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"this test may not be skipped here: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _sealed_off(tmp_path_factory):
    """No test sees the developer's git settings, hook variables, CI variables or home."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("GIT_", "GITHUB_", "PRE_COMMIT", "GK_", "XDG_", "SSH_")):
                patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        patch.setenv("GIT_ALLOW_PROTOCOL", "file")
        for name, value in GIT_ENVIRONMENT.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def _seed(_sealed_off, tmp_path_factory):
    return seeded(tmp_path_factory.mktemp("seed") / "repo").path


@pytest.fixture
def repo(_seed, tmp_path):
    """One commit on main: src/app.py, docs/guide.md, and a graph that requires `tests`, strictly."""
    shutil.copytree(_seed, tmp_path / "repo")
    return Repo(tmp_path / "repo")


@pytest.fixture
def folder(tmp_path):
    """An empty folder outside git."""
    (tmp_path / "plain").mkdir()
    return Repo(tmp_path / "plain")
