"""The real action.yml and workflows in act's host mode, offline. ACT names an act installed for this."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.github.forge import pull_request
from tests.support import OUTER_ENVIRONMENT, PROJECT

pytestmark = pytest.mark.act

# The mock must listen inside the namespace, so one process starts both it and act.
DRIVER = """
import json, subprocess, sys
from tests.github.forge import Api
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
api = Api(8099)
status = subprocess.run(sys.argv[3:], cwd=sys.argv[2]).returncode
open(sys.argv[1], "w").write(json.dumps(api.comments))
sys.exit(status)
"""
# GitHub's artifact service, as a folder.
ARTIFACTS = """
name: artifacts
description: stand-in
inputs: {path: {description: path}}
runs: {using: composite, steps: [{shell: bash, run: '%s', env: {AT: '${{ inputs.path }}'}}]}
"""


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """The action's files, and wheels for all that it installs."""
    folder = tmp_path_factory.mktemp("offline")
    for name in ("action.yml", "pyproject.toml", "README.md", "scripts", "gkgate", "schemas", "kits"):
        copy = shutil.copytree if (PROJECT / name).is_dir() else shutil.copy
        (folder / "action").mkdir(exist_ok=True)
        copy(PROJECT / name, folder / "action" / name)
    download = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "-q",
        "-d",
        folder / "wheels",
        "hatchling",
        folder / "action",
    ]
    subprocess.run(download, check=True, env=OUTER_ENVIRONMENT)
    for name, script in (
        ("upload", 'mkdir -p "$STORE"; cp -R "$AT/." "$STORE"'),
        ("download", 'cp -R "$STORE" "$AT" || true'),
    ):
        (folder / name).mkdir()
        (folder / name / "action.yml").write_text(ARTIFACTS % script)
    return folder


def act(job, offline, scratch):
    (scratch / "home").mkdir()
    (scratch / "event.json").write_text(json.dumps(job.payload))
    variables = {
        "GITHUB_API_URL": "http://127.0.0.1:8099",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": offline / "wheels",
        "STORE": scratch / "artifacts",
    }
    actions = {
        "team/gkgate@v1": "action",
        "actions/upload-artifact@v7": "upload",
        "actions/download-artifact@v8": "download",
    }
    command = [
        *("unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])),
        *(sys.executable, "-c", DRIVER, scratch / "comments.json", job.workspace.path),
        *(os.environ["ACT"], job.name, "-P", "ubuntu-latest=-self-hosted", "-e", scratch / "event.json"),
        *("-s", "GITHUB_TOKEN=dummy", "--no-cache-server", "--action-offline-mode"),
        *(f"--env={name}={value}" for name, value in variables.items()),
        *(f"--local-repository={name}={offline / folder}" for name, folder in actions.items()),
    ]
    environment = {
        "PATH": f"{Path(sys.base_prefix, 'bin')}:/usr/bin:/bin:/usr/sbin:/sbin",
        "HOME": str(scratch / "home"),
        "ACT_DISABLE_VERSION_CHECK": "1",
        "DOCKER_HOST": f"unix://{scratch}/none.sock",
    }
    done = subprocess.run(command, cwd=PROJECT, env=environment, capture_output=True, text=True, timeout=900)
    return done.returncode, done.stdout + done.stderr, json.loads((scratch / "comments.json").read_text())


@pytest.mark.parametrize("options", [(), ("--matrix",)])
@pytest.mark.parametrize(("code", "word"), [("x = 2", "MERGE"), ("broken", "BLOCK")])
def test_the_workflow_that_setup_writes(repo, offline, tmp_path, options, code, word):
    repo.git("rm", "-q", "graph.yaml")
    repo.gk("setup", "--command", "grep -q = src/app.py", "--action", "team/gkgate@v1", *options)
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("src/app.py", code)
    repo.commit()
    status, log, comments = act(pull_request(repo), offline, tmp_path)
    assert (status == 0) == (word == "MERGE"), log
    assert f"verdict={word}" in log
    assert [f"gk gate: {word}" in comment["body"] for comment in comments] == [True], log
    assert "rerun" in comments[0]["body"]
