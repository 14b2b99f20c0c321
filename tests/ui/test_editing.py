"""Editing through the server, beside someone who edits the same file by hand."""

import pytest

from gkgate.graph.presets import preset_text, topologies
from tests.support import wait_for
from tests.ui.served import AGENT, Refused, served

GRAPH = """\
# Ours.
metadata: {name: demo}
topology: custom
nodes:
  plan:
    agent: architect  # the best
    objective: Plan it
  build:
    agent: engineer
    objective: Build it
    depend_on: [plan]
    fan_out: {briefs_from: plan}
  v1.2:
    run: make
    depend_on: [plan, build]
    routes:
      failed: plan
loops:
  - nodes: [plan]
    max_rounds: 2
    stop_when: it is good
"""
OBJECTIVE = ["nodes", "plan", "objective"]


@pytest.fixture(autouse=True)
def _graph(repo):
    repo.write("graph.yaml", GRAPH)
    repo.commit()


def test_a_one_field_edit_is_a_one_line_diff_once_it_is_saved(repo, ui):
    assert ui.edit({"set": OBJECTIVE, "value": "Think"})["dirty"]
    assert repo.git("status", "--porcelain") == ""
    assert not ui.do("save")["dirty"]
    assert repo.read("graph.yaml") == GRAPH.replace("Plan it", "Think")


def test_findings_sit_on_their_node_before_saving(ui):
    scene = ui.edit({"set": ["nodes", "v1.2", "depend_on"], "value": ["biuld"]})["scene"]
    errors = [each for each in scene["findings"] if each["severity"] == "error"]
    assert [(each["node"], each["hint"]) for each in errors] == [("v1.2", "did you mean 'build'?")]


@pytest.mark.parametrize("node", [{}, {"run": ""}, "text", None, {"agent": [], "loop": 3, "routes": [1]}])
def test_a_broken_node_keeps_its_card(ui, node):
    scene = ui.edit({"set": ["nodes", "new"], "value": node})["scene"]
    assert "new" in [card["id"] for card in scene["cards"]]
    assert "new" in [finding["node"] for finding in scene["findings"]]


def test_renaming_a_node_renames_what_refers_to_it(repo, ui):
    ui.edit({"rename": ["nodes", "plan"], "to": "design"})
    ui.do("save")
    assert repo.read("graph.yaml") == GRAPH.replace("plan", "design")
    with pytest.raises(Refused, match="'build' is taken"):
        ui.edit({"rename": ["nodes", "design"], "to": "build"})


@pytest.mark.parametrize("topology", topologies())
def test_every_topology_stays_valid_when_all_its_nodes_are_renamed(repo, ui, topology):
    nodes = ui.do("start_topology", name=topology)["data"]["nodes"]
    view = ui.edit(*({"rename": ["nodes", name], "to": f"my-{name}"} for name in nodes))
    assert view["scene"]["findings"] == []
    ui.do("save")
    assert repo.read("graph.yaml").replace("my-", "") == preset_text(topology)


def test_deleting_a_node_takes_its_references_along(ui):
    view = ui.edit({"delete": ["plan"]})
    assert "loops" not in view["data"]
    assert view["data"]["nodes"] == {
        "build": {"agent": "engineer", "objective": "Build it"},
        "v1.2": {"run": "make", "depend_on": ["build"]},
    }


@pytest.mark.parametrize(
    "edit", [7, {}, {"set": [], "value": 1}, {"set": ["loops", 9], "value": 1}, {"set": [[]], "value": 1}]
)
def test_an_edit_that_does_not_fit_changes_nothing(ui, edit):
    with pytest.raises(Refused, match="BAD_EDIT"):
        ui.edit({"set": OBJECTIVE, "value": "half"}, edit)
    assert not ui.graph()["dirty"]


def test_typing_is_one_step_and_leaves_no_trace_of_half_typed_values(repo, ui):
    ui.edit({"unset": ["nodes", "plan", "agent"]}, group="a")
    for typed in ("q: ", "qa"):
        ui.edit({"set": ["nodes", "plan", "agent"], "value": typed}, group="a")
    ui.do("save")
    assert repo.read("graph.yaml") == GRAPH.replace("architect", "qa")
    assert not ui.do("undo")["can_undo"]
    ui.do("save")
    assert repo.read("graph.yaml") == GRAPH
    assert ui.do("redo")["data"]["nodes"]["plan"]["agent"] == "qa"


def test_an_edit_in_an_editor_shows_and_outlives_save_and_undo(repo, ui):
    known = ui.edit({"set": OBJECTIVE, "value": "Think"})["revision"]
    assert ui.read("graph", file="graph.yaml", known=known) is None
    theirs = GRAPH.replace("architect  # the best", "qa  # changed by hand")
    repo.write("graph.yaml", theirs)
    ui.do("save")
    assert repo.read("graph.yaml") == theirs.replace("Plan it", "Think")
    assert ui.do("undo")["data"]["nodes"]["plan"] == {"agent": "qa", "objective": "Plan it"}


def test_the_editor_wins_a_clash_and_the_other_value_is_shown(repo, ui):
    ui.graph()
    repo.write("graph.yaml", GRAPH.replace("Plan it", "By hand"))
    view = ui.edit({"set": OBJECTIVE, "value": "On the canvas"})
    assert view["data"]["nodes"]["plan"]["objective"] == "By hand"
    assert "On the canvas" in view["notices"][0]


def test_a_half_written_file_is_not_overwritten(repo, ui):
    ui.edit({"set": OBJECTIVE, "value": "Think"})
    repo.write("graph.yaml", f"{GRAPH}host: [\n")
    with pytest.raises(Refused, match="GRAPH_CHANGED"):
        ui.do("save")
    repo.write("graph.yaml", f"{GRAPH}host: codex\n")
    ui.do("save")
    assert repo.read("graph.yaml") == f"{GRAPH}host: codex\n".replace("Plan it", "Think")


def test_unsaved_changes_outlive_a_deleted_file(repo, ui):
    ui.edit({"set": OBJECTIVE, "value": "Think"})
    (repo.path / "graph.yaml").unlink()
    assert "gone" in ui.graph()["obstacle"]
    ui.do("save")
    assert repo.read("graph.yaml") == GRAPH.replace("Plan it", "Think")


def test_unsaved_changes_and_places_outlive_the_server_and_stay_out_of_git(repo):
    with served(repo) as (ui, _):
        ui.do("arrange", edits=[{"set": OBJECTIVE, "value": "Think"}], places={"plan": [8, 16], "build": "x"})
    assert repo.git("status", "--porcelain") == ""
    repo.write("graph.yaml", GRAPH.replace("Build it", "Make it"))
    with served(repo) as (ui, _):
        assert ui.do("save")["places"] == {"plan": [8, 16]}
    assert repo.read("graph.yaml") == GRAPH.replace("Build it", "Make it").replace("Plan it", "Think")


def test_a_file_that_cannot_be_read_is_explained(repo, ui):
    repo.write("graph.yaml", "nodes:\n\ta: 1\n")
    view = ui.graph()
    assert (view["data"], view["scene"]["findings"][0]["hint"]) == (None, "indent with spaces, not tabs")
    repo.write("graph.yaml", GRAPH.encode("utf-16"))
    with pytest.raises(Refused, match="not UTF-8"):
        ui.graph()


def test_a_template_becomes_a_new_file(repo, ui):
    assert ui.graph("flows/new.yaml")["empty"]
    assert "audit-pr" in [each["name"] for each in ui.read("starters")["templates"]]
    with pytest.raises(Refused, match="MISSING_PARAMS"):
        ui.change("start_template", file="flows/new.yaml", name="audit-pr", values=[])
    ui.change("start_template", file="flows/new.yaml", name="audit-pr", values=["task=PR 12"])
    ui.change("save", file="flows/new.yaml")
    assert "PR 12" in repo.read("flows/new.yaml")
    repo.gk("validate", "flows/new.yaml")


def proposal(repo, ui, call, answer, **values):
    ui.do(call, host="command", command=f"{AGENT} {repo.write('../answer.yaml', answer)}", **values)
    wait_for(lambda: ui.read("jobs")["proposal"]["status"] != "running", 120)
    return ui.read("jobs")["proposal"]


def test_a_review_is_a_diff_that_changes_the_file_only_when_accepted(repo, ui):
    proposal(repo, ui, "review", GRAPH.replace("Plan it", "Plan it well"), focus="")
    assert "+    objective: Plan it well" in ui.read("proposed_changes")["diff"]
    assert repo.read("graph.yaml") == GRAPH
    repo.write("graph.yaml", f"{GRAPH}# meanwhile\n")
    ui.change("accept")
    assert repo.read("graph.yaml") == GRAPH.replace("Plan it", "Plan it well") + "# meanwhile\n"
    assert ui.read("jobs") == {}


def test_a_draft_that_stays_invalid_fails_with_its_findings(repo, ui):
    job = proposal(repo, ui, "draft", GRAPH.replace("[plan, build]", "[nobody]"), sentence="Ship it")
    assert "nobody" in str(job["error"]["details"]["findings"])
    with pytest.raises(Refused, match="NO_PROPOSAL"):
        ui.change("accept")
