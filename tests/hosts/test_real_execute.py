"""gk execute, draft and review through the real hosts."""

import json

import pytest

from gkgate.formats.yaml_writer import to_yaml
from tests.hosts.model import TOKENS_IN, TOKENS_OUT, Refuse, Say, Shell, Write, script
from tests.hosts.sandbox import HOSTS, Sandbox
from tests.support import GRAPH

pytestmark = pytest.mark.hosts
each_host = pytest.mark.parametrize("host", HOSTS)


def write_graph(repo, nodes, keys=()):
    nodes = {
        name: {"agent": "data-engineer", "objective": f"Do {name}."} | node for name, node in nodes.items()
    }
    graph = {"metadata": {"name": "demo"}, "topology": "custom", "nodes": nodes}
    evidence = {"evidence": {"required_keys": list(keys), "freshness": "strict"}} if keys else {}
    repo.write("graph.yaml", to_yaml(graph | evidence))
    repo.commit()


@pytest.fixture
def gk(repo, tmp_path):
    def gk(model, *args, code=0):
        ran = Sandbox(tmp_path / "sandbox").run(["gk", *args, "--json"], repo.path, model)
        assert ran.code == code, ran.out + ran.err
        reply = json.loads(ran.out)
        return reply.get("data") or reply["error"], ran

    return gk


@each_host
@pytest.mark.parametrize("has_kit", [False, True])
def test_a_writer_and_a_reviewer_reach_merge_in_a_clone(host, has_kit, repo, gk):
    if has_kit:
        repo.gk("kit", "install", "--target", host)
    nodes = {
        "build": {"check": ["grep -q hello src/new.py"], "evidence": ["notes"]},
        "review": {"constraints": {"no_write": True}, "depend_on": ["build"], "evidence": ["review"]},
    }
    write_graph(repo, nodes, ["notes", "review"])
    writer = script(
        Write("src/new.py", "hello\n"),
        Write(".graphkit/tmp/notes.md", "It greets.\n"),
        Shell("gk evidence add .graphkit/tmp/notes.md --key notes"),
        Say('Wrote src/new.py.\n\n```json\n{"status": "ok"}\n```'),
    )
    approval = Say('Sound.\n\n```json\n{"status": "ok", "result": "approved"}\n```')

    done, ran = gk(
        lambda request: approval if "Do review." in request else writer(request),
        "execute",
        "--host",
        host,
    )

    clone = repo.clone("--branch", done["branch"])
    clone.merges()
    assert clone.read("src/new.py") == "hello\n"
    assert "- build: src/new.py" in ran.requests[-1]
    assert clone.json("run", "status", done["id"])["tokens"] == 5 * (TOKENS_IN + TOKENS_OUT)
    assert json.loads(clone.records("notes")[0].read_text())["run"] == done["id"]
    assert repo.git("status", "--porcelain") == ""


@each_host
def test_a_reader_changes_nothing_even_through_its_shell(host, repo, gk):
    write_graph(repo, {"look": {"constraints": {"no_write": True}, "tools": ["Read", "Bash"]}})
    is_sandboxed = host == "codex"  # it stops the write itself
    reply, _ = gk(script(Shell("touch made")), "execute", "--host", host, code=0 if is_sandboxed else 1)
    assert is_sandboxed or "may not change files, but changed made" in reply["message"]
    assert "made" not in repo.git("ls-tree", reply.get("details", reply)["branch"])


@each_host
def test_a_failure_of_the_host_fails_the_run(host, repo, gk):
    write_graph(repo, {"build": {}})
    error, _ = gk(script(Refuse("the credit is spent")), "execute", "--host", host, code=1)
    assert "the credit is spent" in error["message"]


@each_host
def test_stopping_ends_what_the_host_has_started(host, repo, tmp_path):
    write_graph(repo, {"build": {"tools": ["Bash"]}})
    # All of this happens inside the sandbox, whose own processes are all that `ps` sees.
    scene = f"""
        gk execute --host {host} & until ps -eo args | grep -q '^/bin/sleep 4[0]0'; do sleep 0.2; done
        gk run stop; wait; sleep 1; echo LEFT; ps -eo stat,args | grep -v '^Z' | grep 'sleep 4[0]0'"""
    sandbox = Sandbox(tmp_path / "sandbox")
    with open(sandbox.home / ".codex/config.toml", "a") as config:
        # Stopped in mid-command, Codex leaves empty folders such as .git wherever it may write.
        config.write("\n[sandbox_workspace_write]\nexclude_slash_tmp = true\n")
    ran = sandbox.run(["sh", "-c", scene], repo.path, script(Shell("/bin/sleep 400; true")), timeout=60)
    assert "STOPPED" in ran.out, ran
    assert ran.out.partition("LEFT")[2].strip() == ""


def test_each_node_may_have_its_own_host(repo, gk):
    write_graph(repo, {"a": {"host": "codex"}, "b": {}})
    done, _ = gk(
        lambda request: script(Write(f"{request.host}.txt", "hi\n"))(request), "execute", "--host", "claude"
    )
    assert {"claude.txt", "codex.txt"} <= set(repo.git("ls-tree", "--name-only", done["branch"]).split())


@each_host
def test_a_draft_is_mended_by_its_findings(host, repo, gk):
    good = GRAPH.format(keys="tests", extra="")

    def model(request):
        graph = good if "Why it is not valid" in request else good.replace("custom", "costum")
        return Say(f"```yaml\n{graph}```")

    drafted, _ = gk(model, "draft", "Test the change", "--host", host)
    assert (drafted["rounds"], repo.read(drafted["path"])) == (2, good)
