"""The Chromium on PATH, driven by Playwright. With `GK_TEST_BROWSER=firefox`, the Firefox on PATH."""

import os
import shutil
from contextlib import contextmanager

IS_FIREFOX = os.environ.get("GK_TEST_BROWSER") == "firefox"


@contextmanager
def launched_browser():
    from playwright.sync_api import sync_playwright

    names = ("firefox", "firefox-esr") if IS_FIREFOX else ("chromium", "chromium-browser")
    program = shutil.which(names[0]) or shutil.which(names[1])
    assert program, f"these tests need `{names[0]}` on PATH"
    with sync_playwright() as playwright:
        if IS_FIREFOX:  # the channel drives a stock Firefox, through WebDriver BiDi
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program)
        else:
            options = ["--disable-gpu", "--disable-quic"]
            yield playwright.chromium.launch(executable_path=program, args=options)
