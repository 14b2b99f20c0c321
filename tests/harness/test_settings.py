"""Linters, inline tests, and the fields of a criterion that bear on the replay."""

import shutil

import pytest

from tests.harness.projects import BUG, FILES, HALF, TESTS, Project, counted, retired
from tests.support import OUTER_ENVIRONMENT

T = "tests/test_calc.py"
PYPROJECT = FILES["pyproject.toml"]
BENT = {T: ("== 1.5", "== 1")}
UNUSED_IMPORT = {"calc.py": ("EXACT", "import os\n\nEXACT")}
LINTED = {
    ".gitignore": FILES[".gitignore"],
    "calc.py": FILES["calc.py"],
    "pyproject.toml": f'{PYPROJECT}\n[tool.ruff.lint]\nselect = ["F"]\n',
}
tools = pytest.mark.tools


@pytest.mark.parametrize(
    "loosened",
    [
        {"pyproject.toml": ('["F"]', '["F"]\nignore = ["F401"]')},
        pytest.param({"ruff.toml": 'exclude = ["calc.py"]\n'}, marks=tools),
        pytest.param({".ignore": "calc.py\n"}, marks=tools),
        pytest.param({".gitignore": ("build/", "build/\ncalc.py")}, marks=tools),
        pytest.param({".gitignore": ("build/", "build/\n{calc,other}.py")}, marks=tools),
    ],
)
def test_the_change_must_pass_under_the_bases_linter_settings(project, loosened):
    project.start(LINTED, command="ruff check .").edit(UNUSED_IMPORT, loosened)
    said = project.blocks("--run", naming=f"with {next(iter(loosened))} as on main, the command exited 1")
    assert "F401" in said.out
    project.merges("--allow-policy-change")
    project.edit({"pyproject.toml": ('"1"', '"2"'), "calc.py": ("import os\n", "")})
    project.merges("--run")


@tools
@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ("ruff check --config ci/rules.toml .", {}),
        ("ruff check .", {"ruff.toml": 'extend = "ci/rules.toml"\n'}),
        ("make all", {"Makefile": "all:\n\t$(MAKE) a\na:\n\truff check --config ci/rules.toml .\n"}),
    ],
)
def test_a_linters_settings_may_have_any_name(project, command, settings):
    project.start(LINTED, settings, {"ci/rules.toml": '[lint]\nselect = ["F"]\n'}, command=command)
    project.edit(UNUSED_IMPORT, {"ci/rules.toml": '[lint]\nselect = ["E9"]\n'})
    project.blocks("--run", naming="F401")


@tools
def test_turning_strict_off_needs_acceptance(project):
    typed = {"calc.py": "def half(n: int) -> float:\n    return n / 2\n"}
    project.start(LINTED, typed, {"setup.cfg": "[mypy]\nstrict = True\n"}, command="mypy calc.py")
    project.edit({"calc.py": FILES["calc.py"], "setup.cfg": ("True", "False")})
    project.blocks("--run", naming="no-untyped-def")


@tools
def test_a_new_dependency_beside_a_linters_table_needs_no_replay(project):
    project.start(LINTED, {T: "import calc\n\ncalc\n"}, command=counted("ruff check . tests"))
    project.edit({"pyproject.toml": ('"1"', '"1"\ndependencies = ["click"]'), T: None, "tests/a.py": ""})
    project.merges("--run")
    assert project.runs() == 1


@tools
@pytest.mark.parametrize("command", ["ruff check . && pytest -q", "pytest -q && python -m ruff check ."])
def test_old_tests_are_not_replayed_through_a_linter(project, command):
    project.start(FILES, LINTED, command=command)  # the base's tests import what they do not use
    project.edit({T: f"import calc\n\n\n{HALF}"})
    project.merges("--run")
    project.edit(BUG, BENT)
    assert retired(project.judge()) == ["test_half"]


DOCTEST = {
    "calc.py": ("def half(number):\n", 'def half(number):\n    """\n    >>> half(3)\n    1.5\n    """\n')
}


@tools
@pytest.mark.parametrize(
    "edit", [("    >>> half(3)\n    1.5\n", ""), ("(3)", "(3)  # doctest: +SKIP"), ("1.5", "1")]
)
def test_a_doctest_holds_the_change(project, edit):
    project.start(FILES, {T: None}, DOCTEST, command="pytest -q --doctest-modules")
    project.edit(BUG, {"calc.py": edit})
    assert retired(project.judge()) == ["calc.half"]


@tools
def test_a_doctest_may_move_with_its_function(project):
    project.start(FILES, {T: None}, DOCTEST, command="pytest -q --doctest-modules")
    before, word, after = project.read("calc.py").partition("def half")
    project.edit({"calc.py": before, "halves.py": word + after})
    project.merges("--run")
    project.edit({"halves.py": (word + after).replace("/", "//").replace("1.5", "1")})
    assert project.judge()["state"] == "retired"


@tools
def test_a_doctest_may_be_rewritten(project):
    project.start(FILES, {T: None}, DOCTEST, command="pytest -q --doctest-modules")
    project.edit({"calc.py": ("(3)\n    1.5", "(5)\n    2.5")})
    project.merges("--run")


@tools
@pytest.mark.parametrize("file", ["calc.py", "README.md"])
def test_doctests_are_replayed_without_per_test_results(project, file):
    example = {"README.md": ">>> import calc\n>>> calc.half(3)\n1.5\n"}
    project.start(FILES, DOCTEST, example, command=f"python -m doctest {file}")
    project.edit(BUG, {file: ("1.5", "1")})
    assert project.judge()["state"] == "retired"


@tools
def test_a_doctest_in_prose_is_replayed(project):
    example = {"README.md": ">>> import calc\n>>> calc.half(3)\n1.5\n"}
    project.start(FILES, {T: None}, example, command="pytest -q --doctest-glob='*.md'")
    project.edit(BUG, {"README.md": ("1.5", "1")})
    assert retired(project.judge()) == ["README.md"]


RUST = """\
pub fn half(n: f32) -> f32 { n / 2.0 }
#[cfg(test)]
mod tests {
    #[test]
    fn even() { assert_eq!(super::half(4.0), 2.0); }
    #[test]
    fn odd() { assert_eq!(super::half(3.0), 1.5); }
}
"""
# Writes what nextest would, from the output of Rust's own runner.
TO_JUNIT = r"""#!/bin/sh
mkdir -p build && rustc --test lib.rs -o build/tests || exit
{ echo '<testsuite>'
  build/tests | sed -n 's|^test \(.*\) \.\.\. ok|<testcase classname="calc" name="\1"/>|p'
  echo '</testsuite>'; } >build/junit.xml
"""


@tools
@pytest.mark.parametrize("attribute", ["", "#[test] #[ignore]"])
def test_a_rust_test_answers_the_roll_call_through_a_report(project, attribute, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", rustup_home())
    files = {".gitignore": "build/\n", "lib.rs": RUST, "ci/run.sh": TO_JUNIT}
    project.start(files, command="ci/run.sh", report="build/junit.xml")
    project.edit({"lib.rs": ("n / 2.0", "(n / 2.0).floor()")})
    project.edit({"lib.rs": ("#[test]\n    fn odd", f"{attribute}\n    fn odd")})
    assert retired(project.judge()) == ["odd"]


@tools
@pytest.mark.parametrize(
    ("edits", "state"),
    [
        ([("n / 2.0", "(n / 2.0).floor()"), ("1.5", "1.0")], "retired"),
        ([("n / 2.0", "(n / 2.0).floor()"), ("cfg(test)", "cfg(any())")], "retired"),
        ([("n / 2.0", "n * 0.5"), ("fn odd", "fn uneven")], "ok"),
    ],
)
def test_rusts_tests_are_put_back_into_their_source_file(project, edits, state, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", rustup_home())
    command = "mkdir -p build && rustc --test lib.rs -o build/tests && build/tests"
    project.start({".gitignore": "build/\n", "lib.rs": RUST}, command=command)
    project.edit(*({"lib.rs": edit} for edit in edits))
    assert project.judge()["state"] == state


def rustup_home():
    if not shutil.which("rustc"):
        pytest.skip("needs rustc")
    return OUTER_ENVIRONMENT.get("RUSTUP_HOME") or f"{OUTER_ENVIRONMENT['HOME']}/.rustup"


SHELL = {"answer": "42\n", "golden/answer": "42\n"}


def test_harness_patterns_replace_the_conventions(project):
    project.start(SHELL, command="cmp answer golden/answer", harness=["golden/"])
    project.edit({"answer": "41\n", "golden/answer": "41\n"})
    assert project.judge()["reason"] == "with golden/answer as on main, the command exited 1"


def test_an_empty_harness_turns_the_replay_off(project):
    project.start({"tests/answer": "42\n", "answer": "42\n"}, command="cmp answer tests/answer", harness=[])
    project.edit({"answer": "41\n", "tests/answer": "41\n"})
    project.merges("--run")


def test_without_per_test_results_the_exit_status_decides(project):
    project.start({"test_it.sh": "grep -q 42 answer\n", "answer": "42\n"}, command="sh test_it.sh")
    project.edit({"test_it.sh": "grep -q 4 answer\n"})
    assert project.judge()["notes"] == ["there was no roll call, because the runner gave no per-test results"]
    project.edit({"answer": "41\n"})
    assert project.judge()["state"] == "retired"


FIX = {"calc.py": ("a + b", "a + b if b else 0")}
NEW_TESTS = {
    "a proof": (FIX, "calc.add(1, 0) == 0", "ok", ""),
    "passes anyway": (FIX, "calc.add(2, 2) == 4", "unproven", "also pass without the change"),
    "a new name": ({"calc.py": ("EXACT", "NEW")}, "calc.NEW", "unproven", "cannot tell"),
    "cannot run there": (FIX, "__import__('os').path.exists('.cache/data')", "unproven", "cannot tell"),
    "no test": (FIX, "", "unproven", "there is none"),
    "only prose": ({"README.md": "Calc\n"}, "", "ok", ""),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "a proof" else tools) for name in NEW_TESTS]
)
def test_must_fail_on_base(project, name):
    change, claim, state, reason = NEW_TESTS[name]
    project.start(FILES, {".cache/data": ""}, new_tests="must-fail-on-base").edit(change)
    if claim:
        project.edit({"tests/test_new.py": f"import calc\n\n\ndef test_new():\n    assert {claim}\n"})
    key = project.judge()
    assert key["state"] == state
    assert reason in key["reason"]
    assert project.judge("--allow-policy-change")["state"] == "ok"


def test_the_authors_record_says_how_the_replay_went(project):
    project.start(FILES, run_by="author").edit(BUG, BENT)
    assert "test_half" in project.judge()["reason"]
    project.commit()
    clone = project.clone()
    clone.blocks("--base", "origin/main", naming="no longer hold: tests/test_calc.py::test_half")
    clone.merges("--base", "origin/main", "--allow-policy-change")


@tools
def test_an_authors_record_without_a_replay_is_not_enough(project):
    project.start(FILES, run_by="author").edit(BUG, BENT)
    project.gk("evidence", "run", "--key", "tests")
    project.commit()
    project.clone().blocks("--base", "origin/main")


@tools
def test_each_package_is_held_to_its_own_tests(project):
    files = {
        ".gitignore": FILES[".gitignore"],
        "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\n',
    }
    for name in "ab":
        files |= {f"libs/{name}/{path}": text for path, text in FILES.items()}
        files[f"libs/{name}/pyproject.toml"] = PYPROJECT.replace("calc", name)
    project.start(files, each="package")
    project.edit(
        {f"libs/a/{path}": edit for path, edit in (BUG | BENT).items()}, {f"libs/b/{T}": TESTS + "\n"}
    )
    said = project.blocks("--run", naming="libs/a/tests/test_calc.py::test_half")
    assert "1 of 2 keys not satisfied" in said.out


@tools
def test_a_project_in_a_subfolder(project):
    project.start({"README.md": ""}, command="true", timeout=9).git("switch", "-q", "main")
    inner = Project(project.path / "api")
    inner.edit(FILES, {"tests/test_heir.py": "from test_calc import test_half\n"})
    inner.write("graph.yaml", project.read("graph.yaml").replace("true", "pytest -q"))
    project.commit()
    project.git("switch", "-qC", "topic")
    inner.edit(BUG, BENT)
    assert [test["id"] for test in inner.judge()["tests"]["retired"]] == [
        "tests/test_calc.py::test_half",
        "tests/test_heir.py::test_half",
    ]


@tools
@pytest.mark.parametrize("paths", [["calc.py"], ["!tests/"]])
def test_tests_outside_the_keys_paths_are_replayed_too(project, paths):
    project.start(FILES, paths=paths).edit(BUG, BENT)
    assert retired(project.judge()) == ["test_half"]
