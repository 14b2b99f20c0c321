import pytest

from tests.ui.browser import launched_browser
from tests.ui.served import served

PATIENCE = 60_000  # milliseconds; only a failing test waits that long


@pytest.fixture
def ui(repo):
    with served(repo) as (client, _):
        yield client


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE)
    with launched_browser() as launched:
        yield launched


@pytest.fixture
def page(browser, ui):
    """Any script error, breach of the content security policy or alert fails the test."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, reduced_motion="reduce")
    context.set_default_timeout(PATIENCE)
    faults = []
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("dialog", lambda alert: (faults.append(alert.message), alert.dismiss()))
    context.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    yield context.new_page()
    context.close()
    assert not faults
