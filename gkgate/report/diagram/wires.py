"""The way that each link takes: straight past columns, and curved across the gaps between them."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from gkgate.report.diagram.arrange import Column, Slot
from gkgate.report.diagram.model import CHARACTER, Link, clipped
from gkgate.report.terminal import width

_LABEL_COLUMNS = 16
_LINE_GAP = 12
_PORT = 15  # a link that points back runs this far below one that points on
_TIP = 10  # the straight end that holds an arrowhead

Point = tuple[int, int]


class Thread(NamedTuple):
    link: Link
    first_wave: int
    slots: list[Slot]  # left to right
    is_back: bool

    @property
    def label_gap(self) -> int:
        """The gap beside the source."""
        return self.first_wave + (len(self.slots) - 2 if self.is_back else 0)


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
) -> list[Thread]:
    """Make room in the columns that each link passes. Long links that share an end share one line."""
    long = [link for link in links if abs(waves[link.source] - waves[link.target]) > 1]
    leaving, entering = Counter(link.source for link in long), Counter(link.target for link in long)
    passing: dict[tuple[str, str, bool, int], Slot] = {}
    joined: set[tuple[Slot, Slot]] = set()
    threads = []
    for link in links:
        first, last = sorted((link.source, link.target), key=waves.__getitem__)
        # A label must stand where its link has parted from the source's other links.
        by_source = not link.label and leaving[link.source] >= entering[link.target]
        owner = link.source if by_source else link.target
        path = [slots[first]]
        for wave in range(waves[first] + 1, waves[last]):
            line = (owner, link.kind, by_source, wave)
            if line not in passing:
                passing[line] = Slot(slots[owner].lane, _LINE_GAP)
                columns[wave].append(passing[line])
            path.append(passing[line])
        path.append(slots[last])
        for left, right in pairwise(path):
            if (left, right) not in joined:
                joined.add((left, right))
                left.right.append(right)
                right.left.append(left)
        threads.append(Thread(link, waves[first], path, is_back=first == link.target))
    return threads


def measure_gaps(threads: list[Thread], count: int) -> list[Gap]:
    widths = [[0, 44, _TIP] for _ in range(count)]
    crowded = _crowded(threads)
    for each in threads:
        for index, (left, right) in enumerate(pairwise(each.slots), each.first_wave):
            # Lines that climb far need a wider gap to stay apart.
            widths[index][1] = max(widths[index][1], min(220, 40 + int(abs(left.y - right.y)) // 6))
        if each.is_back:
            widths[each.first_wave][0] = max(widths[each.first_wave][0], _TIP)
        if each.link.label:
            part = 1 if each.link in crowded else 0 if each.is_back else 2
            widths[each.label_gap][part] = max(
                widths[each.label_gap][part], label_width(each.link) + _TIP + 4
            )
    return [Gap(*each) for each in widths]


def wires(threads: list[Thread], gaps: list[Gap], lefts: list[int], card_width: int) -> list[Wire]:
    crowded, drawn = _crowded(threads), []
    for each in threads:
        heights = [int(slot.y) + _PORT * (each.is_back and slot.is_card) for slot in each.slots]
        points: list[Point] = [(lefts[each.first_wave] + card_width, heights[0])]
        for wave, (y0, y1) in enumerate(pairwise(heights), each.first_wave):
            start = lefts[wave] + card_width + gaps[wave].before
            points += [(start, y0), (start + gaps[wave].curve, y1)]
        points.append((lefts[each.first_wave + len(heights) - 1], heights[-1]))
        if each.is_back:
            points.reverse()
        (x0, y0), (x1, y1) = points[1:3]
        along = (label_width(each.link) // 2 + 2) * (-1 if each.is_back else 1)
        label_at = ((x0 + x1) // 2, (y0 + y1) // 2) if each.link in crowded else (x1 + along, y1)
        drawn.append(Wire(each.link, list(dict.fromkeys(points)), label_at))
    return drawn


def _crowded(threads: list[Thread]) -> set[Link]:
    """Links that join a differently labelled one where the label would stand. Theirs go on the curve."""
    meeting: dict[tuple[Slot, bool], list[Link]] = defaultdict(list)
    for each in threads:
        meeting[each.slots[-2 if each.is_back else 1], each.is_back].append(each.link)
    return {link for links in meeting.values() if len({link.label for link in links}) > 1 for link in links}
