"""Which passes the action reuses, what the label accepts, and what leaves the job."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest

from gkgate.github.acceptance import Memo
from gkgate.github.pull_request import PullRequest
from tests.github.forge import pull_request, push

LABEL = {"name": "gk-policy-change"}


@pytest.fixture
def team(repo, tmp_path):
    """`topic` edits the code. The tests fail while ../flake exists, or if src/broken does."""
    repo.criterion("tests", f"command: test ! -e {tmp_path}/flake -a ! -e src/broken\npaths: ['!/docs']")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    edit(repo, "src/app.py")
    return repo


def edit(repo, path, text="edited"):
    repo.write(path, text)
    repo.commit()


def test_a_label_a_docs_edit_or_an_unrelated_rebase_runs_nothing_again(team, cache):
    assert "run by CI" in pull_request(team).run(cache=cache).summary
    assert (
        "reused from CI run"
        in pull_request(team, action="labeled", label={"name": "bug"}).run(cache=cache).summary
    )
    edit(team, "docs/guide.md")
    team.git("switch", "-q", "main")
    edit(team, "docs/other.md")
    team.git("rebase", "-q", "main", "topic")
    assert "running" not in pull_request(team).run(cache=cache).log
    assert len(cache.entries) == 1
    assert "running" in pull_request(team).run(cache=cache, rerun="true").log


@pytest.mark.parametrize(
    "variables",
    [
        {"RUNNER_OS": "macOS"},
        {"GK_MATRIX": '{"python": 3.13}'},
        {"GITHUB_JOB": "b"},
        {"GITHUB_ACTION": "second-use"},
        {"RUNNER_TOOL_CACHE": "/tools", "PATH": f"/tools/Python/3.13/bin:{os.environ['PATH']}"},
        {"GITHUB_WORKFLOW": "b"},
    ],
)
def test_a_pass_is_not_reused_by_another_runner_job_or_workflow(team, cache, variables):
    pull_request(team).run(cache=cache)
    assert "running" in pull_request(team).run(cache=cache, event=variables).log


def test_nor_after_an_edit_of_the_workflow_nor_by_the_default_branch(team, cache):
    team.criterion("tests", "command: 'true'\npaths: [/src]")
    team.commit()
    pull_request(team).run(cache=cache)
    edit(team, ".github/workflows/gk.yml")
    assert "running" in pull_request(team).run(cache=cache).log
    team.git("switch", "-q", "main")
    team.git("merge", "-q", "topic")
    assert "running" in push(team, before="0" * 40).run(cache=cache).log
    team.git("switch", "-q", "topic")
    edit(team, "docs/guide.md")
    assert "running" not in pull_request(team).run(cache=cache).log


def test_a_failure_is_never_reused_and_takes_the_pass_before_it_along(team, cache, tmp_path):
    pull_request(team).run(cache=cache)
    (tmp_path / "flake").touch()
    pull_request(team).run(cache=cache, rerun="true", code=1)
    pull_request(team).run(cache=cache, code=1)
    (tmp_path / "flake").unlink()
    assert "running" in pull_request(team).run(cache=cache).log


def test_neither_the_clones_results_nor_what_a_command_plants_is_believed(team, cache, tmp_path):
    job = pull_request(team)
    job.workspace.merges("--run", "--no-base")
    (tmp_path / "flake").touch()
    job.run(cache=cache, code=1)
    team.criterion("tests", "command: mkdir -p .git/gk-cache && echo {} > .git/gk-cache/planted.json")
    team.commit()
    pull_request(team).run(cache=cache, code=1)
    assert not list(cache.folder.glob("*/planted.json"))


def test_a_matrix_reuses_passes_and_a_rerun_of_its_failed_jobs_clears_a_flake(team, cache, tmp_path):
    team.git("switch", "-q", "main")
    team.graph("'test:unit', tests")
    team.criterion("test:unit", "command: 'true'")
    team.commit()
    team.git("rebase", "-q", "main", "topic")
    run = {"GITHUB_RUN_ID": "1"}

    def plan():
        listed = pull_request(team).run(cache=cache, matrix="true").outputs["matrix"]
        return [entry["key"] for entry in json.loads(listed)["include"]]

    def job(key, code=0):
        records = pull_request(team).run(cache=cache, event=run, key=key, code=code).outputs["records"]
        assert not any(set('":<>|*?') & set(path.name) for path in Path(records).rglob("*"))
        shutil.rmtree(tmp_path / "uploads" / key, ignore_errors=True)
        shutil.copytree(records, tmp_path / "uploads" / key)

    def gate(code):
        shutil.rmtree(tmp_path / "gathered", ignore_errors=True)
        for upload in (tmp_path / "uploads").iterdir():
            shutil.copytree(upload, tmp_path / "gathered", dirs_exist_ok=True)
        assert (
            "running"
            not in pull_request(team)
            .run(cache=cache, event=run, records=tmp_path / "gathered", code=code)
            .log
        )

    assert plan() == ["test:unit", "tests"]
    (tmp_path / "flake").touch()
    job("test:unit")
    job("tests", code=1)
    gate(1)
    (tmp_path / "flake").unlink()
    job("tests")
    gate(0)
    assert plan() == []


def drop_the_tests(repo):
    repo.criterion("tests", "command: 'true'")
    edit(repo, "src/broken")


def labelled(repo, **more):
    return pull_request(
        repo, action="labeled", label=LABEL, **({"sender": {"login": "lead", "type": "User"}} | more)
    )


@pytest.mark.parametrize("memory", ["api", "cache"])
def test_the_label_accepts_what_the_report_listed_until_that_grows(team, request, memory):
    options = {memory: request.getfixturevalue(memory)}  # a fork's token cannot write the comment
    drop_the_tests(team)
    report = pull_request(team).run(code=1, **options).summary
    assert ("`gk-policy-change`" in report, "--allow-policy-change" in report) == (True, False)
    assert "accepted by lead (label gk-policy-change): tests" in labelled(team).run(**options).summary
    pull_request(team, action="labeled", label={"name": "size/S"}).run(**options)
    edit(team, "src/more.py")
    assert "accepted by lead" in pull_request(team).run(**options).summary
    team.graph("")
    team.criterion("tests", "command: exit 0")
    team.commit()
    assert "take it off and add it again" in pull_request(team).run(code=1, **options).summary
    labelled(team).run(**options)
    pull_request(team, action="unlabeled", label=LABEL).run(code=1, **options)
    pull_request(team).run(code=1, **options)


def test_the_label_does_not_accept_what_came_after_the_report(team, api):
    pull_request(team).run(api=api)
    drop_the_tests(team)
    labelled(team).run(api=api, code=1)


def test_no_bot_accepts_and_no_other_apps_comment_or_old_event_does(team, api):
    drop_the_tests(team)
    labelled(team, sender={"login": "agent[bot]", "type": "Bot"}).run(api=api, code=1)
    labelled(team).run(api=api, code=1, event={"GITHUB_RUN_ID": "1"})
    labelled(team).run(api=api)
    api.pull = {"labels": [], "head": {"sha": "moved on"}}
    labelled(team).run(api=api, code=1)
    api.pull = None
    api.comments[0]["user"] = {"login": "agent[bot]"}
    pull_request(team).run(api=api, code=1)


def test_a_label_whose_own_run_was_cancelled_counts_in_the_next(team, api):
    drop_the_tests(team)
    pull_request(team).run(api=api, code=1)
    api.events = [
        {"event": "labeled", "label": LABEL, "actor": {"login": "lead"}, "created_at": "2020-01-01T00:00:00Z"}
    ]
    pull_request(team).run(api=api, code=1)
    api.events[0]["created_at"] = "2999-01-01T00:00:00Z"
    assert "accepted by lead" in pull_request(team).run(api=api).summary


def test_a_late_run_leaves_the_newer_report(team, api):
    old = pull_request(team)
    edit(team, "src/broken")
    pull_request(team).run(api=api, code=1)
    old.run(api=api, event={"GITHUB_RUN_ID": "1"})
    api.pull = {"labels": [], "head": {"sha": team.git("rev-parse", "topic")}}
    old.run(api=api)
    assert ["BLOCK" in comment["body"] for comment in api.comments] == [True]


def test_runs_that_start_together_leave_one_comment(api):
    def comment(run):
        return PullRequest(api.url, "dummy", "team/app", 7, "topic").comment(f"run {run}", Memo((run, "")))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(comment, (1, 2)))
    assert len(api.comments) == 1


def test_no_output_leaves_the_log_and_a_request_to_mask_reaches_the_runner(team, api, cache):
    team.graph("tests, loud")
    team.criterion("tests", "command: echo $ORDINARY; v=made$((6*7))up; echo ::add-mask::$v; exit 1")
    team.criterion("loud", "command: echo $ORDINARY")
    team.commit()
    ran = pull_request(team).run(api=api, cache=cache, code=1, event={"ORDINARY": "madeup-value"})
    assert "loud | madeup-value" in ran.log.out
    resume = ran.log.out.partition("\n")[0].removeprefix("::stop-commands::")
    assert f"\n::{resume}::\n::add-mask::made42up\n::stop-commands::{resume}\n" in ran.log.out
    assert ran.log.out.count("made42up") == 1
    left = [
        path.read_text()
        for folder in (cache.folder, Path(ran.outputs["records"]))
        for path in folder.rglob("*.*")
    ]
    assert left
    assert not any("madeup-value" in text or "made42up" in text for text in (*left, api.comments[0]["body"]))


def test_the_label_does_not_accept_what_a_run_that_was_still_at_work_listed(team, api):
    with mock.patch("time.time", return_value=1e9):
        pull_request(team).run(api=api)
    drop_the_tests(team)
    pull_request(team).run(api=api, code=1)
    job = labelled(team)
    job.payload["pull_request"]["updated_at"] = "2020-01-01T00:00:00Z"
    job.run(api=api, code=1)


def test_a_rerun_of_the_labels_run_does_not_accept_what_that_run_listed(team, api):
    pull_request(team).run(api=api)
    drop_the_tests(team)
    for attempt in "12":
        labelled(team).run(api=api, code=1, event={"GITHUB_RUN_ID": "999999", "GITHUB_RUN_ATTEMPT": attempt})


def test_to_accept_a_dropped_key_overrules_no_rejection_of_it(team, api):
    team.graph("")
    team.commit()
    labelled(team).run(api=api)
    team.graph("tests")
    team.add("tests", b"no", "--fail")
    team.graph("")
    team.commit()
    assert "overruling" in pull_request(team).run(api=api, code=1).summary
    labelled(team).run(api=api)


def test_a_failed_tests_message_is_not_uploaded(team):
    team.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
    team.write("test_it.py", "import os\ndef test_it(): raise OSError(os.environ['ORDINARY'])\n")
    team.criterion("tests", f"command: {sys.executable} -m pytest -q")
    team.commit()
    ran = pull_request(team).run(code=1, event={"ORDINARY": "madeup-value"})
    uploaded = "".join(path.read_text() for path in Path(ran.outputs["records"]).rglob("*.*"))
    assert ("test_it" in uploaded, "OSError" in uploaded, "madeup-value" in uploaded) == (True, True, False)
