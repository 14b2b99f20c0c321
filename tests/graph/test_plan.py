"""What lowering makes of a graph, beyond what the scheduler's tests see."""

import json

import pytest

from gkgate.graph.plan import tasks_of
from tests.run.scripted import graph, items, ok, plan, play, random_projects


def verified(nodes, refuters=("QA Engineer", "Code Reviewer")):
    verify = {"template": "adversarial-verification", "refuters": list(refuters)}
    return graph(nodes, "diamond", topology_config={"verify": verify})


DIAMOND = {"scouter": [], "worker": ["scouter"], "synthesizer": ["worker"]}


def test_refuters_that_are_agents_vote_on_the_workers_claims():
    answers = {
        "worker": ok(items=items("true claim", "false claim")),
        "worker:refuter-1": ok(result="survived"),
        "worker:refuter-2": ok(result="survived"),
        "worker:refuter-2#2": ok(result="refuted"),
    }
    played = play(plan(verified(DIAMOND)), answers)
    assert played.steps.status == "done"
    votes = [each for each in played.dispatches.values() if ":refuter" in each["node"]]
    assert sorted(each["agent"] for each in votes) == ["Code Reviewer"] * 2 + ["QA Engineer"] * 2
    assert all(each["constraints"] == {"no_write": True} for each in votes)
    assert [item["title"] for item in played.outcome("worker:tally")["items"]] == ["true claim"]
    assert played.batches[-1] == ["synthesizer#1"]


@pytest.mark.parametrize(
    "nodes", [DIAMOND, {"a": []}, {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}], ids=len
)
def test_such_a_graph_validates_and_is_drawn(repo, nodes):
    repo.write("graph.yaml", json.dumps(verified(nodes)))
    assert repo.json("validate")["findings"] == []
    assert repo.json("graph", "waves")["total_nodes"] == len(nodes)
    assert list(nodes)[-1] in repo.json("graph", "ascii")["ascii"]
    planned = plan(verified(nodes))
    votes = {node["id"]: ok(result="survived") for node in planned["nodes"] if ":refuter" in node["id"]}
    assert len(votes) == 2
    assert play(planned, votes).steps.status == "done"


def test_a_refuter_that_is_neither_node_nor_agent_is_an_error(repo):
    repo.write("graph.yaml", json.dumps(verified(DIAMOND, ["QA Enginer"])))
    [found] = repo.json("validate", code=1)["details"]["findings"]
    assert (found["check"], found["hint"]) == ("topology-node", "did you mean 'qa-engineer'?")


def every_task(value):
    if isinstance(value, dict) and "purpose" in value:
        return [value]
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [task for each in inner for task in every_task(each)]


def test_the_walk_over_a_plan_misses_no_task():
    for _, _, _, planned in random_projects(range(40)):
        assert sorted(map(id, tasks_of(planned))) == sorted(map(id, every_task(planned)))
