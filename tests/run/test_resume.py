import hashlib
import json
import shutil

import pytest

from tests.run.driving import ready, report, start
from tests.run.scripted import graph

CHAIN = {"a": {"evidence": ["design"]}, "b": ["a"], "c": ["b"], "side": []}


@pytest.fixture
def failed(repo):
    """A committed run in which a and side passed, and b failed."""
    run_id = start(repo, CHAIN)
    repo.add("design")
    report(repo, "a", "--notes", "use a queue")
    report(repo, "side")
    report(repo, "b", status="fail")
    repo.gk("run", "end")
    repo.commit()
    return run_id


def pending(repo, run_id, *options):
    return repo.json("run", "resume", run_id, "--dry-run", *options)["pending"]


def test_a_dry_run_writes_nothing(repo, failed):
    found = repo.json("run", "resume", failed, "--dry-run")
    assert (found["resumed"], found["reason"]) == (False, "DRY_RUN")
    assert (found["satisfied"], found["pending"]) == (["a", "side"], ["b", "c"])
    assert repo.git("status", "--porcelain") == "" and not repo.json("run", "status")["active"]


@pytest.mark.parametrize("options", [(), ("--depth=1", "--config=core.autocrlf=true")])
def test_another_clone_goes_on_with_the_earlier_results(repo, failed, options):
    clone = repo.clone(*options)
    shutil.rmtree(repo.path)
    clone.gk("run", "resume", failed)
    [dispatch] = clone.json("run", "next")["dispatches"]
    assert dispatch["node"] == "b" and "use a queue" in dispatch["prompt"]


def test_the_chain_outlives_its_parents_folders(repo, failed):
    second = repo.json("run", "resume", failed)["run"]["id"]
    report(repo, "b")
    shutil.rmtree(repo.path / ".graphkit/runs" / failed)
    third = repo.json("run", "resume", second)["run"]["id"]  # still active, as after a crash
    assert repo.json("run", "status")["resumes_chain"] == [third, second, failed]
    assert ready(repo) == ["c#1"]
    report(repo, "c")
    repo.gk("run", "end")
    assert repo.json("run", "resume", third)["reason"] == "NOTHING_TO_RESUME"


def test_from_node(repo, failed):
    assert pending(repo, failed, "--from-node", "a") == ["a", "b", "c"]
    assert repo.json("run", "resume", failed, "--from-node", "z", code=1)["code"] == "RESUME_BAD_FROM_NODE"


def test_the_drift_guard_and_another_active_run(repo, failed):
    changed = json.loads(repo.read("graph.yaml"))
    changed["nodes"]["first"] = changed["nodes"]["side"].copy()
    changed["nodes"]["side"]["depend_on"] = ["first"]
    repo.write("graph.yaml", json.dumps(changed))
    assert repo.json("run", "resume", failed, code=1)["code"] == "RESUME_GRAPH_DRIFT"
    assert sorted(pending(repo, failed, "--force")) == ["b", "c", "first", "side"]
    repo.gk("run", "start")
    assert repo.json("run", "resume", failed, "--force", code=1)["code"] == "RUN_ACTIVE"


@pytest.mark.parametrize("harm", ["deleted", "corrupted", "replaced"])
def test_a_node_whose_evidence_is_gone_or_replaced_is_redone(repo, failed, harm):
    records = repo.path / ".graphkit/evidence/design"
    if harm == "deleted":
        shutil.rmtree(records)
    elif harm == "corrupted":
        next(records.glob("*.txt")).write_text("other")
    else:
        repo.add("design", b"another design")
    assert pending(repo, failed) == ["a", "b", "c"]


def test_stale_evidence_alone_redoes_nothing(repo, failed):
    repo.write("src/app.py", "x = 2\n")
    assert pending(repo, failed) == ["b", "c"]


def test_finished_parts_and_a_question_survive(repo):
    run_id = start(repo, {"plan": [], "do": {"depend_on": ["plan"], "fan_out": {"briefs_from": "plan"}}})
    report(repo, "plan", "--items", "-", stdin='["x", "y", "z"]')
    report(repo, "do")
    report(repo, "do", "--result", "ask-for-approval")
    report(repo, "do", status="started")
    repo.gk("run", "resume", run_id)
    repo.gk("run", "approve")
    assert ready(repo) == ["do#3", "do#5"]


def test_an_exhausted_loop_and_a_failed_sleeper_get_new_tries(repo):
    nodes = {"a": {"routes": {"default": "woken"}}, "woken": [], "x": [], "y": ["x"]}
    run_id = start(repo, nodes, loops=[{"nodes": ["x", "y"], "max_rounds": 1, "stop_when": "done"}])
    for node, status in (("a", "ok"), ("x", "ok"), ("y", "fail"), ("woken", "fail")):
        report(repo, node, "--notes", f"from {node}", status=status)
    repo.gk("run", "resume", run_id)
    dispatches = {each["id"]: each for each in repo.json("run", "next")["dispatches"]}
    assert list(dispatches) == ["x#2", "woken#2"] and "from a" in dispatches["woken#2"]["prompt"]


def test_a_run_that_graphkit_wrote(repo):
    repo.write("graph.yaml", json.dumps(graph(CHAIN)))
    run_id, at = "20260102-030405-demo", "2026-01-02T03:04:05.000Z"
    meta = {"id": run_id, "graph": "demo", "graph_path": "/home/else/where/graph.yaml", "started_at": at}
    meta["graph_sha256"] = hashlib.sha256(repo.read("graph.yaml").encode()).hexdigest()
    blank = {
        "at": at,
        "wave": 0,
        "agent": None,
        "model": None,
        "evidence": [],
        "duration_ms": None,
        "notes": None,
    }
    said = [("a", "fail"), ("a", "ok"), ("b", "ok"), ("b", "fail"), ("stranger", "ok"), ("c", "ok")]
    lines = [json.dumps(blank | {"node": node, "status": status}) for node, status in said]
    repo.write(f".graphkit/runs/{run_id}/meta.json", json.dumps(meta))
    repo.write(f".graphkit/runs/{run_id}/trace.jsonl", "\n".join([*lines, "not json", ""]))
    repo.write(".graphkit/runs/index.jsonl", json.dumps({"id": run_id, "ended_at": at, "status": "blocked"}))
    repo.write(".graphkit/evidence/design.md", "a design")
    assert [(run["graph"], run["status"]) for run in repo.json("run", "list")["runs"]] == [
        ("demo", "blocked")
    ]
    assert repo.json("run", "status", run_id)["state"] == "failed"
    (repo.path / "graph.yaml").rename(repo.path / "away.yaml")
    assert "b failed" in repo.gk("run", "status", run_id).out
    assert repo.json("run", "resume", run_id, code=1)["code"] == "RESUME_GRAPH_INVALID"
    (repo.path / "away.yaml").rename(repo.path / "graph.yaml")
    assert repo.json("run", "resume", run_id)["pending"] == ["side", "b", "c"]
    assert [each[:-2] for each in ready(repo)] == ["side", "b"]


def test_a_secret_input_is_not_committed_so_another_clone_must_give_it_again(repo):
    nodes = {"a": {"run": "echo $GK_INPUT_API_TOKEN", "evidence": ["log"]}, "b": ["a"]}
    secret = ("--input", "api_token=plain-words-42")
    run_id = start(repo, nodes, *secret, inputs={"api_token": {"type": "string"}})
    repo.gk("run", "next")
    report(repo, "b", "--notes", "plain-words-42", "--agent", f"{repo.path}/me.md", status="fail")
    repo.gk("run", "end")
    repo.commit()
    committed = repo.git("log", "-p")
    assert "plain-words-42" not in committed and str(repo.path) not in committed
    clone = repo.clone()
    assert clone.json("run", "resume", run_id, code=1)["code"] == "MISSING_INPUT"
    clone.gk("run", "resume", run_id, *secret)
    repo.gk("run", "resume", run_id)


def test_a_dry_run_and_an_active_run_come_before_missing_inputs(repo):
    run_id = start(repo, {"a": []})
    repo.write("graph.yaml", json.dumps(graph({"a": []}, inputs={"x": {"type": "string", "required": True}})))
    assert repo.json("run", "start", code=1)["code"] == "RUN_ACTIVE"
    assert pending(repo, run_id, "--force") == ["a"]
    assert repo.json("run", "resume", run_id, "--force", code=1)["code"] == "MISSING_INPUT"
    assert repo.json("run", "status")["active"]


def test_a_resume_takes_the_route_that_max_steps_cut_off(repo):
    review = {"depend_on": ["build"], "results": ["approved", "rejected"], "routes": {"rejected": "rework"}}
    nodes = {"build": {}, "review": review, "ship": ["review"], "rework": {"routes": {"default": "review"}}}
    run_id = start(repo, nodes, limits={"max_steps": 2})
    report(repo, "build")
    report(repo, "review", "--result", "rejected", "--notes", "It leaks.")
    report(repo, "rework")
    report(repo, "review", "--result", "rejected", "--notes", "It still leaks.")
    assert repo.json("run", "end")["status"] == "failed"
    assert pending(repo, run_id, "--from-node", "build") == ["build", "review", "ship"]

    repo.gk("run", "resume", run_id)
    [rework] = repo.json("run", "next")["dispatches"]
    assert rework["node"] == "rework" and "It still leaks." in rework["prompt"]
    report(repo, "rework")
    report(repo, "review", "--result", "approved")
    assert ready(repo) == ["ship#1"]
