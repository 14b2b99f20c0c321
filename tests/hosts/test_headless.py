"""What needs no real host: limits, Cursor's documented contract, and broken output."""

import itertools
import json

import pytest

from gkgate.base.errors import GkError
from gkgate.hosts.catalog import HOSTS
from gkgate.hosts.headless import AgentRequest, invocation, read_outcome
from gkgate.hosts.limits import ToolLimits, limits_of

each_host = pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)


@pytest.mark.parametrize(
    ("tools", "constraints", "allowed"),
    [
        ([], {}, "Read Write Bash Agent"),
        ([], {"no_write": True}, "Read Bash"),
        ([], {"no_exec": True}, "Read"),
        ([], {"no_exec": True, "no_write": False}, "Read Write"),
        (["Write", "Bash"], {"no_exec": True}, "Write"),
        (["Write", "Bash"], {"no_write": True}, "Bash"),
        (["Read", "Write"], {"tools_allowlist": "read, bash"}, "Read"),
        ([], {"tools_allowlist": "Bash(git add a,b), task"}, "Bash Agent"),
        ([], {"tools_allowlist": []}, ""),
    ],
)
def test_every_limit_of_a_node_applies(tools, constraints, allowed):
    limits = limits_of(tools, constraints)
    assert [tool for tool in ("Read", "Write", "Bash", "Agent") if limits.allows(tool)] == allowed.split()


@each_host
def test_no_job_skips_permissions_or_puts_its_prompt_on_the_command_line(host, folder):
    for limits in itertools.product((False, True), (False, True), (None, (), ("Bash", "Write"))):
        argv, _, stdin = invocation(
            host, folder.path, AgentRequest("--secret", "qa-engineer", "opus", ToolLimits(*limits))
        )
        for word in ("danger", "bypass", "yolo", "--force", "--auto", "--approve", "--secret"):
            assert word not in " ".join(argv).lower()
        assert stdin.endswith("\n--secret")


@each_host
def test_an_unknown_agent_is_an_error_not_the_hosts_default(host, folder):
    with pytest.raises(GkError) as raised:
        invocation(host, folder.path, AgentRequest("Go", "code-reviwer"))
    assert (raised.value.code, raised.value.hint) == ("AGENT_NOT_FOUND", "did you mean 'code-reviewer'?")


def test_cursor_asks_only_for_a_read_only_agent_however_its_file_was_saved(folder):
    text = (
        "\ufeff---\r\ndescription: Reads: only\r\nreadonly: true\r\nmodel: inherit\r\n---\r\nJust look.\r\n"
    )
    folder.write(".cursor/agents/reader.md", text)
    argv, _, stdin = invocation(HOSTS["cursor"], folder.path, AgentRequest("Go", "reader"))
    assert argv == ["cursor-agent", "-p", "--trust", "--output-format", "json", "--mode", "ask"]
    assert "Just look." in stdin


def test_cursors_agent_is_asked_to_report_the_refusals_that_cursor_keeps_quiet(folder):
    assert ".cursor/cli.json" in invocation(HOSTS["cursor"], folder.path, AgentRequest("Go")).stdin


def test_cursors_documented_result_is_read():
    result = json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": "Done"})
    outcome = read_outcome(HOSTS["cursor"], ["a warning", result])
    assert (outcome.ok, outcome.text, outcome.cost) == (True, "Done", None)
    assert "status 3: no space" in read_outcome(HOSTS["cursor"], [result], 3, "no space\n").error


@each_host
@pytest.mark.parametrize("output", ["", "Please log in", '{"type": "resu', "[1]", "[" * 100_000], ids=len)
def test_output_without_a_result_is_a_failure_whatever_the_status(host, output):
    assert "without a result: why" in read_outcome(host, [output], 0, "why").error


def test_output_of_another_shape_is_a_failure_not_a_crash():
    assert "shape" in read_outcome(HOSTS["pi"], ['{"type": "message_end", "message": 3}']).error


def test_opencodes_inline_settings_are_added_to_and_not_replaced(folder, monkeypatch):
    job = AgentRequest("Go", limits=ToolLimits(no_write=True))
    theirs = {"model": "a/b", "agent": {"gk-node": {"permission": {"bash": "ask"}}}}
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps(theirs))
    config = json.loads(invocation(HOSTS["opencode"], folder.path, job).env["OPENCODE_CONFIG_CONTENT"])
    assert config["model"] == "a/b"
    assert config["agent"]["gk-node"]["permission"] == {"bash": "ask", "task": "deny", "edit": "deny"}

    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", "[]")
    with pytest.raises(GkError, match="OPENCODE_CONFIG_CONTENT"):
        invocation(HOSTS["opencode"], folder.path, job)
