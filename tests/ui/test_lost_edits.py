"""Renaming, deleting and merging keep what the user wrote, and what the graph means."""

import ast
import inspect
import random

import pytest

from gkgate.base.errors import GkError
from gkgate.formats.yaml_editing import value_of
from gkgate.graph.lowering import topologies
from gkgate.graph.roles import ROLES
from gkgate.ui.edits import edited
from gkgate.ui.working_copy import WorkingCopy
from tests.support import wait_for
from tests.ui.graphs import ANCHORED, COMMENTED, CRITERIA, PROBE, shaped
from tests.ui.served import AGENT, Client, Refused, served


def rename(old, new):
    return {"rename": ["nodes", old], "to": new}


def objective(name, text):
    return {"set": ["nodes", name, "objective"], "value": text}


@pytest.fixture
def copy(folder):
    folder.write("graph.yaml", COMMENTED)
    copy = WorkingCopy(folder.path, "graph.yaml")
    copy.serve("")
    return copy


def test_the_table_of_roles_has_every_role_that_a_topology_reads():
    read = {
        (call.args[2].value, call.args[3].value, call.func.id == "_roles")
        for call in ast.walk(ast.parse(inspect.getsource(topologies)))
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in ("_role", "_roles")
    }
    assert read == {role for roles in ROLES.values() for role in roles}


@pytest.mark.parametrize(
    ("topology", "role"), [(topology, role) for topology in ROLES for role in ROLES[topology]], ids=str
)
@pytest.mark.parametrize("is_named", [True, False])
def test_a_renamed_node_keeps_its_role(folder, topology, role, is_named):
    def order(text):
        folder.write("graph.yaml", text)
        waves = folder.json("graph", "waves")["waves"]
        return str([[(node["id"], node["per_item"]) for node in wave["nodes"]] for wave in waves])

    config = f"{role.setting}: {[role.usual] if role.is_list else role.usual}" if is_named else ""
    text = shaped(topology, config, other="", **{each.usual: "" for each in ROLES[topology]})
    assert order(edited(text, rename(role.usual, "ours"))[0]) == order(text).replace(role.usual, "ours")


def test_a_renamed_curator_stays_the_curator():
    text = shaped(
        "memory-augmented", "inner: {template: diamond}", curator="", scouter="", worker="", synthesizer=""
    )
    for name in ("curator", "synthesizer"):
        text, _ = edited(text, rename(name, f"my-{name}"))
    assert value_of(text)["topology_config"] == {
        "inner": {"template": "diamond", "synthesizer": "my-synthesizer"},
        "memory": {"curator_node": "my-curator"},
    }


@pytest.mark.parametrize(
    ("graph", "found"),
    [
        (shaped("diamond", "synthesizer: gone", a="", b="a"), ("topology-node", "error")),
        (shaped("diamond", "synthesizer: qa-engineer", a="", b="a"), ("topology-node", "warning")),
        (shaped("adversarial-verification", "adjudicator: gone", a="", b="a"), ("topology-node", "error")),
        (
            shaped("tournament", "candidates: [a, b]", a="", b="", c="", judge="a, b, c"),
            ("topology-roles", "warning"),
        ),
        (
            shaped("tournament", "candidates: [a, b]", a="", b="", candidate3="", judge="a, b"),
            ("topology-roles", "warning"),
        ),
        (
            shaped("generate-and-filter", "", generator1="", other="", scorer="generator1, other"),
            ("topology-roles", "warning"),
        ),
        (shaped("tournament", "candidates: [a, b]", brief="", a="brief", b="", judge="a, b, brief"), None),
    ],
)
def test_a_role_without_a_node_and_a_node_without_its_role_are_found(folder, graph, found):
    folder.write("graph.yaml", graph)
    said = folder.json("validate", code=int(bool(found) and found[1] == "error"))
    findings = said.get("details", said)["findings"]
    assert [(each["check"], each["severity"]) for each in findings] == ([found] if found else [])


def test_a_rename_changes_the_anchors_and_not_their_users():
    assert edited(ANCHORED, rename("build", "compile")) == (ANCHORED.replace("build", "compile"), [])


def test_a_deleted_node_leaves_the_anchors_and_their_users_stay_merged():
    text, _ = edited(ANCHORED, {"delete": ["build"]})
    assert "build" not in str(value_of(text)["nodes"])
    assert "  style:\n    <<: *reviewer\n    objective: Read it\n" in text
    assert value_of(text)["nodes"]["pack"]["depend_on"] == ["style"]


def test_a_deleted_node_takes_only_its_own_comments():
    assert edited(COMMENTED, {"delete": ["probe"]})[0] == COMMENTED.replace(PROBE, "")
    text = "# File\nnodes:\n  a:\n    run: |\n      x\n      # shell\n  # Apart\n\n  b:\n    run: y\n"
    assert edited(text, {"delete": ["b"]})[0] == text.partition("\n  b:")[0]


@pytest.mark.parametrize("name", ["make", "probe"])
def test_a_delete_and_a_rename_meet_an_editors_changes(folder, copy, name):
    copy.edit([{"delete": ["probe"]}])
    copy.edit([rename("build", name)])
    theirs = COMMENTED.replace("Build it", "Build it well").replace("# How", "# This is how")
    theirs = theirs.replace("evidence:\n", "  pack: {run: make dist, depend_on: [build]}\nevidence:\n")
    folder.write("graph.yaml", theirs)
    copy.refresh()
    assert (copy.text, copy.notices) == (theirs.replace(PROBE, "").replace("build", name), [])
    copy.undo()
    copy.undo()
    assert copy.text == theirs


def test_an_edit_follows_a_node_that_an_editor_renames(folder, copy):
    copy.edit([objective("build", "Make it")])
    folder.write("graph.yaml", COMMENTED.replace("build", "make"))
    copy.refresh()
    assert copy.text == COMMENTED.replace("build", "make").replace("Build it", "Make it")


def test_a_rename_to_a_name_that_an_editor_has_taken_waits_for_the_user(folder, copy):
    copy.edit([rename("build", "make")])
    theirs = COMMENTED.replace("  check:", "  make: {run: make}\n  check:")
    folder.write("graph.yaml", theirs)
    copy.refresh()
    assert "'build' cannot take that name" in copy.obstacle
    copy.undo()
    copy.refresh()
    assert (copy.text, copy.obstacle) == (theirs, "")


@pytest.mark.parametrize("seed", range(12))
def test_edits_give_the_same_text_before_and_after_an_editors_save(folder, copy, seed):
    rng, theirs = random.Random(seed), COMMENTED.replace("make test", "make check  # by hand")
    folder.write("graph.yaml", theirs)
    for _ in range(5):
        nodes = list(value_of(copy.text)["nodes"])
        name = rng.choice(nodes)
        free = rng.choice([each for each in ("plan", "probe", "build", "x", "y") if each not in nodes])
        edit = rng.choice([rename(name, free), rename(name, free), objective(name, "New")])
        if rng.random() < 0.3 and "run" not in value_of(copy.text)["nodes"][name]:
            edit = {"delete": [name]}
        copy.edit([edit])
        theirs, _ = edited(theirs, edit)
    copy.refresh()
    assert (copy.text, copy.notices, copy.obstacle) == (theirs, [], "")


def test_text_where_a_map_belongs_is_not_overwritten(repo, ui):
    repo.write("graph.yaml", COMMENTED.replace("  check:", "  pack: make dist\n  check:"))
    with pytest.raises(Refused, match="would overwrite the text of 'pack'"):
        ui.edit(objective("pack", "Pack it"))


def test_each_tab_undoes_its_own_steps(repo, ui):
    repo.write("graph.yaml", COMMENTED)
    other = Client(ui.url, "other")
    ui.do("arrange", edits=[rename("build", "make")], places={"plan": [8, 8]})
    assert not other.graph()["can_undo"]
    other.do("arrange", edits=[objective("make", "Theirs")], places={"plan": [8, 8], "probe": [0, 99]})
    assert ui.do("undo")["places"] == {"probe": [0, 99]}
    ui.do("save")
    assert repo.read("graph.yaml") == COMMENTED.replace("Build it", "Theirs")


def test_two_servers_share_the_unsaved_changes(repo, ui):
    repo.write("graph.yaml", COMMENTED)
    with served(repo) as (second, _):
        second.graph()
        ui.edit(objective("plan", "First"))
        second.edit(objective("build", "Second"))
        second.do("save")
    assert repo.read("graph.yaml") == COMMENTED.replace("Plan it", "First").replace("Build it", "Second")
    assert not ui.graph()["dirty"]


def test_unsaved_changes_outlive_a_git_clean(repo, ui):
    repo.write("graph.yaml", COMMENTED)
    repo.commit()
    ui.edit(objective("plan", "Mine"))
    repo.git("clean", "-xfdq")
    assert ui.graph()["data"]["nodes"]["plan"]["objective"] == "Mine"


def test_renames_and_notices_outlive_the_server(repo):
    repo.write("graph.yaml", COMMENTED)
    with served(repo) as (ui, _):
        ui.edit(objective("plan", "Mine"), rename("build", "make"))
        repo.write("graph.yaml", COMMENTED.replace("Plan it", "Theirs"))
        ui.graph()
    theirs = COMMENTED.replace("Plan it", "Theirs").replace("Build it", "Make it")
    repo.write("graph.yaml", theirs)
    with served(repo) as (ui, _):
        assert "Yours was: Mine" in ui.do("save")["notices"][0]
        ui.do("dismiss_notices")
    assert repo.read("graph.yaml") == theirs.replace("build", "make")
    with served(repo) as (ui, _):
        assert ui.graph()["notices"] == []


def test_an_emptied_criterion_stays_and_the_last_one_takes_its_map_along():
    text = CRITERIA
    for field in ("description", "command"):
        text, _ = edited(text, {"unset": ["evidence", "criteria", "tests", field]})
    assert value_of(text)["evidence"]["criteria"] == {"tests": {}}
    text, _ = edited(text, {"unset": ["evidence", "criteria", "tests"]})
    assert value_of(text)["evidence"] == {"required_keys": ["tests"]}


def test_starting_from_a_topology_keeps_the_inline_criteria(repo, ui):
    repo.write("graph.yaml", CRITERIA)
    view = ui.do("start_topology", name="diamond")
    assert view["data"]["evidence"]["criteria"] == value_of(CRITERIA)["evidence"]["criteria"]
    assert "tests" in view["data"]["evidence"]["required_keys"]
    assert "error" not in [each["severity"] for each in view["scene"]["findings"]]


def test_the_project_lists_its_other_graphs_and_no_other_yaml(repo, ui):
    repo.write(".gitignore", "vendor/\n")
    for name in ("flows/a b.yml", "vendor/x.yaml", ".graphkit/runs/1/graph.yaml"):
        repo.write(name, COMMENTED)
    repo.write("api/graph.yaml", CRITERIA)
    repo.write("bom.yaml", "\ufefftopology: custom\r\n")
    repo.write("compose.yaml", "services: {}\n")
    assert ui.read("project")["files"] == ["graph.yaml", "api/graph.yaml", "bom.yaml", "flows/a b.yml"]


@pytest.mark.parametrize("other", [rename("build", "make"), {"delete": ["build"]}])
def test_a_late_edit_does_not_bring_back_a_node_that_another_tab_took_away(copy, other):
    copy.edit([other])
    with pytest.raises(GkError, match="was renamed or deleted meanwhile"):
        copy.edit([objective("build", "Late")])
    assert "build" not in value_of(copy.text)["nodes"]


def test_a_comment_that_an_editor_adds_to_a_deleted_node_is_named(folder, copy):
    copy.edit([{"delete": ["probe"]}])
    folder.write("graph.yaml", COMMENTED.replace("Probe it", "Probe it  # ask first"))
    copy.refresh()
    assert copy.text == COMMENTED.replace(PROBE, "")
    (notice,) = copy.notices
    assert notice.endswith(": # ask first")


def test_undoing_a_delete_brings_back_its_comments_beside_a_clash(folder, copy):
    copy.edit([{"delete": ["probe"]}, objective("build", "Mine")])
    copy.save()
    folder.write("graph.yaml", copy.text.replace("Mine", "Theirs"))
    copy.refresh()
    copy.undo()
    assert copy.text == COMMENTED.replace("Build it", "Theirs")


def test_a_node_that_an_editor_changes_keeps_its_comments_though_it_was_deleted_here(folder, copy):
    copy.edit([{"delete": ["build"]}])
    folder.write("graph.yaml", COMMENTED.replace("Build it", "Theirs"))
    copy.refresh()
    assert COMMENTED[COMMENTED.index("  # The work") : COMMENTED.index("Build it")] in copy.text


def test_a_draft_keeps_the_inline_criteria(repo, ui):
    repo.write("graph.yaml", CRITERIA)
    answer = repo.write("../answer.yaml", shaped("custom", "", plan=""))
    ui.do("draft", sentence="Plan it", host="command", command=f"{AGENT} {answer}")
    wait_for(lambda: ui.read("jobs")["proposal"]["status"] != "running", 120)
    graph = ui.change("accept")["data"]
    assert (list(graph["nodes"]), graph["evidence"]) == (["plan"], value_of(CRITERIA)["evidence"])
