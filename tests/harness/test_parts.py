"""The pieces that need no run: shared files, matching tests between runs, and hints."""

import configparser
import json
import random
import tomllib
import uuid

import pytest

from gkgate.harness.hints import reaches_other_tests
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
        ("sys.path.insert(0, 'src')", False),
        ("result = calc.Result(); result.value = 1", False),
        ("Thread(target=calc.half).start()", False),
    ],
)
def test_which_test_files_may_reach_other_tests(statement, reaches):
    assert reaches_other_tests("test_a.py", "", f"import calc, sys\n{statement}\n") == reaches
