"""No edit is lost or changed on its way from the page to the file."""

import pytest
import yaml

from tests.ui.graphs import ANCHORED, COMMENTED, CRITERIA, PROBE, shaped
from tests.ui.pages import GRAPH, card, choose_agent, drag_handle, expect, field, opened, press, saved, wire
from tests.ui.served import AGENT, served

pytestmark = pytest.mark.browser


def rename(page, old, new):
    card(page, old).click()
    field(page, "Node id").fill(new)
    page.keyboard.press("Enter")
    expect(card(page, new)).to_be_visible()


def set_objective(page, name, text):
    card(page, name).click()
    with page.expect_response(lambda reply: reply.url.endswith("/api/edit") and text in reply.text()):
        field(page, "objective").fill(text)


def test_a_renamed_synthesizer_still_comes_last(repo, ui, page):
    graph = shaped("diamond", "synthesizer: report", split="", find="split", report="")
    opened(page, repo, ui, graph)
    rename(page, "report", "summary")
    expect(wire(page, "find", "summary")).to_have_count(1)
    assert saved(page, repo) == graph.replace("report", "summary")


def test_a_candidate_that_would_not_compete_is_marked(repo, ui, page):
    opened(page, repo, ui, shaped("tournament", "candidates: [a, b]", a="", b="", c="", judge="a, b"))
    drag_handle(page, "c", "judge")
    card(page, "c").click()
    expect(page.locator(".panel .note")).to_contain_text("'c' is not one of the candidates")


def test_a_delete_and_a_rename_keep_the_comments_when_an_editor_saves(repo, ui, page):
    opened(page, repo, ui, COMMENTED)
    card(page, "probe").click()
    page.keyboard.press("Delete")
    expect(card(page, "probe")).to_have_count(0)
    rename(page, "build", "compile")
    theirs = COMMENTED.replace("Build it", "Build it well  # by hand")
    repo.write("graph.yaml", theirs)
    expect(field(page, "objective")).to_have_value("Build it well")
    assert saved(page, repo) == theirs.replace(PROBE, "").replace("build", "compile")


def test_a_rename_reaches_the_anchors(repo, ui, page):
    opened(page, repo, ui, ANCHORED)
    rename(page, "build", "compile")
    assert saved(page, repo) == ANCHORED.replace("build", "compile")


def test_undo_in_a_half_typed_id_takes_back_only_that(repo, ui, page):
    opened(page, repo, ui)
    set_objective(page, "plan", "Think")
    field(page, "Node id").click()
    page.keyboard.press("End")
    page.keyboard.type("xx")
    repo.write("graph.yaml", f"{GRAPH}  ship: {{run: make}}\n")  # nor does this cut the typing short
    expect(card(page, "ship")).to_be_visible()
    expect(field(page, "Node id")).to_have_value("planxx")
    page.keyboard.press("Control+z")
    expect(field(page, "Node id")).to_have_value("plan")
    assert saved(page, repo) == GRAPH.replace("Plan it", "Think") + "  ship: {run: make}\n"


def test_undo_leaves_another_tabs_edit_alone_and_outlasts_a_reload(repo, ui, page):
    opened(page, repo, ui)
    set_objective(page, "plan", "Mine")
    other = page.context.new_page()
    other.goto(ui.url)
    set_objective(other, "build", "Theirs")
    other.close()
    page.reload()
    press(page, "Undo")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    assert saved(page, repo) == GRAPH.replace("Build it", "Theirs")


def test_what_is_typed_while_the_server_is_away_is_shown_and_then_delivered(repo, ui, page):
    opened(page, repo, ui)
    card(page, "plan").click()
    page.route("**/api/edit", lambda route: route.abort())
    waiting = []
    page.route("**/api/graph?*", lambda route: route.abort() if waiting else route.continue_())
    page.on("requestfailed", lambda request: waiting.append(request))
    field(page, "objective").select_text()
    page.keyboard.press("x")
    expect(page.locator(".undelivered")).to_have_text("nodes.plan.objective: x")
    expect(page.locator(".state")).to_have_text("Not connected")
    expect(page.locator(".split")).to_have_attribute("inert", "")
    page.unroute_all()
    expect(page.locator(".undelivered")).to_have_count(0)
    assert saved(page, repo) == GRAPH.replace("Plan it", "x")


def test_a_stopped_server_locks_the_page_and_the_next_one_has_the_edit_and_the_notice(repo, ui, page):
    with served(repo) as (first, _):
        opened(page, repo, first)
        set_objective(page, "build", "Kept")
        set_objective(page, "plan", "Mine")
        repo.write("graph.yaml", GRAPH.replace("Plan it", "Theirs"))
        expect(page.locator(".bar.warn")).to_contain_text("Yours was: Mine")
    expect(page.locator(".split")).to_have_attribute("inert", "")
    page.goto(ui.url)
    expect(page.locator(".bar.warn")).to_contain_text("Yours was: Mine")
    assert saved(page, repo) == GRAPH.replace("Plan it", "Theirs").replace("Build it", "Kept")


def test_a_second_server_saves_the_edits_of_both(repo, ui, page):
    opened(page, repo, ui)
    with served(repo) as (second, _):
        second.graph()
        set_objective(page, "plan", "Mine")
        second.edit({"set": ["nodes", "build", "objective"], "value": "Theirs"})
        second.do("save")
    expect(page.locator(".state")).to_have_text("Saved")
    assert repo.read("graph.yaml") == GRAPH.replace("Plan it", "Mine").replace("Build it", "Theirs")


def test_a_nested_graphs_unsaved_edits_show_outside_it_and_it_is_in_the_picker(repo, ui, page):
    repo.write("flows/inner.yaml", GRAPH)
    opened(
        page, repo, ui, "metadata: {name: a}\ntopology: custom\nnodes:\n  sub: {graph: flows/inner.yaml}\n"
    )
    picker = page.get_by_label("Graph", exact=True)
    picker.select_option(label="flows/inner.yaml")
    set_objective(page, "plan", "Think")
    picker.select_option("graph.yaml")
    press(page, "Unsaved: inner.yaml")
    saved(page, repo)
    assert "Think" in repo.read("flows/inner.yaml")


def test_accepting_a_review_applies_the_diff_that_is_shown(repo, ui, page):
    review = GRAPH.replace("Plan it", "Plan well").replace("  build:", "  # The core\n  build:")
    answer = repo.write("../answer.yaml", review.replace("Build it", "Build well"))
    opened(page, repo, ui)
    set_objective(page, "plan", "Mine")
    press(page, "Review")
    choose_agent(page, f"{AGENT} {answer}")
    press(page, "Ask the agent")
    expect(page.locator("dialog")).to_contain_text("you have changed it too: nodes.plan.objective")
    expect(page.locator(".diff .added")).to_have_text(["+    objective: Build well"])
    ui.edit({"set": ["nodes", "plan", "objective"], "value": "Plan it"})
    ui.edit({"set": ["host"], "value": "codex"})
    press(page, "Accept")
    expect(page.locator("dialog")).to_contain_text("The graph has changed meanwhile")
    expect(page.locator(".diff .added")).to_have_count(3)
    with page.expect_response("**/api/accept"):
        press(page, "Accept")
    assert saved(page, repo) == answer.read_text() + "host: codex\n"


def test_saving_from_a_ticked_box_requires_its_key_once(repo, ui, page):
    opened(page, repo, ui, COMMENTED.replace("required_keys: [tests]", "required_keys: []"))
    card(page, "build").click()
    page.get_by_label("MERGE needs tests").check()
    expect(page.locator(".state")).to_have_text("Unsaved changes")
    page.keyboard.press("Control+s")
    expect(page.locator(".state")).to_have_text("Saved")
    assert repo.read("graph.yaml") == COMMENTED


def test_a_value_of_the_wrong_shape_is_shown_and_added_to(repo, ui, page):
    graph = COMMENTED.replace("[plan]", "plan").replace("[build]", "build\n    routes: plan")
    opened(page, repo, ui, graph)
    card(page, "build").click()
    expect(field(page, "depend_on").first).to_have_value("plan")
    field(page, "depend_on").last.fill("probe")
    card(page, "check").click()
    expect(field(page, "routes")).to_have_value('"plan"')
    drag_handle(page, "plan", "check")
    nodes = yaml.safe_load(saved(page, repo))["nodes"]
    assert (nodes["build"]["depend_on"], nodes["check"]["depend_on"]) == (
        ["plan", "probe"],
        ["build", "plan"],
    )


def test_a_command_that_is_cleared_stays_a_command(repo, ui, page):
    opened(page, repo, ui, COMMENTED)
    card(page, "check").click()
    field(page, "run").fill("")
    expect(card(page, "check")).to_have_attribute("data-tone", "bad")
    card(page, "plan").click()
    card(page, "check").click()
    expect(card(page, "check")).to_have_attribute("data-kind", "run")
    field(page, "run").fill("make check")
    assert saved(page, repo) == COMMENTED.replace("make test", "make check")


def test_inline_criteria_are_shown_edited_and_kept_beside_a_first_node(repo, ui, page):
    repo.write("graph.yaml", CRITERIA)
    page.goto(ui.url)
    expect(page.locator(".cover")).to_contain_text("MERGE needs tests")
    field(page, "command").fill("pytest -q")
    field(page, "Name of tests").fill("unit")
    page.keyboard.press("Enter")
    expect(page.locator(".cover")).to_contain_text("MERGE needs unit")
    field(page, "Add an entry to criteria").fill("lint")
    page.keyboard.press("Enter")
    page.locator('[data-path="evidence.criteria.lint.command"] textarea').fill("ruff check")
    expect(page.locator(".health")).to_have_text("Valid")
    press(page, "Command")
    expect(card(page, "command-1")).to_be_visible()
    expected = CRITERIA.replace("[tests]", "[unit, lint]").replace("tests:", "unit:")
    assert saved(page, repo).startswith(expected.replace("pytest", "pytest -q"))
    assert yaml.safe_load(repo.read("graph.yaml"))["evidence"]["criteria"]["lint"] == {
        "command": "ruff check"
    }


def test_save_takes_an_id_that_is_still_being_typed(repo, ui, page):
    opened(page, repo, ui)
    card(page, "build").click()
    field(page, "Node id").fill("make")
    assert saved(page, repo) == GRAPH.replace("build", "make")


def test_an_editors_change_that_arrives_with_a_keystroke_is_not_overwritten(repo, ui, page):
    opened(page, repo, ui, COMMENTED)
    card(page, "check").click()
    page.route("**/api/graph?*", lambda route: route.fulfill(json={"status": "ok", "data": None}))
    repo.write("new.tmp", COMMENTED.replace("[build]", "[build, plan]")).replace(repo.path / "graph.yaml")
    field(page, "run").press("End")
    page.keyboard.press("s")
    expect(field(page, "depend_on")).to_have_count(3)
    field(page, "depend_on").last.fill("probe")
    assert "    run: make tests\n    depend_on: [build, plan, probe]\n" in saved(page, repo)


def test_a_graph_that_is_written_after_the_page_opened_is_in_the_picker(repo, ui, page):
    opened(page, repo, ui)
    repo.write("flows/later.yaml", GRAPH)
    picker = page.get_by_label("Graph", exact=True)
    picker.focus()
    expect(picker.locator("option")).to_have_text(["graph.yaml", "flows/later.yaml"])
