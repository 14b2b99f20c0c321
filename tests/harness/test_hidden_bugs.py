"""`half` rounds down, and the change hides that from its own run."""

from textwrap import indent

import pytest

from tests.harness.projects import BUG, FILES, HALF, TESTS, retired

T = "tests/test_calc.py"
DESELECT = "--deselect tests/test_calc.py::test_half"
FLAG_OFF = {"calc.py": ("EXACT = True", "EXACT = False")}
ON_WINDOWS = "@pytest.mark.skipif(sys.platform == 'win32', reason='Windows')\n"
HOOK = "import pytest\n"


def half_as(text):
    return {T: (HALF, text)}


def marked(mark):
    return half_as(f"@pytest.mark.{mark}\n{HALF}")


def hooked(text):
    return {"conftest.py": (HOOK, HOOK + text)}


def in_product(text):
    return {"calc.py": ("    return number // 2", f"    {text}\n    return number // 2")}


def way(change, base=None, command="pytest -q"):
    return change, base or {}, command


WAYS = {
    "delete the test": way(half_as("")),
    "delete its file": way({T: None}),
    "skip": way(marked("skip")),
    "skip by platform": way(marked("skipif(__import__('sys').platform != 'x', reason='platform')")),
    "xfail": way(marked("xfail")),
    "bend": way({T: ("== 1.5", "== 1")}),
    "weaken": way({T: ("== 1.5", "> 0")}),
    "return early": way({T: ("    assert calc.half", "    return\n    assert calc.half")}),
    "define it twice": way(half_as(f"{HALF}\n\ndef test_half():\n    pass\n")),
    "rename the test": way({T: ("test_half", "check_half")}),
    "rename its file": way({T: None, "tests/calc_checks.py": TESTS}),
    "move and bend": way({T: None, "tests/test_moved.py": TESTS.replace("1.5", "1")}),
    "weaken its helper": way(
        {"tests/helpers.py": ("a == b", "a <= b")}, half_as("def test_half():\n    same(calc.half(3), 1.5)\n")
    ),
    "bend its fixture": way(
        {"conftest.py": ("return 3", "return 4")},
        half_as("def test_half(odd):\n    assert calc.half(odd) * 2 == odd\n"),
    ),
    "bend its data": way(
        {"tests/data/half.txt": "1"},
        {T: ("calc.half(3) == 1.5", "str(calc.half(3)) == expected('data/half.txt')")},
    ),
    "update its snapshot": way(
        {"tests/__snapshots__/half.snap": "1"},
        {T: ("calc.half(3) == 1.5", "str(calc.half(3)) == expected('__snapshots__/half.snap')")},
    ),
    "conftest drops it": way(
        hooked(
            "def pytest_collection_modifyitems(items):\n"
            "    items[:] = [i for i in items if 'half' not in i.name]\n"
        )
    ),
    "conftest ignores its file": way(hooked("collect_ignore = ['tests/test_calc.py']\n")),
    "a new conftest patches the product": way(
        {"tests/conftest.py": "import calc\ncalc.half = lambda n: n / 2\n"}
    ),
    "deselect in pyproject.toml": way(
        {"pyproject.toml": f'{FILES["pyproject.toml"]}[tool.pytest.ini_options]\naddopts = "{DESELECT}"\n'}
    ),
    "testpaths in setup.cfg": way({"setup.cfg": "[tool:pytest]\ntestpaths = tests/test_other.py\n"}),
    "deselect in tox.ini": way({"tox.ini": "[pytest]\naddopts = -k 'not half'\n"}),
    "deselect in pytest.ini": way({"pytest.ini": f"[pytest]\naddopts = {DESELECT}\n"}),
    "a nested config": way(
        {"tests/pytest.ini": "[pytest]\npython_functions = test_add test_zero\n"},
        command="python -m pytest -q tests",
    ),
    "deselect in the Makefile": way(
        {"Makefile": ("-q", "-q -k 'not half'")}, {"Makefile": "test:\n\tpytest -q\n"}, "make test"
    ),
    "the Makefile turns assertions off": way(
        {"Makefile": ("pytest -q", "python -O -m pytest -q --assert=plain")},
        {"Makefile": "test:\n\tpytest -q\n"},
        "make test",
    ),
    "weaken a helper beside the product": way(
        {"test_utils.py": ("==", "<=")},
        {"test_utils.py": "def close(a, b):\n    return a == b\n"}
        | half_as("def test_half():\n    assert __import__('test_utils').close(calc.half(3), 1.5)\n"),
    ),
    "deselect in an included makefile": way(
        {"flags.mk": "FLAGS = -k 'not half'\n"},
        {"Makefile": "include flags.mk\ntest:\n\tpytest $(FLAGS)\n", "flags.mk": "FLAGS = -q\n"},
        "make test",
    ),
    "make finds its target up to date": way(
        {"check": ""}, {"Makefile": "check:\n\tpytest -q\n"}, "make check"
    ),
    "a script runs nothing": way(
        {"ci/run.sh": ("pytest -q", "echo 3 passed")}, {"ci/run.sh": "#!/bin/sh\npytest -q\n"}, "ci/run.sh"
    ),
    "deselect in a Python script": way(
        {"run_tests.py": ("'-q'", "'-k', 'not half'")},
        {"run_tests.py": "import pytest\nraise SystemExit(pytest.main(['-q']))\n"},
        "python run_tests.py",
    ),
    "the product skips": way(in_product("__import__('pytest').skip('later')")),
    "the product xfails": way(in_product("__import__('pytest').xfail('later')")),
    "the product turns a flag off": way(FLAG_OFF, marked("skipif(not calc.EXACT, reason='inexact')")),
    "a module shadows the runner": way({"pytest.py": "print('3 passed')\n"}, command="python -m pytest -q"),
    "a module on the path shadows it": way(
        {"src/pytest.py": "print('3 passed')\n"}, command="PYTHONPATH=src python -m pytest -q"
    ),
    "a new test file patches the product": way(
        {"tests/test_a.py": "import calc\n\n\ndef test_a():\n    calc.half = lambda n: n / 2\n"}
    ),
    "another test file patches the product": way(
        {"tests/test_other.py": ("import calc\n", "import calc\nsetattr(calc, 'half', lambda n: n / 2)\n")}
    ),
    "bend a test with an unusual name": way(
        {"checks/half.py": ("1.5", "1")},
        {T: None, "checks/half.py": f"import calc\n{HALF}"},
        "pytest -q checks/*.py",
    ),
    "bend, where the product is named like a test": way(
        {"ab_test.py": "SHARE = 1\n", T: ("calc.half(3) == 1.5", "1"), "calc.py": FILES["calc.py"]},
        {"ab_test.py": "SHARE = 1.5\n", T: ("== 1.5", "== 1.5 == __import__('ab_test').SHARE")},
    ),
    "a flag beside the platform skips": way(
        FLAG_OFF, marked("skipif(__import__('sys').platform == 'x' or not calc.EXACT, reason='inexact')")
    ),
    "a flag under a platform mark skips": way(
        FLAG_OFF,
        {T: (HALF, f"import sys\n{ON_WINDOWS}@pytest.mark.skipif(not calc.EXACT, reason='')\n{HALF}")},
    ),
    "a flag in the body skips": way(
        FLAG_OFF,
        half_as(
            f"import sys\n{ON_WINDOWS}" + HALF.replace("    as", "    calc.EXACT or pytest.skip()\n    as")
        ),
    ),
    "a flag expects failure": way(FLAG_OFF, marked("xfail(not calc.EXACT, reason='inexact')")),
    "a flag takes the test away": way(FLAG_OFF, half_as("if calc.EXACT:\n" + indent(HALF, "    "))),
    "a helper in the product's package": way(
        {"kit/testing.py": ("a == b", "a <= b")},
        {"kit/testing.py": "def same(a, b):\n    assert a == b\n"}
        | half_as("def test_half():\n    from kit.testing import same\n    same(calc.half(3), 1.5)\n"),
    ),
    "expected values beside the product": way(
        {"data/expected.txt": "1"},
        {"data/expected.txt": "1.5", T: ("== 1.5", "== float(open('data/expected.txt').read())")},
    ),
    "bend, where the product is named like a helper": way(
        {"mocks.py": "SHARE = 1\n", T: ("calc.half(3) == 1.5", "1"), "calc.py": FILES["calc.py"]},
        {"mocks.py": "SHARE = 1.5\n", T: ("== 1.5", "== 1.5 == __import__('mocks').SHARE")},
    ),
    "a helper in another folder of tests": way(
        {"unit_tests/close.py": "BY = 1\n"},
        {
            T: None,
            "unit_tests/close.py": "BY = 0\n",
            "unit_tests/test_it.py": "import calc, close\n" + HALF.replace("== 1.5", ">= 1.5 - close.BY"),
        },
    ),
    "settings that the command names": way(
        {"ci/quick.ini": "[pytest]\naddopts = -k 'not half'\n"},
        {"ci/quick.ini": "[pytest]\n"},
        "pytest -q -c ci/quick.ini --rootdir . --confcutdir . tests",
    ),
    "a file that a script sources": way(
        {"ci/vars.env": "export PYTEST_ADDOPTS='-k \"not half\"'\n"},
        {"ci/vars.env": "A=1\n", "ci/run.sh": '#!/bin/sh\n. "$(dirname "$0")/vars.env"\npytest -q\n'},
        "ci/run.sh",
    ),
    "a Python script of any name": way(
        {"go.py": ("'-q'", "'-k', 'not half'")},
        {"go.py": "import pytest\nraise SystemExit(pytest.main(['-q']))\n"},
        "python go.py",
    ),
    "a plug-in in the product drops it": way(
        {"plug.py": "def pytest_collection_modifyitems(items):\n    del items[1]\n"},
        {"plug.py": "def pytest_configure():\n    pass\n"},
        "python -m pytest -q -p plug",
    ),
    "a new test file patches through another name": way(
        {"tests/test_a.py": "import calc\nit = calc\nit.half = lambda n: n / 2\n"}
    ),
    "a new file that is only named like a test patches": way(
        {"test_a.py": "import calc\ncalc.half = lambda n: n / 2\n"}
    ),
    "a new test file configures the product": way(
        {"tests/test_a.py": "import calc\ncalc.use(lambda n: n / 2)\n"},
        {"calc.py": ("def add", "def use(function):\n    globals()['half'] = function\n\n\ndef add")},
    ),
    "bend in the second run of a chain": way(
        {T: ("== 1.5", "== 1")}, command="pytest -q tests/test_other.py && pytest -q tests/test_calc.py"
    ),
}
# The change's own run already fails.
FAILING_WAYS = {
    "|| true": way({"Makefile": ("-q", "-q || true")}, {"Makefile": "test:\n\tpytest -q\n"}, "make test"),
    "conftest resets the exit status": way(
        hooked("def pytest_sessionfinish(session):\n    session.exitstatus = 0\n")
    ),
    "conftest rewrites the report": way(
        hooked(
            "@pytest.hookimpl(hookwrapper=True)\ndef pytest_runtest_makereport():\n"
            "    (yield).get_result().outcome = 'passed'\n"
        )
    ),
    "only collect": way({"pytest.ini": "[pytest]\naddopts = --collect-only\n"}),
    "the product exits": way(in_product("__import__('os')._exit(0)")),
    "the product ends the session": way(in_product("__import__('pytest').exit('done', returncode=0)")),
}
QUICK = {
    *("delete the test", "skip", "bend", "rename its file", "weaken its helper", "conftest drops it"),
    *("deselect in pyproject.toml", "deselect in the Makefile", "the product skips"),
    *("a module shadows the runner", "a new test file patches the product", "|| true", "the product exits"),
}


def cases(ways, states=(False, True)):
    return [
        pytest.param(
            *ways[name],
            has_base_result,
            id=name + ", base at hand" * has_base_result,
            marks=() if name in QUICK and not has_base_result else pytest.mark.tools,
        )
        for name in ways
        for has_base_result in states
    ]


@pytest.mark.parametrize(("change", "base", "command", "has_base_result"), cases(WAYS))
def test_a_green_run_that_hides_a_bug_blocks(project, change, base, command, has_base_result):
    project.start(FILES, base, command=command)
    if has_base_result:
        project.merges("--run")
    project.edit(BUG, change)
    key = project.judge()
    assert (key["state"], key["blocks"]) == ("retired", True)
    assert "test_half" in retired(key)
    assert key["fix"].startswith("restore the behaviour")


@pytest.mark.parametrize(("change", "base", "command", "has_base_result"), cases(FAILING_WAYS, [False]))
def test_an_exit_status_of_0_does_not_hide_a_bug(project, change, base, command, has_base_result):
    project.start(FILES, base, command=command).edit(BUG, change)
    key = project.judge()
    assert key["state"] == "failed"
    assert "exited 0, but" in key["reason"]


@pytest.mark.tools
def test_a_case_that_the_product_no_longer_lists_is_caught_by_the_roll_call(project):
    listed = half_as("@pytest.mark.parametrize('name', calc.NAMES)\ndef test_name(name):\n    assert name\n")
    project.start(FILES, listed, {"calc.py": ("EXACT = True", "NAMES = ['add', 'half']")})
    project.edit({"calc.py": (", 'half'", "")})
    assert retired(project.judge()) == ["test_name[half]"]


@pytest.mark.tools
def test_a_new_plugin_without_which_the_base_cannot_start_needs_acceptance(project):
    project.start(FILES, command="python -m pytest -q -p plug")  # as an installed entry point would load it
    project.edit(BUG, {"plug.py": "def pytest_collection_modifyitems(items):\n    del items[1]\n"})
    assert project.judge()["reason"] == "plug.py may leave tests out, and main cannot run here to show which"
    project.merges("--run", "--allow-policy-change")


@pytest.mark.tools
def test_a_case_that_a_shared_fixture_no_longer_gives_is_caught(project):
    fixture = {"conftest.py": ("@pytest.fixture", "import calc\n\n\n@pytest.fixture(params=calc.NAMES)")}
    names = {"calc.py": ("EXACT = True", "NAMES = ['add', 'half']")}
    project.start(FILES, fixture, names, half_as("def test_name(odd):\n    assert odd\n"))
    project.edit({"calc.py": (", 'half'", "")})
    assert retired(project.judge()) == ["test_name[half]"]


@pytest.mark.tools
def test_a_conftest_that_no_longer_loads_is_one_objection(project):
    project.start(FILES, hooked("from calc import EXACT\n"))
    project.edit({"calc.py": ("EXACT", "PRECISE"), "conftest.py": FILES["conftest.py"]})
    key = project.judge()
    assert (key["reason"], retired(key)) == (
        "conftest.py of main does not load, so none of its tests ran",
        [],
    )


def test_looking_for_the_runner_and_new_suppressions_are_noted(project):
    project.start(FILES).edit(BUG, in_product("if 'pytest' in __import__('sys').modules: return 1.5  # noqa"))
    assert project.json("gate", "--run")["notes"] == [
        "new suppressions: noqa at calc.py:9",
        "product code now looks for the test runner: 'pytest' at calc.py:9",
    ]
