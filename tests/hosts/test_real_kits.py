"""The installed kit in the real hosts: they load it, and its hook holds."""

import json
import re

import pytest

from gkgate.hosts.catalog import HOSTS as CATALOG
from tests.hosts.model import Call, Shell, Write, script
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
    assert (len(listed["hooks"]), listed["errors"], listed["warnings"]) == (3, [], [])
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
