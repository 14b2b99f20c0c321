"""Every graph that gk hands out is valid, and a run of it ends in MERGE."""

import json

import pytest
import yaml

from gkgate.graph.presets import topologies
from gkgate.graph.templates.stores import templates
from gkgate.hosts.catalog import HOSTS
from gkgate.hosts.headless import AgentRequest, invocation
from gkgate.hosts.limits import limits_of

GALLERY = {
    "audit-pr": {"task": "PR 12"},
    "bench-eval": {"workload": "Sort a list"},
    "doc-sweep": {"topic": "the CLI"},
    "dream": {},
    "fix-bug": {"bug": "x is 1"},
    "refactor-module": {"module": "src/app.py"},
}


def scaffold(repo, name):
    """Make it the project's graph.yaml, as a user would."""
    if name in GALLERY:
        path = repo.json("template", "materialize", name, "--params", json.dumps(GALLERY[name]))["path"]
        repo.write("graph.yaml", repo.read(path))
    else:
        repo.write("graph.yaml", repo.gk("graph", "new", name).out)
    return yaml.safe_load(repo.read("graph.yaml"))


def run_to_end(repo, fails=lambda node, visit: False):
    """Play every agent: writers edit the code, and each answers in the form that it is asked for."""
    repo.gk("run", "start")
    visited = []
    while (step := repo.json("run", "next"))["dispatches"]:
        for job in step["dispatches"]:
            node = job["node"]
            visited.append(node)
            if limits_of(job["tools"], job["constraints"]).writes:
                repo.write(f"src/{node}.py", f"step = {len(visited)}\n")
            for key in job.get("keys", ()):
                repo.add(key, b"done\n", "--node", node)
            options = ["--dispatch", job["id"], "--output", "-"]
            if job["results"]:
                options += ["--result", "survived" if "survived" in job["results"] else job["results"][0]]
            if "items" in job:
                items = [{"id": number, "title": f"Part {number}", "body": node} for number in "12"]
                options += ["--items", repo.write(".graphkit/tmp/items.json", json.dumps(items))]
            status = "fail" if fails(node, visited.count(node)) else "ok"
            repo.gk("run", "node", node, "--status", status, *options, stdin="Done.\nINJECTION: null\n")
    return step["status"], visited


@pytest.mark.parametrize("name", [*topologies(), *GALLERY])
def test_it_is_valid_and_runs_to_a_merge_that_the_next_edit_revokes(repo, name):
    graph = scaffold(repo, name)
    assert repo.json("validate")["findings"] == []
    assert graph["evidence"]["freshness"] == "strict"
    repo.blocks()
    status, visited = run_to_end(repo)
    assert status == "done"
    agents = {name for name, node in graph["nodes"].items() if "agent" in node}
    assert agents - {*visited, "rework"} == ({"build", "answer"} if name == "classify-and-act" else set())
    repo.gk("run", "end", "--status", "merged")
    repo.commit()
    repo.clone().merges()
    repo.write("src/app.py", "x = 2\n")
    repo.blocks(naming="changed since")


@pytest.mark.parametrize("name", [*topologies(), *GALLERY])
def test_exactly_the_keys_made_before_a_writer_may_be_stale(repo, name):
    graph = scaffold(repo, name)
    nodes = graph["nodes"]

    def before(node):
        return {each for dep in nodes[node].get("depend_on", ()) for each in (dep, *before(dep))}

    agents = [node for node in nodes if "agent" in nodes[node]]
    writers = [node for node in agents if not nodes[node].get("constraints", {}).get("no_write")]
    early = {each for node in writers for each in before(node)}
    keys = {key for node in early for key in nodes[node].get("evidence", ())}
    assert set(graph["evidence"].get("report_keys", ())) == keys


@pytest.mark.parametrize(("name", "tester"), [("superpowers", "test"), ("refactor-module", "tester")])
def test_a_failing_test_starts_another_round(repo, name, tester):
    scaffold(repo, name)
    status, visited = run_to_end(repo, lambda node, visit: node == tester and visit == 1)
    assert (status, visited.count(tester)) == ("done", 2)
    repo.merges()


@pytest.mark.parametrize(
    ("name", "judge"), [("sdd", "review"), ("diamond", "synthesizer"), ("custom", "test")]
)
def test_a_rejection_blocks(repo, name, judge):
    scaffold(repo, name)
    assert run_to_end(repo, lambda node, _: node == judge)[0] == "failed"
    repo.blocks()


def test_topologies_are_listed_with_their_settings(folder):
    listed = {each["name"]: each["config_keys"] for each in folder.json("graph", "topologies")["topologies"]}
    assert len(listed) == 11
    assert listed["memory-augmented"] == ["inner", "memory"]
    assert listed["sdd"] == []
    inspected = folder.json("graph", "inspect", "tournament")
    assert {"candidates", "judge"} <= set(inspected["config_keys"])
    for verb in ("new", "inspect"):
        error = folder.json("graph", verb, "dimond", code=1)
        assert (error["code"], error["hint"]) == ("UNKNOWN_TOPOLOGY", "did you mean 'diamond'?")


def test_the_whole_gallery_is_covered_here(folder):
    assert list(templates(folder.path)) == list(GALLERY)


def test_the_curator_can_save_notes_in_codexs_sandbox(folder):
    curator = yaml.safe_load(folder.gk("graph", "new", "memory-augmented").out)["nodes"]["curator"]
    limits = limits_of(curator.get("tools", ()), curator.get("constraints", {}))
    assert "workspace-write" in invocation(HOSTS["codex"], folder.path, AgentRequest("", limits=limits)).argv
    assert not limits.writes
