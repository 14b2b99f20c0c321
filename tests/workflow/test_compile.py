"""`gk compile`, and what the script does that the scheduler has no part in."""

import json
import shutil

import pytest

from tests.run.scripted import graph, ok
from tests.workflow.node import needs_node, under_node

SCRIPT = ".claude/workflows/demo.workflow.js"


def compiled(repo, nodes, **rest):
    repo.write("graph.yaml", json.dumps(graph(nodes, **rest), ensure_ascii=False))
    repo.gk("compile")
    return repo.read(SCRIPT)


def run(script, *answers, args=None):
    return under_node([{"script": script, "args": args, "answers": answers}])[0]


def test_the_script_has_the_same_bytes_in_any_clone(repo):
    script = compiled(repo, {"a": [], "b": ["a"]})
    repo.commit()
    clone = repo.clone("--config=core.autocrlf=true")
    clone.gk("compile", "--check")
    clone.gk("compile", "--output", "other.js")
    assert clone.read("other.js") == script
    code = [line for line in script.split("\n") if not line.startswith("//")]
    assert code[0].startswith("export const meta = {") and script.count("\nexport ") == 1


def test_check_alone_suits_any_project(repo, folder):
    assert folder.json("compile", "--check") == repo.json("compile", "--check") == {"checked": []}
    assert repo.json("compile", "graph.yaml", "--check", code=1)["code"] == "WORKFLOW_STALE"
    repo.write(".claude/workflows/theirs.workflow.js", "// not ours")
    repo.write("service/graph.yaml", repo.read("graph.yaml"))
    repo.gk("compile", cwd="service")
    repo.gk("compile")
    repo.commit()
    repo.write("graph.yaml", repo.read("graph.yaml") + "# a comment changes nothing\n")
    assert repo.json("compile", "--check") == {"checked": [SCRIPT, f"service/{SCRIPT}"]}

    repo.write("service/graph.yaml", repo.read("graph.yaml").replace("Check", "Test"))
    stale = repo.json("compile", "--check", code=1)
    assert stale["details"]["stale"] == [f"service/{SCRIPT}"]
    repo.gk(*stale["hint"].split()[1:])
    repo.gk("compile", "--check")
    (repo.path / "graph.yaml").unlink()
    assert "which is not there" in repo.json("compile", "--check", code=1)["message"]


def test_no_foreign_file_is_overwritten_and_no_name_leaves_the_folder(repo):
    repo.write(SCRIPT, "mine")
    assert repo.json("compile", code=1)["code"] == "COMPILE_ERROR"
    assert repo.json("compile", "--output", "graph.yaml", code=1)["code"] == "COMPILE_ERROR"
    assert repo.read(SCRIPT) == "mine"
    shutil.rmtree(repo.path / ".claude")
    compiled(repo, {"a": []}, metadata={"name": "../../Demo"})


@pytest.mark.parametrize(
    "node",
    [{"results": ["ask-for-approval"]}, {"host": "codex"}, {"timeout": 5}, {"smoke": {"command": "serve"}}],
)
def test_what_a_workflow_cannot_do_is_refused(repo, node):
    repo.write("graph.yaml", json.dumps(graph({"a": node})))
    error = repo.json("compile", code=1)
    assert error["code"] == "COMPILE_ERROR" and "'a'" in error["message"] and "gk:execute" in error["hint"]


@needs_node
def test_agent_gets_its_type_model_limits_and_schema(repo):
    repo.write(".claude/agents/qa-engineer.md", "---\nname: QA Engineer\ndescription: tests\n---\n")
    text = '`${args}` \\ "; */ </script> \u2028 😀'
    node = {"model": "opus", "constraints": {"no_write": True}, "results": ["x"], "objective": text}
    script = compiled(repo, {"a": node}, metadata={"name": "demo", "description": text})
    [call] = run(script, ["a#1", ok(result="x")])["calls"]
    assert (call["agentType"], call["model"]) == ("QA Engineer", "opus")
    assert "Write" in call["disallowedTools"] and "Bash" not in call["disallowedTools"]
    assert call["schema"]["required"] == ["status", "output", "result"] and "`${args}` \\" in call["prompt"]


@needs_node
@pytest.mark.parametrize("answer", [None, "just text", {"throws": "no such agent"}])
def test_no_result_is_a_failure(repo, answer):
    ran = run(compiled(repo, {"a": [], "b": ["a"]}), ["a#1", answer])
    assert (len(ran["calls"]), ran["result"]["status"]) == (1, "failed")


@needs_node
def test_args_and_the_token_budget(repo):
    inputs = {"task": {"type": "string", "required": True}, "files": {"type": "array", "default": [1, "b"]}}
    script = compiled(repo, {"a": [], "b": ["a"]}, inputs=inputs, limits={"budget_tokens": 5})
    assert run(script)["error"] == "the graph needs the input task"
    assert "no input 'tsak'" in run(script, args={"tsak": "x"})["error"]
    for args in ({"task": "do it"}, '{"task": "do it"}', "do it"):
        ran = run(script, ["a#1", ok(tokens=5)], args=args)
        assert "- task: do it\n- files: 1, b" in ran["calls"][0]["prompt"]
        assert "budget_tokens" in ran["result"]["reason"]


@needs_node
def test_the_commands_that_it_asks_for_work_in_a_real_shell(repo):
    nodes = {
        "a": {"constraints": {"no_write": True}, "evidence": ["tests"], "check": ["test -d src"]},
        "b": {"run": "echo '$HOME'; exit 3", "depend_on": ["a"]},
    }
    loops = [{"nodes": ["a"], "max_rounds": 1, "gate_evidence": ["tests"]}]
    script, answers = compiled(repo, nodes, loops=loops, evidence={"required_keys": ["tests"]}), []
    while len(calls := (ran := run(script, *answers))["calls"]) > len(answers):
        call = calls[len(answers)]
        if "agentType" in call:
            answers.append([call["label"], ok("GK\n`touch x` it's $(fine)")])
        else:
            answers.append(
                [call["label"], json.loads(repo.run("bash", "-c", call["prompt"].split("\n\n")[1]).stdout)]
            )
    assert ran["result"]["reason"] == "b failed: `echo '$HOME'; exit 3` exited 3.\n\n$HOME"
    assert (
        next((repo.path / ".graphkit/evidence/tests").glob("*.txt")).read_text()
        == "GK\n`touch x` it's $(fine)\n"
    )
    repo.merges()
