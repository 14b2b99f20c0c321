"""Runs and verdicts in real Chromium. Every check waits for its condition, however long that takes."""

import pytest
import yaml

from gkgate.execute.execution import executions
from tests.execute.stage import serve_forge
from tests.ui.pages import GRAPH, card, choose_agent, drag_handle, expect, field, opened, press, saved, wire

pytestmark = pytest.mark.browser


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


def test_a_run_is_followed_into_a_subgraph(repo, ui, page):
    repo.write("flows/inner.yaml", GRAPH)
    opened(
        page,
        repo,
        ui,
        "metadata: {name: outer}\ntopology: custom\nnodes:\n  sub: {graph: flows/inner.yaml}\n",
    )
    repo.gk("run", "start")
    page.get_by_role("link", name="Run", exact=True).click()
    expect(card(page, "sub")).to_have_attribute("data-state", "running")
    card(page, "sub").dblclick()
    expect(card(page, "plan")).to_have_attribute("data-state", "ready")
