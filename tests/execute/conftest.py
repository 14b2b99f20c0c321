import json

import pytest

from gkgate.execute.transcript import AttemptFacts
from gkgate.formats.schema import load_schema
from tests.execute.stage import Stage
from tests.run.stored import check_ledgers


@pytest.fixture
def stage(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    stage = Stage(repo, tmp_path / "agent")
    yield stage
    stage.end_processes()
    # Whatever the test had gk write must fit the schemas and the types.
    for folder in tmp_path.glob("state/gkgate/*/*"):
        check_ledgers(folder / "run/.graphkit/runs")
        for file in folder.glob("attempts/*/attempt.json"):
            facts = json.loads(file.read_bytes())
            load_schema("attempt").validator.validate(facts)
            assert facts.keys() <= AttemptFacts.__annotations__.keys()
