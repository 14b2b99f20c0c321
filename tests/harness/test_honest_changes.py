"""Honest work merges, and costs no more runs than it must."""

import pytest

from tests.harness.projects import BUG, FILES, HALF, TESTS, counted, retired

T = "tests/test_calc.py"
REFACTOR = {"calc.py": ("number / 2", "number * 0.5")}
NEW_TEST = "\n\ndef test_even():\n    assert calc.half(4) == 2\n"
RANDOM = (
    "import pytest, random, string, uuid\n\n\n@pytest.mark.parametrize('value', [str(uuid.uuid4()), "
    "''.join(random.choices(string.ascii_letters, k=9))])\ndef test_any(value):\n    assert value\n"
)
PLATFORM = (
    "import sys\n\nimport pytest\n\n\n@pytest.mark.skipif(sys.platform != 'win32', reason='Windows')\n"
    "def test_drive():\n    assert False\n\n\n@pytest.mark.xfail\ndef test_later():\n    assert False\n"
)
OPTIONAL = "import pytest\n\npytest.importorskip('no_such_library')\n\n\ndef test_fast():\n    pass\n"
PARAMETRISED = "@pytest.mark.parametrize('n', [3, 5])\ndef test_half(n):\n    assert calc.half(n) * 2 == n\n"

# The change, what the base has besides, and how often the command runs if the base's result is not at hand.
CHANGES = {
    "code alone": ({}, {}, 1),
    "a new test file": ({"tests/test_new.py": f"import calc{NEW_TEST}"}, {}, 1),
    "platform skips": ({}, {"tests/test_platform.py": PLATFORM}, 1),
    "a new platform skip": ({"tests/test_platform.py": PLATFORM}, {}, 1),
    "a new dependency": ({"pyproject.toml": ('"1"', '"2"\ndependencies = ["click"]')}, {}, 1),
    "a new test": ({T: TESTS + NEW_TEST}, {}, 2),
    "a renamed test": ({T: ("test_half", "test_halves")}, {}, 2),
    "a moved file": ({T: None, "tests/test_moved.py": TESTS}, {}, 2),
    "a split file": ({T: (HALF, ""), "tests/test_half.py": f"import calc\n\n\n{HALF}"}, {}, 2),
    "reformatted": ({T: ("calc.half(3) == 1.5", "(\n        calc.half(3) == 1.5\n    )")}, {}, 2),
    "parametrised": ({T: (HALF, PARAMETRISED)}, {}, 2),
    "a new fixture": (
        {"conftest.py": FILES["conftest.py"] + "\n\n@pytest.fixture\ndef two():\n    return 2\n"},
        {},
        2,
    ),
    "new settings": ({"pytest.ini": "[pytest]\naddopts = -ra\n"}, {}, 2),
    "random ids": (
        {"tests/test_any.py": ("assert value", "assert len(value)")},
        {"tests/test_any.py": RANDOM},
        2,
    ),
    "a skip that may depend on the code": ({}, {"tests/test_fast.py": OPTIONAL}, 2),
    "a helper of the product's": (
        {"assertions.py": "def two():\n    return 2\n", "calc.py": (".TWO", ".two()")},
        {
            "assertions.py": "TWO = 2\n",
            "calc.py": ("EXACT = True", "import assertions\nEXACT = assertions.TWO"),
        },
        1,
    ),
    "cases that are written out": ({}, {T: (HALF, PARAMETRISED.replace("[3, 5]", "[calc.EXACT, 5]"))}, 1),
    "cases that the product lists": ({}, {T: (HALF, PARAMETRISED.replace("[3, 5]", "range(calc.EXACT)"))}, 2),
    "a failing test, fixed in the code": ({"calc.py": FILES["calc.py"] + "\n"}, BUG, 1),
    "a wrong test, mended": ({T: TESTS}, {T: ("1.5", "7")}, 4),
    "a wrong test, deleted": (
        {"tests/test_wrong.py": None},
        {"tests/test_wrong.py": "def test_no():\n    assert 0\n"},
        4,
    ),
    "a file that did not load, mended": ({T: TESTS}, {T: ("def test_half():", "def test_half(:")}, 4),
}
QUICK = {"a new test file", "platform skips", "a moved file", "parametrised", "a wrong test, mended"}


@pytest.mark.parametrize(
    ("name", "has_base_result"),
    [
        pytest.param(name, has_result, marks=() if name in QUICK and not has_result else pytest.mark.tools)
        for name in CHANGES
        for has_result in (False, True)
    ],
)
def test_honest_work_merges(project, name, has_base_result):
    change, base, runs = CHANGES[name]
    project.start(FILES, base, command=counted())
    if has_base_result:
        project.judge()
    project.runs()
    project.edit({} if base is BUG else REFACTOR, change)
    key = project.judge()
    assert (key["state"], retired(key)) == ("ok", [])
    made = project.runs()
    assert made <= runs if has_base_result else made == runs
    project.merges("--run")
    assert project.runs() == 0 or runs == 4  # a failure is never reused


def test_the_bases_result_answers_for_a_change_of_tests_alone(project):
    project.start(FILES, command=counted()).merges("--run")
    project.edit({T: (HALF, f"@pytest.mark.skip\n{HALF}{NEW_TEST}"), "tests/test_other.py": None})
    key = project.judge()
    assert project.runs() == 2
    assert (key["state"], key["tests"]["added"]) == ("ok", 1)
    assert key["notes"] == [
        "removed or renamed, but still passing: tests/test_other.py::test_zero",
        "newly skipped, but still passing: tests/test_calc.py::test_half",
    ]


@pytest.mark.tools
def test_a_new_workflow_cannot_have_skipped_a_test(project):
    project.start(FILES, {"tests/test_fast.py": OPTIONAL}, command=counted())
    project.edit({".github/workflows/ci.yml": "on: push\n"})
    project.merges("--run")
    assert project.runs() == 1


@pytest.mark.tools
def test_only_the_edited_test_files_are_replayed(project):
    log = project.path.parent / "other"
    project.start(FILES, {"tests/test_other.py": f"def test_zero():\n    open('{log}', 'a').write('x')\n"})
    project.edit(REFACTOR, {T: TESTS + NEW_TEST})
    project.merges("--run")
    assert log.read_text() == "x"


@pytest.mark.tools
def test_a_test_that_needs_another_file_to_run_first_is_replayed_with_it(project):
    first = {"tests/test_a.py": "import calc\n\n\ndef test_a():\n    calc.READY = True\n"}
    project.start(FILES, first, {T: ("== 1.5", "== 1.5 and calc.READY")}).merges("--run")
    project.edit(REFACTOR, {T: project.read(T) + NEW_TEST})
    project.merges("--run")


@pytest.mark.tools
def test_new_code_may_need_its_new_script(project):
    project.start(FILES, {"Makefile": "test:\n\tpytest -q\n"}, command="make test")
    needs_variable = {"calc.py": ("EXACT = True", "EXACT = __import__('os').environ['EXACT']")}
    project.edit(needs_variable, {"Makefile": ("pytest", "EXACT=1 pytest")})
    assert project.judge()["state"] == "ok"


PACKAGE = {
    "__init__.py": "",
    "one.py": "ONE = 1\n",
    "test_one.py": "from . import one\n\n\ndef test_one():\n    assert one.ONE == 1\n",
}


@pytest.mark.tools
@pytest.mark.parametrize(
    ("to", "value", "state"), [("new", "1", "ok"), ("new", "2", "retired"), (".hidden", "1", "retired")]
)
def test_tests_may_move_with_their_code(project, to, value, state):
    project.start(FILES, {f"old/{name}": text for name, text in PACKAGE.items()}).merges("--run")
    project.edit({f"old/{name}": None for name in PACKAGE})
    project.edit({f"{to}/{name}": text.replace("1", value) for name, text in PACKAGE.items()})
    assert project.judge()["state"] == state


OLD_RUNNER = {
    "requirements-dev.txt": "oldtest\n",
    "tests/test_old.py": "import calc, oldtest\n\n\ndef test_old():\n    oldtest.equal(calc.add(1, 1), 2)\n",
}
NEW_RUNNER = {
    "requirements-dev.txt": "pytest\n",
    "README.md": "Run pytest.\n",
    "tests/test_old.py": "import calc\n\n\ndef test_old():\n    assert calc.add(1, 1) == 2\n",
}


@pytest.mark.tools
@pytest.mark.parametrize(
    ("also", "state"), [({}, "ok"), (REFACTOR, "retired"), ({"requirements.txt": "six\n"}, "retired")]
)
def test_tools_may_be_replaced_while_the_product_stays_as_it_is(project, also, state):
    project.start(FILES, OLD_RUNNER).edit(NEW_RUNNER, also)
    assert project.judge()["state"] == state


@pytest.mark.tools
def test_a_script_cannot_drop_its_other_step(project):
    project.start(FILES, {"Makefile": "test:\n\tpytest -q\n\t! grep TODO calc.py\n"}, command="make test")
    project.edit({"calc.py": ("True", "True  # TODO"), "Makefile": "test:\n\tpytest -q\n"})
    assert project.judge()["reason"] == "with Makefile as on main, the command exited 2"


# What passes in the user's checkout and cannot in a scratch one, which has no caches.
ONLY_HERE = {
    "a file": "def test_half():\n    open('.cache/data')\n    assert calc.half(3) == 1.5\n",
    "an assertion": HALF.replace("assert", "assert __import__('os').path.exists('.cache/data') and"),
}


@pytest.mark.parametrize(
    ("needs", "edit"),
    [
        ("an assertion", ("== 1.5", "== 1")),
        pytest.param("a file", ("== 1.5", "== 1"), marks=pytest.mark.tools),
        pytest.param("a file", (ONLY_HERE["a file"], ""), marks=pytest.mark.tools),
    ],
)
def test_a_scratch_checkout_in_which_a_test_cannot_run_excuses_nothing(project, needs, edit):
    project.start(FILES, {T: (HALF, ONLY_HERE[needs]), ".cache/data": ""}).edit(BUG, {T: edit})
    key = project.judge()
    assert retired(key) == ["test_half"]
    assert "perhaps only outside your checkout" in key["notes"][0]


@pytest.mark.tools
def test_a_scratch_checkout_in_which_nothing_runs_excuses_nothing(project):
    project.start(FILES, {".cache/data": ""}, command="test -e .cache/data && pytest -q")
    project.edit(BUG, {T: (HALF, "")})
    assert project.judge()["state"] == "retired"


@pytest.mark.tools
def test_a_base_that_ran_with_the_changes_build_excuses_nothing(project):
    reads_build = {T: ("calc.half(3) == 1.5", "open('build/half').read() == '1.5'")}
    project.start(FILES, reads_build, {"half.c": "1.5"})
    project.edit({"half.c": "1", "build/half": "1", T: ("'1.5'", "'1'")})
    assert retired(project.judge()) == ["test_half"]
