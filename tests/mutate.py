"""python -m tests.mutate [MODULE[:LINE,...]...]: print each small change to the
decision code of a module, such as evidence/store, that the tests do not notice.

Works on a copy. One run first finds out which tests reach each mutant in a state where it
makes a difference, and only those are tried on it; with MOST_TESTS=N, at most N of them.
A survivor that could turn BLOCK into MERGE needs a test.
"""

import ast
import copy
import json
import math
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple

import pytest

PROJECT = Path(__file__).parent.parent
MOST_TESTS = int(os.environ.get("MOST_TESTS", "0")) or None
# A gk that a test starts as a process of its own has no Recorder.
PROBE = ast.parse("getattr(__import__('sys'), 'probe', lambda _, value: value)", mode="eval").body
GATE = "evidence/test_gate evidence/test_base evidence/test_signing evidence/test_running"
# Each file of deciding code, with the tests that should notice a change to it.
DECIDING = {
    "evidence/rejections": "evidence/test_reviews evidence/test_signing stored/test_stored",
    "evidence/review": "evidence/test_reviews",
    "evidence/change": "evidence/test_reviews evidence/test_base evidence/test_signing",
    "evidence/by_results": "evidence/test_results evidence/test_running github/test_action",
    "evidence/by_records": f"evidence/test_reviews stored/test_stored {GATE}",
    "evidence/key_judge": f"{GATE} github/test_action harness/test_hidden_bugs",
    "evidence/scopes": "evidence/test_scopes",
    "evidence/replay": "harness/test_hidden_bugs harness/test_settings harness/test_honest_changes",
    **dict.fromkeys((f"evidence/{name}" for name in ("store", "judge", "verdict", "content")), GATE),
    **dict.fromkeys((f"evidence/{name}" for name in ("record", "signing", "policy", "gate")), GATE),
    **dict.fromkeys(
        ("harness/alteration", "harness/roll_call"), "harness/test_hidden_bugs harness/test_settings"
    ),
    **dict.fromkeys(("github/events", "github/job"), "github/test_action"),
    **dict.fromkeys(("github/acceptance", "github/job_results"), "github/test_reuse"),
}
# These only word a verdict that is already decided.
WORDING = {
    "nothing_counts",
    "_why_missing",
    "notes",
    "_notes_on_rules",
    "_subject",
    "_uncovered",
    "ending",
    "to_json",
    "in_words",
}
WORDING |= {"_without_binary_files"}
WORDING |= {"_with_maker", "_rejected", "_why_package_is_due", "_question_about", "_with_local_output"}
OPPOSITE = {ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.In: ast.NotIn, ast.NotIn: ast.In, ast.Is: ast.IsNot}
OPPOSITE |= {ast.IsNot: ast.Is, ast.Lt: ast.GtE, ast.Gt: ast.LtE}


class Mutant(NamedTuple):
    node: ast.AST
    variant: ast.AST
    watched: ast.expr
    differs_if: bool | None = None  # the truth of `watched` for which it makes a difference; None for both

    def __str__(self):
        old, new = (ast.unparse(each).splitlines()[0] for each in (self.node, self.variant))
        return f"{self.node.lineno}: {old}  ->  {new}"


def mutants_of(node):
    match node:
        case ast.BoolOp(op, values):
            for value in values:
                rest = [each for each in values if each is not value]
                may_be_the_result = value is values[-1] and not isinstance(value, ast.Compare | ast.UnaryOp)
                decides = None if may_be_the_result else isinstance(op, ast.Or)
                yield Mutant(node, ast.BoolOp(op, rest) if len(rest) > 1 else rest[0], value, decides)
        case ast.Compare(left, [op], rights) if type(op) in OPPOSITE:
            yield Mutant(node, ast.Compare(left, [OPPOSITE[type(op)]()], rights), node)
        case ast.UnaryOp(ast.Not(), operand):
            yield Mutant(node, operand, node)
        case ast.Constant(bool(value)):
            yield Mutant(node, ast.Constant(not value), node)
        case ast.IfExp(test, body, otherwise):
            yield from (Mutant(node, body, test, False), Mutant(node, otherwise, test, True))
        case ast.If(test, _, otherwise):
            yield Mutant(node, ast.If(ast.Constant(False), [ast.Pass()], otherwise), test, True)
        case ast.Call(ast.Name("any" | "all" | "max" as name), args, keywords):
            other = ast.Name({"any": "all", "all": "any", "max": "min"}[name])
            yield Mutant(node, ast.Call(other, args, keywords), node)


def mutants_in(tree):
    wording = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name in WORDING]
    skipped = {id(inner) for function in wording for inner in ast.walk(function)}
    found = (mutant for node in ast.walk(tree) if id(node) not in skipped for mutant in mutants_of(node))
    return sorted(found, key=lambda mutant: mutant.node.lineno)


def place_of(node):
    return f"{node.lineno}:{node.col_offset}:{node.end_lineno}:{node.end_col_offset}:{type(node).__name__}"


def with_probes(tree):
    """The source, in which each watched expression reports its truth to the Recorder."""
    watched = {place_of(mutant.watched) for mutant in mutants_in(tree)}

    class Probing(ast.NodeTransformer):
        def visit(self, node):
            place = isinstance(node, ast.expr) and place_of(node)
            node = self.generic_visit(node)
            if place not in watched:
                return node
            return ast.Call(PROBE, [ast.Constant(place), node], [])

    return ast.unparse(Probing().visit(copy.deepcopy(tree)))


class Recorder:
    """A plugin: what each test made of the watched expressions, and which tests failed."""

    def __init__(self):
        self.seen = {"import": set()}
        self.failed = []
        self._now = self.seen["import"]

    def probe(self, place, value):
        self._now.add(f"{place} {bool(value)}")
        return value

    def pytest_runtest_logstart(self, nodeid):
        self._now = self.seen[nodeid] = set()

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.failed.append(report.nodeid)


def run_tests(folder, tests, seconds):
    """In a fork, which spares importing pytest again. Returns whether all passed, and what was recorded."""
    results = folder / "results.json"
    results.write_text("[false, {}, []]")

    def child():
        signal.alarm(seconds)
        os.chdir(folder)
        os.environ["PYTHONPATH"] = str(folder)
        sys.path.insert(0, str(folder))
        sys.dont_write_bytecode = False
        sys.stdout = sys.stderr = (folder / "log").open("w")
        recorder = Recorder()
        sys.probe = recorder.probe
        status = pytest.main(["-xq", "--tb=no", f"--basetemp={folder}/tmp", *tests], [recorder])
        results.write_text(json.dumps([status == 0, recorder.seen, recorder.failed], default=list))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return json.loads(results.read_text())


def write_module(folder, module, source):
    path = folder / f"gkgate/{module}.py"
    path.write_text(source)
    Path(cache_from_source(path)).unlink(missing_ok=True)


def tests_for(mutant, seen, kills):
    """Those that have just caught mutants go first, and then those that do something rare nearby."""
    truths = (True, False) if mutant.differs_if is None else (mutant.differs_if,)
    signs = {f"{place_of(mutant.watched)} {truth}" for truth in truths}
    is_at_import = not signs.isdisjoint(seen["import"])
    tests = [test for test in seen if test != "import" and (is_at_import or not signs.isdisjoint(seen[test]))]
    usual = Counter(sign for each in seen.values() for sign in each)

    def distance(test):
        places = (usual[sign] + abs(int(sign.partition(":")[0]) - mutant.node.lineno) for sign in seen[test])
        return min(places, default=math.inf)

    killers = [test for test, _ in kills.most_common() if test in tests][:3]
    return list(dict.fromkeys([*killers, *sorted(tests, key=distance)]))


def try_mutants(folder, module, lines):
    source = (PROJECT / f"gkgate/{module}.py").read_text()
    tree = ast.parse(source)
    write_module(folder, module, with_probes(tree))
    passed, seen, failed = run_tests(folder, [f"tests/{name}.py" for name in DECIDING[module].split()], 900)
    if not passed:
        sys.exit(f"the tests fail without a mutant: {failed}")
    mutants = [each for each in mutants_in(tree) if not lines or str(each.node.lineno) in lines]
    kills = Counter()
    survivors = 0
    for mutant in mutants:
        tests = tests_for(mutant, seen, kills)
        tried = tests[:MOST_TESTS]
        write_module(folder, module, ast.unparse(copy.deepcopy(tree, {id(mutant.node): mutant.variant})))
        passed, _, failed = run_tests(folder, tried, 300) if tried else (True, {}, [])
        if passed:
            survivors += 1
            print(f"{module}:{mutant}  [{len(tried)} of {len(tests)} tests]", flush=True)
        if failed:
            kills = Counter({test: count * 0.8 for test, count in kills.items()})
            kills[failed[0]] += 1
    write_module(folder, module, source)
    print(f"# {module}: {survivors} of {len(mutants)} mutants survive", flush=True)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for each in ("gkgate", "schemas", "kits", "tests", "pyproject.toml", "action.yml"):
            (shutil.copytree if (PROJECT / each).is_dir() else shutil.copy)(PROJECT / each, folder / each)
        for argument in sys.argv[1:] or DECIDING:
            module, _, lines = argument.partition(":")
            try_mutants(folder, module, lines and lines.split(","))


if __name__ == "__main__":
    main()
