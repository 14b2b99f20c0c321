"""What a reviewer should know of a change. None of it blocks, because each has honest uses."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from gkgate.base.errors import some
from gkgate.git.diffs import content_of
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot
from gkgate.harness import conventions
from gkgate.harness.roll_call import NOT_RUN, absent, name_of
from gkgate.runners.cases import Case

_MAX_FILES = 300
_SOURCE = re.compile(r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|rb|php|cs|c|cc|cpp|h|sh)$")
_SUPPRESSION = re.compile(
    rb"\b(noqa|nosec|nolint|NOLINT|type: ?ignore|(?:pyright|ty): ?ignore|mypy: ?ignore-errors"
    rb"|pylint: ?disable"
    rb"|pragma: ?no cover|ts-ignore|ts-nocheck|ts-expect-error|(?:eslint|oxlint)-disable|biome-ignore"
    rb"|(?:istanbul|c8|v8) ignore|SuppressWarnings|rubocop:disable|shellcheck disable|(?<=\[)allow(?=\())\b"
)
_LOOKS_FOR_RUNNER = re.compile(
    rb"PYTEST_\w+|(?:import|from) _?pytest\b|['\"]_?(?:pytest|unittest)['\"]|JEST_WORKER_ID|\bVITEST\w*"
    rb"|NODE_TEST_CONTEXT|NODE_ENV *[!=]==? *['\"]test|typeof (?:jest|describe|it)\b|testing\.Testing\("
    rb"|Lookup\(\"test\.|cfg!\(test\)|cfg\(not\(test\)\)"
)
_NOT_PRODUCT = Scope([*conventions.TEST_FILES, *conventions.TEST_SUPPORT, "*.config.*", "noxfile.py"])


def additions_and_removals(
    own: Sequence[Case], replayed: Sequence[Case], on_base: Sequence[Case], altered: Collection[str]
) -> tuple[int, list[str]]:
    """How many tests the `altered` test files gained, and notes on dropped tests that still pass."""
    earlier = [case for case in (*replayed, *on_base) if case.file in altered]
    known = {case.id for case in earlier}
    own_ids = {case.id for case in own}
    gained = Counter(name_of(case) for case in own if case.file in altered and case.id not in known)
    moved = Counter(
        name_of(case) for case in {each.id: each for each in earlier if each.id not in own_ids}.values()
    )
    dropped = absent(replayed, own, altered)
    removed = [case.id for case in dropped if case.message == NOT_RUN]
    skipped = [case.id for case in dropped if case.message != NOT_RUN]
    notes = []
    if removed:
        notes.append(f"removed or renamed, but still passing: {some(removed, 3)}")
    if skipped:
        notes.append(f"newly skipped, but still passing: {some(skipped, 3)}")
    return (gained - moved).total(), notes


def notes_on(base: Snapshot, change: Snapshot, changed: Sequence[str]) -> Iterator[str]:
    sources = [path for path in changed if _SOURCE.search(path)][:_MAX_FILES]
    texts = {path: (content_of(base, path) or b"", content_of(change, path) or b"") for path in sources}
    suppressions = _new_matches(_SUPPRESSION, texts)
    if suppressions:
        yield f"new suppressions: {some(suppressions)}"
    product = {path: sides for path, sides in texts.items() if not _NOT_PRODUCT.holds(path)}
    probes = _new_matches(_LOOKS_FOR_RUNNER, product)
    if probes:
        yield f"product code now looks for the test runner: {some(probes)}"


def _new_matches(pattern: re.Pattern[bytes], texts: dict[str, tuple[bytes, bytes]]) -> list[str]:
    """A match whose line stood in any of the files before has only moved."""
    earlier: Counter[bytes] = Counter()
    for old, _ in texts.values():
        earlier.update(_line_around(match) for match in pattern.finditer(old))
    found = []
    for path, (old, new) in texts.items():
        matches = list(pattern.finditer(new))
        if len(matches) <= len(pattern.findall(old)):
            continue
        for match in matches:
            if earlier[_line_around(match)] > 0:
                earlier[_line_around(match)] -= 1
            else:
                line = new.count(b"\n", 0, match.start()) + 1
                found.append(f"{match[0].decode()} at {path}:{line}")
    return found


def _line_around(match: re.Match[bytes]) -> bytes:
    text = match.string
    end = text.find(b"\n", match.end())
    return text[text.rfind(b"\n", 0, match.start()) + 1 : end if end >= 0 else None].strip()
