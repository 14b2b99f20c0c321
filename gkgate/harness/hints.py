"""Signs in a file's text that one more run is worth making. The run decides; a sign never does."""

import ast
import re
from collections import Counter

from gkgate.runners.cases import Case

# Go runs these before any test of the package, and pytest loads plug-ins for all files.
_RUNS_FOR_ALL = re.compile(r"^func (TestMain|init)\(|^var \w+ = func\(|^pytest_plugins\b", re.MULTILINE)
_LASTING_CALLS = frozenset(("setattr", "delattr", "exec", "MonkeyPatch"))
_LASTING_METHODS = frozenset(("update", "insert", "append", "pop", "clear", "remove", "setdefault"))
_TEST_MARK = re.compile(
    r"^[ \t]*(?:#\[(?:\w+::)?(?:test|cfg\(test)|@Test\b|(?:async )?def test|(?:test|it)\(['\"`]"
    r"|if \(import\.meta\.vitest).*",
    re.MULTILINE,
)
_DOCTEST_MARK = re.compile(r"^[ \t]*>>> .*", re.MULTILINE)
_UNCONDITIONAL_SKIP = re.compile(
    r"mark\.(skip|xfail)\b|@(unittest\.)?(skip\(|expectedFailure)|\b(it|test)\.(skip|todo)\(|\bx(it|test)\("
    r"|(skip|todo): (true|['\"])"
)
_PLATFORM = re.compile(
    r"sys\.(platform|version_info|implementation)|os\.name|platform\.\w+\(|process\.(platform|version)"
    r"|runtime\.GO(OS|ARCH)|testing\.Short\("
)


def reaches_other_tests(path: str, old: str, new: str) -> bool:
    """Whether a test file has gained something that may decide how the tests of other files fare."""
    if path.endswith("_test.go") and _RUNS_FOR_ALL.search(new):
        return True
    if not path.endswith(".py"):
        return False
    return bool(_RUNS_FOR_ALL.search(new) or _lasting_effects(new) - _lasting_effects(old))


def _lasting_effects(source: str) -> set[str]:
    """The statements that alter something imported, which all tests in the process share."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):  # it may be for a newer Python than gk's
        return {source}
    imported = {node.asname or node.name.partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
    return {ast.dump(node) for node in nodes if _is_lasting(node, imported, "patch" in source)}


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
    """As `a.b[0]` is of `a`. A call such as `vars(a)` may give anything."""
    owner = target
    while isinstance(owner, ast.Attribute | ast.Subscript):
        owner = owner.value
    if isinstance(owner, ast.Call):
        return isinstance(owner.func, ast.Name) and owner.func.id in ("vars", "__import__", "getattr")
    return owner is not target and isinstance(owner, ast.Name) and owner.id in imported


def may_hold_python_tests(text: str) -> bool:
    return bool(
        re.search(r"def test|class Test|TestCase|import (pytest|unittest)|^assert ", text, re.MULTILINE)
    )


def has_doctests(text: str) -> bool:
    return bool(_DOCTEST_MARK.search(text))


def has_inline_tests(text: str) -> bool:
    return has_doctests(text) or "import.meta.vitest" in text or "#[cfg(test)]" in text


def may_lose_tests(old: str, new: str, runs_doctests: bool) -> bool:
    """Whether a source file may have stopped running a test that it holds."""
    if "#[test]" in old:  # any attribute above it can switch it off
        return True
    marks = [_TEST_MARK, _DOCTEST_MARK] if runs_doctests else [_TEST_MARK]
    return any(Counter(mark.findall(old)) - Counter(mark.findall(new)) for mark in marks)


def is_skipped_by_itself(case: Case, lines: list[str]) -> bool:
    """Whether the test's own `lines` skip it always, or on this platform, whatever the product does."""
    if case.skip_file not in ("", case.file):
        return False
    heading = _heading(lines, case.line)
    if _UNCONDITIONAL_SKIP.search(heading) or _PLATFORM.search(heading):
        return True
    before_skip = lines[max(case.skip_line - 2, 0) : case.skip_line]
    return bool(_PLATFORM.search("\n".join(before_skip)))


def _heading(lines: list[str], first: int) -> str:
    """A test's decorators, or else its first line."""
    if not 0 < first <= len(lines):
        return ""
    if not lines[first - 1].lstrip().startswith("@"):
        return lines[first - 1]
    return re.split(r"\bdef ", "\n".join(lines[first - 1 : first + 20]))[0]
