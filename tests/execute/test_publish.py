"""`--pr`, against a bare remote and a stand-in for gh."""

import json

import pytest

from gkgate.execute.run_rows import execution_row
from tests.execute.stage import serve_forge


@pytest.fixture
def forge(stage, tmp_path, monkeypatch):
    repo = stage.repo
    repo.criterion("tests", "command: test -e a.py")
    inputs = {"task": {"type": "string", "default": "Add a.py"}}
    stage.graph({"a": {"does": "touch a.py", "evidence": ["tests"]}}, ["tests"], inputs=inputs)
    return serve_forge(repo, tmp_path, monkeypatch)


def pulls(forge):
    return json.loads(forge.read("pulls.json"))


def test_one_pull_request_is_opened_and_then_updated(stage, forge):
    stage.repo.git("switch", "-qc", "feature")
    stage.repo.git("push", "-q", "origin", "feature")
    stage.script("a", "touch b.py")
    blocked = stage.execute("--pr", code=1)
    (pull,) = pulls(forge)
    assert (pull["url"], pull["base"], pull["title"]) == (
        blocked["pull_request"],
        "feature",
        "demo: Add a.py",
    )
    assert "gk gate: BLOCK" in pull["body"]

    forge.write("pulls.json", json.dumps([pull | {"body": f"Closes #1\n{pull['body']}\nThanks"}]))
    stage.script("a", "touch a.py")
    stage.resume("--from-node", "a")

    (pull,) = pulls(forge)
    assert "gk gate: MERGE" in pull["body"]
    assert "BLOCK" not in pull["body"]
    assert (pull["body"][:10], pull["body"][-7:]) == ("Closes #1\n", "\nThanks")
    forge.clone("--branch", pull["head"]).merges("--run", "--base", "origin/feature")
    stage.repo.gk("run", "rm", blocked["id"])


def test_gks_own_push_hook_lets_merge_through_and_stops_block(stage, forge):
    stage.repo.git("fetch", "-q")
    stage.repo.gk("hooks", "install")
    assert stage.execute("--pr")["pull_request"]
    stage.script("a", "true")
    error = stage.execute("--pr", code=1)
    assert (error["code"], error["details"]["verdict"]) == ("PUBLISH_FAILED", "BLOCK")
    assert len(pulls(forge)) == 1


def test_a_failure_of_gh_loses_nothing(stage, forge):
    stage.repo.git("remote", "set-url", "origin", "../remote.git")
    stage.repo.git("switch", "-qc", "only-here")
    assert "gh auth login" in stage.execute("--pr", code=1, LOGGED_OUT="1")["message"]
    assert "gh auth login" in execution_row(stage.execution)["reason"]
    assert stage.resume()["pull_request"]
    assert (pulls(forge)[0]["base"], len(stage.prompts("a"))) == ("main", 1)
    stage.repo.gk("run", "rm", stage.execution.id)  # it is pushed


def test_nothing_is_pushed_without_pr_for_a_failed_run_or_without_a_remote(stage, forge):
    stage.execute()
    stage.script("a", "exit 1")
    assert stage.execute("--pr", code=1)["pull_request"] is None
    assert forge.git("branch", "--list", "gk/*") == ""
    stage.repo.git("remote", "remove", "origin")
    assert stage.execute("--pr", code=1)["code"] == "NO_REMOTE"
    assert len(stage.prompts("a")) == 2


def test_from_a_fork_the_branch_goes_to_the_fork_and_the_pull_request_upstream(stage, forge):
    repo = stage.repo
    repo.git("clone", "-q", "--bare", ".", "../parent.git")
    repo.git("remote", "set-url", "origin", "git@forge.example:me/app.git")
    repo.git("remote", "add", "upstream", "https://forge.example/them/app")
    repo.git("config", f"url.{forge.path}.insteadOf", "git@forge.example:me/app.git")
    repo.git("config", f"url.{repo.path.parent}/parent.git.insteadOf", "https://forge.example/them/app")
    repo.git("config", "branch.main.remote", "upstream")
    branch = stage.execute("--pr")["branch"]
    stage.resume()
    assert [(pull["repo"], pull["head"]) for pull in pulls(forge)] == [
        ("forge.example/them/app", f"me:{branch}")
    ]
    assert repo.git("ls-remote", "upstream", branch) == ""


def test_a_pull_request_holds_no_output_of_a_command(stage, forge):
    stage.repo.criterion("tests", "command: echo un$((1 + 1))guessable; exit 1")
    stage.repo.commit()
    stage.execute("--pr", code=1)
    assert "BLOCK" in pulls(forge)[0]["body"]
    assert "un2guessable" not in pulls(forge)[0]["body"]
