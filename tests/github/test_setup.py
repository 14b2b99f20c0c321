import re
import shutil
import subprocess

import pytest
import yaml

from tests.github.forge import pull_request
from tests.support import PROJECT

CONFIG = ".pre-commit-config.yaml"
WORKFLOW = ".github/workflows/gk.yml"
FIXER = """\
repos:
  - repo: local
    hooks:
      - {id: trim, name: trim, language: system, entry: "perl -pi -e 's/ +$//'", types: [text]}
"""


@pytest.fixture
def bare(repo):
    repo.git("rm", "-q", "graph.yaml")
    repo.commit()
    return repo


def lint(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_from_nothing_to_gated(bare):
    said = bare.gk("setup", "--command", "grep -q 'x = [0-9]' src/app.py # a: b", cwd="src")
    assert "gk gate --run" in said
    bare.blocks()
    bare.merges("--run")
    bare.commit()
    bare.git("switch", "-qc", "topic")
    bare.write("src/app.py", "x = 2\n")  # a bot's change, with no evidence
    bare.commit()
    inputs = yaml.safe_load(bare.read(WORKFLOW))["jobs"]["gate"]["steps"][-1]["with"]
    pull_request(bare).run(**inputs)


def test_nothing_is_overwritten(repo):
    repo.write(WORKFLOW, "mine")
    graph = repo.read("graph.yaml")
    assert "add lint to evidence.required_keys" in repo.gk("setup", "--command", "true", "--key", "lint")
    assert (repo.read("graph.yaml"), repo.read(WORKFLOW)) == (graph, "mine")
    repo.commit()
    repo.gk("setup", "--command", "false", "--key", "lint")
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("options", [(), ("--matrix",)])
def test_workflows_are_valid(bare, options):
    bare.write("web app/package-lock.json", "{}")
    bare.write("web app/requirements.txt", "")
    bare.gk(
        "setup", "--command", "pytest -q", "--here", "--action", "team/gkgate@v1", *options, cwd="web app"
    )
    path = bare.path / ".github/workflows/gk-web-app.yml"
    lint("check-jsonschema", "--builtin-schema", "vendor.github-workflows", path)
    steps = [step for job in yaml.safe_load(path.read_text())["jobs"].values() for step in job["steps"]]
    assert [step["run"] for step in steps if "run" in step] == [
        "pip install -r requirements.txt pytest",
        "npm ci",
    ]
    known = yaml.safe_load((PROJECT / "action.yml").read_text())["inputs"]
    for inputs in (step["with"] for step in steps if step.get("uses") == "team/gkgate@v1"):
        assert inputs["working-directory"] == "web app"
        assert inputs.keys() <= known.keys()


def test_the_action_passes_its_linters():
    lint("check-jsonschema", "--builtin-schema", "vendor.github-actions", PROJECT / "action.yml")
    if shutil.which("zizmor"):
        lint("zizmor", "--offline", PROJECT / "action.yml")


def test_a_whitespace_fixer_leaves_artifacts_alone(bare):
    bare.write(CONFIG, FIXER)
    bare.commit()
    bare.run("pre-commit", "install")
    bare.gk("setup", "--command", "true")
    bare.graph("review")
    bare.add("review", b"trailing   \n")
    bare.commit()
    bare.merges("--rev", "HEAD")
    bare.write("src/app.py", "x = 2   \n")
    assert "files were modified" in bare.run("git", "commit", "-am", "the fixer still runs").stderr


@pytest.mark.parametrize(
    "head",
    [
        "# ours\n",
        "exclude: ^vendor/  # ours\n",
        "exclude: '^vendor/|it''s'  # ours\n",
        "exclude: |\n  (?x)^(\n    vendor/.*  # ours\n  )$\n\n",
        "\ufeff# ours\r\nexclude: ^vendor/\r\n",
    ],
)
def test_an_existing_exclude_is_extended(bare, head):
    bare.write(CONFIG, head + FIXER)
    bare.gk("setup", "--command", "true")
    text = bare.read(CONFIG)
    assert "# ours" in text
    assert text.endswith(FIXER)
    excluded = [
        path
        for path in (".graphkit/evidence/a", "vendor/a", "src/a")
        if re.search(yaml.safe_load(text)["exclude"], path)
    ]
    assert excluded == [".graphkit/evidence/a", *(["vendor/a"] if "vendor" in head else [])]
