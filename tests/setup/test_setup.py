import json
import os
import pty
import random
import re
import shutil
import subprocess
import tomllib

import pytest
import yaml

from gkgate.setup.graph_file import graph_text
from gkgate.setup.stack import FoundCommand
from tests.github.forge import pull_request
from tests.support import GK, PROJECT
from tests.tools import program

CONFIG = ".pre-commit-config.yaml"
WORKFLOW = ".github/workflows/gk.yml"
FIXER = """\
repos:
  - repo: local
    hooks:
      - {id: trim, name: trim, language: system, entry: "perl -pi -e 's/ +$//'", types: [text]}
"""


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
    inputs = yaml.safe_load(bare.read(WORKFLOW))["jobs"]["gate"]["steps"][-1].get("with", {})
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


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("prek.toml", '# ours\n[[repos]]\nrepo = "builtin"\n', r"^\.graphkit/"),
        ("prek.toml", "exclude = '^a/' # ours\nrepos = []\n", r"^a/|^\.graphkit/"),
        (
            "prek.toml",
            '# ours\nexclude = { glob = "a/**" }\nrepos = []\n',
            {"glob": ["a/**", ".graphkit/**"]},
        ),
    ],
)
def test_preks_exclude_is_extended(bare, name, text, expected):
    bare.write(name, text)
    for _ in range(2):
        bare.gk("setup", "--command", "true")
        assert tomllib.loads(bare.read(name))["exclude"] == expected
    assert "# ours" in bare.read(name)


def test_with_no_arguments_and_no_terminal(bare):
    bare.write("Makefile", "test:\n\tgrep -q x src/app.py\n")
    bare.commit()
    assert "command: make test" in bare.gk("setup", "--dry-run")
    assert bare.git("status", "--porcelain") == ""
    assert "gk." not in bare.git("config", "--list")
    assert "command: make test" in bare.gk("setup")
    assert bare.git("status", "--porcelain", "-uall").splitlines() == [f"?? {WORKFLOW}", "?? graph.yaml"]
    bare.merges("--run")


@pytest.mark.parametrize(("answer", "is_written"), [(b"n\n", False), (b"\n", True)])
def test_a_terminal_is_asked_first(bare, answer, is_written):
    bare.write("Makefile", "test:\n")
    terminal, device = pty.openpty()
    os.write(terminal, answer)
    subprocess.run([GK, "setup"], cwd=bare.path, stdin=device, stdout=device, timeout=60)
    assert b"command: make test" in os.read(terminal, 65536)
    os.close(terminal)
    os.close(device)
    assert (bare.path / "graph.yaml").exists() == is_written


def test_any_command_is_written_as_it_was_given():
    chance = random.Random(1)
    pieces = [
        "a",
        " ",
        "#",
        ": ",
        "'",
        '"',
        "\n",
        "\t",
        "\\",
        "{",
        "[",
        "- ",
        "|",
        "é",
        "\u2028",
        "true",
        "1",
    ]
    for _ in range(500):
        command = "".join(chance.choices(pieces, k=chance.randint(1, 6))).strip() or "x"
        graph = yaml.safe_load(graph_text("no", [FoundCommand("1", command)]))
        assert graph["evidence"]["criteria"]["1"]["command"] == command


def test_ignored_files_are_not_to_be_committed(bare):
    bare.write(".gitignore", ".github/\n")
    steps = bare.json("setup", "--command", "true")["next"]
    assert any(step.startswith(f"git ignores {WORKFLOW}") for step in steps)
    assert 'git add graph.yaml && git commit -m "Add the gate"' in steps


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("package.json", '{"name": "a"}', "`files` in package.json"),
        ("package.json", '{"name": "a", "files": ["dist"]}', None),
        ("package.json", '{"name": "a", "private": true}', None),
        ("pyproject.toml", '[build-system]\nbuild-backend = "hatchling.build"', "targets.sdist"),
        ("pyproject.toml", "[tool.setuptools_scm]", "prune .graphkit"),
    ],
)
def test_a_package_that_would_ship_records_is_pointed_out(bare, name, text, advice):
    bare.write(name, text)
    private_action, *packaging = bare.json("setup", "--command", "true", "--dry-run")["notes"]
    assert "Settings > Actions" in private_action
    assert [advice in note for note in packaging] == ([True] if advice else [])


def in_every_language(repo):
    repo.write("package.json", json.dumps({"packageManager": "pnpm@10.1.0", "scripts": {"test": "x"}}))
    repo.write(
        "pyproject.toml", '[project]\nrequires-python = "==3.10.*"\n[dependency-groups]\ntest = ["pytest"]'
    )
    for name in ("uv.lock", "pnpm-lock.yaml", "test_a.py", "pom.xml", "Cargo.toml"):
        repo.write(name, "")
    repo.write("go.mod", "module a\ngo 1.22\n")


@pytest.mark.skipif(not shutil.which("zizmor"), reason="needs zizmor")
@pytest.mark.parametrize(
    "options", [("--action", "team/gkgate@v1"), ("--matrix", "--action", "a/b@" + "1" * 40)]
)
def test_the_workflow_passes_zizmor(bare, options):
    in_every_language(bare)
    bare.gk("setup", *options)
    lint("zizmor", "--offline", bare.path / WORKFLOW)
    bare.gk("validate")


@pytest.mark.tools
@pytest.mark.parametrize("quotes", [(), ("--single-quote",)])
@pytest.mark.parametrize("options", [(), ("--matrix", "--command", "test 'a: b' # c")])
def test_prettier_leaves_it_alone(bare, quotes, options):
    in_every_language(bare)
    bare.gk("setup", "--action", "team/gkgate@v1", *options)
    lint(program("prettier"), "--check", *quotes, bare.path / "graph.yaml", bare.path / WORKFLOW)


def test_a_committed_hook_that_gk_moved_is_to_be_committed_too(bare):
    bare.write(".githooks/pre-commit", "#!/bin/sh\n").chmod(0o755)
    bare.commit()
    bare.git("config", "core.hooksPath", ".githooks")
    (step,) = [step for step in bare.json("setup", "--command", "true")["next"] if step.startswith("git add")]
    assert bare.run("sh", "-c", step).returncode == 0
    assert bare.git("status", "--porcelain") == ""
