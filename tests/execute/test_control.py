"""Starting, stopping, resuming and removing runs, in checkouts as people have them."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from gkgate.base.errors import GkError
from gkgate.execute.control import begin, spawn
from gkgate.execute.execution import Choice, executions
from gkgate.execute.run_rows import execution_row
from tests.execute.stage import READS, attach, status
from tests.support import Repo, alive, wait_for

# Its child is in a session of its own, as the shells of real hosts are, and deaf to SIGTERM.
DETACH = f"{sys.executable} -IS -c 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])'"
HANGS_ONCE = f"""
    echo $N >> work
    [ $N = 1 ] || exit 0
    {DETACH} sh -c 'trap "" TERM; echo $$ > $0/child.mark; exec sleep 60' $HERE &
    await child; mark a; wait"""


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ((), "NO_HOST"),
        (("--host", "command"), "NO_HOST"),
        (("--command", "true", "--input", "nope=1"), "BAD_INPUT"),
        (("--resume", "20270101-000000-x"), "RUN_NOT_FOUND"),
    ],
)
def test_a_run_that_cannot_work_starts_nothing(stage, args, code):
    assert stage.repo.json("execute", *args, code=1)["code"] == code
    assert stage.repo.git("branch", "--list", "gk/*") == stage.repo.git("status", "--porcelain") == ""
    assert executions(stage.repo.path) == []


def test_a_nodes_own_host_must_be_installed(stage, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    stage.graph({"a": {}, "b": {"host": "cursor"}})
    error = stage.execute("--dry-run", code=1, PATH=str(tmp_path / "bin"))
    assert (error["code"], "cursor-agent" in error["message"]) == ("HOST_NOT_FOUND", True)


def test_it_needs_a_repository_with_a_commit(stage, folder):
    folder.graph()
    assert folder.json("execute", *stage.host, code=1)["code"] == "NOT_A_REPOSITORY"
    folder.git("init", "-q")
    assert folder.json("execute", *stage.host, code=1)["code"] == "NO_COMMIT"


def test_a_dry_run_starts_and_writes_nothing(stage, tmp_path):
    stage.graph(
        {"a": {"check": ["make test"]}, "b": {"run": "make", "depend_on": ["a"]}}, setup=["make deps"]
    )
    said = stage.repo.gk("execute", *stage.host, "--dry-run")
    assert all(text in said for text in ("setup: make deps", "command qa-engineer", "make test", "$ make"))
    assert stage.prompts("a") == []
    assert not (tmp_path / "state").exists()


def test_an_uncommitted_graph_runs_despite_hooks_signing_and_no_identity(stage, monkeypatch):
    repo = stage.repo
    repo.write("brief.md", "Make a.py\n")
    repo.write("secret.env", "A=1\n")
    repo.write(".claude/settings.local.json", "{}\n")
    repo.write("my-agent.sh", "test -e .claude/settings.local.json && cp brief.md $GK_NODE.py\n")
    repo.criterion("tests", "command: test -e a.py")
    refs = [{"path": "brief.md", "purpose": "the task"}]
    stage.graph({"a": {"refs": refs, "evidence": ["tests"]}, "b": {}}, ["tests"], commit=False)
    for name in ("pre-commit", "commit-msg", "post-checkout", "pre-merge-commit", "reference-transaction"):
        repo.write(f".git/hooks/{name}", f"#!/bin/sh\ntouch {stage.folder}/hooked\nexit 1\n").chmod(0o755)
    for setting in ("commit.gpgSign=true", "gpg.program=false", "user.useConfigOnly=true", "merge.ff=only"):
        repo.git("config", *setting.split("="))
    for name in [name for name in os.environ if name.startswith(("GIT_AUTHOR", "GIT_COMMITTER"))]:
        monkeypatch.delenv(name)

    said = repo.gk("execute", "--command", "sh ./my-agent.sh")

    assert "without the changes to secret.env\n" in said.err
    assert f"gk run land {stage.execution.id}" in said.out
    assert stage.files() - {".gitignore", "docs/guide.md", "src/app.py"} == {
        *("a.py", "b.py", "brief.md", "criteria/tests.md", "graph.yaml")
    }
    assert not (stage.folder / "hooked").exists()
    stage.clone().merges("--run", "--no-base")


def test_a_project_in_a_subfolder_with_its_own_evidence_folder(stage):
    nodes = {
        "a": {"does": f"touch a.py; {attach('a')}", "evidence": ["a"]},
        "b": READS | {"depend_on": ["a"], "evidence": ["b"]},
    }
    stage.graph(nodes, ["a", "b"], outputs={"evidence_dir": "proof/"})
    stage.repo.git("mv", "graph.yaml", "src")
    stage.repo.commit()
    stage.repo = Repo(stage.repo.path / "src")
    branch = stage.execute()["branch"]
    Repo(stage.repo.path.parent).clone("--branch", branch).merges(cwd="src")


def test_a_user_who_ignores_graphkit_is_told_that_ci_will_not_see_the_evidence(stage):
    stage.repo.write(".gitignore", ".graphkit/\n")
    stage.graph({"a": {"does": f"touch a.py; {attach('a')}", "evidence": ["a"]}}, ["a"])
    stage.repo.write(".graphkit/graphs/mine.yaml", stage.repo.read("graph.yaml"))
    assert "clones will not see" in stage.repo.gk("execute", "mine", *stage.host)
    assert ".graphkit" not in stage.repo.git("ls-tree", stage.execution.branch)


@pytest.mark.parametrize("how", ["ctrl-c", "sigterm", "run stop"])
def test_stopping_ends_every_child_and_a_resume_goes_on_from_there(stage, how):
    check = f"test -e {stage.folder}/check.mark || {{ echo $$ > {stage.folder}/check.mark; sleep 600; }}"
    stage.graph({"first": {}, "a": {"does": HANGS_ONCE, "depend_on": ["first"]}, "b": {"check": [check]}})
    process = stage.start()
    wait_for(lambda: stage.mark("a") and (stage.folder / "check.mark").exists())
    assert stage.resume(code=1)["code"] == "RUN_LIVE"
    assert stage.repo.json("run", "rm", stage.execution.id, code=1)["code"] == "RUN_LIVE"
    if how == "run stop":
        assert stage.repo.json("run", "stop")["stopped"]
    else:
        os.killpg(process.pid, signal.SIGINT if how == "ctrl-c" else signal.SIGTERM)
    assert json.loads(process.stdout.read())["error"]["details"]["status"] == "stopped"
    assert process.wait() == 130
    assert not any(alive(stage.mark(name)) for name in ("a", "child", "check"))
    stage.resume()
    assert (stage.show("work"), len(stage.prompts("first"))) == ("1\n2", 1)


def test_stop_closes_a_killed_run_and_keeps_its_work(stage):
    stage.graph({"a": {"does": HANGS_ONCE}})
    process = stage.start()
    wait_for(lambda: stage.mark("a"))
    process.kill()
    wait_for(lambda: not alive(stage.mark("child")))
    stage.repo.gk("run", "stop")
    assert execution_row(stage.execution)["status"] == "stopped"
    assert stage.show("work", f"{stage.execution.branch}.a") == "1"
    assert stage.repo.json("run", "stop", code=1)["code"] == "NO_ACTIVE_RUN"


def test_stop_ends_a_run_that_a_kit_drives(repo):
    repo.gk("run", "start")
    repo.gk("run", "stop")
    assert [run["status"] for run in repo.json("run", "list")["runs"]] == ["stopped"]


def test_a_rejected_question_fails_the_run(stage):
    stage.graph({"a": {"does": status(state="completed", result="ask-for-approval", summary="Drop it?")}})
    assert stage.execute(code=1)["status"] == stage.resume(code=1)["status"] == "waiting"
    first, second = stage.execution.id, stage.execute(code=1)["id"]
    assert stage.repo.json("run", "approve", code=1)["code"] == "RUN_AMBIGUOUS"
    stage.repo.gk("run", "stop", first)
    stage.repo.gk("run", "approve", second, "--reject", "--answer", "Never")
    assert "rejected this: Never" in stage.resume(code=1)["reason"]
    assert len(stage.prompts("a")) == 2


def test_a_resume_takes_in_what_a_person_mended_in_the_worktree(stage):
    stage.repo.criterion("tests", "command: test -e fixed")
    stage.graph({"a": {"evidence": ["tests"]}}, ["tests"])
    assert stage.execute(code=1)["verdict"] == "BLOCK"
    stage.worktree.write("fixed", "")
    assert stage.resume()["status"] == "merged"
    stage.clone().merges("--run")


def test_force_resumes_with_the_graph_as_it_now_is(stage):
    stage.graph({"a": {}, "b": {"run": "exit 1", "depend_on": ["a"]}})
    stage.execute(code=1)
    stage.graph({"a": {}, "b": {"run": "touch b", "depend_on": ["a"]}}, commit=False)
    stage.resume("--force")
    assert ("b" in stage.files(), len(stage.prompts("a"))) == (True, 1)
    stage.resume("--from-node", "a")
    assert len(stage.prompts("a")) == 2


@pytest.mark.parametrize("how", ["--force", "--no-ff", "--squash"])
def test_rm_refuses_to_drop_unmerged_work(stage, how):
    repo = stage.repo
    stage.graph({"a": {"does": "touch a.py"}})
    done = stage.execute()
    assert repo.json("run", "rm", done["id"], code=1)["code"] == "UNMERGED_WORK"
    if how != "--force":
        repo.git("merge", how, done["branch"])
        repo.commit()
        note = stage.worktree.write("mine.txt", "by hand\n")
        assert "uncommitted mine.txt" in repo.gk("run", "rm", done["id"], code=1)
        note.unlink()
    folder = stage.execution.folder
    repo.gk("run", "rm", done["id"], *[how][: how == "--force"])
    assert repo.git("branch", "--list", "gk/*") == ""
    assert len(repo.git("worktree", "list").split("\n")) == 1
    assert not folder.exists()


def test_rm_forgets_a_run_that_made_nothing_or_whose_worktree_is_gone(stage):
    stage.graph({"a": {"does": "exit 1"}})
    run_id = stage.execute(code=1)["id"]
    shutil.rmtree(stage.execution.top)
    assert "is gone" in stage.resume(code=1)["message"]
    stage.repo.gk("run", "rm", run_id)
    assert len(stage.repo.git("worktree", "list").split("\n")) == 1


def test_a_program_can_start_a_run_in_the_background(stage):
    stage.graph({"a": {}})
    execution = begin(stage.repo.path, "graph.yaml", Choice(command=stage.host[-1]))
    spawn(execution)
    wait_for(lambda: execution_row(execution)["status"] == "merged")
    with pytest.raises(GkError, match="no node 'b'"):
        spawn(execution, from_node="b")


def test_force_gives_the_run_new_rules_and_holds_it_to_them(stage):
    stage.repo.criterion("tests", "command: exit 1")
    stage.graph({"a": READS | {"evidence": ["review", "tests"]}}, ["review", "tests"])
    stage.execute(code=1)
    stage.repo.criterion("tests", "command: test ! -e bad")
    assert stage.resume("--force")["verdict"] == "MERGE"
    stage.clone().merges("--run", "--no-base")
    stage.worktree.criterion("tests", "command: exit 0")
    stage.worktree.write("bad", "")
    assert stage.resume("--from-node", "a", code=1)["verdict"] == "BLOCK"


def test_a_merge_that_was_cut_short_is_undone(stage):
    repo = stage.repo
    stage.graph({"a": {"does": "echo $N > a.py; echo $N > z.slow"}})
    # Only in the run's worktree, this filter kills gk while git is halfway through the files.
    kill = f"case $PWD in */run) mkdir {stage.folder}/once && kill -9 0;; esac; cat"
    repo.write(".git/info/attributes", "*.slow filter=slow\n")
    repo.git("config", "filter.slow.smudge", kill)
    assert stage.start().wait() == -signal.SIGKILL
    assert stage.worktree.read("a.py") == "1\n"
    assert stage.resume()["unmerged"] == []
    assert (stage.show("a.py"), stage.show("z.slow")) == ("2", "2")
    assert "between runs" not in repo.git("log", stage.execution.branch)


def test_a_graph_that_is_only_a_gate_is_not_run(stage):
    stage.repo.write("graph.yaml", "evidence: {required_keys: [tests]}\n")
    stage.repo.commit()
    assert stage.execute(code=1)["code"] == "NO_NODES"
    assert stage.repo.git("branch", "--list", "gk/*") == ""


def test_changes_beside_a_projects_subfolder_are_named_and_not_dropped(stage):
    repo = stage.repo
    stage.graph({"a": {"does": "echo theirs >> ../lib.py"}}, commit=False)
    repo.write("web/graph.yaml", repo.read("graph.yaml"))
    repo.write("lib.py", "")
    repo.commit()
    repo.write("lib.py", "mine\n")
    assert repo.json("execute", *stage.host, "--dry-run", cwd="web")["left_out"] == ["../lib.py"]
    facts = stage.execute(cwd="web")
    assert (facts["commit_first"], facts["host"]) == (["../lib.py"], "command")

    repo.git("branch", "kept", facts["branch"])
    Path(facts["folder"], "../lib.py").write_text("mended\n")
    assert "uncommitted ../lib.py" in repo.gk("run", "rm", facts["id"], cwd="web", code=1)
