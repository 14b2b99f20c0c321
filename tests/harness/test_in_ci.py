"""What the action runs again of a replay that failed."""

import json
import shutil

import pytest

from tests.github.forge import Cache, pull_request

LABELLED = {"action": "labeled", "label": {"name": "gk-policy-change"}, "sender": {"login": "lead"}}
RERUN = {"GITHUB_RUN_ATTEMPT": "2"}


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


def start(repo, test):
    repo.criterion("tests", "command: sh test_it.sh")
    repo.write("test_it.sh", test)
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("src/new.py", "")
    repo.write("test_it.sh", "true")
    repo.commit()
    return repo


def test_the_label_runs_no_failed_replay_again(repo, cache):
    start(repo, "test ! -e src/new.py")
    assert "with the base's harness" in pull_request(repo).run(cache=cache, code=1).log
    assert "running" not in pull_request(repo, **LABELLED).run(cache=cache).log


@pytest.mark.parametrize("event", [RERUN, {}])
def test_rerun_or_a_push_clears_a_flake_of_the_replay(repo, cache, tmp_path, event):
    flake = tmp_path / "flake"
    start(repo, f"test ! -e {flake}")
    flake.touch()
    pull_request(repo).run(cache=cache, code=1)
    flake.unlink()
    assert "running" in pull_request(repo).run(cache=cache, event=event).log
    assert "running" not in pull_request(repo).run(cache=cache).log


def test_a_failed_replay_does_not_answer_for_the_changes_own_run(repo, cache, tmp_path):
    flake = tmp_path / "flake"
    start(repo, f"test ! -e {flake}")
    flake.touch()
    pull_request(repo).run(cache=cache, code=1)
    flake.unlink()
    repo.git("checkout", "main", "test_it.sh")
    repo.commit()
    assert "running" in pull_request(repo).run(cache=cache).log


def test_a_matrix_plans_no_job_for_the_label_and_one_for_rerun(repo, cache, tmp_path):
    start(repo, "test ! -e src/new.py")
    records = pull_request(repo).run(cache=cache, key="tests", code=1).outputs["records"]
    shutil.copytree(records, tmp_path / "gathered")
    pull_request(repo).run(cache=cache, records=tmp_path / "gathered", code=1)

    def planned(**options):
        outputs = pull_request(repo, **LABELLED).run(cache=cache, matrix="true", **options).outputs
        return len(json.loads(outputs["matrix"])["include"])

    assert (planned(), planned(event=RERUN)) == (0, 1)
    pull_request(repo, **LABELLED).run(cache=cache, records=tmp_path / "none", event=RERUN)
