"""The page of `gk visualize`, in real Chromium."""

import pytest

from tests.report.diagram.graphs import AWKWARD, awkward_graph, random_graph
from tests.ui.browser import launched_browser

pytestmark = pytest.mark.browser


@pytest.fixture
def opened(folder):
    """Opens a graph's page, and fails if that loads anything or logs an error."""
    with launched_browser() as browser:
        page = browser.new_page()
        trouble = []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: request.url.endswith(".html") or trouble.append(request.url))

        def open_graph(text):
            folder.write("graph.yaml", text)
            page.goto(f"file://{folder.json('visualize')['html']}")
            return page

        yield open_graph
        assert trouble == []


def test_dragging_pans_and_the_wheel_zooms_about_the_pointer(opened):
    page = opened(random_graph(60))
    page.click("#fit")
    card = page.locator(".card").nth(30)
    start = card.bounding_box()
    page.mouse.move(start["x"] + 5, start["y"] + 5)
    page.mouse.down()
    page.mouse.move(start["x"] + 55, start["y"] + 35)
    page.mouse.up()
    moved = card.bounding_box()
    assert (moved["x"] - start["x"], moved["y"] - start["y"]) == pytest.approx((50, 30), abs=1)
    assert page.locator("#overview").is_visible()  # a drag is no click

    page.mouse.wheel(0, -350)
    page.wait_for_function(
        "([card, was]) => card.getBoundingClientRect().width > 1.5 * was",
        arg=[card.element_handle(), start["width"]],
    )
    assert card.bounding_box()["x"] == pytest.approx(moved["x"], abs=8)
    page.click("#fit")
    assert card.bounding_box() == pytest.approx(start, abs=1)


def test_search_finds_a_node_and_the_panel_leads_to_its_neighbours(opened):
    page = opened(awkward_graph())
    page.keyboard.press("/")
    page.keyboard.type("IMG src")
    assert page.inner_text("#found") == "1 found"
    page.keyboard.press("Enter")
    assert page.inner_text("section:visible h2") == AWKWARD[1]
    page.locator("section:visible button").last.click()
    assert page.inner_text("section:visible h2") == AWKWARD[2]
    assert page.locator(".card.lit").count() == 3
    page.keyboard.press("Escape")
    assert page.locator("section:visible").count() == 0
    page.click("#fit")
    page.locator(".card").first.click()
    assert page.inner_text("section:visible h2") == AWKWARD[0]


@pytest.mark.parametrize("width", [1280, 390])
def test_a_large_graph_opens_at_its_start_and_large_enough_to_read(opened, width):
    page = opened(random_graph(60))
    page.set_viewport_size({"width": width, "height": 720})
    page.reload()
    first, frame = page.locator(".card").first, page.locator("#canvas").bounding_box()
    box = first.bounding_box()
    assert box["width"] > 0.8 * float(first.locator("rect").get_attribute("width"))
    for at, size in (("x", "width"), ("y", "height")):
        assert frame[at] <= box[at] <= frame[at] + frame[size] - box[size]
