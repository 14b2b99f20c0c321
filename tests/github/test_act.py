"""The real action.yml and workflows in act's host mode, offline, with act's cache server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gkgate.setup.workflow_file import pinned
from tests.github.forge import pull_request
from tests.support import OUTER_ENVIRONMENT, PROJECT
from tests.tools import NODE_MODULES, program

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
# actions/cache is not to be had offline. The library that it is made of is.
CACHE = """
name: cache
description: stand-in
inputs: {path: {description: path}, key: {description: key}, restore-keys: {description: keys}}
runs: {using: node20, main: main.js}
"""
CACHE_CALLS = {
    "restore": "restoreCache([INPUT_PATH], INPUT_KEY, [process.env['INPUT_RESTORE-KEYS']])",
    "save": "saveCache([INPUT_PATH], INPUT_KEY)",
}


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
    for name, call in CACHE_CALLS.items():
        (folder / "cache" / name).mkdir(parents=True)
        (folder / "cache" / name / "action.yml").write_text(CACHE)
        library = json.dumps(str(NODE_MODULES / "@actions/cache"))
        script = f"const {{ INPUT_PATH, INPUT_KEY }} = process.env;\nrequire({library}).{call};\n"
        (folder / "cache" / name / "main.js").write_text(script)
    return folder


def act(job, offline, scratch):
    (scratch / "home").mkdir(exist_ok=True)
    shutil.rmtree(scratch / "artifacts", ignore_errors=True)
    (scratch / "event.json").write_text(json.dumps(job.payload))
    variables = {
        "GITHUB_API_URL": "http://127.0.0.1:8099",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": offline / "wheels",
        "STORE": scratch / "artifacts",
    }
    actions = {
        "team/gkgate@v1": "action",
        "actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae": "cache",
        pinned("actions/upload-artifact@v7").split()[0]: "upload",
        pinned("actions/download-artifact@v8").split()[0]: "download",
    }
    command = [
        *("unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])),
        *(sys.executable, "-c", DRIVER, scratch / "comments.json", job.workspace.path),
        *(program("act"), job.name, "-P", "ubuntu-latest=-self-hosted", "-e", scratch / "event.json"),
        *("-s", "GITHUB_TOKEN=dummy", "--action-offline-mode"),
        *("--cache-server-addr", "127.0.0.1", "--cache-server-path", scratch / "cache"),
        *(f"--env={name}={value}" for name, value in variables.items()),
        *(f"--local-repository={name}={offline / folder}" for name, folder in actions.items()),
    ]
    programs = (Path(sys.base_prefix, "bin"), Path(shutil.which("node")).parent)
    environment = {
        "PATH": ":".join([*map(str, programs), "/usr/bin:/bin:/usr/sbin:/sbin"]),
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
    assert "run by CI" in comments[0]["body"]
    if word == "MERGE":
        status, log, comments = act(pull_request(repo), offline, tmp_path)
        assert (status, "running tests" in log, "reused from CI" in comments[0]["body"]) == (
            0,
            False,
            True,
        ), log
