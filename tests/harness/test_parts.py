"""The pieces that need no run: shared files, matching tests between runs, and hints."""

import configparser
import json
import random
import tomllib
import uuid

import pytest

from gkgate.harness.conditions import lists_tests_from_elsewhere
from gkgate.harness.hints import reaches_other_tests
from gkgate.harness.inline_tests import with_base_tests
from gkgate.harness.roll_call import absent
from gkgate.harness.shared_files import with_parts_of
from gkgate.runners.cases import Case

SAVED_AS = [
    lambda text: text.encode(),
    lambda text: text.encode("utf-8-sig"),
    lambda text: f"\n{text}\n\n".replace("\n", "\r\n").encode(),
]


def from_ini(text):
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize(
    ("name", "form", "read"),
    [
        ("pyproject.toml", '[mypy]\nmode = "%s"\n[project]\nname = "%s"\n', tomllib.loads),
        ("setup.cfg", "[mypy]\nmode = %s\n[project]\nname = %s\n", from_ini),
        ("package.json", '{"mypy": {"mode": "%s"}, "project": {"name": "%s"}}', json.loads),
    ],
)
def test_only_the_tools_part_comes_from_the_base(saved, name, form, read):
    old, new = saved(form % ("strict", "old")), saved(form % ("loose", "новый"))
    mixed = read(with_parts_of(name, old, new, ["mypy"]).decode())
    assert mixed == {"mypy": {"mode": "strict"}, "project": {"name": "новый"}}
    assert with_parts_of(name, (form % ("loose", "old")).encode(), new, ["mypy"]) == new
    assert with_parts_of(name, old, b"[{ not readable", ["mypy"]) == old


@pytest.mark.parametrize("seed", range(20))
def test_random_ids_neither_raise_nor_hide_an_objection(seed):
    chance = random.Random(seed)
    names = [(f"test_{letter}.py", f"test_{name}") for letter in "abc" for name in "xyz"]

    def run(tests):
        values = (uuid.UUID(int=chance.getrandbits(128)) for _ in tests)
        return [Case(f"{file}::{name}[{next(values)}]", file, 1, "passed") for file, name in tests]

    gone = chance.sample(names, chance.randrange(4))
    left = [test for test in chance.sample(names, len(names)) if test not in gone]
    found = absent(run(names), run(left), altered=())
    assert sorted(case.id.partition("[")[0] for case in found) == sorted(map("::".join, gone))


@pytest.mark.parametrize(
    ("statement", "reaches"),
    [
        ("calc.half = round", True),
        ("calc.TABLE['a'] += 1", True),
        ("vars(calc)['half'] = round", True),
        ("sys.modules.update(calc=None)", True),
        ("mock.patch('calc.half').start()", True),
        ("pytest_plugins = ['drop']", True),
        ("monkeypatch.setattr(calc, 'half', round)", False),
        ("it = calc.TABLE; it['a'] = 1", True),
        ("request.session.items.pop()", True),
        ("assert calc.add(1, 2) == 3", False),
        ("sys.path.insert(0, 'src')", False),
        ("result = calc.Result(); result.value = 1", False),
        ("Thread(target=calc.half).start()", False),
    ],
)
def test_which_test_files_may_reach_other_tests(statement, reaches):
    assert (
        reaches_other_tests("test_a.py", "", f"import calc, sys\ndef test_a():\n    {statement}\n") == reaches
    )


@pytest.mark.parametrize(
    ("path", "source", "reaches"),
    [
        ("a.test.js", 'describe.only("a", () => {});', True),
        ("a.test.js", 'const calc = require("./calc");\ncalc.half = Math.round;', True),
        ("a.test.js", 'import calc from "./calc";\nconst sum = calc.sum();\nsum.total = 1;', False),
        ("a_test.go", "var _ = setup()", True),
        ("a_test.go", "func TestA(t *testing.T) {\n\tExact = true\n}", True),
        ("a_test.go", "func TestA(t *testing.T) {\n\tgot := 1\n\tgot = 2\n}", False),
    ],
)
def test_which_files_reach_other_tests_in_one_process(path, source, reaches):
    assert reaches_other_tests(path, "", source) == reaches
    assert not reaches_other_tests(path, source, source) or source.startswith("var")


@pytest.mark.parametrize(
    ("source", "may_vanish"),
    [
        ("from calc import NAMES\n@pytest.mark.parametrize('name', sorted(NAMES))\n", True),
        (
            "import calc\nCASES = [(n, 1) for n in calc.NAMES]\n@mark.parametrize(\n ('a', 'b'),\n CASES)",
            True,
        ),
        ("import calc\n@pytest.fixture(params=[None, *calc.NAMES])\n", True),
        ("import calc\n@pytest.mark.parametrize('f', [calc.add, calc.half], ids=calc.name)\n", False),
        ("from itertools import product\n@pytest.mark.parametrize('a,b', product([1], range(2)))", False),
        ("import calc\ndef test_a():\n    for name in calc.NAMES:\n        assert name\n", False),
        ("import { NAMES } from './calc';\nfor (const name of NAMES) {\n  it(name, () => {});\n}\n", True),
        ("const calc = require('./calc');\ncalc.NAMES.forEach((name) => {\n  test(name, f);\n});\n", True),
        ("import { add } from './calc';\nconst rows = [add];\ntest.each(rows)('%s', f);\n", False),
        ("package a\nfunc TestA() {\n\tfor _, n := range Names {\n\t\tt.Run(n, f)\n\t}\n}\n", True),
        ("package a\nvar rows = []row{{A}}\n\tfor _, n := range rows {\n\t\tt.Run(n, f)\n\t}\n", False),
        ("test.each(", False),
    ],
)
def test_which_files_take_their_list_of_tests_from_the_product(source, may_vanish):
    assert lists_tests_from_elsewhere(source) == may_vanish


PYTHON = '''\
class A:
    def f(self):
        """Halves.

        >>> f(3)
        1.5
        """
        return 2
'''
RUST = """\
/// ```
/// assert!(half(1) < 1);
/// ```
fn half() { 2 }
#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn odd() { assert_eq!(half("}"), 1.5); }
}
"""
VITEST = "export const half = 2;\nif (import.meta.vitest) {\n  it('}', () => expect(half).toBe(1.5));\n}\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("path", "text"), [("a.py", PYTHON), ("a.rs", RUST), ("a.ts", VITEST)])
def test_a_source_file_gets_the_bases_tests_and_keeps_its_code(path, text, line_end):
    old = text.replace("\n", line_end)
    with_bug = old.replace(" 2", " 7")
    assert with_base_tests({path: old}, {path: with_bug}) == {}
    assert with_base_tests({path: old}, {path: with_bug.replace("1.5", "1")}) == {path: with_bug}
    moved = {f"new/{path}": with_bug.replace("1.5", "1")}
    assert with_base_tests({path: old}, moved) == {f"new/{path}": with_bug}


@pytest.mark.parametrize(
    ("path", "text", "edit"),
    [
        ("a.py", PYTHON, ("Halves", "Divides")),
        ("a.py", PYTHON, ("1.5\n", "1.5\n        >>> f(4)\n        2\n")),
        ("a.rs", RUST, ("    #[test]", "    #[test]\n    fn even() {}\n\n    #[test]")),
    ],
)
def test_a_source_file_that_only_gains_tests_needs_no_replay(path, text, edit):
    assert with_base_tests({path: text}, {path: text.replace(*edit)}) == {}


def test_a_bent_example_in_a_rust_comment_is_put_back():
    mixed = with_base_tests({"a.rs": RUST}, {"a.rs": RUST.replace("< 1", "< 9")})
    assert "/// ```\n/// assert!(half(1) < 1);\n/// ```\n#[cfg(doctest)]" in mixed["a.rs"]
