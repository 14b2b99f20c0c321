"""A run with a real host against the mock model, and its pull request, both started from the page.

The server, the browser and the host are all inside the sandbox, where this file runs as a script.
"""

import json
import os
import subprocess
import sys

import pytest

from tests.execute.stage import serve_forge
from tests.hosts.model import TOKENS_IN, TOKENS_OUT, Say, Write, script
from tests.hosts.sandbox import HOSTS, Sandbox
from tests.support import PROJECT
from tests.ui.browser import launched_browser
from tests.ui.graphs import commit_graph
from tests.ui.pages import expect, press, run_is

pytestmark = pytest.mark.hosts


@pytest.mark.parametrize("host", HOSTS)
def test_a_real_host_works_and_a_pull_request_is_opened(host, repo, tmp_path, monkeypatch):
    commit_graph(repo, {"build": {"objective": "Do the task."}}, tests="grep -q hello src/new.py")
    forge = serve_forge(repo, tmp_path, monkeypatch)
    sandbox = Sandbox(tmp_path / "sandbox")
    with_gh = f"{tmp_path / 'bin'}:{sandbox.env['PATH']}"
    argv = ["python", "-m", "tests.ui.test_real_host", host]
    model = script(Write("src/new.py", "hello\n"), Say("Wrote src/new.py."))

    ran = sandbox.run(argv, repo.path, model, PATH=with_gh, PYTHONPATH=str(PROJECT), FORGE=str(forge.path))

    assert ran.code == 0, ran.out + ran.err
    assert "Add a greeting" in ran.requests[-1]
    (pull,) = json.loads(forge.read("pulls.json"))
    assert (pull["title"], pull["base"]) == ("shop: Add a greeting", "main")
    assert "gk gate: MERGE" in pull["body"]
    assert forge.git("show", f"{pull['head']}:src/new.py").strip() == "hello"


def use_the_page(host):
    """The server ends with the sandbox."""
    server = subprocess.Popen(["gk", "ui", "--no-open", "--json"], stdout=subprocess.PIPE)
    url = json.loads(server.stdout.readline())["data"]["url"]
    os.environ["TMPDIR"] = "/tmp"  # the sandbox's is too long for the path of Chromium's socket
    expect.set_options(timeout=120_000)
    with launched_browser() as browser:
        page = browser.new_page()
        page.goto(f"{url}#run")
        press(page, "New run")
        page.locator("dialog select").select_option(host)
        page.get_by_label("task (required)").fill("Add a greeting")
        page.get_by_label("Push the branch").check()
        press(page, "Start")
        run_is(page, "MERGE")
        expect(page.get_by_role("link", name="#1")).to_be_visible()
        expect(page.locator(".panel .facts")).to_contain_text(f"{2 * (TOKENS_IN + TOKENS_OUT):,} tokens")
        press(page, "build")
        expect(page.locator("dialog")).to_contain_text("Wrote src/new.py.")


if __name__ == "__main__":
    use_the_page(sys.argv[1])
