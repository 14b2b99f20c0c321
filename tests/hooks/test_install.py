"""Installing the hooks beside other people's."""

import os

from tests.git.test_hooks import BROKEN, refused, with_remote
from tests.support import Repo


def test_an_existing_hook_keeps_running_and_comes_back(repo):
    script = '#!/bin/sh\necho "$(basename "$0") $1 $(wc -l)" >> ../ran\ntest ! -f ../veto\n'
    for name in ("pre-commit", "pre-push"):
        repo.write(f".git/hooks/{name}", script).chmod(0o755)
    with_remote(repo).gk("hooks", "install")
    assert "already installed" in repo.gk("hooks", "install")
    repo.add()
    repo.commit()
    repo.git("push", "origin", "main")
    assert repo.read("../ran").split() == ["pre-commit", "0", "pre-push", "origin", "1"]
    repo.write("../veto", "")
    refused(repo, "commit", "--allow-empty", "-m", "vetoed")
    repo.gk("hooks", "uninstall")
    assert {path.name: path.read_text() for path in (repo.path / ".git/hooks").iterdir()} == {
        "pre-commit": script,
        "pre-push": script,
    }
    assert "left alone" in repo.gk("hooks", "uninstall")


def test_hooks_path_and_worktrees_work_without_gk_on_path(repo):
    repo.git("config", "core.hooksPath", ".githooks")
    repo.gk("hooks", "install", cwd="src")
    assert str(repo.path.parent) not in repo.read(".githooks/pre-commit")
    repo.commit()
    repo.git("worktree", "add", "-q", "../linked")
    linked = Repo(repo.path.parent / "linked")
    linked.write("graph.yaml", BROKEN)
    assert "freshnes" in refused(linked, "commit", "-am", "broken", PATH=os.environ["PATH"].partition(":")[2])


def test_husky_keeps_its_hook_and_cannot_drop_ours(repo):
    """As husky 9 lays it out: stubs that it rewrites at will, calling scripts that are not executable."""
    repo.write(".husky/_/h", 's=$(dirname "$(dirname "$0")")/$(basename "$0")\nsh -e "$s" "$@"\n')
    stub = repo.write(".husky/_/pre-commit", '#!/usr/bin/env sh\n. "$(dirname "$0")/h"\n')
    stub.chmod(0o755)
    repo.write(".husky/pre-commit", "echo ran >> ../ran\n")
    repo.git("config", "core.hooksPath", ".husky/_")
    repo.gk("hooks", "install")
    assert "gk" not in stub.read_text()
    repo.git("config", "--unset", "gk.program")  # as in a teammate's clone
    repo.write("graph.yaml", BROKEN)
    assert "freshnes" in refused(repo, "commit", "-am", "broken")
    assert repo.read("../ran") == "ran\n"


def test_a_shared_hooks_folder_gates_only_the_repository_that_asked(repo):
    other = repo.clone()
    for each in (repo, other):
        each.git("config", "core.hooksPath", str(repo.path.parent / "hooks"))
        each.write("graph.yaml", BROKEN)
    repo.gk("hooks", "install")
    refused(repo, "commit", "-am", "broken")
    other.git("commit", "-am", "none of gk's business")
