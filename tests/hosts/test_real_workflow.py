"""A compiled graph in Claude Code's real Workflow tool."""

import json
import re
from pathlib import Path

import pytest

from tests.hosts.model import Call, Refuse, Shell, script
from tests.hosts.sandbox import Sandbox

pytestmark = pytest.mark.hosts

# The shell is for the steps that gk does itself, such as recording evidence.
CLAUDE = "claude -p --output-format stream-json --verbose --allowedTools Workflow,Bash"


def node_of(request):
    found = re.search(r"# (\w+), a step of diamond", request.text)
    return found[1] if found and "StructuredOutput" in request.tools else None


def answer(output, **fields):
    return Call("StructuredOutput", {"status": "ok", "output": output} | fields)


@pytest.fixture
def run_diamond(repo, tmp_path):
    repo.gk("kit", "install")
    repo.write("graph.yaml", repo.gk("graph", "new", "diamond").out)
    launch = {"scriptPath": repo.json("compile")["compiled"], "args": {"task": "Audit the parser"}}
    repo.commit()

    def run(**replies):
        def model(request):
            if "StructuredOutput" not in request.tools:
                return script(Call("Workflow", launch))(request)
            if node := node_of(request):
                return script(replies[node])(request)
            if request.results:  # repeat what gk printed
                return Call("StructuredOutput", json.loads(request.results[0].splitlines()[-1]))
            quoted = re.search(r"gk run perform <<< '[^']*'", request.text)[0]
            return Shell(json.loads(f'"{quoted}"'))

        ran = Sandbox(tmp_path / "sandbox").run(CLAUDE.split(), repo.path, model, "Run the workflow")
        events = map(json.loads, ran.out.splitlines())
        (notice,) = [event for event in events if event.get("subtype") == "task_notification"]
        return json.loads(Path(notice["output_file"]).read_text())["result"], ran.requests

    return run


def test_a_diamond_completes_and_its_report_passes_the_gate(repo, run_diamond):
    parts = [{"id": name, "title": name, "body": f"Examine the {name}"} for name in ("lexer", "grammar")]

    result, requests = run_diamond(
        scouter=answer("Two parts", items=parts),
        worker=answer("Tabs are dropped"),
        synthesizer=answer("One finding: it's `tabs`\n$HOME", result="approved"),
    )

    assert result["status"] == "done", result
    asked = [request for request in requests if node_of(request) and not request.results]
    assert list(map(node_of, asked)) == ["scouter", "worker", "worker", "synthesizer"]
    scouter, *workers, synthesizer = asked
    assert "Audit the parser" in scouter
    assert sorted("Examine the lexer" in worker for worker in workers) == [False, True]
    assert "You look for defects" in workers[0]
    assert ("opus" in scouter.model, "sonnet" in workers[0].model) == (True, True)
    assert not {"Write", "Edit"} & {tool for request in asked for tool in request.tools}
    assert "Tabs are dropped" in synthesizer
    repo.merges()
    (report,) = (path for path in repo.path.glob(".graphkit/evidence/report/*") if len(path.stem) == 64)
    assert report.read_text() == "One finding: it's `tabs`\n$HOME\n\nResult: approved\n"


def test_an_agent_that_dies_fails_the_workflow(repo, run_diamond):
    result, requests = run_diamond(scouter=Refuse("the credit is spent"))
    assert (result["status"], "scouter" in result["reason"]) == ("failed", True)
    assert set(map(node_of, requests)) == {None, "scouter"}
    repo.blocks(naming="report")
