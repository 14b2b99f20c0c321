import pytest

from tests.runners.projects import Ran, write

PROJECT = {
    "lib.py": "import unittest\ndef give_up(): raise unittest.SkipTest('not today')\n",
    "tests/__init__.py": "",
    "tests/test_all.py": """
        import subprocess, sys, unittest, lib
        class A(unittest.TestCase):
            def test_pass(self): self.id = self.test_case = self._tests = 7
            def test_fail(self): self.assertEqual(1, 2)
            def test_skip(self): lib.give_up()
            @unittest.expectedFailure
            def test_expected(self): self.fail()
            def test_subtests(self):
                for number in (0, 1):
                    with self.subTest(number): self.assertTrue(number)
            def test_nested(self):
                unittest.TestSuite([unittest.FunctionTestCase(self.fail)]).run(unittest.TestResult())
                subprocess.run([sys.executable, "-m", "unittest", "missing"])
        class B(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise OSError("no database")
            def test_b(self): pass
    """,
    "tests/test_broken.py": "import missing_module\n",
}
SCRIPT = "import os, unittest\nclass A(unittest.TestCase):\n    def test_a(self): {}\nunittest.main()\n"


def test_every_outcome(tmp_path):
    write(tmp_path, PROJECT)
    ran = Ran(tmp_path, "python -W error -m unittest")
    assert ran.outcomes == {
        "tests/test_all.py::A::test_pass": "passed",
        "tests/test_all.py::A::test_fail": "failed",
        "tests/test_all.py::A::test_skip": "skipped",
        "tests/test_all.py::A::test_expected": "skipped",
        "tests/test_all.py::A::test_subtests": "failed",
        "tests/test_all.py::A::test_nested": "passed",
        "tests/test_all.py::B::test_b": "failed",
        "tests/test_broken.py": "failed",
    }
    assert ran.collection.finished
    assert ran.cases["tests/test_all.py::A::test_fail"][2:5] == (4, "failed", "AssertionError: 1 != 2")
    assert ran.cases["tests/test_all.py::A::test_skip"].skip_file == "lib.py"
    assert ran.cases["tests/test_broken.py"].broken


def test_only_files(tmp_path):
    write(tmp_path, PROJECT)
    ran = Ran(tmp_path, "python -m unittest -k test_pass", only_files=["tests/test_all.py"])
    assert (ran.exit, ran.outcomes) == (0, {"tests/test_all.py::A::test_pass": "passed"})
    ran = Ran(tmp_path, "python -m unittest", only_files=[])
    assert (ran.exit, ran.collection.cases(), ran.collection.selected) == (0, [], True)


def test_a_script_is_named_by_its_file(tmp_path):
    write(tmp_path, {"check.py": SCRIPT.format("pass")})
    assert Ran(tmp_path, "python check.py").outcomes == {"check.py::A::test_a": "passed"}


@pytest.mark.parametrize("text", [SCRIPT.format("os._exit(0)"), "import os\nos._exit(0)\n"])
def test_a_green_exit_before_the_end_is_seen(tmp_path, text):
    write(tmp_path, {"test_a.py": text.replace("unittest.main()", "")})
    ran = Ran(tmp_path, "python -m unittest")
    assert (ran.exit, ran.collection.finished) == (0, False)
