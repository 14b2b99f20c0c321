"""Signs that the product decides which tests run. Only the base's own run can then show that one is lost."""

import builtins
import re
import sys
from collections.abc import Iterator
from functools import lru_cache

from gkgate.runners.cases import Case

_STRING_OR_COMMENT = re.compile(
    r"""(?s:\"\"\".*?\"\"\")|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`|(?:^|\s)(?:#|//).*""",
    re.MULTILINE,
)
_NAME = re.compile(r"(?:(?<![\w.$])|(?<=\.\.\.))[A-Za-z_$][\w$]*(?![\w$]|=[^=])")
_KEYWORDS = {"and", "or", "not", "in", "is", "if", "else", "for", "of", "new", "typeof", "async", "function"}
_KEYWORDS |= {"true", "false", "null", "nil", "undefined", "lambda"}

_UNCONDITIONAL_SKIP = re.compile(
    r"mark\.(skip|xfail)\b|@(unittest\.)?(skip\(|expectedFailure)|\b(it|test)\.(skip|todo)\(|\bx(it|test)\("
    r"|(skip|todo): (true|['\"])"
)
_PLATFORM = re.compile(
    r"sys\.(platform|version_info|implementation)|os\.name|platform\.\w+\(|process\.(platform|version\w*)"
)
_WORDS_OF_A_SKIP = _KEYWORDS | {
    *("pytest", "mark", "unittest", "self", "raise", "SkipTest", "expectedFailure", "skipIf", "skipUnless"),
    *("it", "test", "xit", "xtest", "t", "ctx", "context", "skip", "todo", "timeout"),
}

_LIST_OF_CASES = re.compile(
    r"""parametrize\(\s*(?:""|\([^()]*\)|\[[^\]]*\])\s*,|\bparams=|\.(?:each|for)\(|parameterized\.expand\("""
)
_LOOP_OR_BRANCH = re.compile(
    r"^(?P<indent>[ \t]*)(?:for\b.*?\b(?:in|of|range)\b(?P<loop>.*)"
    r"|(?:el)?if\b(?P<branch>.*)|(?P<each>\S.*)\.forEach\()",
    re.MULTILINE,
)
_OPENS_TEST = re.compile(
    r"^\s*(?:(?:async )?def test|class |(?:await )?(?:it|test|describe|t\.Run|t\.test)[.(])"
)
_SPREAD = re.compile(r"\bfor\b.*?\bin\b(.*)|(?:[\[(,]\s*\*|\.\.\.)([\w$]+)")
_NOT_THE_PRODUCTS = {
    *_KEYWORDS,
    *dir(builtins),
    *sys.stdlib_module_names,
    "pytest",
    "Object",
    "Array",
    "process",
}


def is_skipped_by_itself(case: Case, lines: list[str]) -> bool:
    """Whether the test's own `lines` skip it always, or on this platform, whatever the product does."""
    if case.skip_file not in ("", case.file):
        return False
    heading = _heading(lines, case.line)
    if case.skip_line > case.line + heading.count("\n"):  # in its body
        conditions = ["\n".join(lines[max(case.skip_line - 2, 0) : case.skip_line])]
    else:
        marks = re.split(r"(?m)^[ \t]*(?=@)", heading.partition("=>")[0])
        marks = [found for mark in marks for found in re.split(r"marks=", mark)[-1:]]
        conditions = [mark for mark in marks if re.search(r"skip|xfail|expectedF|todo|\bx(it|test)", mark)]
    return bool(conditions) and all(map(_depends_on_platform_at_most, conditions))


def _depends_on_platform_at_most(condition: str) -> bool:
    if not _UNCONDITIONAL_SKIP.search(condition) and not _PLATFORM.search(condition):
        return False
    rest = re.sub(r"raises=[\w.]+", "", _PLATFORM.sub("", _STRING_OR_COMMENT.sub('""', condition)))
    return _WORDS_OF_A_SKIP.issuperset(name for name in _NAME.findall(rest) if not hasattr(builtins, name))


def _heading(lines: list[str], first: int) -> str:
    """A test's decorators, or else its first line."""
    if not 0 < first <= len(lines):
        return ""
    if not lines[first - 1].lstrip().startswith("@"):
        return lines[first - 1]
    return re.split(r"\bdef ", "\n".join(lines[first - 1 : first + 20]))[0]


@lru_cache(maxsize=4096)  # a verdict is given again after each run
def lists_tests_from_elsewhere(source: str) -> bool:
    """Whether a test file makes a test for each entry of something that it imports, or only if that holds."""
    code = _STRING_OR_COMMENT.sub(lambda found: '""' if found[0][0] in "\"'`" else "", source)
    pending = list(_deciding_expressions(code))
    seen = set(_NOT_THE_PRODUCTS)
    while pending:
        for name in _deciding_names(pending.pop()) - seen:
            seen.add(name)
            assigned = re.search(
                rf"(?m)^[ \t]*(?:const |let |var )?{re.escape(name)}(?::[^=\n]*)? :?= ", code
            )
            value = _expression_at(code, assigned.end()) if assigned else ""
            if re.match(r"require\(|await import\(", value) or (not assigned and _is_brought_in(name, code)):
                return True
            pending.append(value)
    return False


def _deciding_expressions(code: str) -> Iterator[str]:
    for found in _LIST_OF_CASES.finditer(code):
        yield _expression_at(code, found.end())
    for found in _LOOP_OR_BRANCH.finditer(code):
        body = re.compile(rf".*\n((?:(?:{found['indent']}[ \t]+.*)?\n){{0,40}})").match(code, found.end())
        if body and any(map(_OPENS_TEST.match, body[1].splitlines())):
            yield found["loop"] or found["branch"] or found["each"] or ""


def _expression_at(code: str, start: int) -> str:
    """Up to the comma, bracket or line end that is not its own."""
    depth = 0
    for token in re.compile(r"[\[\](){},;\n]").finditer(code, start):
        if depth == 0 and token[0] not in "[({" and code[start : token.start()].strip():
            return code[start : token.start()].strip()
        depth += (token[0] in "[({") - (token[0] in "])}")
    return code[start:]


def _deciding_names(expression: str) -> set[str]:
    """A list that is written out has its length whatever its entries are."""
    expression = expression.strip()
    if re.match(r"[\[{]|map\[|\((?s:.*),", expression):
        expression = " ".join(part for spread in _SPREAD.findall(expression) for part in spread)
    return set(_NAME.findall(expression))


def _is_brought_in(name: str, code: str) -> bool:
    """By an import from outside Python's library, by a function of the file, or from a Go file beside it."""
    word = rf"(?<![\w$]){re.escape(name)}(?![\w$])"
    modules = re.findall(rf"(?m)^[ \t]*from (\w*)\S* import (?:\([^)]*|.*){word}", code)
    if modules:
        return not sys.stdlib_module_names.issuperset(modules)
    before = r"(?:\w+, *)?\{[^}]*|.*\bas |[\w, ]*"
    declared = rf"(?m)^[ \t]*(?:import|const|def|function) +(?:{before}){word}|import \*$"
    if code.lstrip().startswith("package "):
        return not re.search(rf"{word}.*:=|\b(var|func)\b.*{word}", code)
    return bool(re.search(declared, code))
