"""A graph of some fifty nodes, in a laptop's window."""

import pytest

from tests.ui.graphs import LONG_IDS, TEAMS, wide_graph
from tests.ui.pages import card, expect, field, opened, press

pytestmark = pytest.mark.browser


@pytest.fixture(autouse=True)
def _wide(repo, ui, page):
    page.set_viewport_size({"width": 1280, "height": 720})
    opened(page, repo, ui, wide_graph())


def find(page, words):
    page.keyboard.press("/")
    page.keyboard.type(words)
    page.keyboard.press("Enter")


def overlap(one, other):
    a, b = one.bounding_box(), other.bounding_box()
    return all(
        a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in (("x", "width"), ("y", "height"))
    )


def test_a_node_is_found_and_shown_large_enough_to_read(page):
    press(page, "Fit")
    press(page, "Find")
    page.keyboard.type("PRODUCTION deploy")
    expect(page.locator(".finder").get_by_role("option")).to_have_text(LONG_IDS)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(field(page, "Node id")).to_have_value(LONG_IDS[1])
    expect(card(page, LONG_IDS[1])).to_be_in_viewport(ratio=0.99)
    expect(card(page, LONG_IDS[1]).locator(".worker")).to_be_visible()
    titles = [card(page, name).locator("b").inner_text() for name in LONG_IDS]
    assert "eu-" in titles[0]
    assert "us-" in titles[1]


def test_fit_shows_every_id_in_letters_that_can_be_read(page):
    press(page, "Fit")
    expect(card(page, "announce").locator("b")).to_be_in_viewport(ratio=0.99)
    expect(card(page, "start").locator("b")).to_be_in_viewport(ratio=0.99)
    heights = page.locator(".card b").evaluate_all("all => all.map((b) => b.getBoundingClientRect().height)")
    assert min(heights) >= 8


def test_keys_select_nodes_that_are_apart_and_their_loop_encloses_no_other(page):
    page.locator(".stage").focus()
    find(page, "accounts-design")
    for key in ("Space", "ArrowDown", "ArrowDown", "Space"):
        page.keyboard.press(key)
    expect(page.locator(".card.selected")).to_have_count(2)
    page.keyboard.press("l")
    expect(page.locator(".group .outline")).to_have_count(2)
    outlines = page.locator(".group .outline").all()
    firsts = [card(page, f"{team}-design") for team in TEAMS]
    assert sum(any(overlap(each, outline) for outline in outlines) for each in firsts) == 2


def test_the_focus_never_goes_under_a_toolbar(page):
    page.locator(".stage").focus()
    find(page, "delivery-design")
    page.keyboard.press("+")
    page.keyboard.press("+")
    for key, tools in (("ArrowUp", ".tools"), ("ArrowDown", ".corner")):
        for _ in TEAMS:
            page.keyboard.press(key)
        focused, bar = page.locator(".card:focus").bounding_box(), page.locator(tools).bounding_box()
        assert focused["y"] > bar["y"] + bar["height"] or focused["y"] + focused["height"] < bar["y"]
