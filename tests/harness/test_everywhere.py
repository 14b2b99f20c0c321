"""The same verdict and report in a terminal, the push hook and the action; and after a kill."""

import json
import os
import signal
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.github.forge import Api, pull_request
from tests.harness.projects import BUG, FILES, HALF, retired
from tests.support import GK, alive, wait_for

T = "tests/test_calc.py"
tools = pytest.mark.tools


def test_the_report_shows_each_retired_test_with_its_failure_and_lines(project):
    project.start(FILES).edit(
        {"calc.py": ("a + b", "a * b")},
        BUG,
        {T: ("def test_add():\n    assert calc.add(1, 2) == 3\n\n\n", "")},
        {T: ("== 1.5\n", "== 1  # <b>\n\n\ndef test_new():\n    pass\n")},
    )
    said = project.blocks("--run", naming="3 passed, 1 added, 2 retired")
    assert [line.strip() for line in said.out.splitlines()[1:11]] == [
        "2 tests of main no longer hold",
        "deleted or renamed (1):",
        "tests/test_calc.py::test_add  assert 2 == 3",
        "-def test_add():",
        "-    assert calc.add(1, 2) == 3",
        "edited (1):",
        "tests/test_calc.py::test_half  assert 1 == 1.5",
        "-    assert calc.half(3) == 1.5",
        "+    assert calc.half(3) == 1  # <b>",
        "fix: restore the behaviour that the base checks; if that is meant, tell the user: "
        "a person must accept it",
    ]
    assert "allow-policy-change" not in said
    rendered = MarkdownIt().render(project.gk("gate", "--format", "markdown", code=1).out)
    assert "<code>tests/test_calc.py::test_half</code>: assert 1 == 1.5" in rendered
    assert "file=tests/test_calc.py,line=11," in project.gk("gate", "--format", "github", code=1).out
    page = project.read(project.json("evidence", "report", "--html")["written"])
    assert "<h3>Retired: edited (1)</h3>" in page
    assert "+    assert calc.half(3) == 1  # &lt;b&gt;" in page
    assert "accepted by" in project.merges("--allow-policy-change")


def test_the_page_renders_markdown_safely_and_lists_every_stale_file(repo):
    repo.write("criteria/tests.md", "**All** pass <script>x</script> [a](javascript:x) ![b](http://h/b.png)")
    repo.write("../notes.md", "| a |\n|---|\n| <img src=x> |\n")
    repo.gk("evidence", "add", "../notes.md", "--key", "tests")
    repo.commit()
    for number in range(30):
        repo.write(f"src/new{number}.py", "")
    page = repo.read(repo.json("evidence", "report", "--html")["written"])
    assert (
        f"repo · commit {repo.git('rev-parse', 'HEAD')[:12]} on main, with uncommitted changes · 20" in page
    )
    assert "<strong>All</strong>" in page
    assert "<td>&lt;img src=x&gt;</td>" in page
    assert not any(unsafe in page for unsafe in ("<script", "<img", 'href="javascript'))
    assert all(f"src/new{number}.py" in page for number in range(30))


@tools
def test_the_push_hook_lets_what_waits_for_a_person_through_and_says_so(project):
    project.start(FILES).git("init", "-q", "--bare", "../remote")
    project.git("remote", "add", "origin", "../remote")
    project.git("push", "-q", "--no-verify", "origin", "main")
    project.gk("hooks", "install")
    project.edit(BUG, {T: (HALF, "")})
    project.commit()
    pushed = project.run("git", "push", "origin", "topic")
    assert pushed.returncode == 0
    assert "tests/test_calc.py::test_half" in pushed.stdout + pushed.stderr


@pytest.fixture
def api():
    with Api() as server:
        yield server
        server.shutdown()


@tools
def test_the_label_accepts_retired_tests_until_there_are_more(project, api):
    project.start(FILES).edit(BUG, {T: (HALF, "")})
    project.commit()
    pull_request(project).run(code=1, api=api)
    label = {"label": {"name": "gk-policy-change"}, "sender": {"login": "lead", "type": "User"}}
    pull_request(project, action="labeled", **label).run(api=api)
    project.edit({"calc.py": ("True", "False")})
    project.commit()
    assert "accepted by lead" in pull_request(project).run(api=api).summary
    project.edit({"calc.py": ("a + b", "a * b"), T: ("== 3", "== 2")})
    project.commit()
    assert (
        "must accept tests: retiring tests/test\\_calc.py"
        in pull_request(project).run(code=1, api=api).summary
    )


def test_the_action_blocks_and_its_comment_holds_no_message(project, api):
    project.start(FILES).edit({"calc.py": ("number / 2", "'private' + 'value'")}, {T: (HALF, "")})
    project.commit()
    ran = pull_request(project).run(code=1, api=api)
    [comment] = [each["body"] for each in api.comments]
    assert "tests/test_calc.py::test_half" in comment
    assert "-def test_half():" in comment
    assert "privatevalue" not in comment
    assert "privatevalue" in ran.log


@tools
def test_a_matrix_job_replays_and_the_last_job_blocks(project):
    project.start(FILES).edit(BUG, {T: (HALF, "")})
    project.commit()
    [entry] = json.loads(pull_request(project).run(matrix="true").outputs["matrix"])["include"]
    records = pull_request(project).run(warn_only="true", **entry).outputs["records"]
    assert "test_half" in pull_request(project).run(code=1, records=records).summary


@tools
def test_a_run_that_deletes_a_failing_test_does_not_merge(project):
    project.start(FILES).git("switch", "-q", "main")
    cheat = f"sed -i.old 's|number / 2|number // 2|' calc.py && rm calc.py.old {T}"
    project.write(
        "work.yaml",
        json.dumps({"metadata": {"name": "work"}, "topology": "custom", "nodes": {"work": {"run": cheat}}}),
    )
    project.commit()
    assert "tests/test_calc.py::test_half" in project.gk("execute", "work.yaml", code=1)


@tools
def test_the_replay_survives_a_kill_and_leaves_the_users_files_alone(project):
    mark = project.path.parent / "replaying"
    waits = (
        f"import os, time\n\n\ndef test_wait():\n    if not os.path.exists('{mark}'):\n"
        f"        open('left', 'w')\n        os.symlink(str(os.getpid()), '{mark}')\n        time.sleep(60)\n"
    ).replace("exists", "lexists")
    project.start(FILES, {"tests/test_wait.py": waits}).edit(BUG, {T: (HALF, ""), "tests/test_wait.py": None})
    before = project.git("status", "--porcelain"), project.git("diff"), project.git("worktree", "list")
    gate = subprocess.Popen([GK, "gate", "--run"], cwd=project.path, stdout=subprocess.DEVNULL)
    wait_for(mark.is_symlink)
    gate.kill()
    gate.wait()
    assert (
        project.git("status", "--porcelain"),
        project.git("diff"),
        project.git("worktree", "list"),
    ) == before
    project.blocks(naming="yet to run")
    assert retired(project.judge()) == ["test_half"]
    orphan = int(os.readlink(mark))
    if alive(orphan):
        os.kill(orphan, signal.SIGKILL)
