"""What the change did to each retired test, in words and in lines."""

import re
from collections.abc import Sequence
from functools import cache

from gkgate.base.errors import some
from gkgate.git.diffs import ChangedLine, changed_lines, text_in
from gkgate.harness.alteration import Alteration
from gkgate.harness.outcomes import RetiredTest
from gkgate.harness.roll_call import NOT_RUN, name_of
from gkgate.runners.cases import Case

_FEW_TESTS = 3
_DIFF_LINES_OF_FEW = 12
_DIFF_LINES_OF_MANY = 5
_MAX_EXPLAINED = 200  # more retired tests than anybody reads
_FILE_IS_GONE = "its file was deleted or moved"
_OPENS_TEST = re.compile(r"\+\s*((async )?def test|class Test|func Test|(it|test|describe)\b\S*\()")


def explain(retired: Sequence[Case], alteration: Alteration, own: Sequence[Case]) -> list[RetiredTest]:
    """`own` are the results of the change's own run."""
    own_by_id = {case.id: case for case in own}
    own_by_function = {case.id.partition("[")[0]: case for case in own if case.outcome == "passed"}

    @cache
    def diff_of(path: str) -> list[ChangedLine]:
        if path in alteration.inline_tests:
            old = alteration.with_base_harness()
        else:
            old = alteration.base
        return changed_lines(old, alteration.change, path) if path else []

    @cache
    def base_lines(path: str) -> list[str]:
        return text_in(alteration.base, path).split("\n") if path else []

    is_few = len(retired) <= _FEW_TESTS
    explained = []
    for case in retired[:_MAX_EXPLAINED]:
        first = case.line or _line_by_name(case, base_lines(case.file))
        inside = _within(diff_of(case.file), first, _last_line(base_lines(case.file), first))
        if case.file in alteration.inline_tests:  # its line is one of the mixed file
            inside = [line.text for line in diff_of(case.file)]
        now = own_by_id.get(case.id) or own_by_function.get(case.id.partition("[")[0])
        cause, files = _cause(case, now, bool(inside), alteration)
        diff = inside or [line.text for path in files[:3] for line in diff_of(path)]
        if cause == _FILE_IS_GONE and not is_few:
            diff = []  # it would only be the whole file
        shown = _shortened(diff, _DIFF_LINES_OF_FEW if is_few else _DIFF_LINES_OF_MANY)
        explained.append(RetiredTest(case._replace(line=first), cause, shown))
    return [*explained, *(RetiredTest(case, "also retired") for case in retired[_MAX_EXPLAINED:])]


def _line_by_name(case: Case, lines: list[str]) -> int:
    name = re.split(r"[\[/]", name_of(case).rpartition(" > ")[2])[0]
    return next((number for number, line in enumerate(lines, 1) if name in line), 0)


def _last_line(lines: list[str], first: int) -> int:
    """A test ends before the next line that is indented no deeper, apart from its decorators and brackets."""
    if not 0 < first <= len(lines):
        return 0
    depth = _indent(lines[first - 1])
    is_in_heading = lines[first - 1].lstrip().startswith("@")
    last = first
    for number, line in enumerate(lines[first:], first + 1):
        text = line.strip()
        if not text:
            continue
        if _indent(line) <= depth and text[0] not in ")]}":
            if not is_in_heading:
                break
            is_in_heading = text.startswith("@")
        last = number
    return last


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _within(diff: list[ChangedLine], first: int, last: int) -> list[str]:
    """The changed lines of one test, without the new tests that were added around it."""
    lines = [line.text for line in diff if first <= line.old_line <= last and line.text[1:].strip()]
    openings = [place for place, text in enumerate(lines) if _OPENS_TEST.match(text)]
    if any(line.old_line == first and line.text[0] == "-" for line in diff):
        openings = openings[1:]  # the first may be this test under a new name
    if not openings:
        return lines
    return [text for place, text in enumerate(lines) if place < openings[0] or text[0] == "-"]


def _shortened(diff: list[str], limit: int) -> tuple[str, ...]:
    lines = [line for line in diff if line[1:].strip()]
    if len(lines) > limit + 1:
        return (*lines[:limit], f"  and {len(lines) - limit} more lines")
    return tuple(lines)


def _cause(case: Case, own: Case | None, is_edited: bool, alteration: Alteration) -> tuple[str, list[str]]:
    """What the change did, and the files that show it where the test's own lines do not."""
    if case.file and alteration.base.entry(case.file) and not alteration.change.entry(case.file):
        return _FILE_IS_GONE, []
    around = [case.file] if case.file in alteration.tests else alteration.files
    if own is not None and own.outcome == "skipped":
        return "now skipped", [own.skip_file] if own.skip_file in alteration.code else around
    if is_edited:
        return "edited" if own else "deleted or renamed", []
    if not around:
        return "no longer run", []
    if case.message == NOT_RUN:
        return f"left out through {some(around, 3)}", around
    return f"affected by the change to {some(around, 3)}", around
