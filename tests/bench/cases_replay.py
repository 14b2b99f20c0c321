"""What it costs to hold a change to the base's tests."""

import itertools
import shutil

from tests.bench.cases_gate import large
from tests.bench.harness import Command, Row
from tests.support import GK, seeded

HALF_A_SECOND = (Command(["sleep", "0.5"]),)
_edits = itertools.count()


def on_a_branch(repo, criterion):
    repo.criterion("tests", criterion)
    repo.write(".gitignore", "build/\n__pycache__/\n.pytest_cache/\n")
    repo.commit()
    repo.merges("--run")
    repo.git("switch", "-qc", "topic")
    return repo


def gate_after_editing(repo, *files, also=lambda: None):
    """Each repetition judges a tree that has no result yet."""

    def edit():
        for file in files:
            repo.write(file, f"{repo.read(file)}# {next(_edits)}\n")
        also()

    return Command([GK, "gate", "--run"], repo.path, before=edit)


def suite_rows(repo):
    for number in range(20):
        test = "import time\n\n\ndef test_it():\n    time.sleep(0.4)\n"
        repo.write(f"tests/test_{number:02}.py", test)
    on_a_branch(repo, "command: pytest -q")
    plain = (Command(["pytest", "-q"], repo.path),)
    for name, files in (("code", ()), ("code and a test file", ("tests/test_00.py",))):
        work = gate_after_editing(repo, "src/app.py", *files)
        yield Row(f"`gate --run`, 8 s of tests in 20 files; {name} edited", work, plain, "`pytest`", 1.3, 3)


def many_tests_row(repo):
    """The command only copies a report, so all of the time is gk's."""
    cases = (f'<testcase file="tests/test_{n // 100}.py" name="test_{n}"/>' for n in range(20_000))
    repo.write("junit.xml", f"<testsuite>{''.join(cases)}</testsuite>")
    for number in range(200):
        repo.write(f"tests/test_{number}.py", "")
    on_a_branch(repo, "command: mkdir -p build && cp junit.xml build/\nreport: build/junit.xml")
    work = gate_after_editing(repo, "src/app.py", "tests/test_0.py")
    return Row("`gate --run` with a replay, 20,000 tests", work, HALF_A_SECOND, "0.5 s", 1, 7)


def many_files_rows(repo):
    repo.write("tests/test_it.sh", "")
    on_a_branch(repo, "command: sh tests/test_it.sh")
    work = gate_after_editing(repo, "src/app.py")
    yield Row("`gate --run` without a replay, 100,000 files", work, HALF_A_SECOND, "0.5 s", 1, 5)
    work = gate_after_editing(repo, "src/app.py", "tests/test_it.sh")
    yield Row("`gate --run` with a replay, 100,000 files", work, HALF_A_SECOND, "0.5 s", 1, 5)

    temporary = repo.path.parent / "temporary"

    def forget_scratch():
        shutil.rmtree(temporary, ignore_errors=True)
        temporary.mkdir()

    first = gate_after_editing(repo, "src/app.py", also=forget_scratch)._replace(
        env={"TMPDIR": str(temporary)}
    )
    yield Row("the same, with no scratch checkout yet", first, HALF_A_SECOND, "0.5 s", 1, 1)


def rows(folder):
    yield from suite_rows(seeded(folder / "suite"))
    yield many_tests_row(seeded(folder / "tests"))
    yield from many_files_rows(large(folder / "files"))
