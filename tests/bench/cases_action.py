"""The action: its cold install, which needs a package index, and its verdict on a pull request."""

import json
import shutil
import sys

from tests.bench.harness import Command, Row
from tests.github.forge import Cache, pull_request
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
    repo.criterion("tests", "command: 'true'")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("src/app.py", "x = 2\n")
    repo.commit()
    yield Row("the action reuses a result, once fetched", action(pull_request(repo), folder), target=1.5)


def action(job, folder):
    """The gate's step, after one run that filled the cache."""
    job.run(cache=Cache(folder / "cache"))
    (folder / "event.json").write_text(json.dumps(job.payload))
    variables = {"GITHUB_EVENT_NAME": job.name, "GITHUB_EVENT_PATH": str(folder / "event.json")}
    variables |= {"GITHUB_SHA": job.workspace.git("rev-parse", "HEAD"), "RUNNER_TEMP": str(folder)}
    return Command([GK, "action"], job.workspace.path, env=variables | {"GK_CACHE": ".git/gk-cache"})
