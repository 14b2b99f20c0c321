import json
import random
from pathlib import Path

import pytest

from gkgate.checkout import own_code
from gkgate.runners.cases import MESSAGE_LIMIT
from gkgate.runners.collect import collecting
from gkgate.runners.tally import Tally
from tests.runners.projects import Ran, write
from tests.tools import program

REPORT = """\
<testsuites><testsuite name="crate">
  <testcase classname="sums" name="adds" file="src/lib.rs" line="7"/>
  <testcase name="carries"><failure message="1 is not 2">trace</failure></testcase>
  <testcase name="crashes"><error>boom</error></testcase>
  <testcase name="later"><skipped/></testcase>
  <testcase name="flaky"><flakyFailure message="once"/><system-out>text</system-out></testcase>
</testsuite></testsuites>
"""


def test_a_command_with_no_runner(tmp_path):
    ran = Ran(tmp_path, "python -c 'import unittest, pytest' && node -e 'console.log(1)'")
    assert (ran.exit, ran.output, ran.collection.cases(), ran.collection.finished) == (0, "1\n", None, True)
    assert not Path(ran.collection.env["GK_RUNNERS"]).exists()


@pytest.mark.parametrize("report", ["out/[a].xml", "**/*.xml"])
def test_a_report(tmp_path, report):
    write(tmp_path, {"source": "\ufeff" + REPORT.replace("\n", "\r\n"), "src/lib.rs": ""})
    ran = Ran(tmp_path, "mkdir out && cp source 'out/[a].xml'", report=report)
    assert [case[:5] for case in ran.cases.values()] == [
        ("sums::adds", "src/lib.rs", 7, "passed", ""),
        ("crate::carries", "", 0, "failed", "1 is not 2"),
        ("crate::crashes", "", 0, "failed", "boom"),
        ("crate::later", "", 0, "skipped", ""),
        ("crate::flaky", "", 0, "passed", ""),
    ]
    assert ran.collection.finished


def test_an_old_report_never_counts_and_stays(tmp_path):
    write(tmp_path, {"old.xml": REPORT})
    ran = Ran(tmp_path, "true", report="*.xml")
    assert (ran.collection.cases(), ran.collection.problem) == (None, "the command wrote no report at *.xml")
    ran = Ran(
        tmp_path, """echo '<testsuite name="s"><testcase name="t"/></testsuite>' >new.xml""", report="*.xml"
    )
    assert ran.outcomes == {"s::t": "passed"}
    assert (tmp_path / "old.xml").read_text() == REPORT


@pytest.mark.parametrize("text", ["", "<testsuite", "<html/>", '<?xml version="1.0" encoding="nope"?><a/>'])
def test_a_bad_report_is_named(tmp_path, text):
    write(tmp_path, {"source": text})
    ran = Ran(tmp_path, "cp source out.xml", report="out.xml")
    assert ran.collection.problem.startswith("out.xml cannot be read as JUnit XML: ")


def test_a_run_cut_off_at_any_byte_is_unfinished(tmp_path):
    case = ["case", f"{tmp_path}/t.py", "t\udc80", 1, "failed", f"{tmp_path}/" + "é" * 900, False, "", 0]
    whole = "".join(json.dumps(event) + "\n" for event in (["start", "pytest", True], case, ["end"]))
    for length in [0, *random.Random(1).sample(range(len(whole)), 30), len(whole) - 1, len(whole)]:
        with collecting(tmp_path, tmp_path, "true", {}) as collection:
            Path(collection.env["GK_RUNNERS"], "run.jsonl").write_text(whole[:length])
        assert collection.finished == (length == len(whole))
    [read] = collection.cases()
    assert (read.id, read.message) == ("t.py::t\\udc80", "é" * (MESSAGE_LIMIT - 3) + "...")


def test_odd_characters_in_the_checkout_and_the_temporary_folder(tmp_path, monkeypatch):
    odd = tmp_path / "it's a $[dossier] é"
    write(odd, {"test_a.py": "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"})
    (tmp_path / "link").symlink_to(odd)
    monkeypatch.setattr("tempfile.tempdir", str(odd))
    ran = Ran(tmp_path / "link", "PYTHONPATH=. python -m unittest", only_files=["test_a.py"])
    assert ran.outcomes == {"test_a.py::A::test_a": "passed"}


@pytest.mark.tools
def test_behind_uv_run(tmp_path):
    write(tmp_path, {"test_a.py": "def test_a(): pass\n"})
    ran = Ran(tmp_path, f"{program('uv')} run --offline --no-project python -m pytest")
    assert ran.outcomes == {"test_a.py::test_a": "passed"}


def test_only_the_whole_path_of_the_checkout_is_taken_out():
    text = "/app/a.py in /app, not /apple or /v1/app/x"
    assert Tally(Path("/app")).portable(text) == "a.py in ., not /apple or /v1/app/x"


@pytest.mark.parametrize(
    ("settings", "override"),
    [
        ("[testenv]\n", "testenv.pass_env"),
        ("[testenv]\npassenv = A\n", "testenv.passenv"),
        ("[testenv]\npassenv = A\n[testenv:b]\npass_env = B\n", ""),
        ("", ""),
    ],
)
def test_tox_is_asked_in_the_projects_own_spelling_or_not_at_all(tmp_path, settings, override):
    write(tmp_path, {"tox.ini": settings})
    with collecting(tmp_path, tmp_path, "tox", {"PYTHONPATH": "", "TOX_OVERRIDE": ""}) as collection:
        assert collection.env.get("TOX_OVERRIDE", "").partition("+=GK_RUNNERS,PYTHONPATH")[0] == override


@pytest.mark.parametrize("is_users", [False, True])
def test_tox_passes_on_what_leads_python_to_the_right_checkout(tmp_path, is_users):
    write(tmp_path, {"tox.ini": "[testenv]\n"})
    startup = Path(own_code.__file__).parent / "startup"
    env = {"PYTHONPATH": f"{startup}:src" if is_users else str(startup), "TOX_OVERRIDE": ""}
    with collecting(tmp_path, tmp_path, "tox", env) as collection:
        assert ("GK_CHECKOUT" in collection.env.get("TOX_OVERRIDE", "")) != is_users
