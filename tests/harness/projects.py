"""A small Python project with a gate, and the edits that the tests make to it."""

import json
from textwrap import dedent

from tests.support import Repo

CALC = """\
EXACT = True


def add(a, b):
    return a + b


def half(number):
    return number / 2
"""
TESTS = """\
import pytest

import calc
from helpers import expected, same


def test_add():
    assert calc.add(1, 2) == 3


def test_half():
    assert calc.half(3) == 1.5
"""
HALF = "def test_half():\n    assert calc.half(3) == 1.5\n"
FILES = {
    ".gitignore": "__pycache__/\n.*_cache/\n.cache/\nruns.log\nbuild/\n",
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n',
    "conftest.py": "import pytest\n\n\n@pytest.fixture\ndef odd():\n    return 3\n",
    "calc.py": CALC,
    "tests/helpers.py": (
        "from pathlib import Path\n\n\ndef same(a, b):\n    assert a == b\n\n\n"
        "def expected(name):\n    return (Path(__file__).parent / name).read_text()\n"
    ),
    "tests/data/half.txt": "1.5",
    "tests/__snapshots__/half.snap": "1.5",
    "tests/test_calc.py": TESTS,
    "tests/test_other.py": "import calc\n\n\ndef test_zero():\n    assert calc.add(0, 0) == 0\n",
}
BUG = {"calc.py": ("number / 2", "number // 2")}


class Project(Repo):
    def edit(self, *edits):
        """Each maps a path to its text, to an (old, new) pair, or to None to delete it."""
        for edit in edits:
            for name, change in edit.items():
                if change is None:
                    (self.path / name).unlink()
                elif isinstance(change, tuple):
                    assert change[0] in self.read(name), (name, change[0])
                    self.write(name, self.read(name).replace(*change))
                else:
                    self.write(name, dedent(change))
                    if change.startswith("#!"):
                        (self.path / name).chmod(0o755)

    def start(self, *edits, command="pytest -q", **criterion):
        """Commit the base with its gate, and switch to a branch."""
        self.path.mkdir(exist_ok=True)
        self.git("init", "-q", "-b", "main", "--template=")
        self.edit(*edits)
        if criterion:
            evidence = {"required_keys": ["tests"], "criteria": {"tests": {"command": command, **criterion}}}
            self.write("graph.yaml", json.dumps({"evidence": evidence}))
        else:
            self.commit()
            self.gk("setup", "--command", command)
        self.git("add", "-A")
        self.git("commit", "-qm", "Add the gate", "--no-verify")
        self.git("switch", "-qc", "topic")
        return self

    def judge(self, *options, **settings):
        """The one key's part of the verdict."""
        data = self.json("gate", "--run", *options, code=None, **settings)
        print(json.dumps(data, indent=1))
        [key] = (data.get("details") or data)["keys"]
        return key

    def runs(self):
        """How often the command has run since the last call, if it is `counted`."""
        log = self.path.parent / "count"
        count = len(log.read_text()) if log.exists() else 0
        log.write_text("")
        return count


def counted(command="pytest -q"):
    return f"printf x >>$COUNT; {command}"


def retired(key):
    return [test["id"].rpartition("::")[2] for test in key["tests"]["retired"]]
