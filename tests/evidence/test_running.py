"""`gk gate --run` and `--rerun`."""

import json

import pytest


def declare(repo, **commands):
    repo.graph(", ".join(commands), extra="")
    for key, command in commands.items():
        repo.criterion(key, f"command: {json.dumps(command)}")


def test_run_does_only_what_is_due_and_rerun_does_all(repo):
    repo.graph("code, prose", extra="")
    repo.criterion("code", "paths: [/src]\ncommand: echo code >> ../ran")
    repo.criterion("prose", "paths: [/docs]\ncommand: echo prose >> ../ran")
    assert "running code" in repo.merges("--run", "--jobs", "1").err
    repo.write("docs/guide.md", "newer")
    assert json.loads(repo.gk("gate", "--format", "matrix").out) == {
        "include": [{"key": "prose", "folder": "."}]
    }
    assert [each["trust"] for each in repo.json("gate", "--run")["keys"]] == ["recorded", "rerun"]
    repo.merges("--rerun", "--jobs", "1")
    assert repo.read("../ran").split() == ["code", "prose", "prose", "code", "prose"]


def test_commands_run_side_by_side(repo):
    meet = "touch ../{}; for i in $(seq 400); do test -f ../{} && exit; sleep 0.05; done; exit 1"
    declare(repo, one=meet.format("one", "two"), two=meet.format("two", "one"))
    repo.merges("--run", "--jobs", "2")


def test_rerun_does_not_trust_a_committed_pass(repo):
    declare(repo, tests="test -f ../ready")
    repo.write("../ready", "")
    repo.merges("--run")
    (repo.path / "../ready").unlink()
    repo.merges("--run")
    repo.blocks("--rerun", naming="exited 1")
    repo.blocks()


def test_one_failure_does_not_stop_the_others(repo):
    declare(repo, one="echo broken; false", two="true")
    details = repo.json("gate", "--run", "--jobs", "1", code=1)["details"]
    assert details["scorecard"] == {"one": "failed", "two": "ok"}


def test_a_command_that_edits_the_code_voids_its_own_result_only(repo):
    declare(repo, format="echo 'x = 2' > src/app.py", tests="grep -q 2 src/app.py")
    details = repo.json("gate", "--run", "--jobs", "1", code=1)["details"]
    assert details["scorecard"] == {"format": "failed", "tests": "ok"}
    repo.merges("--run")


def test_leftovers_block_and_come_with_the_ignore_line(repo):
    declare(repo, tests="mkdir -p src/__pycache__; touch src/__pycache__/a.pyc")
    repo.blocks("--run", naming="add to .gitignore: __pycache__/")
    repo.write(".gitignore", "__pycache__/\n")
    repo.merges("--run")


@pytest.mark.parametrize(
    ("command", "code"),
    [("false\necho done", 1), ("false | tee /dev/null", 1), ("false &> /dev/null", 1), ("yes | head -1", 0)],
)
def test_the_shell_hides_no_failure(repo, command, code):
    declare(repo, tests=command)
    repo.gk("gate", "--run", code=code)


@pytest.mark.parametrize("option", ["--run", "--rerun"])
def test_no_run_lifts_a_rejection(repo, option):
    declare(repo, tests="true")
    repo.add("tests", b"the tests are fake", "--fail")
    repo.blocks(option, naming="rejected")
    repo.gk("evidence", "run", "--key", "tests")
    repo.write("src/app.py", "mended")
    repo.commit()
    repo.blocks(option, naming="rejected")
    repo.gk("approve", "--withdraw", "--key", "tests")
    repo.merges(option)


def test_rerun_leaves_attached_evidence_its_say(repo):
    repo.add()
    repo.merges("--rerun")
