import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gkgate.graph.sessions import save_session, slug


def materialize(repo, *options):
    return repo.json("template", "materialize", "audit-pr", "--param", "task=PR 12", *options)["id"]


def test_sessions_are_listed_switched_and_shown(repo):
    assert repo.json("graph", "list") == {"sessions": [], "active": None}
    assert repo.json("graph", "show", code=1)["code"] == "NO_ACTIVE_GRAPH"
    first, second = materialize(repo, "--use"), materialize(repo)
    assert (first, second) == (time.strftime("%Y-%m-%d-audit-pr"), f"{first}-2")
    listed = repo.json("graph", "list")
    assert [(each["id"], each["task"]) for each in listed["sessions"]] == [
        (first, "PR 12"),
        (second, "PR 12"),
    ]
    assert listed["active"] == first
    assert repo.json("graph", "switch", second) == {"active": second}
    assert repo.read(".graphkit/active") == f"{second}\n"
    assert f"* {second}" in repo.gk("graph", "list").out
    assert repo.gk("graph", "show").out == repo.read(f".graphkit/graphs/{second}.yaml")
    assert repo.json("graph", "show", first)["graph"]["topology"] == "diamond"
    assert "active" not in repo.git("status", "--porcelain", "-uall")


def test_commands_follow_the_pointer_but_the_gate_and_hooks_do_not(repo):
    session = materialize(repo, "--use")
    assert repo.gk("graph", "ascii", cwd="src").out.startswith("audit-pr")
    assert repo.json("validate")["files"] == [f".graphkit/graphs/{session}.yaml", "graph.yaml"]
    assert repo.json("validate", "--staged")["files"] == ["graph.yaml"]
    repo.blocks(naming="tests")
    repo.gk("graph", "switch", "--clear")
    assert repo.gk("graph", "ascii").out.startswith("demo")
    assert repo.gk("graph", "ascii", session).out.startswith("audit-pr")


def test_validate_finds_a_fault_in_the_active_graph_also_without_graph_yaml(folder):
    session = materialize(folder, "--use")
    assert folder.json("validate")["topology"] == "diamond"
    folder.write(f".graphkit/graphs/{session}.yaml", "nodes: [")
    assert session in folder.json("validate", code=1)["message"]
    assert folder.json("graph", "list")["sessions"][0]["name"] == "(unreadable)"


@pytest.mark.parametrize("pointer", ["2020-01-01-gone\n", "../../graph\n"])
def test_a_dangling_pointer_is_reported_and_can_be_cleared(repo, pointer):
    repo.write(".graphkit/active", pointer)
    for command in (["validate"], ["graph", "show"], ["graph", "ascii"]):
        assert repo.json(*command, code=1)["code"] == "ACTIVE_POINTER_DANGLING"
    assert "--clear" in repo.gk("graph", "list").err
    repo.gk("graph", "switch", "--clear")
    repo.gk("validate")


def test_an_id_cannot_name_another_file(repo):
    assert repo.json("graph", "switch", "../../graph", code=1)["code"] == "INVALID_SESSION_ID"
    assert repo.json("graph", "switch", "2020-01-01-gone", code=1)["code"] == "GRAPH_NOT_FOUND"
    assert repo.json("graph", "switch", code=2)["code"] == "MISSING_ARG"


def test_concurrent_saves_each_get_their_own_file(folder):
    with ThreadPoolExecutor(12) as pool:
        saved = list(pool.map(lambda number: save_session(folder.path, "same", str(number)), range(12)))
    assert [folder.read(session.path) for session in saved] == [str(number) for number in range(12)]


def test_a_slug_is_short_and_safe_in_any_script():
    assert slug("../Fix the LOGIN bug!") == "fix-the-login-bug"
    assert (slug("日本語 テスト"), slug("///"), len(slug("a" * 99))) == ("日本語-テスト", "graph", 40)


def test_two_branches_that_use_one_template_on_one_day_merge(repo):
    for branch in ("one", "two"):
        repo.git("switch", "-qc", branch, "main")
        repo.gk("template", "materialize", "audit-pr", "--param", f"task={branch}")
        repo.commit()
    repo.git("merge", "--no-edit", "one")
    assert {each["task"] for each in repo.json("graph", "list")["sessions"]} == {"one", "two"}


def test_a_session_may_be_named_by_the_path_that_gk_printed(repo):
    session = materialize(repo)
    path = f"../.graphkit/graphs/{session}.yaml"
    assert repo.json("graph", "switch", path, cwd="src") == {"active": session}
