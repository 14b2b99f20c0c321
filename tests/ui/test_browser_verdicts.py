"""The Verdict view in real Chromium: a run's one answer, tests, acceptance, makers and packages."""

import json
import shutil

import pytest

from gkgate.execute.execution import executions
from tests.ui.graphs import commit_graph
from tests.ui.pages import continue_run, expect, press, run_is, start_run, tab

pytestmark = pytest.mark.browser

CALC = "def half(number):\n    return number / 2\n"
TESTS = """\
import calc


def test_even():
    assert calc.half(4) == 2


def test_odd():
    assert calc.half(3) == 1.5
"""
PYTEST = "python -m pytest -q"


def verdict_is(page, word):
    expect(page.locator("h1")).to_have_text(word)


@pytest.fixture
def calc(repo, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    repo.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
    repo.write("calc.py", CALC)
    repo.write("tests/test_calc.py", TESTS)


def round_down(repo, folder="."):
    repo.write(f"{folder}/calc.py", CALC.replace("/", "//"))
    repo.write(f"{folder}/tests/test_calc.py", TESTS.replace("1.5", "1"))


@pytest.mark.parametrize("ending", ["fails", "is rejected"])
def test_a_run_is_block_if_a_node_after_its_tests_does_not_pass(repo, ui, page, ending):
    last = {"run": "exit 1"} if ending == "fails" else {"objective": "ASK FIRST"}
    tests = {"run": "gk gate --run", "evidence": ["tests"]}
    commit_graph(repo, {"test": tests, "ship": last | {"depend_on": ["test"]}}, tests="test -d src")
    start_run(page, ui, "Ship it")
    if ending == "is rejected":
        run_is(page, "Needs approval")
        tab(page, "Verdict")
        expect(page.locator(".verdict")).to_contain_text("ship asks for approval")
        expect(page.locator(".note")).to_contain_text("the run has not ended")
        verdict_is(page, "BLOCK")
        press(page, "Reject")
    else:
        run_is(page, "Failed")
        press(page, "See the verdict")
    cause = "exit 1 exited 1" if ending == "fails" else "A person rejected this"
    expect(page.locator(".verdict")).to_contain_text(f"ship failed: {cause}")
    expect(page.locator(".key .pill")).to_have_text("passed")
    verdict_is(page, "BLOCK")


def test_a_kits_failed_run_is_block_though_its_files_pass(repo, ui, page):
    commit_graph(repo, {"ship": {"objective": "Ship"}}, tests="test -d src")
    repo.gk("run", "start", "--input", "task=Ship it")
    repo.gk("gate", "--run")
    repo.gk("run", "node", "ship", "--status", "fail")
    page.goto(f"{ui.url}#verdict")
    page.get_by_role("link", name="a verdict of its own").click()
    expect(page.locator(".verdict")).to_contain_text("ship failed")
    verdict_is(page, "BLOCK")


def test_a_run_is_not_merge_until_gk_has_seen_its_commands_pass(repo, ui, page, tmp_path):
    # The command passes at once for the node, and waits when gk runs it again.
    command = f"mkdir {tmp_path}/ran || until test -f {tmp_path}/go; do sleep 0.05; done"
    commit_graph(repo, {"build": {"run": "gk gate --run"}}, tests=command)
    start_run(page, ui, "Mend it")
    expect(page.locator(".activity")).to_contain_text("Running: tests")
    tab(page, "Verdict")
    verdict_is(page, "BLOCK")
    (tmp_path / "go").touch()
    verdict_is(page, "MERGE")


def test_an_edit_in_the_runs_worktree_counts_only_once_it_is_taken_in(repo, ui, page):
    commit_graph(repo, {"build": {"objective": "WRITE made.txt"}}, tests="test -f fix.txt")
    start_run(page, ui, "Mend it")
    run_is(page, "BLOCK")
    (execution,) = executions(repo.path)
    (execution.root / "fix.txt").write_text("here\n")
    repo.gk("gate", "--run", "--no-base", cwd=execution.root)
    press(page, "See the verdict")
    expect(page.locator(".note")).to_contain_text("fix.txt")
    verdict_is(page, "BLOCK")
    expect(page.get_by_text("To mend it")).to_have_count(0)
    continue_run(page)
    run_is(page, "MERGE")
    tab(page, "Verdict")
    verdict_is(page, "MERGE")


def test_failed_tests_are_named_and_a_retired_one_is_accepted(repo, ui, page, calc):
    commit_graph(repo, {"build": {"objective": "Build"}}, tests=PYTEST)
    repo.git("switch", "-qc", "topic")
    repo.write("calc.py", CALC.replace("/", "//"))
    page.goto(f"{ui.url}#verdict")
    expect(page.locator(".key .pill")).to_have_text("not run here")
    press(page, "Run what is due")
    expect(page.locator(".tests li")).to_contain_text(["tests/test_calc.py::test_odd"])
    expect(page.locator(".tests li")).to_contain_text("assert 1 == 1.5")
    expect(page.locator(".key summary")).to_contain_text("1 passed, 1 failed")

    round_down(repo)
    expect(page.locator(".key .pill")).not_to_have_text("failed")
    press(page, "Run what is due")
    expect(page.locator(".key .pill")).to_have_text("needs acceptance")
    expect(page.locator(".diff .removed")).to_contain_text("== 1.5")
    expect(page.locator(".questions li")).to_have_text("tests: retiring tests/test_calc.py::test_odd")
    press(page, "Accept")
    verdict_is(page, "MERGE")
    expect(page.locator(".note").first).to_contain_text("accepted by ")
    expect(page.get_by_text("the pull request still needs its label")).to_be_visible()
    expect(page.get_by_role("button", name="Run what is due")).to_have_count(0)
    repo.blocks(naming="test_odd")


@pytest.mark.parametrize("answer", ["Accept", "Refuse"])
def test_a_run_that_retires_a_test_waits_for_a_persons_answer(repo, ui, page, calc, tmp_path, answer):
    commit_graph(repo, {"build": {"objective": f"COPY FROM {tmp_path}/change"}}, tests=PYTEST)
    round_down(repo, tmp_path / "change")
    start_run(page, ui, "Round down")
    expect(page.get_by_role("alert", name="Acceptance")).to_contain_text("Round down")
    press(page, "Read and decide")
    expect(page.locator(".tests li")).to_contain_text("test_odd")
    verdict_is(page, "BLOCK")
    repo.write(tmp_path / "change/calc.py", f"{CALC}# exact\n")
    repo.write(tmp_path / "change/tests/test_calc.py", TESTS)
    press(page, answer)
    if answer == "Refuse":
        page.get_by_label("Message").fill("Keep it exact")
        press(page, "Send back")
    run_is(page, "MERGE")
    expect(page.locator(".activity li", has_text="Failed")).to_have_count(0)
    (execution,) = executions(repo.path)
    assert ("//" in repo.git("show", f"{execution.branch}:calc.py")) == (answer == "Accept")
    press(page, "See the verdict")
    verdict_is(page, "MERGE")
    expect(page.get_by_text("accepted by ")).to_have_count(int(answer == "Accept"))


def test_each_piece_of_evidence_names_its_maker(repo, ui, page):
    repo.graph("design, review")
    repo.criterion("review", "kind: review")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("src/app.py", "x = 2\n")
    repo.commit()
    note = str(repo.write("../note.md", "The totals are wrong.\n"))
    repo.gk("evidence", "add", note, "--key", "design", GIT_AUTHOR_EMAIL="designer@example.com")
    repo.gk("evidence", "add", note, "--key", "review", "--fail", GIT_AUTHOR_EMAIL="reviewer@example.com")
    page.goto(f"{ui.url}#verdict")
    expect(page.locator(".key summary")).to_contain_text(["designer@example.com", "reviewer@example.com"])
    expect(page.locator(".key .pill")).to_have_text(["attached", "rejected"])
    expect(page.locator(".key[open]")).to_contain_text("The totals are wrong.")


def test_packages_that_a_change_leaves_alone_are_folded(repo, ui, page):
    repo.write("package.json", '{"private": true, "workspaces": ["packages/*"]}')
    for name, needs in (("parse", {}), ("app", {"parse": "*"}), ("site", {}), ("tools", {})):
        repo.write(f"packages/{name}/package.json", json.dumps({"name": name, "dependencies": needs}))
    shutil.rmtree(repo.path / "src")
    repo.criterion("tests", "command: test ! -f broken.js\neach: package\nwhen: changed")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("packages/parse/broken.js", "")
    page.goto(f"{ui.url}#verdict")
    expect(page.locator(".key summary b")).to_have_text(["tests:app", "tests:parse"])
    press(page, "Run what is due")
    expect(page.locator(".key .pill")).to_have_text(["passed", "failed"])
    expect(page.locator(".folded")).to_contain_text("2 not required")
    press(page, "Show all")
    expect(page.locator(".key .pill")).to_have_text(["passed", "failed", "not required", "not required"])
