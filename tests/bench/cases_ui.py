"""The canvas. `python -m tests.bench.canvas` measures opening and panning inside the browser."""

import json
import sys

from tests.bench.harness import Command, Row
from tests.report.diagram.graphs import random_graph
from tests.support import GK, PROJECT, seeded
from tests.ui.served import served

_OPEN = """\
import sys
from tests.ui.browser import launched_browser
with launched_browser() as browser:
    page = browser.new_page()
    page.goto(sys.argv[1])
    page.wait_for_selector(".card")
"""
_POST = """\
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
connection.request("POST", sys.argv[2], sys.stdin.read(), {"Content-Type": "application/json"})
sys.exit(connection.getresponse().status != 200)
"""


def rows(folder):
    repo = seeded(folder / "repo")
    repo.write("graph.yaml", random_graph(500))
    repo.write("small.yaml", random_graph(5))
    with served(repo) as (ui, _):
        large, small = (
            Command([sys.executable, "-c", _OPEN, f"{ui.url}#edit?file={file}"], PROJECT)
            for file in ("graph.yaml", "small.yaml")
        )
        yield Row("Chromium starts and opens 500 nodes", large, (small,), "the same, 5 nodes", runs=7)

        edit = {
            "file": "graph.yaml",
            "edits": [{"set": ["metadata", "name"], "value": "typed"}],
            "group": "a",
        }
        argv = [sys.executable, "-c", _POST, ui.port, f"{ui.prefix}api/edit"]
        keystroke = Command(argv, stdin=json.dumps(edit).encode())
        validate = Command([GK, "validate"], repo.path)
        yield Row("a keystroke on the canvas, 500 nodes", keystroke, (validate,), "`validate`")
