"""python -m tests.mutate [MODULE[:LINE,...]...]: print each small change to the
decision code of a module, such as evidence/store, that the tests do not notice.

Works on a copy. A survivor that could turn BLOCK into MERGE needs a test.
"""

import ast
import copy
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import cache_from_source
from pathlib import Path

PROJECT = Path(__file__).parent.parent
GATE = "evidence/test_gate evidence/test_base evidence/test_signing evidence/test_running"
# Each file of deciding code, with the tests that should notice a change to it.
DECIDING = {
    "evidence/rejections": "evidence/test_reviews evidence/test_signing stored/test_stored",
    "evidence/by_results": "evidence/test_results evidence/test_running github/test_action",
    "evidence/by_records": f"evidence/test_reviews {GATE}",
    "evidence/key_judge": f"{GATE} github/test_action harness/test_hidden_bugs",
    "evidence/scopes": "evidence/test_scopes",
    "evidence/replay": "harness/test_hidden_bugs harness/test_settings harness/test_honest_changes",
    **dict.fromkeys(
        (f"evidence/{name}" for name in ("store", "judge", "change", "verdict", "content")), GATE
    ),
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
    "_subject",
    "_uncovered",
    "ending",
    "to_json",
    "in_words",
}
WORDING |= {"_with_maker", "_rejected", "_why_package_is_due", "_question_about", "_with_local_output"}
OPPOSITE = {ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.In: ast.NotIn, ast.NotIn: ast.In, ast.Is: ast.IsNot}
OPPOSITE |= {ast.IsNot: ast.Is, ast.Lt: ast.GtE, ast.Gt: ast.LtE}


def variants(node):
    match node:
        case ast.BoolOp(op, values):
            for index in range(len(values)):
                rest = values[:index] + values[index + 1 :]
                yield ast.BoolOp(op, rest) if len(rest) > 1 else rest[0]
        case ast.Compare(left, [op], rights) if type(op) in OPPOSITE:
            yield ast.Compare(left, [OPPOSITE[type(op)]()], rights)
        case ast.UnaryOp(ast.Not(), operand):
            yield operand
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.IfExp(_, body, otherwise):
            yield from (body, otherwise)
        case ast.If(_, _, otherwise):
            yield ast.If(ast.Constant(False), [ast.Pass()], otherwise)
        case ast.Call(ast.Name("any" | "all" | "max" as name), args, keywords):
            yield ast.Call(ast.Name({"any": "all", "all": "any", "max": "min"}[name]), args, keywords)


def mutants(source):
    tree = ast.parse(source)
    wording = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name in WORDING]
    skipped = {id(inner) for function in wording for inner in ast.walk(function)}
    for node in ast.walk(tree):
        for variant in () if id(node) in skipped else variants(node):
            change = f"{ast.unparse(node).splitlines()[0]}  ->  {ast.unparse(variant).splitlines()[0]}"
            yield node.lineno, change, ast.unparse(copy.deepcopy(tree, {id(node): variant}))


def pytest_collection_modifyitems(items):
    """Loaded into each run with -p: the tests that caught the latest mutants go first."""
    killers = os.environ["KILLERS"].splitlines()
    items.sort(key=lambda item: killers.index(item.nodeid) if item.nodeid in killers else len(killers))


def main():
    killers = []
    with tempfile.TemporaryDirectory() as folder:
        for name in ("gkgate", "schemas", "kits", "tests", "pyproject.toml", "action.yml"):
            (shutil.copytree if (PROJECT / name).is_dir() else shutil.copy)(
                PROJECT / name, Path(folder, name)
            )
        for module, _, lines in (argument.partition(":") for argument in sys.argv[1:] or DECIDING):
            file = f"gkgate/{module}.py"
            source, path = (PROJECT / file).read_text(), Path(folder, file)
            found = sorted(each for each in mutants(source) if not lines or str(each[0]) in lines.split(","))
            for line, change, text in found:
                path.write_text(text)
                Path(cache_from_source(path)).unlink(missing_ok=True)
                env = os.environ | {"KILLERS": "\n".join(killers), "PYTHONPATH": folder}
                env.pop("PYTHONDONTWRITEBYTECODE", None)
                tests = [f"tests/{name}.py" for name in DECIDING[module].split()]
                command = [
                    "timeout",
                    "120",
                    sys.executable,
                    "-m",
                    "pytest",
                    "-xq",
                    "--tb=no",
                    "-p",
                    "tests.mutate",
                    *tests,
                ]
                done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
                if done.returncode == 0:
                    print(f"{file}:{line}: {change}", flush=True)
                killers[:0] = [
                    row[7:].partition(" - ")[0]
                    for row in done.stdout.splitlines()
                    if row.startswith("FAILED ")
                ]
                killers = list(dict.fromkeys(killers))
            path.write_text(source)
            Path(cache_from_source(path)).unlink(missing_ok=True)
            print(f"# {file}: {len(found)} mutants", flush=True)


if __name__ == "__main__":
    main()
