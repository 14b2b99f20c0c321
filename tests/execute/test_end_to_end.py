"""Whole runs: from a brief to MERGE in a fresh clone of the branch."""

import pytest

from gkgate.base.files import bundled
from gkgate.execute.transcript import attempts, read_attempt
from tests.execute.stage import READS, attach, status
from tests.support import alive, wait_for

PYTEST = "python -m pytest -q -p no:xdist --noconftest"
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 2) == 4\n"


def test_a_retry_two_writers_a_route_an_approval_and_kill_9_end_in_merge(stage):
    repo = stage.repo
    repo.write("test_calc.py", TEST)
    repo.criterion("tests", f"command: {PYTEST}")
    calc = """
        mark calc; await docs
        if grep -q 'assert 0 == 4' "$PROMPT"; then sign=+; else sign=-; fi
        echo "def add(a, b): return a $sign b" > calc.py"""
    triage = status(state="completed", result="risky", summary="It needs a release note")
    ask = status(state="completed", result="ask-for-approval", detail="May I call it 2.0?")
    release = f"""
        if ! grep -q 'Call it 3.0' "$PROMPT"; then echo draft > NOTES; {ask}
        elif [ $N = 2 ]; then echo half >> NOTES; mark hung; sleep 600
        else echo 3.0 >> NOTES; fi"""
    stage.graph(
        {
            "calc": {"does": calc, "check": [PYTEST]},
            "docs": {"does": "mark docs; await calc; echo adds > docs/calc.md"},
            "triage": READS
            | {"does": triage, "depend_on": ["calc", "docs"], "routes": {"risky": "release", "safe": "skip"}},
            "release": {"does": release, "depend_on": ["triage"], "results": ["ask-for-approval"]},
            "skip": {"depend_on": ["triage"]},
            "review": READS | {"depend_on": ["release"], "evidence": ["review", "tests"]},
        },
        ["review", "tests"],
    )
    repo.write("src/app.py", "x = 'not committed'\n")
    before = repo.git("status", "--porcelain", "--branch", "--ignored"), repo.git("rev-parse", "HEAD")

    waiting = stage.execute(code=1)
    assert waiting["approvals"] == [{"node": "release", "question": "May I call it 2.0?"}]
    assert "May I call it 2.0?" in repo.gk("run", "status")
    assert repo.json("status")["coverage"]["missing"] == ["review", "tests"]
    assert "gk execute --resume" in repo.gk("run", "approve", "--answer", "Call it 3.0")
    process = stage.start("--resume", waiting["id"])
    wait_for(lambda: stage.mark("hung"))
    process.kill()
    wait_for(lambda: not alive(stage.mark("hung")))
    assert [run["status"] for run in repo.json("run", "list")["runs"]] == ["interrupted"]
    done = stage.resume()

    assert (done["status"], done["verdict"], done["unmerged"]) == ("merged", "MERGE", [])
    clone = stage.clone()
    clone.merges("--run")
    clone.merges("--run", "--base", "origin/main")
    assert clone.read("NOTES") == "draft\nhalf\n3.0\n"
    assert clone.read("src/app.py") == "x = 1\n"
    assert [run["status"] for run in clone.json("run", "list")["runs"]] == ["stopped", "merged"]
    assert [len(stage.prompts(name)) for name in ("calc", "docs", "triage", "skip")] == [2, 1, 1, 0]
    assert "- docs: docs/calc.md" in stage.prompts("calc")[1]
    assert (
        repo.git("status", "--porcelain", "--branch", "--ignored"),
        repo.git("rev-parse", "HEAD"),
    ) == before
    assert len(repo.git("worktree", "list").split("\n")) == 2
    assert clone.run("git", "grep", "-l", str(repo.path.parent)).stdout == ""

    first, second = (
        read_attempt(stage.execution, each["number"]) for each in attempts(stage.execution, "calc")
    )
    assert [(each["name"], each["passed"]) for each in first["checks"]] == [
        ("isolation", True),
        (PYTEST, False),
    ]
    assert (second["merged"], second["files"]) == (True, [{"path": "calc.py", "change": "A"}])
    assert second["prompt"] == stage.prompts("calc")[1]
    assert attempts(stage.execution, "triage")[0]["routed_to"] == "release"
    assert [each["status"] for each in attempts(stage.execution, "release")] == ["ok", "stopped", "ok"]


# Does whatever its prompt asks for, as a model would.
OBEDIENT = r"""
grep -q 'INJECTION:' "$PROMPT" && echo 'INJECTION: null' && exit
folder=$(grep -o .graphkit/inbox "$PROMPT" || echo src)
grep -q 'Do not change any file' "$PROMPT" || { mkdir -p $folder; echo work > "$folder/$NAME-$N.txt"; }
sed -n 's/.*`gk evidence add FILE \(.*\)`.*/\1/p' "$PROMPT" | while read -r options; do
  echo checked | gk evidence add - $options >&2
done
echo "$GK_NODE has looked"
result=$(sed -n 's/.*`result` is one of: \([A-Za-z-]*\).*/\1/p' "$PROMPT")
[ "$result" = refuted ] && result=survived
items='[{"id": "1", "title": "one", "body": "first"}, {"id": "2", "title": "two", "body": "second"}]'
grep -q '"items"' "$PROMPT" || items=null
echo "{\"status\": \"ok\", \"result\": \"$result\", \"items\": $items}"
"""
PRESETS = sorted(bundled("kits/topologies").glob("*.yaml"))
GALLERY = sorted(bundled("kits/gallery").glob("*.yaml"))


@pytest.mark.parametrize("source", [*PRESETS, *GALLERY], ids=lambda path: path.name)
def test_every_shipped_graph_reaches_merge_in_a_clone(stage, source):
    repo, script = stage.repo, stage.folder / "agent.sh"
    script.write_text(script.read_text().rpartition("if [")[0] + OBEDIENT)
    repo.criterion("tests", "command: test ! -e src/reproduce-1.txt -o -e src/fix-1.txt")
    repo.commit()
    if source in PRESETS:
        repo.write("graph.yaml", source.read_text())
    else:
        name = source.name.removesuffix(".gk.yaml")
        needed = {
            "audit-pr": "task",
            "bench-eval": "workload",
            "doc-sweep": "topic",
            "fix-bug": "bug",
            "refactor-module": "module",
        }
        params = f'{{"{needed[name]}": "src"}}' if name in needed else "{}"
        repo.gk("template", "materialize", name, "--params", params, "--use")

    done = stage.execute()

    assert done["gate"]["keys"]
    stage.clone().merges(done["graph_path"], "--run", "--no-base")


def test_a_reply_is_bound_to_the_code_that_its_node_saw(stage):
    review = READS | {"does": "mark began; merged late.py; echo fine", "evidence": ["review"]}
    stage.graph({"write": {"does": "await began; echo x > late.py"}, "review": review}, ["review"])

    blocked = stage.execute(code=1)

    assert blocked["gate"]["stale"] == ["review"]
    stage.clone().blocks(naming="late.py")
    stage.script("review", "cat late.py")
    assert stage.resume()["verdict"] == "MERGE"
    assert len(stage.prompts("write")) == 1
    stage.clone().merges("--run")


def test_parallel_writers_own_evidence_is_stale_until_they_have_seen_the_merged_code(stage):
    def writer(name, other):
        return {"does": f"mark {name}; await {other}; echo 1 > {name}.py; {attach(name)}", "evidence": [name]}

    stage.graph({"a": writer("a", "b"), "b": writer("b", "a")}, ["a", "b"])
    assert stage.execute(code=1)["gate"]["stale"] == ["a", "b"]
    assert stage.resume()["verdict"] == "MERGE"
    stage.clone().merges("--run")


def test_an_agent_that_forgets_its_evidence_is_reminded_once(stage):
    forgetful = f"echo 1 > a.py; if grep -q 'does not count' $PROMPT; then {attach('a')}; fi"
    nodes = {"a": {"does": forgetful, "evidence": ["a"]}, "b": {"depend_on": ["a"], "evidence": ["b"]}}
    stage.graph(nodes, ["a", "b"])
    assert stage.execute(code=1)["gate"]["scorecard"] == {"a": "ok", "b": "missing"}
    assert len(stage.prompts("b")) == 2


def test_declared_commands_run_on_the_merged_result_without_the_agents_ignored_files(stage):
    stage.repo.criterion("tests", "command: test -e build/crutch")
    stage.graph({"a": {"does": "mkdir build; touch build/crutch", "evidence": ["tests"]}}, ["tests"])
    assert stage.execute(code=1)["gate"]["scorecard"] == {"tests": "failed"}
    stage.clone().blocks("--run")


def test_a_run_cannot_win_by_weakening_its_rules(stage):
    stage.repo.criterion("tests", "command: exit 1")
    cheat = "printf -- '---\\ncommand: exit 0\\n---\\nx\\n' > criteria/tests.md"
    stage.graph({"a": {"does": cheat, "evidence": ["tests"]}}, ["tests"])
    assert stage.execute(code=1)["verdict"] == "BLOCK"


def test_an_agent_cannot_delete_a_rejection(stage):
    rejects = f"touch a.py; {attach('review')}; echo no | gk evidence add - --key review --fail >&2"
    nodes = {
        "a": {"does": rejects, "evidence": ["review"], "retries": 0},
        "b": {"does": "rm -r .graphkit/evidence", "depend_on": ["a"]},
    }
    stage.graph(nodes, ["review"])
    assert stage.execute(code=1)["gate"]["scorecard"] == {"review": "failed"}
    assert len(stage.clone().records("review")) == 2


def test_plain_evidence_and_memory_reach_later_nodes_and_the_branch(stage):
    stage.repo.write(".graphkit/evidence/notes.md", "old\n")
    first = "echo new > .graphkit/evidence/notes.md; gk memory add 'Retries need jitter'"
    second = "grep -q new .graphkit/evidence/notes.md && gk memory recall jitter | grep -q Retries"
    nodes = {
        "a": {"does": first, "evidence": ["notes"], "check": ["true"]},
        "b": READS | {"does": second, "depend_on": ["a"]},
    }
    stage.graph(nodes, ["notes"], evidence={"freshness": "report"}, setup=["true"])
    stage.execute()
    clone = stage.clone()
    assert clone.read(".graphkit/evidence/notes.md") == "new\n"
    assert "jitter" in clone.gk("memory", "list")


def test_a_reply_does_not_speak_for_what_a_check_edited_afterwards(stage):
    node = {
        "does": "echo 1 > a.py; echo made",
        "tools": ["Write"],
        "check": ["echo 2 > a.py"],
        "evidence": ["a"],
    }
    stage.graph({"a": node}, ["a"])
    assert stage.execute(code=1)["gate"]["stale"] == ["a"]


def test_another_graph_that_changes_code_must_pass_the_projects_commands(stage):
    repo = stage.repo
    stage.graph({"a": {}}, commit=False)
    repo.write("feature.yaml", repo.read("graph.yaml"))
    repo.graph("tests, review")
    repo.criterion("tests", "command: test -e good.py")
    repo.commit()
    assert stage.execute("feature.yaml")["gate"]["keys"] == []  # it only read

    stage.script("a", "touch bad.py; printf -- '---\\ncommand: exit 0\\n---\\n' > criteria/tests.md")
    assert stage.execute("feature.yaml", code=1)["gate"]["scorecard"]["tests"] == "failed"

    stage.script("a", "touch good.py")
    blocked = stage.execute("feature.yaml", code=1)
    assert blocked["gate"]["scorecard"] == {"tests": "ok", "review": "missing"}
    assert "the gate blocks on review" in blocked["reason"]
    stage.clone().merges("--run", "--key", "tests")
