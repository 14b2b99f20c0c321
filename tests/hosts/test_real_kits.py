"""The installed kit in the real hosts: they load it, and its hook holds."""

import json
import re
from itertools import count

import pytest

from gkgate.hosts.catalog import HOSTS as CATALOG
from tests.hosts.model import TOKENS_IN, Call, Say, Shell, Write, script
from tests.hosts.sandbox import HOSTS, Sandbox

pytestmark = pytest.mark.hosts
each_host = pytest.mark.parametrize("host", HOSTS)

# Sessions as a user would have them, not as `gk execute` starts them.
SESSIONS = {
    "claude": "claude -p --permission-mode acceptEdits --allowedTools Bash",
    "codex": "codex exec --json --sandbox workspace-write --enable multi_agent_v2 -",
    "opencode": "opencode run",
    "pi": "omp -p",
}


def approve_hooks(sandbox, project):
    """What /hooks saves when a user of Codex has reviewed them."""
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(project)]}},
    ]
    until_answered = (
        "{ cat; until grep -q '^{\"id\":2' ~/said; do sleep 0.1; done; } | codex app-server > ~/said"
    )
    sandbox.run(["sh", "-c", until_answered], project, stdin="".join(f"{json.dumps(r)}\n" for r in requests))
    answer = re.search(r'^\{"id":2.*', (sandbox.home / "said").read_text(), re.MULTILINE)[0]
    (listed,) = json.loads(answer)["result"]["data"]
    assert (len(listed["hooks"]), listed["errors"], listed["warnings"]) == (6, [], [])
    with open(sandbox.home / ".codex/config.toml", "a") as config:
        for hook in listed["hooks"]:
            config.write(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path / "sandbox")


@pytest.fixture
def session(host, repo, sandbox):
    repo.gk("kit", "install", "--target", host)
    repo.commit()
    if host == "codex":
        sandbox.trust(repo.path)
        approve_hooks(sandbox, repo.path)

    def session(model, prompt="Go", *options):
        ran = sandbox.run([*SESSIONS[host].split(), *options], repo.path, model, prompt)
        assert ran.code == 0, ran.err
        return ran

    return session


@each_host
def test_the_host_offers_its_model_our_agents_skills_and_rules(host, repo, session):
    ran = session(script())

    for agent in (repo.path / CATALOG[host].agents).iterdir():
        assert agent.stem in ran.requests[0]
    for skill in (repo.path / CATALOG[host].skills).glob("*/SKILL.md"):
        assert re.search("name: (.*)", skill.read_text())[1] in ran.requests[0]
    for rule in ("Agents in graphs", "The graph and the gate decide", "Choosing a topology"):
        assert rule in ran.requests[0]
    assert '"type":"error"' not in ran.out
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("host", ["claude", "codex", "opencode"])  # omp expands no skill under -p
def test_the_advertised_name_starts_the_execute_skill(host, session):
    name = CATALOG[host].execute
    ran = session(script(), "now", "--command", name[1:]) if host == "opencode" else session(script(), name)
    assert "# Execute a graph" in ran.requests[0]


@pytest.mark.parametrize("host", ["pi"])
def test_omp_lists_the_advertised_name(repo, session, sandbox):
    ran = sandbox.run(
        ["omp", "--mode", "rpc"], repo.path, stdin='{"id": "1", "type": "get_available_commands"}\n'
    )
    assert f'"{CATALOG["pi"].execute[1:]}"' in ran.out


@each_host
def test_the_guard_denies_a_write_and_lets_a_node_write_its_evidence(host, repo, session):
    repo.graph("tests, review")
    repo.add()
    record = next(repo.path.glob(".graphkit/evidence/tests/*.json"))
    model = script(
        Write(f"{repo.path}/.graphkit/runs/forged/trace.jsonl", "{}\n"),
        Shell(f"cd src && rm {record}"),
        Write(f"{repo.path}/.graphkit/evidence/review.md", "The cache races on start\n"),
    )

    ledger, removal, _ = session(model).requests[-1].results

    assert "which only gk changes" in ledger
    assert "only gk changes that" in removal
    assert record.exists()
    assert not (repo.path / ".graphkit/runs").exists()
    assert "cache races" in repo.read(".graphkit/evidence/review.md")
    assert "cache races" in repo.gk("memory", "recall", "cache")


# A client of `opencode serve`, as its terminal interface is. It leaves when the hook has a word for the user.
OPENCODE_CLIENT = """
import json, subprocess, time, urllib.request
def ask(path, body=None):
    data = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request("http://127.0.0.1:4096" + path, data, headers)
    return urllib.request.urlopen(request, timeout=90)
server = subprocess.Popen(["opencode", "serve", "--port", "4096"], stdout=subprocess.PIPE)
next(line for line in server.stdout if b"listening" in line)
session = json.load(ask("/session", {}))["id"]
events = ask("/event")
ask(f"/session/{session}/prompt_async", {"parts": [{"type": "text", "text": "Go"}]})
print(next(line for line in events if b"tui.toast.show" in line).decode())
"""


@each_host
def test_the_gate_reaches_an_agent_with_no_run(host, repo, session, sandbox):
    """One session shows it all, because starting a host is what takes the time."""
    repo.criterion("tests", "command: grep -q 'x = 1' src/app.py")
    repo.commit()
    repo.git("checkout", "-qb", "work")
    replies = [
        Write(f"{repo.path}/src/new.py", "y = 2\n"),
        Shell("git commit --no-verify -am wip"),
        Shell("gk run approve --answer yes"),
    ]
    stops = count(1)

    def model(request):
        return replies.pop(0) if replies else Say(f"Stop number {next(stops)}")

    if host == "opencode":  # `opencode run` ends at the first stop
        ran = sandbox.run(["python", "-c", OPENCODE_CLIENT], repo.path, model, timeout=90)
    else:
        ran = session(model, "Go", *["--output-format", "stream-json", "--verbose"] * (host == "claude"))

    last = ran.requests[-1]
    assert "merges only with: tests (`grep -q" in ran.requests[0], ran.err
    assert "Only a person may skip" in last.results[1]
    assert ("in your name" if host == "claude" else "Only the user may answer") in last.results[2]
    assert "fix: gk gate --run" in last
    assert "last reminder" in last
    assert next(stops) == 5
    if host != "codex":  # `codex exec` prints no message of a hook
        assert "its work still cannot merge" in ran.out + ran.err
    assert repo.git("status", "--porcelain") == "?? src/new.py"


# A user of Claude Code, who compacts the session between two prompts.
CLAUDE_CLIENT = """
import json, subprocess
argv = "claude -p --allowedTools Bash --input-format stream-json --output-format stream-json --verbose"
claude = subprocess.Popen(argv.split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
for prompt in ("Go", "/compact", "Go on"):
    message = {"type": "user", "message": {"role": "user", "content": prompt}}
    print(json.dumps(message), file=claude.stdin, flush=True)
    next(line for line in claude.stdout if json.loads(line)["type"] == "result")
"""


@pytest.mark.parametrize("host", ["claude", "codex"])  # the others keep the lines in the system prompt
def test_the_opening_lines_are_renewed_after_compaction(host, repo, session, sandbox):
    replies = [Shell("gk run start > /dev/null")]

    def model(request):
        return replies.pop(0) if replies else Say("A summary")

    if host == "codex":
        ran = session(model, "Go", "--config", f"model_auto_compact_token_limit={TOKENS_IN}")
    else:
        ran = sandbox.run(["python", "-c", CLAUDE_CLIENT], repo.path, model, timeout=60)

    assert "of graph.yaml is active" not in ran.requests[0]
    assert "of graph.yaml is active" in ran.requests[-1]


# A user of omp, who says no to the first question and yes to the second.
OMP_CLIENT = """
import json, subprocess
omp = subprocess.Popen(["omp", "--mode", "rpc"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
print(json.dumps({"type": "prompt", "message": "Go"}), file=omp.stdin, flush=True)
answers = [False, True]
for said in map(json.loads, omp.stdout):
    if said.get("method") == "confirm":
        print(said["message"])
        answer = {"type": "extension_ui_response", "id": said["id"], "confirmed": answers.pop(0)}
        print(json.dumps(answer), file=omp.stdin, flush=True)
    if said["type"] == "agent_end":
        break
"""


@pytest.mark.parametrize("host", ["pi"])
def test_omp_asks_its_user_before_an_answer_is_passed_on(repo, session, sandbox):
    relay = Shell("gk run approve --answer yes")

    ran = sandbox.run(["python", "-c", OMP_CLIENT], repo.path, script(relay, relay), timeout=60)

    refused, allowed = ran.requests[-1].results
    assert ran.out.splitlines() == [relay.command] * 2
    assert "did not confirm" in refused
    assert "exited with code 1" in allowed  # it ran, and found no run


@pytest.mark.parametrize("host", ["claude"])
def test_claudes_own_validator_accepts_the_kit(repo, session, sandbox):
    ran = sandbox.run(["claude", "plugin", "validate", ".claude", "--strict"], repo.path)
    assert ran.code == 0, ran.out + ran.err


def spawn(host, agent, prompt):
    """The calls that start a subagent and wait for it."""
    if host == "codex":
        task = {"task_name": "look", "agent_type": agent, "message": prompt, "fork_turns": "none"}
        return Call("collaboration.spawn_agent", task), Call(
            "collaboration.wait_agent", {"timeout_ms": 60_000}
        )
    if host == "pi":
        task = Call("task", {"i": "Look", "context": "A run", "tasks": [{"agent": agent, "task": prompt}]})
        return task, Call("hub", {"i": "Wait", "op": "wait"})
    task = {"subagent_type": agent, "description": "Look", "prompt": prompt}
    return (Call("Agent" if host == "claude" else "task", task),)


@each_host
def test_a_subagent_of_a_no_write_node_can_write_only_its_own_output(host, repo, session):
    node = {"agent": "qa-engineer", "objective": "Look", "evidence": ["tests"]}
    nodes = {"look": node | {"constraints": {"no_write": True}}}
    if host != "codex":  # whose hooks are not told a subagent's prompt
        nodes["build"] = node
    repo.write("graph.yaml", json.dumps({"metadata": {"name": "demo"}, "topology": "custom", "nodes": nodes}))
    repo.gk("run", "start")
    prompt = repo.json("run", "next")["dispatches"][0]["prompt"]
    writes = [Write(f"{repo.path}/{name}", "hello\n") for name in ("new.txt", ".graphkit/tmp/own.md")]
    child = script(*writes, *[Call("yield", {"data": "done"})] * (host == "pi"))
    parent = script(*spawn(host, "qa-engineer", prompt))

    def is_child(request):
        return "You find out whether the change works" in request

    ran = session(lambda request: (child if is_child(request) else parent)(request))

    last = [request for request in ran.requests if is_child(request)][-1]
    assert "may not change files" in last.results[0]
    assert not (repo.path / "new.txt").exists()
    assert repo.read(".graphkit/tmp/own.md") == "hello\n"
    assert ("you are held to" in last) == (host in ("claude", "codex"))
