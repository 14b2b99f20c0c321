"""Notes that were written one after another about one thing, so that each gives the next its context."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

_SAMPLE = 400
_BREAK = 100  # between threads; further than any context reaches
_PAUSE = 3600
_DIGITS = re.compile(r"\d+")


def positions(
    notes: Sequence[tuple[float, str, int]], terms_of: Callable[[int], list[str]]
) -> dict[int, int]:
    """Places on a line, by row, for notes given as time, id and row; none if their order means nothing."""
    ordered = sorted(notes, key=lambda note: (note[0], _DIGITS.sub(lambda n: n[0].zfill(20), note[1])))
    if not _neighbours_are_related([row for _, _, row in ordered], terms_of):
        return {}
    gaps = [later[0] - earlier[0] for earlier, later in pairwise(ordered)]
    pause = max(_PAUSE, 10 * sorted(gaps)[len(gaps) // 2])
    placed, position = {}, 0
    for (_, _, row), gap in zip(ordered, [0, *gaps], strict=True):
        position += _BREAK if gap > pause else 1
        placed[row] = position
    return placed


def _neighbours_are_related(rows: list[int], terms_of: Callable[[int], list[str]]) -> bool:
    """A sign test: does a note share more uncommon words with the next one than with one far away?"""
    sampled = range(0, len(rows) - 1, max(1, len(rows) // _SAMPLE))
    trios = [(rows[at], rows[at + 1], rows[at - len(rows) // 2]) for at in sampled]
    words = {row: set(terms_of(row)) for row in {row for trio in trios for row in trio}}
    counts = Counter(word for held in words.values() for word in held)
    common = {word for word, count in counts.items() if count > max(3, len(words) / 10)}
    wins = losses = 0
    for row, near, far in trios:
        uncommon = words[row] - common
        lead = len(uncommon & words[near]) - len(uncommon & words[far])
        wins += lead > 0
        losses += lead < 0
    return bool(wins - losses > 3 * (wins + losses) ** 0.5)
