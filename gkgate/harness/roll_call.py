"""Which of the base's tests no longer hold, and what the change did to each."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from gkgate.base.errors import some
from gkgate.git.diffs import ChangedLine, changed_lines, content_of
from gkgate.harness.alteration import Alteration
from gkgate.harness.findings import RetiredTest
from gkgate.runners.cases import Case

_MAX_DIFF_LINES = 12
_MAX_EXPLAINED = 200  # more retired tests than anybody reads
# The arguments of a parametrised test, and words with a digit: times, ports, addresses and random values.
_VARYING = re.compile(r"(?<=\w)\[.*\]|[\w.-]*\d[\w.-]*")


def missing_or_skipped(
    expected: Iterable[Case], observed: Sequence[Case], is_same_file: Callable[[str], bool]
) -> list[Case]:
    """Those of `expected` that did not run, each as it fared. A test that has only changed its id did run.

    `is_same_file` says whether a file was the same in both runs, and so cannot hold new tests.
    """
    by_id = {case.id: case for case in observed}
    wanted = {case.id: case for case in expected}
    newcomers = [case for case in observed if case.id not in wanted and case.outcome != "skipped"]
    spare_ids = Counter(
        _VARYING.sub("", case.id) for case in newcomers if is_same_file(case.file) or not case.file
    )
    spare_in_file = Counter(case.file for case in newcomers if case.file and is_same_file(case.file))
    skipped_files = {
        case.file: case for case in observed if case.outcome == "skipped" and case.id == case.file
    }
    absent, unmatched = [], []
    for case in wanted.values():
        if case.outcome != "passed":
            continue
        now = by_id.get(case.id) or skipped_files.get(case.file)
        if now is None and spare_ids[_VARYING.sub("", case.id)] > 0:
            spare_ids[_VARYING.sub("", case.id)] -= 1
            spare_in_file[case.file] -= 1
        elif now is None:
            unmatched.append(case)
        elif now.outcome == "skipped":
            absent.append(case._replace(outcome="skipped", message=f"skipped: {now.message}".rstrip(": ")))
    for case in unmatched:
        if spare_in_file[case.file] > 0:
            spare_in_file[case.file] -= 1
        else:
            absent.append(case._replace(outcome="skipped", message="it did not run"))
    return absent


def failed_only_now(failed: Iterable[Case], on_base: Sequence[Case], trust_failures: bool) -> list[Case]:
    """Leaves out tests that fail on the base too. A file that cannot be loaded stands for its tests."""
    excuses = Counter(case.id for case in on_base if trust_failures and case.outcome == "failed")
    if not any(case.outcome == "passed" for case in on_base):
        excuses.clear()  # more likely the base could not be run here at all
    objections = []
    for case in failed:
        if case.broken:
            inside = [each for each in on_base if each.file == case.file and each.outcome == "passed"]
            objections += [each._replace(outcome="failed", message=case.message) for each in inside] or [case]
        elif case.id not in excuses:
            objections.append(case)
    return objections


def explain(
    retired: Sequence[Case], alteration: Alteration, base_cases: Sequence[Case], own: Sequence[Case]
) -> list[RetiredTest]:
    """`base_cases` are the tests as the base has them, and `own` the results of the change's own run."""
    own_by_id = {case.id: case for case in own}
    starts: dict[str, set[int]] = {}
    for case in base_cases:
        starts.setdefault(case.file, set()).add(case.line)

    @cache
    def lines_of(path: str) -> list[ChangedLine]:
        return changed_lines(alteration.base, alteration.change, path) if path else []

    explained = []
    for case in retired[:_MAX_EXPLAINED]:
        first = case.line or _line_by_name(alteration, case)
        end = min((line for line in starts.get(case.file, ()) if line > first), default=1 << 30)
        inside = [line.text for line in lines_of(case.file) if first <= line.old_line < end]
        cause, files = _cause(case, own_by_id.get(case.id), bool(inside), alteration)
        diff = inside or [line.text for path in files[:3] for line in lines_of(path)]
        diff = [line for line in diff if line[1:].strip()]
        if len(diff) > _MAX_DIFF_LINES:
            diff = [*diff[:_MAX_DIFF_LINES], f"  and {len(diff) - _MAX_DIFF_LINES} more lines"]
        explained.append(RetiredTest(case._replace(line=first), cause, tuple(diff)))
    return [*explained, *(RetiredTest(case, "also retired") for case in retired[_MAX_EXPLAINED:])]


def _line_by_name(alteration: Alteration, case: Case) -> int:
    name = re.sub(r"\[.*", "", case.id.rpartition("::")[2]).encode(errors="replace")
    content = (content_of(alteration.base, case.file) or b"") if case.file else b""
    return content.count(b"\n", 0, max(content.find(name), 0)) + 1


def _cause(case: Case, own: Case | None, is_edited: bool, alteration: Alteration) -> tuple[str, list[str]]:
    """What the change did, and the files that show it where the test's own lines do not."""
    if case.file and alteration.change.entry(case.file) is None:
        return "its file was deleted or moved", []
    if own is not None and own.outcome == "skipped":
        return "now skipped", [case.file, *alteration.support, *alteration.settings]
    if is_edited:
        return ("edited" if own else "deleted or renamed"), []
    in_file = [case.file] if case.file in alteration.tests else []
    around = in_file or [*alteration.launchers, *alteration.settings, *alteration.support] or alteration.files
    if not around:
        return "no longer run", []
    return f"{'changed' if own else 'left out'} through {some(around, 3)}", around
