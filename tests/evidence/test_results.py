"""Who witnesses a command, and what its pass speaks for."""

import json
import os
import subprocess
import sys

import pytest

from gkgate.evidence import results
from tests.support import GK, Repo, alive, wait_for


def declare(repo, command, more=""):
    repo.criterion("tests", f"command: {json.dumps(command)}\n{more}")
    repo.commit()


def test_a_run_adds_no_file_and_every_worktree_knows_it(repo):
    declare(repo, "echo ran >> $HOME/ran")
    assert repo.blocks().out.startswith("✗  tests  not run here\n     fix: gk gate --run\n")
    assert repo.merges("--run").out.startswith("✓  tests  passed  run here, 0.")
    assert repo.git("status", "--porcelain", "--ignored") == ""
    repo.git("worktree", "add", "-q", "--detach", "../other")
    assert "running" not in Repo(repo.path / "../other").merges("--run")
    repo.clone().blocks(naming="not run here")
    repo.write("src/app.py", "x = 2\n")
    repo.blocks(naming="changed since it passed")
    assert [row["standing"] for row in repo.json("evidence", "list")["records"]] == ["stale"]


def test_the_authors_run_is_committed_and_called_their_word(repo):
    declare(repo, "echo hello", "run_by: author")
    repo.merges("--run")
    repo.commit()
    assert "the author's word (test@example.com)" in repo.clone().merges()
    [record] = repo.records()
    assert json.loads(record.read_bytes())["command"]["output"] == []
    assert repo.git("check-attr", "linguist-generated", record).endswith(": set")


def test_a_committed_run_of_a_key_that_ci_runs_is_listed_and_counts_for_nothing(repo):
    repo.criterion("tests", "command: 'true'\nrun_by: author\npaths: ['!/criteria']")
    repo.merges("--run")
    repo.criterion("tests", "command: 'true'\npaths: ['!/criteria']")
    repo.commit()
    clone = repo.clone()
    clone.blocks(naming="not run here")
    assert "does not count" in clone.gk("evidence", "list")


def test_two_branches_that_carry_one_revert_do_not_conflict(repo):
    for number in range(15):
        repo.write(f"file{number}", str(number))
    declare(repo, "true", "run_by: author")

    def change(name):
        repo.write(name, name)
        repo.merges("--run")
        repo.commit()

    change("good")
    change("bad")
    bad = repo.git("rev-parse", "HEAD")
    change("later")
    repo.git("branch", "topic")
    for branch in ("topic", "main"):
        repo.git("switch", "-q", branch)
        repo.git("revert", "--no-edit", bad)
        change(branch)
    repo.git("merge", "--no-edit", "topic")
    assert len(repo.records()) == 4


def test_a_command_that_mends_the_code_passes_for_no_tree(repo):
    declare(repo, "echo good > src/app.py && grep -q good src/app.py")
    repo.blocks("--run", naming="src/app.py changed meanwhile")
    repo.blocks("--rev", "HEAD")


def test_an_edit_that_is_undone_before_the_end_still_voids_the_pass(repo):
    declare(repo, "echo good > src/app.py; sleep 2; grep -q good src/app.py; git checkout -q src/app.py")
    repo.blocks("--run", naming="src/app.py changed meanwhile")


def test_writing_a_file_again_as_it_was_is_no_edit(repo):
    declare(repo, "cp src/app.py ../copy && cp ../copy src/app.py")
    repo.merges("--run")


def test_a_sparse_checkout_vouches_only_for_a_scope_that_it_has_whole(repo):
    declare(repo, "true")
    repo.git("sparse-checkout", "set", "src", "criteria")
    repo.blocks("--run", naming="lacks files in the scope of 'tests': docs/guide.md")
    repo.criterion("tests", "command: 'true'\npaths: ['!/docs']")
    repo.merges("--run")


def test_a_worktree_is_tested_and_not_the_editable_install_of_the_main_checkout(repo):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / "../venv"], check=True)
    [site] = repo.path.parent.glob("venv/lib/*/site-packages")
    (site / "app.pth").write_text(f"{repo.path}/src\n")
    declare(repo, "python -B -c 'import app; assert app.x == 1'")
    path = f"{repo.path.parent}/venv/bin{os.pathsep}{os.environ['PATH']}"
    repo.merges("--run", PATH=path)
    repo.git("worktree", "add", "-q", "-b", "topic", "../other")
    other = Repo(repo.path / "../other")
    other.write("src/app.py", "x = 2\n")
    other.blocks("--run", PATH=path, naming="AssertionError")


def test_a_failure_that_cannot_be_stored_leaves_no_older_pass(repo, monkeypatch):
    declare(repo, "test ! -e ../broken")
    repo.merges("--run")
    repo.write("../broken", "")

    def full_disk(*args, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(results, "write_atomic", full_disk)
    assert "could not be stored" in repo.blocks("--rerun", naming="exited 1")
    repo.blocks(naming="not run here")


def test_stored_results_are_bounded_and_a_damaged_one_is_just_run_again(repo, monkeypatch):
    monkeypatch.setattr(results, "MAX_RESULTS", 3)
    declare(repo, "true")
    for number in range(6):
        repo.write("src/app.py", str(number))
        repo.merges("--run")
    stored = list(repo.path.glob(".git/gkgate/results/*.json"))
    assert len(stored) == 4
    for path in stored:
        path.write_text("{")
    assert "running" in repo.merges("--run")


@pytest.mark.parametrize("signal", ["INT", "TERM", "KILL"])
def test_a_command_ends_when_gk_does(repo, signal):
    declare(repo, "sleep 60 & echo $! > ../pid.new; mv ../pid.new ../pid; wait")
    # A shell leaves Ctrl-C ignored in what it starts in the background, as the one that runs these tests may.
    start = "import os, signal, sys; signal.signal(2, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])"
    gate = subprocess.Popen([sys.executable, "-c", start, GK, "gate", "--run"], cwd=repo.path)
    wait_for((repo.path / "../pid").exists)
    subprocess.run(["kill", f"-{signal}", str(gate.pid)], check=True)
    gate.wait(20)
    wait_for(lambda: not alive(repo.read("../pid")))
    repo.blocks(naming="not run here")


def test_a_user_without_a_home_can_run_the_gate(repo, monkeypatch):
    declare(repo, "true")
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", lambda uid: {}[uid])
    repo.merges("--run")


@pytest.mark.parametrize("command", ["checker", "python -m checker"])
def test_a_program_that_is_not_installed_is_no_fault_of_the_code(repo, tmp_path, command):
    declare(repo, command)
    repo.blocks("--run", naming="fix: install what the command needs")
    repo.write("../bin/checker.py", "")
    repo.write("../bin/checker", "#!/bin/sh\n").chmod(0o755)
    installed = {"PYTHONPATH": f"{tmp_path}/bin", "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    assert "failure" not in repo.merges("--run", **installed)
