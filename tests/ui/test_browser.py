"""The page in real Chromium. Every check waits for its condition; none depends on how long that takes."""

import pytest
import yaml

from gkgate.execute.execution import executions
from tests.execute.stage import serve_forge
from tests.report.diagram.graphs import AWKWARD, awkward_graph, random_graph
from tests.support import wait_for
from tests.ui.served import AGENT

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

GRAPH = """\
metadata: {name: demo}  # ours
topology: custom
nodes:
  plan:
    agent: software-architect
    objective: Plan it
  build:
    agent: data-engineer
    objective: Build it
    depend_on: [plan]
"""


def card(page, name):
    return page.locator(f'.card[data-node="{name}"]')


def wire(page, source, target):
    return page.locator(f'.wire[data-source="{source}"][data-target="{target}"]')


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def field(page, name):
    return page.locator(".panel").get_by_label(name, exact=True)


def drag_handle(page, source, target, handle="after"):
    card(page, source).hover()
    card(page, source).locator(f".port.{handle}").drag_to(card(page, target))
    expect(wire(page, source, target)).to_have_count(1)


def saved(page, repo):
    expect(page.locator(".state")).to_have_text("Unsaved changes")
    press(page, "Save")
    expect(page.locator(".state")).to_have_text("Saved")
    return repo.read("graph.yaml")


def opened(page, repo, ui, text=GRAPH):
    repo.write("graph.yaml", text)
    page.goto(ui.url)
    expect(page.locator(".card").first).to_be_visible()


def choose_agent(page, command=AGENT):
    page.locator("dialog select").select_option("command")
    page.locator("dialog input.code").fill(command)


def test_from_an_empty_canvas_to_merge(repo, ui, page):
    repo.git("rm", "-q", "graph.yaml")
    repo.criterion("tests", "command: test -f made.txt")
    repo.commit()
    page.goto(ui.url)
    press(page, "Start a graph")
    page.get_by_text("An empty canvas", exact=True).click()
    expect(page.get_by_text("No nodes yet")).to_be_visible()
    for x, name, objective in ((200, "plan", "Plan it"), (480, "build", "ASK FIRST then WRITE made.txt")):
        page.locator(".stage").dblclick(position={"x": x, "y": 250})
        expect(field(page, "Node id")).to_have_value("agent-1")
        field(page, "Node id").fill(name)
        field(page, "objective").click()
        page.keyboard.type(objective)
        expect(card(page, name)).to_be_visible()
    press(page, "Command")
    expect(card(page, "command-1").locator(".badge")).to_have_text("1")
    field(page, "run").fill("test -f made.txt")
    field(page, "evidence").fill("tests")
    page.get_by_label("MERGE needs tests").check()
    drag_handle(page, "plan", "build")
    drag_handle(page, "build", "command-1")
    expect(page.locator(".health")).to_have_text("Valid")
    nodes = yaml.safe_load(saved(page, repo))["nodes"]
    assert {name: node.get("depend_on") for name, node in nodes.items()} == {
        "plan": None,
        "build": ["plan"],
        "command-1": ["build"],
    }

    page.get_by_role("link", name="Run", exact=True).click()
    press(page, "New run")
    choose_agent(page)
    press(page, "Start")
    expect(page.locator(".question p")).to_have_text("May I change <b>the API</b>?")
    page.reload()
    expect(card(page, "plan")).to_have_attribute("data-state", "ok")
    expect(card(page, "build")).to_have_attribute("data-state", "waiting")
    page.get_by_label("Answer").fill("go ahead")
    press(page, "Approve")
    expect(page.locator(".panel > header .pill")).to_have_text("MERGE")

    page.locator(".entries").get_by_role("button", name="build").last.click()
    for shown in ("made.txt", "ASK FIRST", "build is done. <img src=x onerror=alert(1)>"):
        expect(page.locator("dialog")).to_contain_text(shown)
    press(page, "Close")
    press(page, "See the verdict")
    expect(page.locator("h1")).to_have_text("MERGE")

    (execution,) = executions(repo.path)
    execution.save(pull_request="https://example.com/shop/pull/12")
    expect(page.locator("#tabs .live")).to_have_count(0)
    page.get_by_role("link", name="Run", exact=True).click()
    expect(page.locator(".entries li")).to_contain_text(execution.branch)
    expect(page.get_by_role("link", name="#12")).to_have_attribute("href", execution.facts["pull_request"])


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
    card(page, "sub").dblclick()
    card(page, "plan").click()
    field(page, "model").select_option("haiku")
    saved(page, repo)
    assert "model: haiku" in repo.read("flows/inner.yaml")
    page.locator(".trail").get_by_text("graph.yaml").click()
    expect(card(page, "sub")).to_be_visible()

    repo.gk("run", "start")
    page.get_by_role("link", name="Run", exact=True).click()
    expect(card(page, "sub")).to_have_attribute("data-state", "running")
    card(page, "sub").dblclick()
    expect(card(page, "plan")).to_have_attribute("data-state", "ready")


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


def test_a_run_from_a_terminal_is_followed_along_its_route(repo, ui, page):
    nodes = "  sort: {agent: qa-engineer, routes: {bug: fix, idea: note}}\n"
    nodes += "  fix: {agent: qa-engineer}\n  note: {agent: qa-engineer}\n"
    opened(page, repo, ui, f"metadata: {{name: triage}}\ntopology: custom\nnodes:\n{nodes}")
    page.get_by_role("link", name="Run", exact=True).click()
    expect(page.get_by_text("No runs yet")).to_be_visible()
    repo.gk("run", "start")
    expect(card(page, "sort")).to_have_attribute("data-tone", "busy")
    repo.gk("run", "node", "sort", "--status", "ok", "--result", "bug")
    expect(wire(page, "sort", "fix")).to_have_attribute("data-state", "active")
    expect(wire(page, "sort", "note")).to_have_attribute("data-state", "untaken")
    press(page, "Stop")
    expect(page.locator(".panel > header .pill")).to_have_text("Stopped")
    press(page, "All runs")
    expect(page.locator(".entries li")).to_contain_text("triage")


def test_the_verdict_names_stale_files_reruns_and_searches_memory(repo, ui, page):
    repo.criterion("tests", "command: echo '<i>3 passed</i>'")
    repo.gk("gate", "--run")
    repo.gk("memory", "add", "Totals are <u>rounded</u> per line.")
    repo.write("src/app.py", "x = 2\n")
    page.goto(f"{ui.url}#verdict")
    expect(page.locator("h1")).to_have_text("BLOCK")
    expect(page.locator(".files")).to_have_text("src/app.py")
    expect(page.locator(".key .output").last).to_have_text("<i>3 passed</i>")
    press(page, "Rerun what is stale")
    expect(page.locator("h1")).to_have_text("MERGE")
    page.get_by_label("Search memory").fill("rounding totals")
    page.keyboard.press("Enter")
    expect(page.locator(".hit").first).to_contain_text("<u>rounded</u>")
    repo.write("graph.yaml", "nodes: [")
    expect(page.locator("h1")).to_have_count(0)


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
    assert (
        page.evaluate("() => { try { document.body.innerHTML = '<p>' } catch { return 'refused' } }")
        == "refused"
    )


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


def test_a_pull_request_that_could_not_be_opened_can_be_tried_again(repo, ui, page, monkeypatch, tmp_path):
    forge = serve_forge(repo, tmp_path, monkeypatch)
    monkeypatch.setenv("LOGGED_OUT", "1")
    opened(page, repo, ui)
    page.get_by_role("link", name="Run", exact=True).click()
    press(page, "New run")
    choose_agent(page)
    page.get_by_label("Push the branch").check()
    press(page, "Start")
    expect(page.locator(".panel")).to_contain_text("gh auth login")
    monkeypatch.delenv("LOGGED_OUT")
    press(page, "Continue")
    expect(page.get_by_role("link", name="#1")).to_be_visible()
    assert "gk gate: MERGE" in forge.read("pulls.json")
