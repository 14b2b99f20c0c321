"""Signs in a file's text that one more run is worth making. The run decides; a sign never does."""

import ast
import re
from collections import Counter

# Go runs these before any test of the package.
_GO_RUNS_FOR_ALL = re.compile(r"^func (TestMain|init)\(|^var \w+ = (flag\.|os\.)?\w+\(", re.MULTILINE)
_GO_ASSIGNMENT = re.compile(r"^[ \t]+(\w+)(?:\.\w+)*(?:\[.*\])? = ", re.MULTILINE)
_PYTEST_RUNS_FOR_ALL = re.compile(
    r"scope=.(?:session|package).*(?:\n.+)*patch|mark\.(?:only|focus)\b|session\.items"
)
# These reach other files only where all share a process, as under mocha.
_JAVASCRIPT_RUNS_FOR_ALL = re.compile(
    r"\.only\b.*|\b(?:fit|fdescribe|process\.exit)\(.*|^(?:before|after)\w*\(.*|\.prototype\.\w+ = .*",
    re.MULTILINE,
)
_JAVASCRIPT_PATCH = re.compile(
    r"(?<![\w$.])([\w$]+)(?:\([^()\n]*\))?(?:\.[\w$]+|\[[^][\n]*\])+ = |(?:stub|assign|Property)\(([\w$]+),"
)
_RUNNER_HOOK = re.compile(r"^[ \t]*def (pytest_\w+|load_tests)\(", re.MULTILINE)
_LASTING_CALLS = frozenset(("setattr", "delattr", "exec", "MonkeyPatch"))
_LASTING_METHODS = frozenset(
    ("update", "insert", "append", "extend", "pop", "clear", "remove", "setdefault", "__setattr__")
)
_FINDS_ANYTHING = frozenset(("vars", "__import__", "getattr", "type", "import_module", "importorskip"))
_TEST_MARK = re.compile(
    r"^[ \t]*(?:#\[(?:\w+::)?(?:test|cfg\(test)|@Test\b|(?:async )?def test|(?:test|it)\(['\"`]"
    r"|if \(import\.meta\.vitest).*",
    re.MULTILINE,
)
_RUST_MARK = re.compile(r"#\[(cfg\()?test\b|//[/!] ?```")
_DOCTEST_MARK = re.compile(r"^[ \t]*>>> .*", re.MULTILINE)


def reaches_other_tests(path: str, old: str, new: str, is_isolated: bool = False) -> bool:
    """Whether a test file has gained something that may decide how the tests of other files fare.

    `is_isolated` says that a JavaScript runner gives each file a process or context of its own.
    """
    if path.endswith("_test.go"):
        return bool(_GO_RUNS_FOR_ALL.search(new) or _assigned_in_go(new) - _assigned_in_go(old))
    if path.endswith(".py"):
        if "pytest_plugins" in new or _gained(_PYTEST_RUNS_FOR_ALL, old, new):
            return True
        return bool(_lasting_effects(new) - _lasting_effects(old))
    if is_isolated:
        return False
    return _gained(_JAVASCRIPT_RUNS_FOR_ALL, old, new) or bool(_patches(new) - _patches(old))


def _patches(source: str) -> Counter[str]:
    """How often JavaScript alters each thing that it imports or that is global."""
    imports = " ".join(re.findall(r"(?m)^import [^;'\"]*|^.*\brequire\(", source))
    shared = {*re.findall(r"[\w$]+", imports), "global", "globalThis", "process"}
    return Counter(name for names in _JAVASCRIPT_PATCH.findall(source) for name in names if name in shared)


def _gained(pattern: re.Pattern[str], old: str, new: str) -> bool:
    return bool(Counter(pattern.findall(new)) - Counter(pattern.findall(old)))


def _assigned_in_go(source: str) -> set[str]:
    """The variables that it sets and does not declare."""
    declared = " ".join(re.findall(r"(?m)^.*:=|\bvar (?:\([^)]*|.*)|\bfunc\b.*", source))
    return set(_GO_ASSIGNMENT.findall(source)).difference(re.findall(r"\w+", declared), "_")


def _lasting_effects(source: str) -> set[str]:
    """The statements that alter something imported, which all tests in the process share."""
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):  # it may be for a newer Python than gk's
        return {source}
    nodes = list(ast.walk(module))
    imported = {node.asname or node.name.partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
    for node in nodes:
        if isinstance(node, ast.Assign) and _leads_to(node.value, imported):
            imported.update(target.id for target in node.targets if isinstance(target, ast.Name))
    # A call on import whose result is dropped is there for its effect, as `calc.configure(exact=True)` is.
    dropped = [node.value for node in module.body if isinstance(node, ast.Expr)]
    calls = [value for value in dropped if isinstance(value, ast.Call)]
    effects = {ast.dump(call) for call in calls if not ast.unparse(call).startswith(("sys.path.", "pytest."))}
    return effects | {ast.dump(node) for node in nodes if _is_lasting(node, imported, "patch" in source)}


def _is_lasting(node: ast.AST, imported: set[str], may_patch: bool) -> bool:
    if isinstance(node, ast.Assign | ast.Delete):
        return any(_is_part_of(target, imported) for target in node.targets)
    if isinstance(node, ast.AugAssign | ast.AnnAssign):
        return _is_part_of(node.target, imported)
    if not isinstance(node, ast.Call):
        return False
    if isinstance(node.func, ast.Name):
        return node.func.id in _LASTING_CALLS
    if not isinstance(node.func, ast.Attribute):
        return False
    if node.func.attr in _LASTING_METHODS:
        return _is_part_of(node.func, imported) and ast.unparse(node.func.value) != "sys.path"
    return node.func.attr == "MonkeyPatch" or (may_patch and node.func.attr in ("start", "__enter__"))


def _is_part_of(target: ast.expr, imported: set[str]) -> bool:
    """As `a.b[0]` is of `a`."""
    return isinstance(target, ast.Attribute | ast.Subscript) and _leads_to(target, imported)


def _leads_to(value: ast.expr, imported: set[str]) -> bool:
    """Whether it is something imported or a part of that. A call such as `vars(a)` may give anything."""
    while isinstance(value, ast.Attribute | ast.Subscript):
        value = value.value
    if isinstance(value, ast.Call):
        return ast.unparse(value.func).rpartition(".")[2] in _FINDS_ANYTHING
    return isinstance(value, ast.Name) and value.id in imported


def may_steer_runner(path: str, old: str, new: str) -> bool:
    """Whether a changed file outside the harness may have a say in which tests the runner finds."""
    name = path.rpartition("/")[2]
    if name in ("pyproject.toml", "setup.cfg", "setup.py"):
        return "pytest11" in new and _plugin_entries(old) != _plugin_entries(new)
    if name == "go.mod":  # `./...` leaves out a module inside this one, and what it is told to ignore
        return not old or "\nignore" in new
    return name.endswith(".py") and bool(_RUNNER_HOOK.search(new))


def _plugin_entries(manifest: str) -> list[str]:
    return re.findall(r"pytest11.*(?:\n.+){0,5}", manifest)


def may_hold_python_tests(text: str) -> bool:
    return bool(
        re.search(r"def test|class Test|TestCase|import (pytest|unittest)|^assert ", text, re.MULTILINE)
    )


def has_doctests(text: str) -> bool:
    return bool(_DOCTEST_MARK.search(text))


def has_inline_tests(text: str) -> bool:
    return has_doctests(text) or "import.meta.vitest" in text or bool(_RUST_MARK.search(text))


def may_lose_tests(old: str, new: str, runs_doctests: bool) -> bool:
    """Whether a source file may have stopped running a test that it holds."""
    if "#[test]" in old:  # any attribute above it can switch it off
        return True
    marks = [_TEST_MARK, _DOCTEST_MARK] if runs_doctests else [_TEST_MARK]
    return any(Counter(mark.findall(old)) - Counter(mark.findall(new)) for mark in marks)
