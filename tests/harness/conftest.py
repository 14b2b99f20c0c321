import pytest

from tests.harness.projects import Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # halves the time of each run
    monkeypatch.setenv("COUNT", str(tmp_path / "count"))
    return Project(tmp_path / "project")
