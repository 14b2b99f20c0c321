"""Comparing two runs test by test."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from gkgate.runners.cases import Case

NOT_RUN = "it did not run"

# The arguments of a parametrised test, and words with a digit: times, ports, addresses and random values.
_VARYING = re.compile(r"(?<=\w)\[.*\]|[\w.-]*\d[\w.-]*")
# A test that fails like this may only lack something that the user's checkout has.
_LACKS_SOMETHING = re.compile(
    r"NotFound|No such file|not found|No module named|Cannot find|does not exist|\bOSError|Permission"
    r"|Connect|Timeout|timed out|CalledProcessError|OperationalError|\bE(NOENT|ACCES|CONN\w+|ADDRINUSE)\b",
    re.IGNORECASE,
)
_MISSING_NAME = re.compile(
    r"ImportError|ModuleNotFoundError|NameError|has no attribute"
    r"|is not a function|is not defined|Cannot find module"
)
_COVERAGE_SHORTFALL = re.compile(r"required test coverage|fail[-_]under|coverage.*threshold", re.IGNORECASE)


def absent(expected: Iterable[Case], observed: Sequence[Case], altered: Collection[str]) -> list[Case]:
    """The passed tests of `expected` that were skipped or left out, each with how it fared.

    `altered` are the files that differ between the two runs.
    """
    known = {case.id: case for case in expected}
    if not known:
        return []
    by_id = {case.id: case for case in observed}
    skipped = []
    missing = []
    for case in known.values():
        if case.outcome != "passed":
            continue
        now = by_id.get(case.id) or by_id.get(case.file)  # a file can be skipped whole
        if now is None or (now.id != case.id and now.outcome == "passed"):
            missing.append(case._replace(outcome="skipped", message=NOT_RUN))
        elif now.outcome == "skipped":
            skipped.append(case._replace(outcome="skipped", message=f"skipped: {now.message}".rstrip(": ")))
    if not missing:
        return skipped
    newcomers = [case for case in observed if case.id not in known and case.outcome != "skipped"]
    return skipped + _without_new_id(missing, newcomers, altered)


def _without_new_id(missing: list[Case], newcomers: list[Case], altered: Collection[str]) -> list[Case]:
    """A test that has only changed its id did run. Each newcomer can stand for one missing test."""

    def by_shape(case: Case) -> str:
        return "" if case.file in altered else _VARYING.sub("", case.id)

    def by_file(case: Case) -> str:  # a file that is the same in both runs holds no new tests
        return "" if case.file in altered else case.file

    def by_name(case: Case) -> str:  # it has moved
        return name_of(case) if case.file in altered or not case.file else ""

    for likeness in (by_shape, by_file, by_name):
        shared = Counter(map(likeness, missing)) & Counter(map(likeness, newcomers))
        del shared[""]
        missing = _beyond(shared, missing, map(likeness, missing))
        newcomers = _beyond(shared, newcomers, map(likeness, newcomers))
    return missing


def _beyond(allowance: Counter[str], cases: list[Case], kinds: Iterable[str]) -> list[Case]:
    seen: Counter[str] = Counter()
    rest = []
    for case, kind in zip(cases, kinds, strict=True):
        seen[kind] += 1
        if seen[kind] > allowance[kind]:
            rest.append(case)
    return rest


def name_of(case: Case) -> str:
    """Without the file, class or module that holds the test."""
    name, bracket, arguments = case.id.partition("[")
    name = name.rpartition("::")[2]
    if re.fullmatch(r"[\w.]+", name):
        name = name.rpartition(".")[2]
    return name + bracket + arguments


def failing_before(failures: Iterable[Case], on_base: Iterable[Case]) -> list[Case]:
    """Those of `failures` that fail on the base too, and for a reason that lies in its code."""
    failed = {
        case.id for case in on_base if case.outcome == "failed" and not _LACKS_SOMETHING.search(case.message)
    }
    return [case for case in failures if case.id in failed]


def as_single_tests(failures: Iterable[Case], on_base: Sequence[Case]) -> list[Case]:
    """A file that cannot be loaded stands for the tests that the base has in it."""
    passing: dict[str, list[Case]] = {}
    for case in on_base:
        if case.outcome == "passed":
            passing.setdefault(case.file, []).append(case)
    tests = []
    for case in failures:
        inside = passing.get(case.file, []) if case.broken and case.file else []
        tests += [each._replace(outcome="failed", message=case.message) for each in inside] or [case]
    return tests


def is_about_behaviour(failure: Case) -> bool:
    """A test that cannot find a new name would fail without the change whatever it asserts."""
    return not _MISSING_NAME.search(failure.message)


def kind_of_failure(case: Case) -> str:
    """A message may quote a secret. What kind of failure it was cannot."""
    kind = re.match(rf"[A-Za-z.]{{0,40}}(Error|Exception)\b|skipped|{NOT_RUN}", case.message)
    if kind:
        return kind[0]
    if case.message.startswith("assert "):
        return "AssertionError"
    return "failed"


def without_details(case: Case) -> Case:
    """With only as much of its message as the comparisons here go by."""
    if case.outcome != "failed":
        return case._replace(message="")
    found = (pattern.search(case.message) for pattern in (_LACKS_SOMETHING, _MISSING_NAME))
    words = dict.fromkeys([kind_of_failure(case), *(match[0] for match in found if match)])
    return case._replace(message=": ".join(words))


def coverage_shortfalls(output: Sequence[str]) -> list[str]:
    """Whether a run ended by missing a coverage bar, as an output that says no more than that."""
    if any(map(_COVERAGE_SHORTFALL.search, output[-30:])):
        return ["coverage is below the threshold"]
    return []
