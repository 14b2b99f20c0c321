"""What the browser tests do on the page. Importing this skips a test file where Playwright is missing."""

import pytest

from tests.ui.browser import IS_FIREFOX
from tests.ui.served import AGENT

expect = pytest.importorskip("playwright.sync_api").expect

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


def double_click(target, x=10, y=10):
    if IS_FIREFOX:  # where the driver's clicks never count as a double one
        box = target.bounding_box()
        place = {"clientX": box["x"] + x, "clientY": box["y"] + y, "bubbles": True}
        target.click(position={"x": x, "y": y})
        target.dispatch_event("dblclick", place)
    else:
        target.dblclick(position={"x": x, "y": y})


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


def tab(page, name):
    page.locator("#tabs").get_by_role("link", name=name, exact=True).click()


def start_run(page, ui, task=None, command=AGENT):
    """Returns its id, once its page is open."""
    if not page.url.startswith(ui.url):
        page.goto(f"{ui.url}#run")
    before = page.url
    press(page, "New run")
    choose_agent(page, command)
    if task:
        page.get_by_label("task (required)").fill(task)
    press(page, "Start")
    expect(page.locator("dialog")).to_have_count(0)
    page.wait_for_url(lambda url: "id=" in url and url != before)
    return page.url.rpartition("id=")[2]


def run_is(page, word):
    expect(page.locator(".panel > header .pill")).to_have_text(word)


def continue_run(page, message="", command=None):
    press(page, "Continue")
    page.get_by_label("Message").fill(message)
    if command:
        choose_agent(page, command)
    page.locator("dialog").get_by_role("button", name="Continue").click()
    expect(page.locator("dialog")).to_have_count(0)
