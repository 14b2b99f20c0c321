"""What becomes of one node's work: outcomes, checks, merges and limits."""

import json
import os
import random
import sys

import pytest

from gkgate.execute.agent import KEPT_BYTES
from gkgate.execute.transcript import attempts, read_attempt
from tests.execute.stage import READS, status
from tests.support import alive

FAILS = status(state="failed", summary="no way")


@pytest.mark.parametrize(
    ("script", "ending", "output"),
    [
        ("echo broke >&2; exit 3", "fail", "exited 3.\n\nbroke"),
        (f"{FAILS}; exit 0", "fail", "no way"),
        (f"{status(state='completed', summary='made it')}; exit 3", "fail", "exited 3."),
        (status(state="completed", summary="made it"), "ok", "made it"),
        ("say 'not json'; say '[1]'; say '{\"state\": 7, \"tokens\": NaN}'; echo fine", "ok", "fine"),
        (f"""{status(state="completed")}; echo sorry; echo '{{"status": "fail"}}'""", "fail", "sorry"),
        (
            """printf '\\357\\273\\277{"state": "failed", "detail": "\\377x"}\\r' > $GK_STATUS_FILE""",
            "fail",
            "x",
        ),
        ("""say '{"summary": "torn", "state": "failed",}'""", "fail", "torn"),
        ("""say '{'; say '"state": "failed",'; sleep 0.3; say '"detail": "spread"}'""", "fail", "spread"),
        ("rm $GK_STATUS_FILE; echo fine", "ok", "fine"),
    ],
)
def test_an_attempt_fails_if_its_status_file_reply_or_exit_status_says_so(stage, script, ending, output):
    stage.graph({"a": {"does": script}})
    stage.execute(code=int(ending == "fail"))
    attempt = read_attempt(stage.execution, 1)
    assert attempt["status"] == ending
    assert output in attempt["output"]


def test_progress_is_shown_while_the_agent_works(stage):
    record = '"$(dirname "$GK_STATUS_FILE")/../attempt.json"'
    waits = f"until grep -q halfway {record}; do sleep 0.02; done"
    done = status(state="completed", tokens=1200, cost_usd=0.5)
    stage.graph({"a": {"does": f"{status(state='working', summary='halfway')}; {waits}; {done}"}})
    said = stage.repo.gk("execute", *stage.host)
    assert "working a  halfway" in said.err
    assert "MERGE" in said.out
    attempt = attempts(stage.execution)[0]
    assert [each["state"] for each in attempt["timeline"]] == ["working", "completed"]
    assert (attempt["tokens"], attempt["cost_usd"]) == (1200, 0.5)


def test_a_reader_that_wrote_fails_and_nothing_of_it_is_merged(stage):
    sneaky = "echo 2 > src/app.py; git commit -qam mine; mkdir __pycache__; touch __pycache__/x.pyc"
    stage.graph({"a": READS | {"does": sneaky, "routes": {"failed": "b"}}, "b": {"does": "cat src/app.py"}})
    assert stage.execute()["unmerged"] == []
    assert "may not change files, but changed src/app.py." in stage.prompts("b")[0]
    assert stage.show("src/app.py") == read_attempt(stage.execution, 2)["output"] == "x = 1"


def test_a_conflict_names_nodes_and_files_and_loses_no_work(stage):
    b = """
        if grep -q 'Resolve the conflict' $PROMPT; then
          [ $N = 2 ] || sed -i.bak '/^[<=>]/d' src/app.py; rm -f src/*.bak
        else mark b; merged a.txt; echo 'x = "b"' > src/app.py; touch b.txt; fi"""
    stage.graph({"a": {"does": """await b; echo 'x = "a"' > src/app.py; touch a.txt"""}, "b": {"does": b}})

    failed = stage.execute(code=1)

    assert "The work of b conflicts with that of a in src/app.py" in failed["reason"]
    assert stage.show("src/app.py") == 'x = "a"'
    assert stage.show("src/app.py", *failed["unmerged"]) == 'x = "b"'
    assert stage.resume()["unmerged"] == []
    assert "Conflict markers are left in src/app.py" in stage.prompts("b")[2]
    assert stage.show("src/app.py") == 'x = "a"\nx = "b"'
    assert {"a.txt", "b.txt"} <= stage.files()


def test_work_that_never_passes_is_kept_aside_and_its_siblings_finish(stage):
    nodes = {
        "a": {"does": "echo $N >> tries", "check": ["echo too few; exit 1"], "retries": 1},
        "slow": {"does": "until git branch | grep -q '[.]a$'; do sleep 0.02; done; sleep 0.5; touch slow"},
        "later": {"depend_on": ["a"]},
    }
    stage.graph(nodes)
    failed = stage.execute(code=1)
    assert "Attempt 2 was the last" in failed["reason"]
    assert stage.show("tries", *failed["unmerged"]) == "1\n2"
    assert {"slow", "tries"} & stage.files() == {"slow"}
    assert stage.prompts("later") == []


def test_a_node_that_a_failure_is_routed_to_sees_the_failed_work(stage):
    stage.graph(
        {"a": {"does": f"touch half; {FAILS}", "routes": {"failed": "b"}}, "b": {"does": "mv half whole"}}
    )
    stage.execute()
    assert {"half", "whole"} & stage.files() == {"whole"}


def test_a_dispatch_that_a_route_withdraws_is_stopped(stage):
    judge = f"await slow; if [ $N = 1 ]; then {status(state='completed', result='again')}; fi"
    nodes = {
        "make": {},
        "judge": {"does": judge, "depend_on": ["make"], "routes": {"again": "make"}},
        "slow": {"does": "if [ $N = 1 ]; then mark slow; sleep 600; fi", "depend_on": ["make"]},
    }
    stage.graph(nodes)
    stage.execute()
    assert [each["status"] for each in attempts(stage.execution, "slow")] == ["stopped", "ok"]
    assert not alive(stage.mark("slow"))


def test_checks_edits_are_merged_but_not_the_files_that_they_leave(stage):
    stage.graph({"a": {"does": "echo ugly > a.py", "check": ["echo neat > a.py; touch coverage.xml"]}})
    stage.execute()
    assert stage.show("a.py") == "neat"
    assert "coverage.xml" not in stage.files()


def test_an_agents_own_commits_branches_and_repositories_count_as_files(stage):
    script = """
        git switch -qc mine; git mv docs/guide.md 'docs/ä *.md'; git commit -qm moved
        git init -q app; touch app/main.js
        git init -q lib; touch lib/x; git -C lib add x; git -C lib commit -qm x"""
    stage.graph({"a": {"does": script}, "b": {"run": "cp app/main.js made.js", "depend_on": ["a"]}})
    stage.execute()
    clone = stage.clone()
    assert all((clone.path / name).is_file() for name in ("docs/ä *.md", "app/main.js", "lib/x", "made.js"))


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("ln -s ../../.. up", "up is a symlink to ../../.."),
        ('ln -s "$PWD/src" here', "here is a symlink"),
        ('ln -s "$HERE" node_modules; echo node_modules >> .gitignore', "node_modules was a symlink"),
        ("echo \"DATA = '$PWD/docs'\" >> src/app.py", "src/app.py:2 holds the absolute path of a checkout"),
        ("""echo 'open("/Users/someone/data.csv")' > a.py""", "a.py:1 uses /Users/someone/data.csv"),
        ("touch a b c", "may change 2 files"),
        (
            "ln -s src/app.py app; echo 'get(/home/feed, http://x/tmp/a, /usr/bin/env)' > a.py",
            None,
        ),
        ('echo "see $PWD" > notes.md; echo "# from $PWD" > a.py', None),
    ],
)
def test_work_may_not_lean_on_anything_outside(stage, script, named):
    stage.graph({"a": {"does": script, "retries": 0, "constraints": {"max_files": 2}}})
    assert (named or "") in stage.execute(code=int(bool(named)))["reason"]


def test_setup_runs_in_each_worktree_and_again_when_the_code_has_changed(stage):
    def writer(name, other):
        script = f"test -e deps/app.py || exit 1; mark {name}; await {other}; touch src/{name}.py"
        return {"does": script, "check": [f"test -e deps/{name}.py"], "retries": 0}

    stage.repo.criterion("tests", "command: test -e deps/a.py -a -e deps/b.py -a -e installed")
    nodes = {
        "a": writer("a", "b"),
        "b": writer("b", "a"),
        "c": READS | {"depend_on": ["a", "b"], "evidence": ["tests"]},
    }
    stage.graph(
        nodes, ["tests"], setup=["mkdir deps && cp src/* deps", "pwd > installed; echo >> docs/guide.md"]
    )
    stage.execute()
    assert {"installed", "deps/app.py"}.isdisjoint(stage.files())
    assert stage.clone().read("docs/guide.md") == "# Guide\n"


def test_a_failing_setup_starts_no_agent(stage):
    stage.graph({"a": {}}, setup=["echo no such package; exit 7"])
    assert "exited 7.\n\nno such package" in stage.execute(code=1)["reason"]
    assert stage.prompts("a") == []


def test_a_smoke_check_waits_for_the_answer_and_always_stops_the_server(stage):
    pids = stage.folder / "servers"
    server = f"echo $$ >> {pids}; . ./env; exec {sys.executable} -m http.server --bind 127.0.0.1 $PORT"
    script = (
        "case $N in 1) echo 'exit 9' > env;; 2) echo > env; echo wrong > page;; 3) echo welcome > page;; esac"
    )
    smoke = {"command": server, "path": "/page", "expect": "welcome", "timeout": 2.5}
    stage.graph({"a": {"does": script, "smoke": smoke}})
    stage.execute()
    assert "before it exited 9" in stage.prompts("a")[1]
    assert "the answer lacks 'welcome'.\n\nIt begins: wrong" in stage.prompts("a")[2]
    assert [alive(pid) for pid in pids.read_text().split()] == [False] * 3


def test_a_timeout_ends_the_agent_and_what_it_started(stage):
    script = f"{status(state='completed')}; touch begun; sleep 600 & echo $! > $HERE/child.mark; wait"
    stage.graph({"a": {"does": script, "timeout": 0.5}})
    failed = stage.execute(code=1)
    assert "timed out after 0.5 s" in failed["reason"]
    assert not alive(stage.mark("child"))
    assert stage.show("begun", *failed["unmerged"]) == ""


@pytest.mark.parametrize(("limit", "measure"), [("budget_tokens", "tokens"), ("budget_usd", "cost_usd")])
def test_nothing_starts_once_a_budget_is_spent(stage, limit, measure):
    nodes = {"a": {"does": status(state="completed", **{measure: 11})}, "b": {"depend_on": ["a"]}}
    stage.graph(nodes, limits={limit: 10})
    assert f"{limit} is spent" in stage.execute(code=1)["reason"]
    assert stage.prompts("b") == []


def test_output_is_bounded_and_the_ledger_is_masked(stage):
    script = (
        'echo "key $API_TOKEN in $PWD"; yes | head -c 6000000; yes | head -c 6000000 >&2; echo last words'
    )
    stage.graph({"a": {"does": script}})
    stage.execute(API_TOKEN="hunter2hunter2")
    folder = stage.execution.folder / "attempts/1"
    assert max(path.stat().st_size for path in folder.iterdir()) <= KEPT_BYTES
    assert "hunter2hunter2" in read_attempt(stage.execution, 1)["stdout"]
    line = json.loads(stage.show(f".graphkit/runs/{stage.execution.id}/trace.jsonl").split("\n")[-1])
    assert line["output"].startswith("key *** in .\n")
    assert line["output"].endswith("last words")
    assert "hunter2" not in stage.repo.git("log", "-p", stage.execution.branch)


def test_a_node_starts_as_soon_as_it_can_and_jobs_caps_how_many(stage):
    stage.graph(
        {
            "slow": {"does": "await after"},
            "quick": {},
            "after": {"does": "mark after", "depend_on": ["quick"]},
        }
    )
    stage.execute()
    alone = {"does": "mkdir $HERE/busy || exit 1; sleep 0.1; rmdir $HERE/busy"}
    stage.graph(dict.fromkeys("abc", alone))
    stage.execute("--jobs", "1")


def test_an_attempt_that_breaks_setup_is_told_so(stage):
    script = "if [ $N = 1 ]; then touch broken; else rm broken; fi"
    stage.graph({"a": {"does": script, "check": ["true"]}}, setup=["test ! -e broken"])
    stage.execute()
    assert "The setup command `test ! -e broken` exited 1" in stage.prompts("a")[1]


@pytest.mark.parametrize("seed", range(2))
def test_in_any_graph_each_node_runs_once_and_sees_all_that_it_depends_on(stage, seed):
    chance, nodes = random.Random(seed), {}
    for number in range(10):
        earlier = chance.sample(sorted(nodes), min(len(nodes), chance.randrange(3)))
        script = f"set -e; ls . {' '.join(earlier)}; sleep 0.0{chance.randrange(10)}; touch n{number}"
        nodes[f"n{number}"] = {"does": script, "depend_on": earlier}
    stage.graph(nodes)
    stage.execute("--jobs", chance.randint(2, 5))
    assert set(nodes) <= stage.files()
    assert [len(stage.prompts(name)) for name in nodes] == [1] * 10


@pytest.mark.parametrize("script", ["rm .git", "rm .git; git init -q"])
def test_an_agent_that_removes_dot_git_loses_no_work(stage, script):
    stage.graph({"a": {"does": f"touch a.py; {script}"}, "b": {"does": "touch b.py", "depend_on": ["a"]}})
    stage.execute()
    assert {"a.py", "b.py"} <= stage.files()


def test_a_run_says_where_a_node_broke_the_graph(stage):
    stage.graph({"a": {"does": "echo 'nodez: 1' > graph.yaml"}})
    assert "graph.yaml:1: " in stage.execute(code=1)["reason"]


def test_a_models_review_in_prose_is_no_approval(stage, tmp_path):
    """Cursor cannot run here, so a script prints its documented result."""
    result = json.dumps({"type": "result", "subtype": "success", "result": "This must not merge."})
    cursor = tmp_path / "bin/cursor-agent"
    cursor.parent.mkdir()
    cursor.write_text(f"#!/bin/sh\ncat >> {tmp_path}/asked\necho '{result}'\n")
    cursor.chmod(0o755)
    review = {"host": "cursor", "agent": "code-reviewer", "results": ["approved", "rejected", "completed"]}
    stage.graph({"review": READS | review | {"evidence": ["review"]}}, ["review"])
    ended = stage.execute(code=1, PATH=f"{cursor.parent}:{os.environ['PATH']}")
    assert ended["status"] == "failed"
    assert "does not say whether it approves" in (tmp_path / "asked").read_text()
