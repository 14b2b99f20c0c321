"""The way that each link takes: straight past columns, and curved across the gaps between them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from gkgate.report.diagram.arrange import Column, Slot
from gkgate.report.diagram.model import CHARACTER, Link, clipped
from gkgate.report.terminal import width

_LABEL_COLUMNS = 16
_LINE_GAP = 12
_MAX_PASSING = 10_000  # slots
_PORT = 15  # a link that points back runs this far beside one that points on
_TIP = 10  # the straight end that holds an arrowhead

Point = tuple[int, int]
Line = tuple[str, str, bool]  # a card, a kind of link, and whether such links leave the card or enter it


class Thread(NamedTuple):
    link: Link
    slots: list[Slot]  # left to right
    gaps: Sequence[int]  # where it goes from each of them to the next
    is_back: bool


class Gap(NamedTuple):
    """Widths from left to right. Labels stand on the straight parts, where curves have come apart."""

    before: int
    curve: int
    after: int


class Wire(NamedTuple):
    link: Link
    points: list[Point]  # from source to target; a stretch that changes height is drawn as a curve
    label_at: Point


def label_of(link: Link) -> str:
    return clipped(link.label, _LABEL_COLUMNS)


def label_width(link: Link) -> int:
    return round(width(label_of(link)) * CHARACTER) + 10


def thread(
    links: list[Link], waves: dict[str, int], slots: dict[str, Slot], columns: list[Column]
) -> tuple[list[Thread], list[Slot]]:
    """Make room in the columns that each link passes. Also gives the lines that must run below all lanes."""
    lines = _shared_lines(links, waves)
    below = {line: Slot(0, _LINE_GAP) for line in _too_many(lines, waves)}
    passing: dict[tuple[Line, int], Slot] = {}
    joined: set[tuple[Slot, Slot]] = set()
    threads = []
    for link, line in lines.items():
        first, last = sorted((link.source, link.target), key=waves.__getitem__)
        gaps, path = range(waves[first], waves[last]), [slots[first]]
        if line in below and len(gaps) > 1:
            threads.append(
                Thread(link, [*path, below[line], slots[last]], (gaps[0], gaps[-1]), first == link.target)
            )
            continue
        for wave in gaps[1:]:
            if (line, wave) not in passing:
                passing[line, wave] = Slot(slots[line[0]].lane, _LINE_GAP)
                columns[wave].append(passing[line, wave])
            path.append(passing[line, wave])
        path.append(slots[last])
        for left, right in pairwise(path):
            if (left, right) not in joined:
                joined.add((left, right))
                left.right.append(right)
                right.left.append(left)
        threads.append(Thread(link, path, gaps, first == link.target))
    return threads, list(below.values())


def _shared_lines(links: list[Link], waves: dict[str, int]) -> dict[Link, Line]:
    """Long links share a line with the others of whichever end has more."""
    long = [link for link in links if _passed(link, waves)]
    leaving, entering = Counter(link.source for link in long), Counter(link.target for link in long)
    lines: dict[Link, Line] = {}
    for link in links:
        # A label must stand where its link has parted from the source's other links.
        by_source = not link.label and leaving[link.source] >= entering[link.target]
        lines[link] = (link.source if by_source else link.target, link.kind, by_source)
    return lines


def _too_many(lines: dict[Link, Line], waves: dict[str, int]) -> list[Line]:
    """The longest lines, where room for all would grow with the square of the graph."""
    length: dict[Line, int] = defaultdict(int)
    for link, line in lines.items():
        length[line] = max(length[line], _passed(link, waves))
    shortest_first = sorted(length, key=length.__getitem__)
    room = accumulate(length[line] for line in shortest_first)
    return [line for line, used in zip(shortest_first, room, strict=True) if used > _MAX_PASSING]


def _passed(link: Link, waves: dict[str, int]) -> int:
    return abs(waves[link.source] - waves[link.target]) - 1


def measure_gaps(threads: list[Thread], count: int) -> list[Gap]:
    widths = [[0, 44, _TIP] for _ in range(count)]
    crowded = _crowded(threads)
    for each in threads:
        for gap, (left, right) in zip(each.gaps, pairwise(each.slots), strict=True):
            # Lines that climb far need a wider gap to stay apart.
            widths[gap][1] = max(widths[gap][1], min(220, 40 + int(abs(left.y - right.y)) // 6))
        if each.is_back:
            widths[each.gaps[0]][0] = max(widths[each.gaps[0]][0], _TIP)
        if each.link.label:
            beside_source = widths[each.gaps[-1 if each.is_back else 0]]
            part = 1 if each.link in crowded else 0 if each.is_back else 2
            beside_source[part] = max(beside_source[part], label_width(each.link) + _TIP + 4)
    return [Gap(*each) for each in widths]


def wires(threads: list[Thread], gaps: list[Gap], lefts: list[int], card_width: int) -> list[Wire]:
    crowded, drawn = _crowded(threads), []
    for each in threads:
        passes_above = len(each.slots) > 2 and each.slots[-2].y < each.slots[-1].y
        port = each.is_back * (-_PORT if passes_above else _PORT)
        heights = [int(slot.y) + port * slot.is_card for slot in each.slots]
        points: list[Point] = [(lefts[each.gaps[0]] + card_width, heights[0])]
        for gap, (y0, y1) in zip(each.gaps, pairwise(heights), strict=True):
            start = lefts[gap] + card_width + gaps[gap].before
            points += [(start, y0), (start + gaps[gap].curve, y1)]
        points.append((lefts[each.gaps[-1] + 1], heights[-1]))
        if each.is_back:
            points.reverse()
        (x0, y0), (x1, y1) = points[1:3]
        along = (label_width(each.link) // 2 + 2) * (-1 if each.is_back else 1)
        label_at = ((x0 + x1) // 2, (y0 + y1) // 2) if each.link in crowded else (x1 + along, y1)
        drawn.append(Wire(each.link, _bends(points), label_at))
    return drawn


def _bends(points: list[Point]) -> list[Point]:
    inner = (b for a, b, c in zip(points, points[1:], points[2:], strict=False) if not a[1] == b[1] == c[1])
    return list(dict.fromkeys([points[0], *inner, points[-1]]))


def _crowded(threads: list[Thread]) -> set[Link]:
    """Links that join a differently labelled one where the label would stand. Theirs go on the curve."""
    meeting: dict[tuple[Slot, bool], list[Link]] = defaultdict(list)
    for each in threads:
        meeting[each.slots[-2 if each.is_back else 1], each.is_back].append(each.link)
    return {link for links in meeting.values() if len({link.label for link in links}) > 1 for link in links}
