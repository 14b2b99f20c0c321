"""Watching a run, answering it, mending it, and the places where it could get stuck."""

import shutil
import sys
from pathlib import Path

import pytest

from gkgate.execute.control import begin
from gkgate.execute.execution import Choice
from gkgate.execute.pool import FileChange
from gkgate.execute.subjects import commit_subject
from tests.execute.stage import READS, status
from tests.support import Repo, alive, wait_for

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"


def test_a_detached_run_shows_its_task_progress_and_cost_over_resumes(stage):
    repo = stage.repo
    works = status(state="working", summary="Writing tests", cost_usd=0.25)
    script = f"{works}; echo said $N; [ $N = 1 ] || exit 0; await go; exit 1"
    stage.graph({"a": {"does": script}}, inputs={"task": {"type": "string"}})
    started = stage.execute("--detach", "--input", "task=Add a retry")
    wait_for(lambda: "a: Writing tests" in repo.gk("run", "list"))
    assert "a: Writing tests" in repo.gk("status")
    (stage.folder / "go.mark").touch()
    assert "ended   failed" in repo.gk("run", "logs", "-f")

    stage.resume()

    (row,) = repo.json("run", "list")["runs"]
    assert (row["task"], row["cost_usd"], row["stage"]) == ("Add a retry", 0.5, "ready")
    facts = repo.json("run", "status", row["id"])
    assert (facts["cost_usd"], facts["started_at"]) == (0.5, started["started_at"])
    assert repo.gk("run", "logs", "--node", "a").out.strip() == "said 2"
    for _ in ("ready", "landed"):
        assert repo.json("status", row["id"])["run"]["ended"] == "merged"
        assert Path(repo.json("visualize", "--run", row["id"])["html"]).is_relative_to(repo.path)
        assert row["id"] in repo.gk("run", "list")
        repo.gk("run", "land", code=None)


def test_a_resume_takes_a_corrected_command_and_a_message(stage):
    stage.graph({"a": {}})
    stage.repo.json("execute", "--command", "no-such-agent", code=1)
    stage.resume(*stage.host[2:], "--message", "Mind the gap")
    assert "Mind the gap" in stage.prompts("a")[0]


def test_a_run_that_changed_nothing_says_so_and_a_message_goes_to_its_writer(stage):
    stage.graph({"a": {"does": "[ $N = 1 ] || touch a.py", "constraints": {"must_write": True}}})
    assert "BLOCK  a should have changed code" in stage.repo.gk("execute", *stage.host, code=1).out
    assert "should have changed code" in stage.repo.gk("run", "list")
    stage.resume("--message", "Really write it")
    assert all(text in stage.prompts("a")[1] for text in ("Really write it", "should have changed code"))


def test_work_that_a_person_rejected_is_not_handed_back(stage):
    asks = status(state="completed", result="ask-for-approval", summary="Drop the table?")
    stage.graph({"a": {"does": f"if [ $N = 1 ]; then touch drop.sql; {asks}; else touch keep.sql; fi"}})
    stage.execute(code=1)
    stage.repo.gk("run", "approve", "--reject", "--answer", "Keep it")
    stage.resume("--message", "Add to it instead")
    assert {"drop.sql", "keep.sql"} & stage.files() == {"keep.sql"}
    assert "were rejected" in stage.prompts("a")[1]


def test_a_resume_takes_in_a_mended_graph_and_new_commits_and_names_other_edits(stage):
    repo = stage.repo
    stage.graph({"a": {}, "b": {"run": "exit 1", "depend_on": ["a"]}})
    stage.execute(code=1)
    stage.graph({"a": {}, "b": {"run": "test -e mended", "depend_on": ["a"]}}, commit=False)
    repo.write("mended", "")
    said = repo.gk("execute", "--resume", stage.execution.id, code=1)
    assert "mended  not committed" in said.err
    assert "test -e mended" in said.out
    repo.commit()
    stage.resume()
    assert len(stage.prompts("a")) == 1
    repo.gk("run", "land")


def test_an_approval_accepts_exactly_the_changed_rules_that_were_listed(stage):
    repo = stage.repo
    repo.criterion("one", "command: exit 1")
    repo.criterion("two", "command: test ! -e second")
    weaken = "printf -- '---\\ncommand: exit 0\\n---\\nx\\n' > criteria"
    script = f"{weaken}/one.md; [ $N = 1 ] || {{ touch second; {weaken}/two.md; }}"
    stage.graph({"a": {"does": script, "evidence": ["one", "two"]}}, ["one", "two"])
    said = repo.gk("execute", *stage.host, code=1)
    assert "tell the user" in said.out
    assert "approve" not in said.out
    assert repo.json("run", "approve", code=1, GK_NODE="a")["code"] == "NOT_A_PERSON"

    assert repo.json("run", "approve")["questions"] == ["one: the change to its rule"]
    assert "accepted by test@example.com" in repo.gk("execute", "--resume", stage.execution.id)

    again = stage.resume("--from-node", "a", code=1)
    assert (again["status"], again["questions"]) == ("waiting", ["two: the change to its rule"])


def test_a_run_lands_once_its_edit_of_the_graph_is_accepted(stage):
    evidence = {"criteria": {"tests": {"command": "test -e old"}}}
    script = "sed -i.bak 's/-e ol[d]/-e new/' graph.yaml; rm *.bak; touch new"
    stage.graph({"a": {"does": script}}, ["tests"], evidence=evidence)
    assert stage.execute(code=1)["status"] == "waiting"
    stage.repo.gk("run", "approve")
    stage.repo.gk("run", "land")
    assert "test -e new" in stage.repo.read("graph.yaml")


def test_a_retired_test_waits_for_a_person_and_then_lands(stage):
    repo = stage.repo
    repo.write("calc.py", "def one(): return 1\n")
    repo.write(
        "test_calc.py",
        "import calc, unittest\nclass T(unittest.TestCase):\n def test_one(s): assert calc.one() == 1\n",
    )
    repo.criterion("tests", f"command: {sys.executable} -m unittest")
    stage.graph({"a": {"does": "sed -i.bak s/1/22/ *calc.py; rm *.bak", "evidence": ["tests"]}}, ["tests"])
    assert "test_one" in stage.execute(code=1)["questions"][0]
    repo.gk("run", "approve")
    repo.gk("run", "land")
    assert "22" in repo.read("calc.py")


def test_the_verdict_is_not_on_edits_in_the_runs_worktree(stage):
    stage.repo.criterion("tests", "command: test -e fixed")
    stage.graph({"a": {"does": "touch a.py", "evidence": ["tests"]}}, ["tests"])
    run_id = stage.execute(code=1)["id"]
    stage.worktree.write("fixed", "")
    stage.worktree.merges("--run")
    assert stage.repo.json("status", run_id)["verdict"] == "BLOCK"


def test_an_agents_own_pass_does_not_count(stage):
    stage.repo.criterion("tests", "command: test -e build/crutch")
    script = "touch a.py; mkdir build; touch build/crutch; gk evidence run --key tests >&2"
    stage.graph({"a": {"does": script, "evidence": ["tests"]}}, ["tests"])
    assert stage.execute(code=1)["gate"]["scorecard"] == {"tests": "failed"}


def test_an_agent_imports_its_own_code_despite_an_editable_install(stage):
    repo = stage.repo
    venv = repo.path.parent / "venv"
    repo.run(sys.executable, "-m", "venv", "--without-pip", venv)
    (next(venv.glob("lib/*/site-packages")) / "app.pth").write_text(f"{repo.path}/src\n")
    stage.graph({"a": {"does": "echo 'x = 2' > src/app.py; python3 -c 'import app; assert app.x == 2'"}})
    assert (
        stage.execute(PATH=f"{venv}/bin:/usr/bin:/bin:{Path(shutil.which('git')).parent}")["stage"] == "ready"
    )


def test_stop_ends_a_daemon_whose_parent_has_exited(stage):
    daemon = "import os, time; os.setsid(); os.fork() and os._exit(0)"
    daemon += "; print(os.getpid(), flush=True); time.sleep(60)"
    stage.graph({"a": {"does": f"({sys.executable} -IS -c '{daemon}' > $HERE/daemon.mark &); sleep 60"}})
    stage.start()
    wait_for(lambda: (stage.folder / "daemon.mark").exists() and (stage.folder / "daemon.mark").read_text())
    stage.repo.gk("run", "stop")
    wait_for(lambda: not alive(stage.mark("daemon")))


def test_a_run_goes_on_after_its_repository_was_moved_but_a_copy_does_not_take_it(stage):
    stage.graph({"a": {"does": "echo $N >> work; [ $N = 2 ]"}})
    stage.execute(code=1)
    shutil.copytree(stage.repo.path, stage.repo.path.with_name("copy"))
    assert Repo(stage.repo.path.with_name("copy")).json("run", "list")["runs"] == []
    stage.repo = Repo(stage.repo.path.rename(stage.repo.path.with_name("moved")))
    stage.resume()
    stage.repo.gk("run", "land")
    assert stage.repo.read("work") == "1\n2\n"


def test_a_run_works_beside_a_branch_named_gk_and_without_a_home(stage, tmp_path, monkeypatch):
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path / "absent"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    stage.repo.git("switch", "-qc", "gk")
    stage.graph({"a": {"does": "touch a.py"}})
    assert stage.execute()["branch"].startswith("gk-")
    stage.repo.gk("run", "land")
    assert not (tmp_path / "absent").exists()


def test_what_a_kill_at_the_start_leaves_is_resumed_or_swept(stage):
    stage.graph({"a": {}})
    unborn = begin(stage.repo.path, "graph.yaml", Choice(command=stage.host[-1]))
    (unborn.folder / "execution.json").unlink()
    begin(stage.repo.path, "graph.yaml", Choice(command=stage.host[-1]))
    assert not unborn.folder.exists()
    assert len(stage.repo.git("worktree", "list").split("\n")) == 2
    stage.resume()


def test_a_filter_finds_its_keys_as_git_crypt_looks_for_them(stage):
    repo = stage.repo
    repo.write(".git/git-crypt/keys/default", "")
    repo.write(".gitattributes", "*.py filter=crypt\n")
    needs_key = 'test -e "$(git rev-parse --git-dir)/git-crypt/keys/default" && cat'
    for name, value in (("smudge", needs_key), ("clean", needs_key), ("required", "true")):
        repo.git("config", f"filter.crypt.{name}", value)
    stage.graph({"a": {"does": "echo 2 > src/app.py"}})
    stage.execute()
    repo.gk("run", "land")
    assert (repo.path / ".git/git-crypt/keys/default").exists()


def test_the_files_that_a_check_made_are_named(stage):
    stage.graph({"a": {"does": "touch a.py", "check": ["touch made.lock"]}})
    assert "its checks made made.lock" in stage.repo.gk("execute", *stage.host).err


def test_an_untracked_ref_with_a_secret_is_read_but_not_committed(stage):
    refs = [{"path": "notes.txt", "purpose": "context"}]
    stage.graph({"a": READS | {"does": "grep -q ghp_ notes.txt", "refs": refs}})
    stage.repo.write("notes.txt", f"{TOKEN}\n")
    stage.execute()
    stage.resume("--force")
    assert TOKEN not in stage.repo.git("log", "--all", "--patch")


def test_what_a_crashed_agent_or_a_setup_printed_reaches_the_next_attempt_but_no_commit(stage):
    prints = "echo un$((1 + 1))guessable"
    stage.graph({"a": {"does": f"[ $N = 2 ] || {{ {prints}; {prints} >&2; exit 1; }}"}})
    stage.execute(code=1)
    stage.resume()
    assert "un2guessable" in stage.prompts("a")[1]
    stage.graph({"a": {}}, setup=[f"{prints}; exit 1"])
    stage.execute(code=1)
    assert "un2guessable" not in stage.repo.git("log", "--all", "--patch")


def test_an_uncommitted_criterion_with_a_secret_is_refused(stage):
    stage.graph({"a": {"evidence": ["tests"]}}, ["tests"])
    stage.repo.criterion("tests", f"command: test {TOKEN}")
    assert stage.execute(code=1)["code"] == "SECRET_FOUND"


@pytest.mark.parametrize(
    ("reply", "subject"),
    [
        ("**Retry on timeouts.**\n\nDetails", "Retry on timeouts"),
        ("done", "Add src/a.py, src/b.py"),
        ("All tests pass.", "Add src/a.py, src/b.py"),
        ('{"status": "ok"}', "Add src/a.py, src/b.py"),
        ("Use the key hunter2", "Add src/a.py, src/b.py"),
        ("Add " + "very " * 20 + "long", "Add src/a.py, src/b.py"),
    ],
)
def test_a_subject_says_what_changed_and_holds_no_secret(reply, subject):
    changes = [FileChange(f"src/{name}.py", "A", "100644") for name in "ab"]
    assert commit_subject(reply, changes, lambda text: text.replace("hunter2", "***")) == subject


def test_a_run_that_deletes_the_projects_graph_is_still_held_to_it(stage):
    repo = stage.repo
    stage.graph({"work": {"does": "rm graph.yaml"}}, commit=False)
    repo.write(".graphkit/graphs/s.yaml", repo.read("graph.yaml"))
    repo.write("graph.yaml", "evidence: {required_keys: [tests]}\n")
    repo.criterion("tests", "command: test -e graph.yaml")
    repo.commit()
    [tests] = stage.execute(".graphkit/graphs/s.yaml", code=1)["gate"]["keys"]
    assert (tests["rule"], tests["state"]) == ("base", "failed")
