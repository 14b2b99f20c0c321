import copy
import json
import random
from pathlib import Path

import pytest
import yaml

SAMPLES = Path(__file__).parent / "samples"


def sample(name):
    return json.loads((SAMPLES / name).read_text(encoding="utf-8"))


def imported(repo, data, *options, code=0):
    repo.write("in/file.json", json.dumps(data))
    reply = repo.json("graph", "import", "in/file.json", *options, code=code)
    if "yaml" in reply:
        repo.write("imported.yaml", reply["yaml"])
        repo.gk("validate", "imported.yaml")
        reply |= {"graph": yaml.safe_load(reply["yaml"]), "notes": "\n".join(reply["not_carried_over"])}
    return reply


def with_route(state, source, result, target):
    graph = state["projects"][1]["graph"]
    card = f"{source}-{result}"
    graph["nodes"].append({"id": card, "type": "expression", "resultId": result})
    graph["edges"].append({"source": source, "target": card, "type": "evaluates"})
    graph["edges"].append({"source": card, "target": target, "type": "routes", "resultId": result})
    return state


def test_raddus_cards_become_nodes_and_routes(repo):
    reply = imported(repo, sample("state.json"))
    graph, nodes = reply["graph"], reply["graph"]["nodes"]
    assert list(nodes) == ["builder", "reviewer", "triage", "write-docs"]
    assert nodes["reviewer"]["routes"] == {"changes": "builder", "approved": "write-docs"}
    assert nodes["reviewer"]["objective"] == "Review the change.\nBe strict."
    assert nodes["reviewer"]["results"]["approved"] == "Ready to ship"
    assert (nodes["reviewer"]["host"], nodes["reviewer"]["model"]) == ("claude", "opus")
    assert nodes["builder"]["host"] == "codex"
    assert graph["routes"] == {"failed": "triage"}
    assert graph["inputs"]["task"]["default"] == "Add a health endpoint"
    assert reply["called"] == [nodes["write-docs"]["graph"]]
    called = yaml.safe_load(repo.read(reply["called"][0]))
    assert (called["host"], list(called["nodes"])) == ("claude", ["doc-writer"])


def test_all_that_raddus_loses_is_listed(repo):
    notes = imported(repo, sample("state.json"))["notes"]
    for lost in ("example/shop", "gpt-5-codex at high effort", "never reaches: Triage", "Other", "1 session"):
        assert lost in notes


def test_the_graph_alone_goes_to_standard_output(repo):
    said = repo.gk("graph", "import", SAMPLES / "state.json")
    assert yaml.safe_load(said.out)["metadata"]["name"] == "ship-feature"
    assert "not carried over" in said.err


def test_a_default_route_takes_failures_as_in_raddus_unless_the_any_card_does(repo):
    state = with_route(sample("state.json"), "build", "fallback", "review")
    assert "failed" not in imported(repo, state)["graph"]["nodes"]["builder"]["routes"]
    graph = state["projects"][1]["graph"]
    graph["edges"] = [edge for edge in graph["edges"] if edge["source"] != "any"]
    routes = imported(repo, state)["graph"]["nodes"]["builder"]["routes"]
    assert routes == {"completed": "reviewer", "default": "reviewer", "failed": "reviewer"}


def test_a_route_to_the_play_card_starts_over(repo):
    reply = imported(repo, with_route(sample("state.json"), "triage", "completed", "play"))
    assert reply["graph"]["nodes"]["triage"]["routes"] == {"completed": "builder"}
    assert "fresh clone" in reply["notes"]


def test_a_project_that_runs_itself_loses_that_card(repo):
    state = sample("state.json")
    next(card for card in state["projects"][1]["graph"]["nodes"] if card["id"] == "docs")["graphId"] = "p1"
    reply = imported(repo, state)
    assert reply["graph"]["nodes"]["reviewer"]["routes"] == {"changes": "builder"}
    assert "runs itself" in reply["notes"]


def test_a_project_is_chosen_by_name_and_old_files_have_just_one(repo):
    state = sample("state.json")
    assert list(imported(repo, state, "--project", "write docs")["graph"]["nodes"]) == ["doc-writer"]
    assert imported(repo, state, "--project", "Write Doc", code=1)["hint"] == "did you mean 'Write Docs'?"
    assert "no play card" in imported(repo, state, "--project", "p3", code=1)["message"]
    old = {key: state["projects"][0][key] for key in ("graph", "agents", "results")}
    assert list(imported(repo, old)["graph"]["nodes"]) == ["doc-writer"]


def test_blocks_are_built_by_shape_and_after_what_they_use(repo):
    reply = imported(repo, sample("diagram.graph.json"))
    nodes = reply["graph"]["nodes"]
    assert list(nodes) == ["types", "todo-store", "로그인", "sync", "todo-list", "app-entry", "verify"]
    assert "로그인" in nodes["sync"]["depend_on"]
    assert nodes["todo-store"]["depend_on"] == ["types"]  # "hydrates" is no dependency
    assert "An empty list says so" in nodes["todo-list"]["objective"]
    assert nodes["todo-list"]["check"][1].endswith("npm run test -- tests/todo-list-list")
    assert "$PORT" in nodes["app-entry"]["smoke"]["command"]
    assert reply["graph"]["evidence"] == {"required_keys": ["checks"], "freshness": "strict"}
    assert "Remember dark mode" in reply["notes"]
    assert "'gone'" in reply["notes"]


def test_the_harness_beside_a_diagram_gives_the_commands(repo):
    harness = {"projectName": "Todo", "stack": {"packageManager": "pnpm@9"}, "quality": {"typecheck": True}}
    repo.write("in/harness.json", json.dumps(harness))
    graph = imported(repo, sample("diagram.graph.json"))["graph"]
    assert graph["metadata"]["name"] == "todo"
    assert graph["nodes"]["verify"]["run"] == "pnpm run test && pnpm run build && pnpm run typecheck"


def test_a_title_or_id_never_becomes_shell_syntax(repo):
    diagram = {"nodes": [{"id": "$(x);'y", "data": {"title": "a; touch `b`", "shape": "api"}}]}
    check = imported(repo, diagram)["graph"]["nodes"]["a-touch-b"]["check"][1]
    assert check == "test -d tests/a-touch-b---x---y && npm run test -- tests/a-touch-b---x---y"


def test_blocks_that_need_each_other_are_named(repo):
    diagram = sample("diagram.graph.json")
    diagram["edges"].append({"source": "store", "target": "list", "label": "calls"})
    message = imported(repo, diagram, code=1)["message"]
    assert "Todo Store" in message
    assert "Todo List" in message


def test_an_existing_file_is_kept_and_nothing_else_is_written(repo):
    assert imported(repo, sample("state.json"), "-o", "graph.yaml", code=1)["code"] == "FILE_EXISTS"
    assert repo.git("status", "--porcelain") == "?? in/"
    reply = imported(repo, sample("state.json"), "-o", "new.yaml")
    assert repo.read("new.yaml") == reply["yaml"]


@pytest.mark.parametrize(
    "text", ["", "{", "[]", '{"a": 1}', "[" * 100_000, '{"version": 2, "graph": {}}'], ids=len
)
def test_other_files_are_refused_by_name(repo, text):
    repo.write("odd.json", text)
    error = repo.json("graph", "import", "odd.json", code=1)
    assert error["code"] == "IMPORT_INVALID"
    assert "odd.json" in error["message"]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.mark.parametrize("name", ["state.json", "diagram.graph.json"])
def test_a_damaged_file_gives_a_valid_graph_or_a_plain_error(folder, name):
    rng = random.Random(4)
    (folder.path / ".graphkit").mkdir()
    for _ in range(60):
        data = sample(name)
        for holder, key in rng.sample(list(places(data)), 6):
            holder[key] = copy.deepcopy(
                rng.choice([None, 3, "", [], {}, "play", "build", "p1", "\ud83d\n", True])
            )
        reply = imported(folder, data, code=None)
        assert "yaml" in reply or reply["code"] == "IMPORT_INVALID", reply


def test_an_imported_raddus_graph_takes_the_same_path(repo):
    imported(repo, sample("state.json"))
    repo.gk("run", "start", "imported.yaml")
    results, path = iter(["completed", "changes", "completed", "approved", "completed"]), []
    while dispatches := repo.json("run", "next")["dispatches"]:
        (job,) = dispatches
        assert "Add a health endpoint" in job["prompt"]
        path.append(job["node"])
        repo.gk("run", "node", job["node"], "--status", "ok", "--result", next(results))
    assert path == ["builder", "reviewer", "builder", "reviewer", "write-docs/doc-writer"]
    assert repo.json("run", "next")["status"] == "done"


def test_large_stages_keep_their_order_without_a_link_for_every_pair(repo):
    shapes = ["state"] * 41 + ["screen"] * 40
    blocks = [{"id": f"b{at}", "data": {"shape": shape, "title": shape}} for at, shape in enumerate(shapes)]
    nodes = imported(repo, {"nodes": blocks, "edges": []})["graph"]["nodes"]
    assert nodes["before-screen"]["depend_on"] == [f"state-{number}" for number in range(2, 42)]
    assert nodes["screen"]["depend_on"] == nodes["screen-40"]["depend_on"] == ["before-screen"]
