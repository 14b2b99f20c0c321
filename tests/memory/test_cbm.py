import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from tests.memory.helpers import MEMORY, changes, note
from tests.support import GK

SERVER = Path(__file__).with_name("cbm_server.py")


def server(mood="well"):
    return {"CBM_CMD": sys.executable, "CBM_ARGS": shlex.join([str(SERVER), mood])}


def heard(result):
    answer = json.loads(result["content"][0]["text"])
    return answer["tool"], answer["arguments"]


def test_each_command_calls_its_tool(repo):
    def call(*args):
        return heard(repo.json("graph", *args, cwd="src", **server()))

    here = str(repo.path)
    assert call("index", "fast") == ("index_repository", {"repo_path": here, "mode": "fast"})
    assert call("search", "save.*") == ("search_graph", {"name_pattern": "save.*", "project": here})
    assert call("query", "MATCH (n)", "other") == ("query_graph", {"query": "MATCH (n)", "project": "other"})
    trace = {"function_name": "save", "project": here, "depth": 3, "direction": "both"}
    assert call("trace", "save") == ("trace_path", trace)


@pytest.mark.parametrize(
    ("question", "kind", "tool", "argument"),
    [
        ("who calls save_order?", "callers", "trace_path", {"direction": "inbound"}),
        ("what does save_order call", "deps", "trace_path", {"function_name": "demo.app.save_order"}),
        ("how does data flow through save_order", "dataflow", "trace_path", {"mode": "data_flow"}),
        (
            "where is save_order defined",
            "wheredef",
            "get_code_snippet",
            {"qualified_name": "demo.app.save_order"},
        ),
        ("is there dead code", "deadcode", "query_graph", {}),
    ],
)
def test_ask_routes_by_keywords(repo, question, kind, tool, argument):
    data = repo.json("graph", "ask", *question.split(), **server())
    assert (data["kind"], heard(data["search"])[0], heard(data["structural"])[0]) == (
        kind,
        "search_graph",
        tool,
    )
    assert argument.items() <= heard(data["structural"])[1].items()


def test_memory_index_stamps_a_local_watermark(repo):
    note(repo, "a", "kiwi")
    data = repo.json("memory", "index", **server())
    assert heard(data["indexed"])[1] == {"repo_path": str(repo.path / MEMORY), "name": "graph-kit-memory"}
    assert repo.read(".graphkit/.last-index").strip() == data["watermark"]
    assert not any("last-index" in line for line in changes(repo))


def test_the_server_is_found_on_path_and_its_noise_is_ignored(repo):
    program = repo.write(
        "../bin/codebase-memory-mcp", f"#!/bin/sh\nexec {shlex.join([sys.executable, str(SERVER)])} chatty\n"
    )
    program.chmod(0o755)
    done = repo.run(GK, "graph", "search", "x", PATH=f"{program.parent}:{os.environ['PATH']}")
    assert (done.returncode, done.stderr) == (0, "") and "search_graph" in done.stdout


def test_a_tools_refusal_is_an_error_of_its_own(repo):
    error = repo.json("graph", "search", "x", "unknown", code=1, **server())
    assert error["code"] == "CBM_ERROR" and "project not found" in error["message"]


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({"PATH": "/nonexistent"}, "codebase-memory-mcp is not a program on PATH"),
        ({"CBM_CMD": "false"}, "gave no answer"),
        (server("dies"), "out of memory"),
        (
            {"CBM_CMD": "sh", "CBM_ARGS": "-c 'cat >/dev/null'", "CBM_TIMEOUT": "0.2"},
            "did not answer in time",
        ),
        ({"CBM_CMD": "sh", "CBM_ARGS": "'"}, "CBM_ARGS"),
    ],
)
def test_an_absent_dead_or_silent_server_is_unavailable(repo, environment, cause):
    error = repo.json("graph", "index", code=1, **environment)
    assert error["code"] == "CBM_UNAVAILABLE" and cause in error["message"] and error["hint"]


def test_a_server_that_hangs_is_ended(repo):
    error = repo.json("graph", "trace", "x", code=1, CBM_TIMEOUT="2", **server("hangs"))
    assert error["code"] == "CBM_UNAVAILABLE"
    with pytest.raises(ProcessLookupError):
        os.kill(int(error["message"].split()[-1]), 0)
