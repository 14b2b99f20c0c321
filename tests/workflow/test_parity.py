"""A compiled script makes the same dispatches, with the same prompts, as the scheduler."""

import json
import random

import pytest

from gkgate.base.files import Disk, bundled
from gkgate.graph.lowering.build import load_plan
from gkgate.hosts.workflow import compile_plan
from tests.run.scripted import PRESETS, InMemory, play_at_random, random_projects
from tests.workflow.node import needs_node, under_node

pytestmark = needs_node
GALLERY = sorted(path.name.removesuffix(".gk.yaml") for path in bundled("kits/gallery").glob("*.gk.yaml"))


def assert_parity(root, runs):
    """`runs` are a name, a plan and a random generator."""
    cases, expected = [], []
    for name, plan, rng in runs:
        scheduler, started, events = play_at_random(plan, rng, approvals=False)
        by_id = {each["id"]: each for each in started}
        answers = [pair for event in events for pair in answers_for(by_id[event["dispatch"]], event)]
        args = {each["name"]: scheduler.inputs[each["name"]] for each in plan["inputs"]}
        cases.append({"script": compile_plan(root, plan), "args": args, "answers": answers})
        expected.append((name, scheduler, started))
    for (name, scheduler, started), ran in zip(expected, under_node(cases), strict=True):
        calls = [call for call in ran["calls"] if not call["label"].endswith(" checks")]
        assert [call["label"] for call in calls] == [each["id"] for each in started], (name, ran.get("error"))
        for call, dispatch in zip(calls, started, strict=True):
            assert_same(call, dispatch)
        steps, result = scheduler.steps(), ran["result"]
        assert (result["status"], result["reason"]) == (steps.status, steps.reason), name
        assert [node["status"] for node in result["nodes"]] == [each.status for each in scheduler.of.values()]
        for node in result["nodes"]:
            outcome = scheduler.of[node["id"]].outcome
            assert node.get("output", outcome["output"]) == outcome["output"], name
    return [scheduler.steps().status for _, scheduler, _ in expected]


def answers_for(dispatch, event):
    if event["status"] == "started":
        return []
    answer = {key: value for key, value in event.items() if key not in ("node", "dispatch")}
    is_checked = dispatch["kind"] == "agent" and (dispatch.get("check") or dispatch.get("proofs"))
    if not is_checked or (answer["status"] == "fail" and not answer.get("retry")):
        return [[dispatch["id"], answer]]
    passed = {"status": "ok", "output": ""}
    first, second = (passed, answer) if answer.get("retry") else (answer, passed)
    return [[dispatch["id"], first], [f"{dispatch['id']} checks", second]]


def assert_same(call, dispatch):
    if dispatch["kind"] == "agent":
        assert call["prompt"].partition("\n\nFirst run `gk memory recall")[0] == dispatch["prompt"]
        assert (call.get("agentType"), call.get("model")) == (dispatch.get("agent"), dispatch.get("model"))
        assert call["schema"]["properties"].get("result", {}).get("enum", []) == dispatch.get("results", [])
    else:
        step = json.loads(call["prompt"].split("'")[-2])["dispatch"]
        fields = ("kind", "command", "keys", "need", "since", "rejects", "check")
        assert [step.get(field) for field in fields] == [dispatch.get(field) for field in fields]
        assert dispatch["kind"] != "record" or step["prompt"] == dispatch["prompt"]


def test_presets(tmp_path):
    plans = {path.stem: load_plan(InMemory({"g": path.read_text()}), "g") for path in PRESETS}
    runs = [(name, plan, random.Random(seed)) for name, plan in plans.items() for seed in range(6)]
    assert len(plans) == 11
    assert set(assert_parity(tmp_path, runs)) == {"done", "failed"}


@pytest.mark.parametrize("name", GALLERY)
def test_gallery(repo, name):
    shown = repo.json("template", "materialize", name, code=None)
    params = dict.fromkeys(shown.get("details", {}).get("missing", ()), "something")
    made = repo.json("template", "materialize", name, "--params", json.dumps(params))
    plan = load_plan(Disk(repo.path), f".graphkit/graphs/{made['id']}.yaml")
    assert "done" in assert_parity(repo.path, [(name, plan, random.Random(seed)) for seed in range(12)])


@pytest.mark.parametrize("first", (0, 150))
def test_random_graphs(tmp_path, first):
    runs = [(seed, plan, rng) for seed, rng, _, plan in random_projects(range(first, first + 150))]
    assert assert_parity(tmp_path, runs).count("done") > 20
