"""The page in real Chromium. Every check waits for its condition; none depends on how long that takes."""

import pytest
import yaml

from tests.report.diagram.graphs import AWKWARD, awkward_graph, random_graph
from tests.support import wait_for
from tests.ui.pages import (
    GRAPH,
    card,
    choose_agent,
    double_click,
    drag_handle,
    expect,
    field,
    opened,
    press,
    saved,
    wire,
)
from tests.ui.served import AGENT

pytestmark = pytest.mark.browser


def test_findings_appear_while_typing_and_undo_takes_the_word_back(repo, ui, page):
    opened(page, repo, ui)
    card(page, "build").click()
    field(page, "depend_on").last.click()
    page.keyboard.type("plna")
    expect(page.locator('[data-path="nodes.build.depend_on"] .note')).to_contain_text(
        "there is no node 'plna'"
    )
    expect(card(page, "build")).to_have_attribute("data-tone", "bad")
    page.keyboard.press("Control+z")
    expect(page.locator(".state")).to_have_text("Saved")
    expect(field(page, "depend_on")).to_have_count(2)


def test_every_field_of_the_schema_can_be_added(repo, ui, page):
    opened(page, repo, ui)
    card(page, "build").click()
    adder = page.get_by_label("Add a field to build")
    while adder.count():
        adder.select_option(index=1)
    for name in ui.read("project")["schema"]["$defs"]["node"]["properties"]:
        expect(page.locator(f'[data-path="nodes.build.{name}"]')).to_have_count(1)
    field(page, "retries").fill("2")
    page.get_by_label("Add a field to constraints").select_option("no_write")
    field(page, "no_write").check()
    press(page, "Add an item")
    page.locator('[data-path="nodes.build.refs.0.path"] textarea').fill("docs/guide.md")
    added = "    retries: 2\n    constraints:\n      no_write: true\n    refs:\n      - path: docs/guide.md\n"
    assert saved(page, repo) == f'{GRAPH}{added}        purpose: ""\n'


def test_routes_loops_moving_and_deleting(repo, ui, page):
    opened(page, repo, ui, GRAPH + '  ship: {run: "true", depend_on: [build]}\n')
    before = card(page, "plan").bounding_box()
    card(page, "plan").drag_to(page.locator(".stage"), target_position={"x": 200, "y": 180})
    expect(page.get_by_role("button", name="Undo")).to_be_enabled()
    assert card(page, "plan").bounding_box()["y"] < before["y"] - 100
    expect(page.locator(".state")).to_have_text("Saved")

    drag_handle(page, "ship", "build", "route")
    field(page, "Result").fill("again")
    page.keyboard.press("Enter")
    expect(wire(page, "ship", "build")).to_have_text("again")
    card(page, "plan").click()
    card(page, "build").click(modifiers=["Shift"])
    press(page, "Loop")
    field(page, "max_rounds").fill("5")
    graph = yaml.safe_load(saved(page, repo))
    assert graph["nodes"]["ship"]["routes"] == {"again": "build"}
    assert (graph["loops"][0]["nodes"], graph["loops"][0]["max_rounds"]) == (["plan", "build"], 5)

    press(page, "Delete loop group")
    expect(page.locator(".group")).to_have_count(0)
    wire(page, "ship", "build").locator(".caption").click()
    page.keyboard.press("Delete")
    expect(wire(page, "ship", "build")).to_have_count(0)
    card(page, "ship").click()
    page.keyboard.press("Delete")
    expect(card(page, "ship")).to_have_count(0)
    assert saved(page, repo) == GRAPH


def test_the_keyboard_alone(repo, ui, page):
    opened(page, repo, ui)
    page.locator(".stage").focus()
    page.keyboard.press("n")
    expect(card(page, "agent-1")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("Control+a")
    page.keyboard.type("ship")
    page.keyboard.press("Tab")
    expect(card(page, "ship")).to_be_visible()
    page.keyboard.press("Escape")
    for key in ("c", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(wire(page, "ship", "build")).to_have_count(1)
    for key in ("w", "Delete"):
        page.keyboard.press(key)
    expect(page.locator(".wire")).to_have_count(1)
    page.keyboard.press("Control+s")
    expect(page.locator(".state")).to_have_text("Saved")
    nodes = yaml.safe_load(repo.read("graph.yaml"))["nodes"]
    assert (list(nodes), len(nodes["build"]["depend_on"])) == (["plan", "build", "ship"], 1)


def test_an_editors_change_shows_live_and_a_closed_tab_loses_nothing(repo, ui, page):
    opened(page, repo, ui)
    card(page, "plan").click()
    field(page, "objective").fill("Think")
    expect(page.locator(".state")).to_have_text("Unsaved changes")
    by_hand = f"{GRAPH}  ship: {{run: make}}  # by hand\n"
    repo.write("graph.yaml", by_hand)
    expect(card(page, "ship")).to_be_visible()
    again = page.context.new_page()
    page.close()
    again.goto(ui.url)
    assert saved(again, repo) == by_hand.replace("Plan it", "Think")
    repo.write("graph.yaml", "nodes: [")
    expect(again.get_by_text("graph.yaml cannot be read")).to_be_visible()


def test_a_subgraph_opens_in_place(repo, ui, page):
    repo.write("flows/inner.yaml", GRAPH)
    opened(
        page,
        repo,
        ui,
        "metadata: {name: outer}\ntopology: custom\nnodes:\n  sub: {graph: flows/inner.yaml}\n",
    )
    double_click(card(page, "sub"))
    card(page, "plan").click()
    field(page, "model").select_option("haiku")
    saved(page, repo)
    assert "model: haiku" in repo.read("flows/inner.yaml")
    page.locator(".trail").get_by_text("graph.yaml").click()
    expect(card(page, "sub")).to_be_visible()


def test_a_draft_and_a_review_are_diffs_to_accept(repo, ui, page):
    (repo.path / "graph.yaml").unlink()
    answer = repo.write("../answer.yaml", GRAPH)
    page.goto(ui.url)
    press(page, "Start a graph")
    page.get_by_text("A sentence", exact=True).click()
    page.get_by_label("What should it do?").fill("Plan, then build")
    choose_agent(page, f"{AGENT} {answer}")
    press(page, "Ask the agent")
    press(page, "Accept")
    expect(card(page, "build")).to_be_visible()

    answer.write_text(GRAPH.replace("Plan it", "Plan it well"))
    press(page, "Review")
    press(page, "Ask the agent")
    expect(page.locator(".diff .added")).to_have_text("+    objective: Plan it well")
    assert repo.read("graph.yaml") == GRAPH
    press(page, "Accept")
    wait_for(lambda: repo.read("graph.yaml") == answer.read_text(), 120)


def test_no_text_becomes_markup(repo, ui, page):
    names = (*AWKWARD, "__proto__", "constructor")
    more = "".join(f"  {name}: {{run: make}}\n" for name in names[-2:])
    opened(page, repo, ui, awkward_graph() + more)
    assert sorted(page.locator(".card b").all_text_contents()) == sorted(names)
    press(page, "Fit")
    page.locator(".stage").focus()
    for _ in AWKWARD:
        page.keyboard.press("ArrowRight")
    assert page.locator("main img, main script").count() == 0
    # In a context of its own, since a breach of the policy fails a test.
    with page.context.browser.new_context() as context:
        other = context.new_page()
        other.goto(ui.url)
        parse = "() => { try { document.body.innerHTML = '<p>' } catch { return 'refused' } }"
        assert other.evaluate(parse) == "refused"


def test_five_hundred_nodes_are_drawn_and_panned_without_being_touched(repo, ui, page):
    opened(page, repo, ui, random_graph(500))
    expect(page.locator(".card")).to_have_count(500)
    before = page.locator(".card").first.bounding_box()
    page.evaluate("""() => {
      window.touched = 0;
      const everything = { subtree: true, childList: true, attributes: true };
      const observer = new MutationObserver((changes) => (window.touched += changes.length));
      for (const layer of document.querySelector(".world").children) observer.observe(layer, everything);
    }""")
    page.mouse.move(500, 400)
    page.mouse.down(button="middle")
    page.mouse.move(200, 300, steps=5)
    page.mouse.up(button="middle")
    assert page.locator(".card").first.bounding_box()["x"] == pytest.approx(before["x"] - 300, abs=1)
    assert page.evaluate("window.touched") == 0


@pytest.mark.parametrize("view", ["edit", "run", "verdict"])
def test_a_narrow_window_needs_no_sideways_scrolling(repo, ui, page, view):
    page.set_viewport_size({"width": 360, "height": 720})
    page.goto(f"{ui.url}#{view}")
    expect(page.locator(".card, .key").first).to_be_visible()
    for part in page.locator("#tabs, #actions, .panel, .float, .columns").all():
        box = part.bounding_box()
        assert 0 <= box["x"] <= box["x"] + box["width"] <= 360
