import hashlib
import json
import shutil

import pytest

from tests.memory.helpers import MEMORY, changes, days_ago, found, graphkit_run, note


def short(text):
    return hashlib.sha1(text.encode()).hexdigest()[:8]


def suggestion_id(kind, *members):
    return "suggestion-" + short(f"{kind}:" + short(f"{kind}::" + "\0".join(members)))


def patterns(repo):
    listed = repo.json("memory", "list", "--all")["memories"]
    return {(entry["kind"], *entry["members"]): entry for entry in listed if entry["type"] == "pattern"}


def suggested(repo, *options):
    return {entry["id"]: entry["status"] for entry in repo.json("suggest", *options)["suggestions"]}


def derived_files(repo):
    return {path.name: path.read_bytes() for path in (repo.path / MEMORY).rglob("*") if path.is_file()}


FAILURE = suggestion_id("failure-recurrence", "test")


@pytest.fixture
def ran(repo):
    for number in range(3):
        trouble = {"failed": ["test"], "advised": ["code"]} if number else {}
        graphkit_run(repo, number, ["plan", "code", "code", "test"], evidence=["diff", "log"], **trouble)
    repo.commit()
    return repo


def test_all_five_kinds_are_found(ran):
    data = ran.json("memory", "consolidate")
    assert [data[key] for key in ("runs", "patterns", "suggestions", "links", "pruned")] == [3, 7, 4, 4, 0]
    assert {key: entry["count"] for key, entry in patterns(ran).items()} == {
        ("node-sequence", "plan", "code"): 3,
        ("node-sequence", "code", "test"): 3,
        ("node-sequence", "plan", "code", "test"): 3,
        ("evidence-cooccurrence", "diff", "log"): 3,
        ("graph-reuse", "demo", "ab" * 32): 3,
        ("failure-recurrence", "test"): 2,
        ("advisor-repeat", "code"): 2,
    }
    ranked = ran.json("suggest")["suggestions"]
    assert [entry["action"] for entry in ranked] == [
        "materialize-template",
        "capture-skill",
        *["review-failure"] * 2,
    ]
    assert FAILURE in suggested(ran) and FAILURE in found(ran, "which node failed")
    assert changes(ran) == []


def test_repeats_inside_one_run_are_no_pattern(repo):
    graphkit_run(repo, 0, ["a", "b"] * 5, failed=["b"], advised=["b"] * 3)
    assert repo.json("memory", "consolidate")["patterns"] == 0


def test_salience_halves_in_two_weeks(repo):
    for number in range(4):
        graphkit_run(repo, number, ["a"], ended=days_ago(14 + number))
    assert repo.json("suggest")["suggestions"][0]["salience"] == 2


def test_every_clone_derives_the_same_bytes(ran):
    clone = ran.clone()
    for repo in (ran, ran, clone):
        repo.gk("memory", "consolidate")
    assert derived_files(ran) == derived_files(clone)


def test_runs_made_by_gk_count(repo):
    for _ in range(2):
        repo.gk("run", "start")
        repo.gk("run", "node", "verify", "--status", "fail")
        repo.gk("run", "end", "--status", "failed")
    assert list(suggested(repo)) == [suggestion_id("failure-recurrence", "verify")]


def test_a_dismissal_outlives_rebuilds_and_reaches_a_clone(ran):
    assert ran.json("suggest", "--dismiss", FAILURE) == {"dismissed": FAILURE}
    assert FAILURE not in found(ran, "which node failed")
    ran.commit()
    for repo in (ran, ran.clone()):
        repo.gk("memory", "consolidate")
        assert FAILURE not in suggested(repo) and suggested(repo, "--all")[FAILURE] == "dismissed"
        assert changes(repo) == []
    assert ran.json("suggest", "--dismiss", "nope", code=1)["code"] == "SUGGESTION_NOT_FOUND"


@pytest.mark.parametrize("status", ["accepted", "dismissed"])
def test_graphkits_status_and_unknown_fields_survive(ran, status):
    generated = {"by": "process:gk-memory-consolidate"}
    note(ran, f"suggestions/{FAILURE}", "old", status=status, owner="qa", generated=generated)
    for _ in range(2):
        ran.gk("memory", "consolidate")
    assert suggested(ran, "--all")[FAILURE] == status
    assert ran.json("memory", "show", FAILURE)["owner"] == "qa"


def test_only_gks_own_untracked_files_are_pruned_or_rewritten(ran):
    note(ran, "patterns/tracked", "x", generated={"by": "process:gk-memory-consolidate"})
    ran.commit()
    note(ran, "patterns/mine", "x")
    ran.write(f"{MEMORY}/index.md", "# My index\n")
    assert "git rm -r --cached" in ran.gk("memory", "consolidate").err
    shutil.rmtree(ran.path / ".graphkit/runs")
    assert ran.json("memory", "consolidate")["pruned"] == 11
    assert {"tracked.md", "mine.md"} <= derived_files(ran).keys()
    assert ran.read(f"{MEMORY}/index.md") == "# My index\n"


def test_links_are_symmetric_and_a_common_source_links_nothing(repo):
    note(repo, "a", "see [[b]]")
    note(repo, "b", "about src/x.py")
    note(repo, "c", "also src/x.py")
    for number in range(25):
        note(repo, f"n{number}", "x", source="import")
    repo.gk("memory", "consolidate")
    assert json.loads(repo.read(f"{MEMORY}/.links.json"))["links"] == {
        "a": ["b"],
        "b": ["a", "c"],
        "c": ["b"],
    }


def test_damaged_runs_are_left_out(ran):
    graphkit_run(ran, 8, ["a"], ended="not a time")
    ran.write(".graphkit/runs/20260101-000009-demo/meta.json", "{")
    assert ran.json("memory", "consolidate")["runs"] == 3


def test_a_resumed_run_is_one_run(repo):
    nodes = {"build": {"agent": "qa-engineer", "objective": "Build"}}
    repo.write("graph.yaml", json.dumps({"metadata": {"name": "demo"}, "topology": "custom", "nodes": nodes}))

    def fail(*begin):
        repo.gk("run", *begin)
        repo.gk("run", "next")
        repo.gk("run", "node", "build", "--status", "fail")
        return repo.json("run", "end", "--status", "failed")["id"]

    fail("resume", fail("resume", fail("start")))
    assert repo.json("suggest")["suggestions"] == []
    fail("start")
    (suggestion,) = repo.json("suggest")["suggestions"]
    assert "build failed in 2 runs" in suggestion["rationale"]
