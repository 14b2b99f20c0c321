"""Reinstalling, upgrading from 0.1 and uninstalling lose nothing of the user's."""

import json
from pathlib import Path

import pytest
import yaml

from gkgate.git.repository import open_repository
from gkgate.hooks.install import hook_problems
from tests.hooks.clones import EVENTS, WITHOUT_GK, Clone, note, once_each


@pytest.fixture
def clone(repo):
    return Clone(repo)


def install_as_version_1(clone, folder):
    for event in EVENTS:
        hook = clone.path / folder / event
        if hook.exists():
            hook.rename(f"{hook}.before-gk")
        clone.write(hook, (Path(__file__).parent / "v1" / event).read_text()).chmod(0o755)
    clone.record_gk()


def append_lines(clone, folder):
    for event in EVENTS:
        clone.write(f"{folder}/{event}", clone.read(f"{folder}/{event}") + note("added", event) + "\n")


def without_gk(ran):
    return [line for line in ran if not line.startswith("gk")]


@pytest.mark.parametrize("version", [1, 2])
def test_an_added_line_outlives_reinstalling_and_uninstalling(clone, version):
    for event in EVENTS:
        clone.hook(f".git/hooks/{event}")
    install_as_version_1(clone, ".git/hooks") if version == 1 else clone.install_gk()
    append_lines(clone, ".git/hooks")
    for _ in range(2):
        clone.install_gk()
        assert clone.commit_and_push() == once_each("mine", "added")
        clone.gk("hooks", "uninstall")
        assert clone.commit_and_push() == without_gk(once_each("mine", "added"))


def test_an_added_line_gets_gits_input(clone):
    clone.install_gk()
    clone.write(".git/hooks/pre-push", clone.read(".git/hooks/pre-push") + "cut -d' ' -f1 >> ../ran\n")
    assert "refs/heads/main" in clone.commit_and_push()


def test_an_edit_among_gks_own_lines_is_kept(clone):
    clone.install_gk()
    edited = clone.read(".git/hooks/pre-commit").replace("gk_hook commit", "make lint\ngk_hook commit")
    clone.write(".git/hooks/pre-commit", edited)
    assert "kept as it is" in clone.install_gk()
    assert "pre-commit.edited" in clone.gk("hooks", "uninstall")
    assert clone.read(".git/hooks/pre-commit.edited") == edited


def test_version_1_in_huskys_folder_is_upgraded(clone, monkeypatch):
    clone.git("config", "core.hooksPath", ".husky")  # as up to husky 8
    for event in EVENTS:
        clone.hook(f".husky/{event}")
    install_as_version_1(clone, ".husky")
    append_lines(clone, ".husky")
    assert hook_problems(open_repository(clone.path)) == []
    clone.install_gk()
    assert not list(clone.path.glob(".husky/*.before-gk"))
    assert clone.commit_and_push() == once_each("mine", "added")
    clone.git("config", "--remove-section", "gk")
    monkeypatch.setenv("PATH", WITHOUT_GK)
    assert clone.commit_and_push() == without_gk(once_each("mine", "added"))


@pytest.mark.parametrize("pre_commit_comes", ["before", "after", "before and after"])
def test_version_1_beside_pre_commit_and_lfs_is_mended(clone, pre_commit_comes):
    clone.use_lfs()
    clone.git("lfs", "install", "--local")
    clone.use_pre_commit()
    if "before" in pre_commit_comes:
        clone.do("pre-commit", "install")
    install_as_version_1(clone, ".git/hooks")
    if "after" in pre_commit_comes:
        clone.do("pre-commit", "install")
    clone.install_gk()
    assert clone.commit_and_push() == once_each("pre-commit")


def test_lfs_objects_are_uploaded_when_lfs_comes_second(clone):
    clone.install_gk()
    clone.use_lfs()
    assert clone.commit_and_push() == once_each()
    clone.gk("hooks", "uninstall")
    assert "git lfs pre-push" in clone.read(".git/hooks/pre-push")


def test_a_committed_hook_stops_only_a_clone_that_installed_gk(clone, monkeypatch):
    clone.git("config", "core.hooksPath", ".githooks")
    clone.install_gk()
    clone.git("config", "gk.program", "/moved/gk")
    clone.write("../bin/gk", "#!/bin/sh\necho another program called gk; exit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{clone.path.parent}/bin:{WITHOUT_GK}")
    assert "gk is not on PATH" in clone.run("git", "commit", "--allow-empty", "-m", "x").stderr
    clone.git("config", "--remove-section", "gk")
    assert clone.commit_and_push() == []


def test_a_hook_that_replaced_gks_is_noticed_and_not_lost(clone):
    clone.hook(".git/hooks/pre-push", "first")
    clone.install_gk()
    clone.hook(".git/hooks/pre-push", "second")
    (problem,) = hook_problems(open_repository(clone.path))
    assert "pre-push hook will not run" in problem.message
    assert "HOOK_CONFLICT" in clone.gk("hooks", "install", code=1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lefthook.yml", "# ours\npre-commit:\n  jobs:\n    - run: x # ours\n"),
        ("lefthook.yml", "\ufeffpre-commit:\r\n  parallel: true\r\n"),
        (".lefthook.toml", "# ours\n[pre-commit]\nparallel = true\n"),
        ("package.json", '{\n\t"files": ["é"],\n\t"simple-git-hooks": {\n\t\t"pre-commit": "x"\n\t}\n}\n'),
        (".simple-git-hooks.json", '{\r\n  "pre-commit": "x"\r\n}\r\n'),
    ],
)
def test_a_managers_settings_come_back_as_they_were(clone, name, text):
    file = clone.write(name, text)
    clone.install_gk()
    registered = file.read_bytes()
    assert b"gk" in registered
    if name.endswith(".json"):
        assert "pre-push" in str(json.loads(registered))
    elif name.endswith(".yml"):
        assert yaml.safe_load(registered)["pre-push"]["scripts"]["gk.sh"]["use_stdin"] is True
    clone.install_gk()
    assert file.read_bytes() == registered
    clone.gk("hooks", "uninstall")
    assert file.read_bytes() == text.encode()
    assert clone.git("status", "--porcelain") == f"?? {name}"


def test_broken_settings_are_named_and_nothing_is_written(clone):
    clone.write("lefthook.yml", "pre-commit: [")
    assert "lefthook.yml cannot be read" in clone.gk("hooks", "install", code=1)
    assert not (clone.path / ".lefthook").exists()


def test_doctor_says_whether_the_hooks_would_run(clone):
    def hooks():
        checks = clone.json("doctor")["checks"]
        return [(check["status"], check["message"]) for check in checks if check["subject"] == "hooks"]

    assert hooks() == [("ok", "the hooks are not installed in this clone")]
    clone.install_gk()
    assert hooks() == [("ok", "each commit and push reaches gk")]
    (clone.path / ".git/hooks/pre-push").chmod(0o644)
    assert hooks() == [("warning", "gk's pre-push hook will not run: its file is not executable")]
    clone.install_gk()
    assert hooks()[0][0] == "ok"
    clone.git("config", "core.hooksPath", "elsewhere")
    assert "bypassed" in hooks()[0][1]
    install_as_version_1(clone, "elsewhere")
    clone.write(".git/lfs/objects/ab/cd", "")
    assert "LFS objects behind" in hooks()[0][1]


def test_doctor_names_the_events_that_the_gates_workflow_lacks(repo):
    def warnings():
        return [check["message"] for check in repo.json("doctor")["checks"] if check["subject"] == "workflow"]

    workflow = "on: {pull_request: {types: [%s]}}\njobs: {gate: {steps: [{uses: team/gkgate@v1}]}}\n"
    repo.write(".github/workflows/gk.yml", workflow % "opened, labeled")
    assert warnings() == ["gk.yml does not run when a pull request is edited, unlabeled"]
    repo.write(".github/workflows/gk.yml", workflow % "opened, edited, labeled, unlabeled")
    assert warnings() == []
