"""The same verdict in every kind of repository that people have."""

import os
import shutil
import subprocess

import pytest

from tests.git.oracle import by_git, by_gk
from tests.support import GK, Repo, seeded

ARTIFACT = b"line one\r\nline two\n$Id$\n"


def holds_everywhere(repo, edit="src/app.py"):
    assert by_gk(repo) == by_git(repo)
    repo.add(data=ARTIFACT)
    repo.merges()
    repo.commit()
    for view in ((), ("--staged",), ("--rev", "HEAD")):
        repo.merges(*view)
    repo.clone("-c", "core.autocrlf=true").merges()
    assert repo.git("status", "--porcelain") == ""
    repo.write(edit, "edited afterwards\n")
    repo.blocks(naming=edit)


@pytest.mark.parametrize(
    "setting",
    [
        *("core.autocrlf=true", "core.autocrlf=input", "core.fileMode=false", "core.symlinks=false"),
        *("core.splitIndex=true", "core.untrackedCache=true", "index.version=4", "core.ignoreCase=true"),
        *("status.showUntrackedFiles=no", "status.relativePaths=true", "status.renames=copies"),
        *("color.ui=always", "core.quotePath=true", "diff.noprefix=true", "status.showStash=true"),
    ],
)
def test_git_settings(repo, setting):
    repo.git("config", *setting.split("="))
    repo.write("src/crlf.txt", "a\r\nb\r\n")
    repo.commit()
    repo.write("src/crlf.txt", "a\r\nc\r\n")
    repo.write("src/né w.py", "y = 1\r\n").chmod(0o755)
    (repo.path / "docs/guide.md").rename(repo.path / "docs/moved.md")
    holds_everywhere(repo)


def test_filters_and_attributes_touch_code_but_not_artifacts(repo):
    repo.git("config", "filter.up.clean", "tr a-z A-Z")
    repo.write(".gitattributes", "* text=auto eol=crlf ident\n*.txt filter=up\n")
    repo.write("notes.txt", "quiet\n")
    holds_everywhere(repo)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_lfs(repo):
    repo.git("lfs", "install", "--local")
    repo.write(".gitattributes", "*.txt filter=lfs -text\n*.json filter=lfs -text\n")
    repo.write("big.txt", "large\n" * 100)
    holds_everywhere(repo, edit="big.txt")


@pytest.mark.parametrize("rule", ["*.log\n", ".git*\n!/.gitignore\n", "*.md\n"])
def test_ignore_rules_do_not_hold_evidence_back(repo, rule):
    repo.write(".gitignore", rule)
    holds_everywhere(repo)


def test_a_file_with_an_ignored_suffix_is_stored_under_another(repo):
    repo.write(".gitignore", "*.log\n")
    repo.write("out.log", "12 passed")
    assert repo.json("evidence", "add", "out.log", "--key", "tests")["artifact"].endswith(".txt")
    repo.commit()
    repo.clone().merges()


@pytest.mark.parametrize(
    "rule", [".graphkit/", ".graphkit/evidence/", "evidence", ".graphkit/evidence/*", "**/tests/*"]
)
def test_the_users_ignore_rules_win_and_that_is_said(repo, rule):
    repo.write(".gitignore", f"{rule}\n")
    repo.commit()
    assert "CI and other clones will not see" in repo.add()
    assert "evidence" not in repo.git("status", "--porcelain", "-uall")
    repo.merges()
    repo.blocks("--rev", "HEAD")


def test_odd_file_names(repo):
    for name in ("new\nline", "tab\there", 'quo"te', "-dash", ":colon", "star*", "back\\slash", " lead"):
        repo.write(name, name)
    repo.write(os.fsdecode(b"latin\xe9"), "x")
    holds_everywhere(repo)
    repo.write("new\nline", "changed")
    repo.write(os.fsdecode(b"latin\xe9"), "changed")
    repo.blocks(naming="latin\\udce9, new\\nline")


def test_no_commit_yet(folder):
    folder.git("init", "-q")
    folder.graph()
    folder.write("src/app.py", "x = 1\n")
    folder.blocks()
    holds_everywhere(folder)


def test_a_nested_repository_without_a_commit_costs_no_verdict(repo):
    repo.add()
    repo.git("init", "-q", "scratch")
    repo.write("scratch/notes.txt", "")
    repo.merges()


def test_linked_worktree(repo):
    repo.git("worktree", "add", "-q", "-b", "topic", "../linked")
    holds_everywhere(Repo(repo.path.parent / "linked"))


def test_reftable(tmp_path):
    if subprocess.run(
        ["git", "init", "--ref-format=reftable", tmp_path / "probe"], capture_output=True
    ).returncode:
        pytest.skip("needs git 2.45")
    holds_everywhere(seeded(tmp_path / "repo", "--ref-format=reftable"))


def test_sha256_is_refused_in_one_line(tmp_path):
    said = seeded(tmp_path / "repo", "--object-format=sha256").gk("gate", code=1)
    assert said.err.count("\n") == 1
    assert "sha256" in said


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_sparse_checkout_sees_what_is_off_the_disk(repo, index):
    repo.criterion("tests", "paths: ['!/docs']")
    repo.add()
    repo.commit()
    repo.git("sparse-checkout", "set", "--cone", index, "src")
    assert not (repo.path / "criteria").exists()
    repo.merges()
    repo.write("src/app.py", "x = 2\n")
    repo.blocks(naming="src/app.py")
    assert "git add --sparse" in repo.add()
    repo.git("add", "-A", "--sparse")
    repo.git("commit", "-qm", "work")
    repo.clone().merges()


@pytest.mark.parametrize("omit", ["blob:none", "tree:0"])
def test_partial_clone(repo, omit):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.add()
    repo.commit()
    repo.write("src/app.py", "x = 2\n")
    repo.commit()
    clone = repo.clone(f"--filter={omit}")
    clone.blocks(naming="src/")
    clone.merges("--rev", "HEAD~1")


def test_project_in_a_subfolder_ignores_its_neighbours(repo):
    project = Repo(repo.path / "services/api")
    project.graph()
    project.write("main.py", "x = 1\n")
    project.add()
    repo.write("src/app.py", "x = 2\n")
    project.merges()
    repo.commit()
    repo.merges("services/api/graph.yaml", "--rev", "HEAD")
    project.write("main.py", "x = 2\n")
    repo.git("add", "-A")
    project.blocks("--staged", naming="main.py")


def test_submodule_counts_by_its_commit_and_edits_inside_are_refused(repo, tmp_path):
    repo.git("submodule", "add", "-q", seeded(tmp_path / "library").path.as_uri(), "vendor")
    repo.git("config", "diff.ignoreSubmodules", "all")
    repo.add()
    repo.commit()
    repo.clone().merges()
    inner = Repo(repo.path / "vendor")
    inner.write("src/app.py", "x = 2\n")
    assert "submodule vendor" in repo.gk("evidence", "run", "--key", "tests", "true", code=1)
    inner.commit()
    repo.blocks(naming="vendor")


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_edits_that_git_overlooks_are_refused_by_name(repo, flag):
    repo.git("update-index", flag, "src/app.py")
    repo.add()
    repo.write("src/app.py", "x = 2\n")
    assert "src/app.py" in repo.gk("evidence", "run", "--key", "tests", "true", code=1)


def test_staged_follows_the_index_that_git_is_about_to_commit(repo):
    repo.add()
    repo.commit()
    repo.write(".git/hooks/pre-commit", f"#!/bin/sh\nexec {GK} gate --staged\n").chmod(0o755)
    repo.write("src/app.py", "x = 2\n")
    assert "src/app.py" in repo.run("git", "commit", "-am", "all").stderr
    assert "src/app.py" in repo.run("git", "commit", "-m", "one", "src/app.py").stderr
    repo.git("commit", "--allow-empty", "-m", "nothing staged")


def test_outside_git_freshness_is_unknown(folder):
    folder.graph(extra="")
    folder.add()
    assert folder.json("gate")["freshness"] == {"tests": "unknown"}
    folder.graph()
    folder.blocks(naming="outside a git repository")
    assert folder.json("gate", "--staged", code=1)["code"] == "NOT_A_REPOSITORY"


def test_an_empty_git_folder_further_up_makes_no_project(folder):
    (folder.path.parent / ".git").mkdir()
    folder.gk("memory", "add", "a note")
    assert (folder.path / ".graphkit").is_dir()
