import pytest

from tests.execute.stage import Stage


@pytest.fixture
def stage(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    stage = Stage(repo, tmp_path / "agent")
    yield stage
    stage.end_processes()
