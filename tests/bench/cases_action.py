"""The action: its cold install, which needs a package index, and its verdict on a pull request."""

import json
import shutil
import sys

from tests.bench.harness import Command, Row
from tests.github.forge import pull_request
from tests.support import GK, OUTER_ENVIRONMENT, PROJECT, seeded


def rows(folder):
    temp = folder / "temp"

    def clear():
        shutil.rmtree(temp, ignore_errors=True)
        temp.mkdir()

    runner = {
        "RUNNER_TEMP": str(temp),
        "GITHUB_ACTION_PATH": str(PROJECT),
        "GITHUB_OUTPUT": str(temp / "output"),
    }
    cold = OUTER_ENVIRONMENT | runner | {"PIP_NO_CACHE_DIR": "1"}
    install = Command(["bash", PROJECT / "scripts/install-action.sh"], before=clear, env=cold)
    empty = Command([sys.executable, "-m", "venv", temp / "venv"], before=clear)
    yield Row("the action's cold install", install, (empty,), "an empty venv", runs=3)

    repo = seeded(folder / "repo")
    repo.git("switch", "-qc", "topic")
    repo.write("src/app.py", "x = 2\n")
    repo.add()
    repo.commit()
    job = pull_request(repo)
    (folder / "event.json").write_text(json.dumps(job.payload))
    event = {"GITHUB_EVENT_NAME": job.name, "GITHUB_EVENT_PATH": str(folder / "event.json")}
    yield Row(
        "the action on a pull request, once fetched",
        Command([GK, "action"], job.workspace.path, env=runner | event),
    )
