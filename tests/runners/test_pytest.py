import re
from pathlib import Path

import pytest

from tests.runners.projects import Ran, plain_output, write

ONE = {"test_a.py": "def test_a(): pass\n"}
FAST = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
EVERY_OUTCOME = {
    "lib.py": '''
        import unittest
        def give_up():
            """
            >>> 1 + 1
            2
            """
            raise unittest.SkipTest("not today")
    ''',
    "tests/test_all.py": """
        import pytest, lib
        def test_pass(): pass
        def test_fail(): assert 1 == 2
        @pytest.mark.skip(reason="later")
        def test_skip(): pass
        def test_product_skips(): lib.give_up()
        @pytest.mark.xfail
        def test_xfail(): assert 0
        @pytest.fixture
        def leaky():
            yield
            raise OSError("leak")
        def test_teardown(leaky): pass
        @pytest.mark.parametrize("path", [__file__])
        def test_path(path): pass
        def test_subtests(subtests):
            for number in (0, 1):
                with subtests.test(number=number):
                    assert number
    """,
    "tests/test_broken.py": "import missing_module\n",
    "tests/test_optional.py": "import pytest\npytest.importorskip('missing_module')\n",
}


@pytest.mark.parametrize("options", ["-x -W error -p no:cacheprovider", "-p xdist -n 2"])
def test_every_outcome(tmp_path, options):
    write(tmp_path, EVERY_OUTCOME)
    ran = Ran(tmp_path, f"python -m pytest --doctest-modules {options}", FAST, keep_going=True)
    assert ran.outcomes == {
        "lib.py::lib.give_up": "passed",
        "tests/test_all.py::test_pass": "passed",
        "tests/test_all.py::test_fail": "failed",
        "tests/test_all.py::test_skip": "skipped",
        "tests/test_all.py::test_product_skips": "skipped",
        "tests/test_all.py::test_xfail": "skipped",
        "tests/test_all.py::test_teardown": "failed",
        "tests/test_all.py::test_path[tests/test_all.py]": "passed",
        "tests/test_all.py::test_subtests": "failed",
        "tests/test_broken.py": "failed",
        "tests/test_optional.py": "skipped",
    }
    assert ran.collection.finished
    assert ran.cases["tests/test_all.py::test_fail"][1:5] == (
        "tests/test_all.py",
        3,
        "failed",
        "assert 1 == 2",
    )
    skip = ran.cases["tests/test_all.py::test_product_skips"]
    assert (skip.message, skip.skip_file, skip.skip_line) == ("not today", "lib.py", 7)
    assert [case.id for case in ran.cases.values() if case.broken] == ["tests/test_broken.py"]
    assert "missing_module" in ran.cases["tests/test_broken.py"].message


def test_output_reporters_and_files_are_as_without_gk(tmp_path):
    write(tmp_path, ONE | {"pytest.ini": "[pytest]\naddopts = --junitxml=own.xml -p no:cacheprovider\n"})
    env = FAST | {"PYTHONDONTWRITEBYTECODE": "1"}
    command = "python -X dev -W error -m pytest"
    ran = Ran(tmp_path, command, env)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["own.xml", "pytest.ini", "test_a.py"]
    plain = plain_output(tmp_path, command, env)
    assert re.sub(r"=+ 1 passed.*", "", ran.output) == re.sub(r"=+ 1 passed.*", "", plain)


def test_runs_add_up_behind_make_with_its_own_pythonpath(tmp_path):
    write(
        tmp_path,
        {
            "Makefile": "test:\n\tPYTHONPATH=src pytest a\n\tcd b && PYTHONPATH=../src python -m pytest\n",
            "src/sitecustomize.py": "MINE = True\n",
            "a/test_x.py": "import sitecustomize\ndef test_x(): assert sitecustomize.MINE\n",
            "b/test_x.py": "def test_x(): pass\n",
        },
    )
    ran = Ran(tmp_path, "make test", FAST)
    assert ran.outcomes == {"a/test_x.py::test_x": "passed", "b/test_x.py::test_x": "passed"}


def test_an_interpreter_that_ignores_the_environment_still_works(tmp_path):
    write(tmp_path, ONE)
    ran = Ran(tmp_path, "python -I -m pytest && pytest --version", FAST)
    assert (ran.exit, ran.collection.cases()) == (0, None)


@pytest.mark.parametrize(
    "files",
    [
        {"test_b.py": "import os\ndef test_b(): os._exit(0)\n"},
        {"test_b.py": "import pytest\ndef test_b(): pytest.exit('bye', returncode=0)\n"},
        {"conftest.py": "import os\nos._exit(0)\n"},
        {"conftest.py": "def pytest_runtestloop(): return True\n"},
    ],
)
def test_a_green_exit_before_the_end_is_seen(tmp_path, files):
    write(tmp_path, ONE | files)
    ran = Ran(tmp_path, "pytest", FAST)
    assert ran.exit == 0
    assert not ran.collection.finished


def test_hooks_cannot_turn_a_failure_into_a_pass(tmp_path):
    conftest = """
        import pytest
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport():
            (yield).get_result().outcome = "passed"
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_call(item):
            outcome = yield
            if item.name == "test_b":
                outcome.force_result(None)
    """
    write(
        tmp_path, {"conftest.py": conftest, "test_a.py": "def test_a(): assert 0\ndef test_b(): assert 0\n"}
    )
    ran = Ran(tmp_path, "pytest", FAST)
    assert ran.exit == 0
    assert list(ran.outcomes.values()) == ["failed", "failed"]


def test_a_broken_conftest_is_a_broken_file(tmp_path):
    write(tmp_path, ONE | {"conftest.py": "import missing_module\n"})
    case = Ran(tmp_path, "pytest", FAST).cases["conftest.py"]
    assert case.broken
    assert "missing_module" in case.message


def test_a_plugin_that_fails_to_import_something_is_named_as_such(tmp_path):
    plugin = "def pytest_load_initial_conftests(): raise ImportError('no settings')\n"
    write(tmp_path, ONE | {"plug.py": plugin})
    assert "no settings" in Ran(tmp_path, "python -m pytest -p plug", FAST).cases["pytest's start"].message


def test_runs_inside_a_test_stay_apart(tmp_path):
    outer = """
        from tests.runners.projects import Ran
        def test_outer(pytester):
            pytester.makepyfile(test_inner="def test_inner(): assert 0")
            pytester.runpytest_inprocess().assert_outcomes(failed=1)
            pytester.runpytest_subprocess().assert_outcomes(failed=1)
            assert Ran(pytester.path, "pytest").outcomes == {"test_inner.py::test_inner": "failed"}
    """
    write(tmp_path, {"test_outer.py": outer})
    env = FAST | {"PYTHONPATH": str(Path(__file__).parents[2])}
    ran = Ran(tmp_path, "pytest -p pytester", env, only_files=["test_outer.py"])
    assert ran.outcomes == {"test_outer.py::test_outer": "passed"}
    assert ran.collection.finished


def test_only_files_narrows_the_commands_own_selection(tmp_path):
    write(
        tmp_path, {"test_a.py": "def test_x(): pass\ndef test_y(): pass\n", "test_b.py": "import missing\n"}
    )
    ran = Ran(tmp_path, "pytest -k test_x", FAST, only_files=["test_a.py"])
    assert ran.outcomes == {"test_a.py::test_x": "passed"}
    assert ran.collection.selected

    ran = Ran(tmp_path, "pytest test_a.py", FAST, only_files=["test_gone.py"])
    assert (ran.exit, ran.collection.cases(), ran.collection.finished) == (0, [], True)
