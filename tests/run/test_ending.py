"""When a run may end as merged."""

import json
import sys

import pytest

from tests.run.driving import reply, report, start
from tests.run.scripted import graph

REVIEW = {"a": {"evidence": ["tests"], "constraints": {"no_write": True}}}
REQUIRED = {"required_keys": ["tests"]}


def refusal(repo):
    return repo.json("run", "end", "--status", "merged", code=1)


@pytest.mark.parametrize(
    ("node", "options", "cause"),
    [
        ({"check": ["false"], "retries": 0}, (), "a failed"),
        ({"check": ["false"]}, (), "a has not passed its checks"),
        ({"smoke": {"command": "false"}, "retries": 0}, (), "a failed"),
        ({}, ("--result", "ask-for-approval"), "a asks for approval"),
    ],
)
def test_not_over_a_failed_check_or_an_open_question(repo, node, options, cause):
    start(repo, {"a": node})
    report(repo, "a", *options)
    report(repo, "a", "--dispatch", "a#1")
    assert cause in refusal(repo)["message"]
    repo.gk("run", "end", "--status", "stopped")


def test_not_over_a_failed_command_or_a_spent_budget(repo):
    start(repo, {"a": {"run": "false"}})
    repo.gk("run", "next")
    assert refusal(repo)["code"] == "RUN_NOT_DONE"
    repo.gk("run", "end")
    start(repo, {"a": [], "b": ["a"]}, limits={"budget_tokens": 5})
    report(repo, "a", "--tokens", "9")
    assert "budget_tokens" in refusal(repo)["message"]


def test_a_ledger_kept_by_hand_may_have_gaps_and_names_them(repo):
    start(repo, {"a": [], "b": ["a"]})
    report(repo, "a")
    assert "did not succeed: b" in repo.gk("run", "end").err


def test_editing_the_graph_does_not_lift_a_requirement(repo):
    start(repo, {"a": {"evidence": ["tests"]}}, evidence=REQUIRED)
    repo.write("graph.yaml", json.dumps(graph({"a": {"evidence": ["tests"]}})))
    report(repo, "a")
    assert refusal(repo)["details"]["missing"] == ["tests"]
    repo.add()
    assert repo.json("run", "end")["status"] == "merged"


def test_a_rejection_is_on_record_as_soon_as_it_is_reported(repo):
    start(repo, REVIEW, evidence=REQUIRED)
    repo.add()
    reply(repo, repo.json("run", "next")["dispatches"][0], "It leaks.", status="fail")
    repo.blocks()
    assert repo.json("run", "end")["status"] == "failed"


def test_a_long_reply_is_recorded_whole(repo):
    start(repo, REVIEW, evidence=REQUIRED)
    text = "".join(f"finding {number}\n" for number in range(9000))
    reply(repo, repo.json("run", "next")["dispatches"][0], text)
    assert repo.read(repo.json("gate")["manifest"]["tests"]["path"]) == text


def test_a_server_that_answers_passes_its_smoke_check(repo):
    smoke = {"command": f"{sys.executable} -m http.server --bind 127.0.0.1 $PORT", "expect": "graph.yaml"}
    start(repo, {"a": {"smoke": smoke}})
    assert report(repo, "a")["line"]["status"] == "ok"


def test_what_a_failed_run_left_blocks_until_it_is_accepted_or_edited(repo):
    start(repo, {"a": []})
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.gk("run", "end", "--status", "stopped")
    repo.gk("run", "start")
    repo.write("src/app.py", "half done")
    repo.gk("run", "end", "--status", "failed")
    repo.commit()
    repo.blocks(naming="failed, and the code is as it left it")
    assert "accepted" in repo.merges("--allow-policy-change")
    repo.write("src/app.py", "finished by hand")
    repo.merges()


def half_done(repo, status):
    """A branch with what a run of a session graph left. The project's own gate has nothing against it."""
    repo.write("graph.yaml", "evidence: {required_keys: []}\n")
    repo.write("src/app.py", "".join(f"line {number}\n" for number in range(30)))
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.gk("run", "start", repo.write(".graphkit/graphs/s.yaml", json.dumps(graph({"a": []}))))
    repo.gk("run", "next")
    repo.write("src/app.py", repo.read("src/app.py") + "half done\n")
    repo.write("scratch.txt", "never committed")
    if status:
        repo.gk("run", "end", "--status", status)
    (repo.path / "scratch.txt").unlink()
    repo.commit()


@pytest.mark.parametrize("status", ["failed", "stopped", "blocked"])
def test_no_other_edit_run_or_rebase_lifts_what_a_run_left(repo, status):
    half_done(repo, status)
    repo.write("README.md", "An unrelated edit")
    other = graph({"a": []}) | {"metadata": {"name": "other"}}
    repo.gk("run", "start", repo.write(".graphkit/graphs/other.yaml", json.dumps(other)))
    repo.gk("run", "end")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("src/app.py", "first\n" + repo.read("src/app.py"))
    repo.commit()
    repo.git("rebase", "-q", "main", "topic")
    repo.blocks(naming="the code is as it left it")

    repo.gk("run", "start", ".graphkit/graphs/s.yaml")
    repo.gk("run", "end")
    repo.merges()


def test_a_run_that_has_not_ended_blocks_everywhere_but_in_its_own_working_tree(repo):
    half_done(repo, None)
    repo.merges()
    clone = repo.clone()
    clone.blocks("--base", "origin/main", naming="has not ended")
    report(repo, "a")
    repo.gk("run", "end")
    repo.commit()
    clone.git("pull", "-q")
    clone.merges("--base", "origin/main")


def test_a_run_that_is_blocked_only_by_the_projects_gate_leaves_the_answer_to_that(repo):
    start(repo, {"a": []}, evidence={"required_keys": ["report"]})
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("src/app.py", "x = 2\n")
    report(repo, "a", "--notes", "done")
    repo.add("report", b"Not good.", "--fail")
    assert "left" not in repo.json("run", "end", "--status", "blocked")


def test_a_failed_run_that_changed_no_code_blocks_nothing(repo):
    start(repo, {"a": []})
    repo.gk("run", "end", "--status", "stopped")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("src/app.py", "my own work")
    repo.gk("run", "start")
    repo.gk("run", "end", "--status", "failed")
    repo.commit()
    assert "(failed)" in repo.merges()
