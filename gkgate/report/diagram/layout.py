"""Where everything goes, in pixels: waves are columns and model tiers are lanes."""

from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from gkgate.report.diagram.arrange import Bands, Column, Slot, arrange
from gkgate.report.diagram.columns import columns_of
from gkgate.report.diagram.model import CHARACTER, LANES, Card, Diagram, clipped
from gkgate.report.diagram.wires import Wire, measure_gaps, thread, wires
from gkgate.report.terminal import width

LINE = 18
PADDING = 12

_TOP = 28  # room for the waves' headings
_LEFT = 84  # and for the lanes'
_CARD_COLUMNS = (14, 28)
_MAX_KEYS = 3
_CARD_GAP = 18
_LANE_PADDING = 8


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


class Layout(NamedTuple):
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
    shown = card.keys if len(card.keys) <= _MAX_KEYS else card.keys[: _MAX_KEYS - 1]
    for key in shown:
        lines.append((key.caption, key.status.tone if key.status else "key"))
    if len(shown) < len(card.keys):
        lines.append((f"  and {len(card.keys) - len(shown)} more", "key"))
    return [(clipped(text, _CARD_COLUMNS[1]), style) for text, style in lines]


def title_of(card: Card) -> str:
    return clipped(card.id, _CARD_COLUMNS[1] - 3)


def lay_out(diagram: Diagram) -> Layout:
    waves = columns_of(diagram)
    used = {card.lane for card in diagram.cards.values()}
    lanes = [lane for lane in LANES if lane in used]
    columns: list[Column] = [[] for _ in range(max(waves.values(), default=-1) + 1)]
    slots: dict[str, Slot] = {}
    longest = _CARD_COLUMNS[0]
    for name, card in diagram.cards.items():
        lines = card_lines(card)
        longest = max(longest, width(title_of(card)) + 3, *(width(text) for text, _ in lines))
        slots[name] = Slot(lanes.index(card.lane), LINE * (1 + len(lines)) + 16 + _CARD_GAP, is_card=True)
        columns[waves[name]].append(slots[name])
    links = [link for link in diagram.drawn_links if waves[link.source] != waves[link.target]]
    threads, below = thread(links, waves, slots, columns)
    bands = _bands(columns, len(lanes))
    arrange(columns, bands)
    bottom = bands[-1][1] + _LANE_PADDING if bands else _TOP
    for line in below:
        line.y, bottom = bottom, bottom + line.height

    card_width = round(longest * CHARACTER) + 2 * PADDING
    gaps = measure_gaps(threads, len(columns) - 1)
    lefts = list(accumulate((card_width + sum(gap) for gap in gaps), initial=_LEFT))[: len(columns)]
    boxes = {}
    for name in sorted(slots, key=lambda name: (waves[name], slots[name].y)):
        height = slots[name].height - _CARD_GAP
        boxes[name] = Box(
            waves[name], lefts[waves[name]], int(slots[name].y) - height // 2, card_width, height
        )
    return Layout(
        width=(lefts[-1] if lefts else _LEFT) + card_width + 28,
        height=bottom,
        waves=[left + card_width // 2 for left in lefts],
        lanes=[
            Lane(lane, top - _LANE_PADDING, end - top + 2 * _LANE_PADDING)
            for lane, (top, end) in zip(lanes, bands, strict=True)
        ],
        boxes=boxes,
        wires=wires(threads, gaps, lefts, card_width),
    )


def _bands(columns: list[Column], lanes: int) -> Bands:
    need: Counter[tuple[int, int]] = Counter()
    for wave, column in enumerate(columns):
        for slot in column:
            need[slot.lane, wave] += slot.height
    bands, top = [], _TOP + _LANE_PADDING
    for lane in range(lanes):
        bands.append((top, top + max(need[lane, wave] for wave in range(len(columns)))))
        top = bands[-1][1] + 2 * _LANE_PADDING
    return bands
