"""Where everything goes, in pixels: waves are columns and model tiers are lanes.

`lay_out` gives each card a column, makes room in the columns that links pass through, orders each
column for few crossings, and then traces the wires.
"""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from gkgate.graph.model import wave_numbers
from gkgate.report.diagram.elements import CHARACTER, LANES, Card, Diagram, Link, clipped, short_names
from gkgate.report.terminal import width

LINE = 18
PADDING = 12

_TOP = 28  # room for the waves' headings
_LEFT = 84  # and for the lanes'
_CARD_COLUMNS = (14, 28)
_MAX_KEYS = 3
_CARD_GAP = 18
_LANE_PADDING = 8

_LABEL_COLUMNS = 22
_LINE_GAP = 12
_MAX_PASSING = 10_000  # places
_MAX_STEPS = 60_000  # columns passed by all links together, each of which is traced by itself
_MAX_EXACT_TANGLE = 200  # cards; past this, testing each link for a cycle would take quadratic time
_PORT = 15  # a link that points back runs this far beside one that points on
_TIP = 10  # the straight end that holds an arrowhead

Point = tuple[int, int]
Bundle = tuple[str, str, bool]  # a card, a kind of link, and whether such links leave the card or enter it

_SWEEPS = 12
_EFFORT = 150_000  # places and lines visited in all; a huge graph gets fewer sweeps, and time stays linear
_LINE_WEIGHT = 3  # a passing line would rather stay straight than a card stay central

_height_on_page = attrgetter("y")


@dataclass(eq=False, slots=True)
class ColumnSpace:
    """Room in one column, for a card or for a line that passes through."""

    lane: int
    height: int
    is_card: bool = False
    y: float = 0  # of its middle
    left: list["ColumnSpace"] = field(default_factory=list)
    right: list["ColumnSpace"] = field(default_factory=list)


Column = list[ColumnSpace]
Bands = list[tuple[int, int]]  # per lane, the top and bottom that its places keep within


class Track(NamedTuple):
    """The places that one link passes."""

    link: Link
    places: list[ColumnSpace]  # left to right
    gaps: Sequence[int]  # where it goes from each of them to the next
    is_back: bool


class Gap(NamedTuple):
    """Widths from left to right. Labels stand on the straight parts, where curves have come apart."""

    before: int
    curve: int
    after: int


_BEFORE, _CURVE, _AFTER = range(3)  # the fields of `Gap`, by index


class Wire(NamedTuple):
    link: Link
    points: list[Point]  # from source to target; a stretch that changes height is drawn as a curve
    label_at: Point


class Box(NamedTuple):
    wave: int
    x: int
    y: int
    width: int
    height: int


class Lane(NamedTuple):
    name: str
    y: int
    height: int


class Placement(NamedTuple):
    width: int
    height: int
    waves: list[int]  # the middle of each column
    lanes: list[Lane]
    boxes: dict[str, Box]  # by wave, then from top to bottom
    wires: list[Wire]


def card_lines(card: Card) -> list[tuple[str, str]]:
    """What a card says below its id, each line with its style: `plain`, `note`, `key` or a tone."""
    lines = [(card.worker, "plain"), *((note, "note") for note in card.notes)]
    if card.status:
        lines.append((card.status.word, card.status.tone))
    if len(card.keys) <= _MAX_KEYS:
        shown = card.keys
    else:
        shown = card.keys[: _MAX_KEYS - 1]
    for key in shown:
        lines.append((key.caption, key.status.tone if key.status else "key"))
    if len(shown) < len(card.keys):
        lines.append((f"  and {len(card.keys) - len(shown)} more", "key"))
    return [(clipped(text, _CARD_COLUMNS[1]), style) for text, style in lines]


def titles_of(diagram: Diagram) -> dict[str, str]:
    return short_names(diagram.cards, _CARD_COLUMNS[1] - 3)


def lay_out(diagram: Diagram) -> Placement:
    waves = columns_of(diagram)
    used = {card.lane for card in diagram.cards.values()}
    lanes = [lane for lane in LANES if lane in used]
    columns: list[Column] = [[] for _ in range(max(waves.values(), default=-1) + 1)]
    places: dict[str, ColumnSpace] = {}
    longest = _CARD_COLUMNS[0]
    titles = titles_of(diagram)
    for name, card in diagram.cards.items():
        lines = card_lines(card)
        longest = max(longest, width(titles[name]) + 3, *(width(text) for text, _ in lines))
        places[name] = ColumnSpace(
            lanes.index(card.lane), LINE * (1 + len(lines)) + 16 + _CARD_GAP, is_card=True
        )
        columns[waves[name]].append(places[name])
    links = [link for link in diagram.drawn_links if waves[link.source] != waves[link.target]]
    tracks, below = _lay_tracks(links, waves, places, columns)
    bands = _bands(columns, len(lanes))
    _arrange(columns, bands)
    bottom = bands[-1][1] + _LANE_PADDING if bands else _TOP
    for line in below:
        line.y = bottom
        bottom = bottom + line.height

    card_width = round(longest * CHARACTER) + 2 * PADDING
    gaps = _measure_gaps(tracks, len(columns) - 1)
    lefts = list(accumulate((card_width + sum(gap) for gap in gaps), initial=_LEFT))[: len(columns)]
    boxes = {}
    for name in sorted(places, key=lambda name: (waves[name], places[name].y)):
        height = places[name].height - _CARD_GAP
        boxes[name] = Box(
            waves[name], lefts[waves[name]], int(places[name].y) - height // 2, card_width, height
        )
    return Placement(
        width=(lefts[-1] if lefts else _LEFT) + card_width + 28,
        height=bottom,
        waves=[left + card_width // 2 for left in lefts],
        lanes=[
            Lane(lane, top - _LANE_PADDING, end - top + 2 * _LANE_PADDING)
            for lane, (top, end) in zip(lanes, bands, strict=True)
        ],
        boxes=boxes,
        wires=_wires(tracks, gaps, lefts, card_width),
    )


def columns_of(diagram: Diagram) -> dict[str, int]:
    """Each card comes after all that lead to it. A link that closes a cycle is left pointing back."""
    links = [link for link in diagram.links if link.kind != "loop"]
    try:
        return _waves(diagram.cards, links)
    except CycleError:
        return _waves(diagram.cards, _without_returns(diagram.cards, links))


def _waves(names: Collection[str], links: Iterable[Link]) -> dict[str, int]:
    before: dict[str, list[str]] = {name: [] for name in names}
    for link in links:
        before[link.target].append(link.source)
    return wave_numbers(before)


def _without_returns(names: Collection[str], links: list[Link]) -> list[Link]:
    import networkx  # slow to import, and only needed for cycles

    whole: networkx.DiGraph[str] = networkx.DiGraph((link.source, link.target) for link in links)
    tangles = list(networkx.strongly_connected_components(whole))
    tangle_of = {name: tangle for tangle in tangles for name in tangle}
    starts = [name for name in whole if not whole.in_degree(name)] or [next(n for n in names if n in whole)]
    depth = {name: index for index, layer in enumerate(networkx.bfs_layers(whole, starts)) for name in layer}

    if max(map(len, tangles)) > _MAX_EXACT_TANGLE:
        rank = _ranks(links, depth)
    else:
        rank = {}
    kept: list[Link] = []
    forward = networkx.create_empty_copy(whole)
    # Dependencies claim their direction first, then routes in the order that a run would meet them.
    for link in sorted(links, key=lambda link: (link.kind == "route", depth.get(link.source, len(depth)))):
        if tangle_of[link.source] is not tangle_of[link.target]:
            kept.append(link)
        elif len(tangle_of[link.source]) > _MAX_EXACT_TANGLE:
            if rank[link.source] < rank[link.target]:
                kept.append(link)
        elif not networkx.has_path(forward, link.target, link.source):
            forward.add_edge(link.source, link.target)
            kept.append(link)
    return kept


def _ranks(links: list[Link], depth: dict[str, int]) -> dict[str, int]:
    """One order of all linked cards: dependencies first, and otherwise as a run would meet them."""
    import networkx  # slow to import, and only needed for cycles

    def as_met(name: str) -> int:
        return depth.get(name, len(depth))

    order: networkx.DiGraph[str] = networkx.DiGraph()
    order.add_nodes_from(name for link in links for name in (link.source, link.target))
    order.add_edges_from((link.source, link.target) for link in links if link.kind != "route")
    if networkx.is_directed_acyclic_graph(order):
        names = list(networkx.lexicographical_topological_sort(order, key=as_met))
    else:
        names = sorted(order, key=as_met)
    return {name: index for index, name in enumerate(names)}


def _arrange(columns: list[Column], bands: Bands) -> None:
    """Sort each column from top to bottom, and set each place's `y`."""
    for column in columns:
        column.sort(key=lambda place: place.lane)
        _settle(column, bands, [sum(bands[place.lane]) / 2 for place in column])
    size = sum(1 + len(place.right) for column in columns for place in column)
    sweeps = max(2, min(_SWEEPS, _EFFORT // (size or 1)))

    fewest = crossings(columns)
    best = [list(column) for column in columns]
    for sweep in range(sweeps):
        if not fewest:
            break
        from_right = sweep % 2 == 1
        for column in _in_order(columns, from_right):
            _sort(column, bands, from_right)
        for column in columns:
            _swap_neighbours(column)
        count = crossings(columns)
        if count < fewest:
            fewest = count
            best = [list(column) for column in columns]

    columns[:] = best
    for column in columns:
        _settle(column, bands, [sum(bands[place.lane]) / 2 for place in column])
    for sweep in range(sweeps):
        from_right = sweep % 2 == 1
        for column in _in_order(columns, from_right):
            _settle(column, bands, [_straightest(place, from_right) for place in column])


def _in_order(columns: list[Column], from_right: bool) -> list[Column]:
    return columns[::-1] if from_right else columns


def crossings(columns: list[Column]) -> int:
    count = 0
    for column in columns:
        ends: list[float] = []
        for place in column:
            heights = [other.y for other in place.right]
            count += sum(len(ends) - bisect_right(ends, y) for y in heights)
            for y in heights:
                insort(ends, y)
    return count


def _sort(column: Column, bands: Bands, from_right: bool) -> None:
    wish = {}
    for place in column:
        near = place.right if from_right else place.left
        wish[place] = sum(map(_height_on_page, near)) / len(near) if near else place.y
    column.sort(key=lambda place: (place.lane, wish[place]))
    _settle(column, bands, [wish[place] for place in column])


def _swap_neighbours(column: Column) -> None:
    for index in range(len(column) - 1):
        upper, lower = column[index], column[index + 1]
        if upper.lane == lower.lane and _gain(upper.left, lower.left) + _gain(upper.right, lower.right) > 0:
            column[index] = lower
            column[index + 1] = upper
            upper.y, lower.y = lower.y, upper.y


def _gain(upper: list[ColumnSpace], lower: list[ColumnSpace]) -> int:
    """The crossings saved on one side when two neighbours trade places."""
    ends = sorted(map(_height_on_page, lower))
    return sum(bisect_left(ends, place.y) + bisect_right(ends, place.y) - len(ends) for place in upper)


def _straightest(place: ColumnSpace, from_right: bool) -> float:
    if from_right:
        near = place.right or place.left
    else:
        near = place.left or place.right
    heights = [other.y for other in near if other.lane == place.lane]
    if not heights and not place.is_card:  # a line bends where it leaves its lane, and nowhere else
        heights = [other.y for other in place.left + place.right if other.lane == place.lane]
    return median(heights) if heights else place.y


def _settle(column: Column, bands: Bands, wishes: list[float]) -> None:
    """Put each place as near its wish as order and lane allow, by pooling neighbours that collide."""
    for lane, members in groupby(zip(column, wishes, strict=True), key=lambda pair: pair[0].lane):
        pools: list[
            tuple[float, int, list[ColumnSpace]]
        ] = []  # weighted sum of wished shifts, weight, places
        stacked = 0
        for place, wish in members:
            place.y = stacked + place.height / 2
            stacked += place.height
            weight = 1 if place.is_card else _LINE_WEIGHT
            total = (wish - place.y) * weight
            pooled = [place]
            while pools and pools[-1][0] * weight > total * pools[-1][1]:
                total_above, weight_above, above = pools.pop()
                above += pooled
                total = total + total_above
                weight = weight + weight_above
                pooled = above
            pools.append((total, weight, pooled))
        top, bottom = bands[lane]
        for total, weight, pooled in pools:
            shift = min(max(round(total / weight), top), bottom - stacked)
            for place in pooled:
                place.y += shift


def label_of(link: Link) -> str:
    return clipped(link.label, _LABEL_COLUMNS)


def label_width(link: Link) -> int:
    return round(width(label_of(link)) * CHARACTER) + 10


def _lay_tracks(
    links: list[Link], waves: dict[str, int], places: dict[str, ColumnSpace], columns: list[Column]
) -> tuple[list[Track], list[ColumnSpace]]:
    """Make room in the columns that each link passes. Also gives the lines that must run below all lanes."""
    lines = _shared_lines(links, waves)
    below = {line: ColumnSpace(0, _LINE_GAP) for line in _too_many(lines, waves)}
    passing: dict[tuple[Bundle, int], ColumnSpace] = {}
    joined: set[tuple[ColumnSpace, ColumnSpace]] = set()
    tracks = []
    for link, line in lines.items():
        first, last = sorted((link.source, link.target), key=waves.__getitem__)
        gaps = range(waves[first], waves[last])
        path = [places[first]]
        if line in below and len(gaps) > 1:
            tracks.append(
                Track(link, [*path, below[line], places[last]], (gaps[0], gaps[-1]), first == link.target)
            )
            continue
        for wave in gaps[1:]:
            if (line, wave) not in passing:
                passing[line, wave] = ColumnSpace(places[line[0]].lane, _LINE_GAP)
                columns[wave].append(passing[line, wave])
            path.append(passing[line, wave])
        path.append(places[last])
        for left, right in pairwise(path):
            if (left, right) not in joined:
                joined.add((left, right))
                left.right.append(right)
                right.left.append(left)
        tracks.append(Track(link, path, gaps, first == link.target))
    return tracks, list(below.values())


def _shared_lines(links: list[Link], waves: dict[str, int]) -> dict[Link, Bundle]:
    """Long links share a line with the others of whichever end has more."""
    long = [link for link in links if _passed(link, waves)]
    leaving, entering = Counter(link.source for link in long), Counter(link.target for link in long)
    lines: dict[Link, Bundle] = {}
    for link in links:
        # A label must stand where its link has parted from the source's other links.
        by_source = not link.label and leaving[link.source] >= entering[link.target]
        lines[link] = (link.source if by_source else link.target, link.kind, by_source)
    return lines


def _too_many(lines: dict[Link, Bundle], waves: dict[str, int]) -> list[Bundle]:
    """The longest lines, where room or time for all would grow with the square of the graph."""
    length: dict[Bundle, int] = defaultdict(int)
    steps: dict[Bundle, int] = defaultdict(int)
    for link, line in lines.items():
        length[line] = max(length[line], _passed(link, waves))
        steps[line] += _passed(link, waves)
    shortest_first = sorted(length, key=length.__getitem__)
    room_used = steps_used = 0
    for index, line in enumerate(shortest_first):
        room_used += length[line]
        steps_used += steps[line]
        if room_used > _MAX_PASSING or steps_used > _MAX_STEPS:
            return shortest_first[index:]
    return []


def _passed(link: Link, waves: dict[str, int]) -> int:
    return abs(waves[link.source] - waves[link.target]) - 1


def _measure_gaps(tracks: list[Track], count: int) -> list[Gap]:
    widths = [[0, 44, _TIP] for _ in range(count)]
    crowded = _crowded(tracks)
    for each in tracks:
        for gap, (left, right) in zip(each.gaps, pairwise(each.places), strict=True):
            # Lines that climb far need a wider gap to stay apart.
            widths[gap][_CURVE] = max(widths[gap][_CURVE], min(220, 40 + int(abs(left.y - right.y)) // 6))
        if each.is_back:
            widths[each.gaps[0]][_BEFORE] = max(widths[each.gaps[0]][_BEFORE], _TIP)
        if each.link.label:
            beside_source = widths[each.gaps[-1 if each.is_back else 0]]
            part = _BEFORE if each.is_back else _AFTER
            if each.link in crowded:
                part = _CURVE
            beside_source[part] = max(beside_source[part], label_width(each.link) + _TIP + 4)
    return [Gap(*each) for each in widths]


def _wires(tracks: list[Track], gaps: list[Gap], lefts: list[int], card_width: int) -> list[Wire]:
    crowded = _crowded(tracks)
    drawn = []
    for each in tracks:
        passes_above = len(each.places) > 2 and each.places[-2].y < each.places[-1].y
        port = 0
        if each.is_back:
            port = -_PORT if passes_above else _PORT
        heights = [int(place.y) + (port if place.is_card else 0) for place in each.places]
        points: list[Point] = [(lefts[each.gaps[0]] + card_width, heights[0])]
        for gap, (y0, y1) in zip(each.gaps, pairwise(heights), strict=True):
            start = lefts[gap] + card_width + gaps[gap].before
            points += [(start, y0), (start + gaps[gap].curve, y1)]
        points.append((lefts[each.gaps[-1] + 1], heights[-1]))
        if each.is_back:
            points.reverse()
        (x0, y0), (x1, y1) = points[1:3]
        along = (label_width(each.link) // 2 + 2) * (-1 if each.is_back else 1)
        if each.link in crowded:
            label_at = ((x0 + x1) // 2, (y0 + y1) // 2)
        else:
            label_at = (x1 + along, y1)
        drawn.append(Wire(each.link, _bends(points), label_at))
    return drawn


def _bends(points: list[Point]) -> list[Point]:
    inner = (b for a, b, c in zip(points, points[1:], points[2:], strict=False) if not a[1] == b[1] == c[1])
    return list(dict.fromkeys([points[0], *inner, points[-1]]))


def _crowded(tracks: list[Track]) -> set[Link]:
    """Links that join a differently labelled one where the label would stand. Theirs go on the curve."""
    meeting: dict[tuple[ColumnSpace, bool], list[Link]] = defaultdict(list)
    for each in tracks:
        meeting[each.places[-2 if each.is_back else 1], each.is_back].append(each.link)
    return {link for links in meeting.values() if len({link.label for link in links}) > 1 for link in links}


def _bands(columns: list[Column], lanes: int) -> Bands:
    need: Counter[tuple[int, int]] = Counter()
    for wave, column in enumerate(columns):
        for place in column:
            need[place.lane, wave] += place.height
    bands = []
    top = _TOP + _LANE_PADDING
    for lane in range(lanes):
        bands.append((top, top + max(need[lane, wave] for wave in range(len(columns)))))
        top = bands[-1][1] + 2 * _LANE_PADDING
    return bands
