"""The order and height of what stands in each column: few crossings, straight lines, lanes kept."""

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from statistics import median

_SWEEPS = 12
_EFFORT = 150_000  # slots and lines visited in all; a huge graph gets fewer sweeps, and time stays linear
_LINE_WEIGHT = 3  # a passing line would rather stay straight than a card stay central

_height_on_page = attrgetter("y")


@dataclass(eq=False, slots=True)
class Slot:
    """Room in one column, for a card or for a line that passes through."""

    lane: int
    height: int
    is_card: bool = False
    y: float = 0  # of its middle
    left: list["Slot"] = field(default_factory=list)
    right: list["Slot"] = field(default_factory=list)


Column = list[Slot]
Bands = list[tuple[int, int]]  # per lane, the top and bottom that its slots keep within


def arrange(columns: list[Column], bands: Bands) -> None:
    """Sort each column from top to bottom, and set each slot's `y`."""
    for column in columns:
        column.sort(key=lambda slot: slot.lane)
        _settle(column, bands, [sum(bands[slot.lane]) / 2 for slot in column])
    size = sum(1 + len(slot.right) for column in columns for slot in column)
    sweeps = max(2, min(_SWEEPS, _EFFORT // (size or 1)))

    fewest, best = crossings(columns), [list(column) for column in columns]
    for sweep in range(sweeps):
        if not fewest:
            break
        for column in columns[:: -1 if sweep % 2 else 1]:
            _sort(column, bands, from_right=sweep % 2 == 1)
        for column in columns:
            _swap_neighbours(column)
        if (count := crossings(columns)) < fewest:
            fewest, best = count, [list(column) for column in columns]

    columns[:] = best
    for column in columns:
        _settle(column, bands, [sum(bands[slot.lane]) / 2 for slot in column])
    for sweep in range(sweeps):
        for column in columns[:: -1 if sweep % 2 else 1]:
            _settle(column, bands, [_straightest(slot, from_right=sweep % 2 == 1) for slot in column])


def crossings(columns: list[Column]) -> int:
    count = 0
    for column in columns:
        ends: list[float] = []
        for slot in column:
            heights = [other.y for other in slot.right]
            count += sum(len(ends) - bisect_right(ends, y) for y in heights)
            for y in heights:
                insort(ends, y)
    return count


def _sort(column: Column, bands: Bands, from_right: bool) -> None:
    wish = {}
    for slot in column:
        near = slot.right if from_right else slot.left
        wish[slot] = sum(map(_height_on_page, near)) / len(near) if near else slot.y
    column.sort(key=lambda slot: (slot.lane, wish[slot]))
    _settle(column, bands, [wish[slot] for slot in column])


def _swap_neighbours(column: Column) -> None:
    for index in range(len(column) - 1):
        upper, lower = column[index], column[index + 1]
        if upper.lane == lower.lane and _gain(upper.left, lower.left) + _gain(upper.right, lower.right) > 0:
            column[index], column[index + 1] = lower, upper
            upper.y, lower.y = lower.y, upper.y


def _gain(upper: list[Slot], lower: list[Slot]) -> int:
    """The crossings saved on one side when two neighbours trade places."""
    ends = sorted(map(_height_on_page, lower))
    return sum(bisect_left(ends, slot.y) + bisect_right(ends, slot.y) - len(ends) for slot in upper)


def _straightest(slot: Slot, from_right: bool) -> float:
    near = (slot.right or slot.left) if from_right else (slot.left or slot.right)
    heights = [other.y for other in near if other.lane == slot.lane]
    if not heights and not slot.is_card:  # a line bends where it leaves its lane, and nowhere else
        heights = [other.y for other in slot.left + slot.right if other.lane == slot.lane]
    return median(heights) if heights else slot.y


def _settle(column: Column, bands: Bands, wishes: list[float]) -> None:
    """Put each slot as near its wish as order and lane allow, by pooling neighbours that collide."""
    for lane, members in groupby(zip(column, wishes, strict=True), key=lambda pair: pair[0].lane):
        pools: list[tuple[float, int, list[Slot]]] = []  # weighted sum of wished shifts, weight, slots
        stacked = 0
        for slot, wish in members:
            slot.y = stacked + slot.height / 2
            stacked += slot.height
            weight = 1 if slot.is_card else _LINE_WEIGHT
            total, pooled = (wish - slot.y) * weight, [slot]
            while pools and pools[-1][0] * weight > total * pools[-1][1]:
                total_above, weight_above, above = pools.pop()
                above += pooled
                total, weight, pooled = total + total_above, weight + weight_above, above
            pools.append((total, weight, pooled))
        top, bottom = bands[lane]
        for total, weight, pooled in pools:
            shift = min(max(round(total / weight), top), bottom - stacked)
            for slot in pooled:
                slot.y += shift
