"""A diagram as an Excalidraw scene, in which text and arrows move with their cards."""

import json
from collections.abc import Iterator
from typing import Any
from zlib import crc32

from gkgate.report.diagram.elements import CHARACTER, LIGHT, LINK_COLOURS, MARKS, SIGNATURE, Diagram, clipped
from gkgate.report.diagram.placement import Placement, Wire, card_lines, label_of, titles_of
from gkgate.report.terminal import width

Element = dict[str, Any]

_CASCADIA = 3  # Excalidraw's id for that monospace font
_FONT_SIZE = 12
_LINE_HEIGHT = 1.25
_ROUNDED = {"type": 3, "value": 10}


def to_excalidraw(diagram: Diagram, placement: Placement) -> str:
    cards: dict[str, Element] = {}
    texts = []
    titles = titles_of(diagram)
    for index, (name, box) in enumerate(placement.boxes.items()):
        card = diagram.cards[name]
        tone = card.status.tone if card.status else "idle"
        cards[name] = _element("rectangle", f"node-{index}", *box[1:], LIGHT[tone])
        cards[name] |= {"backgroundColor": LIGHT["card"], "roundness": _ROUNDED}
        title = f"{titles[name]} {MARKS[tone]}" if card.status else titles[name]
        lines = [title, *(text for text, _ in card_lines(card))]
        texts.append(_inside(cards[name], lines, box.x + box.width / 2, box.y + box.height / 2, LIGHT["ink"]))
    arrows = [
        part for index, wire in enumerate(placement.wires) for part in _arrow(f"link-{index}", wire, cards)
    ]
    labelled = [part for pair in zip(cards.values(), texts, strict=True) for part in pair]
    scene = {
        "type": "excalidraw",
        "version": 2,
        "source": SIGNATURE,  # Excalidraw replaces this on saving, so gk never draws over a person's edits
        "elements": [*_frame(diagram, placement), *labelled, *arrows],
        "appState": {"viewBackgroundColor": LIGHT["page"]},
        "files": {},
    }
    return json.dumps(scene, ensure_ascii=False) + "\n"


def _frame(diagram: Diagram, placement: Placement) -> Iterator[Element]:
    title = clipped(diagram.name, 60) + (f" · {diagram.verdict.word}" if diagram.verdict else "")
    yield _text("title", [title], 18 + width(title) * CHARACTER / 2, -16, LIGHT["ink"])
    for index, lane in enumerate(placement.lanes):
        band = _element(
            "rectangle", f"lane-{index}", 8, lane.y, placement.width - 16, lane.height - 4, "transparent"
        )
        yield band | {"backgroundColor": LIGHT["band"], "roundness": _ROUNDED, "locked": True}
        yield _text(f"lane-{index}-text", [lane.name], 46, lane.y + 16, LIGHT["soft"])
    for wave, x in enumerate(placement.waves):
        yield _text(f"wave-{wave}", [f"wave {wave}"], x, 14, LIGHT["soft"])


def _arrow(name: str, wire: Wire, cards: dict[str, Element]) -> Iterator[Element]:
    (x, y) = wire.points[0]
    colour = LIGHT[LINK_COLOURS[wire.link.kind]]
    # Excalidraw shrinks an arrowhead to fit the last stretch, so bends close to a card are left out.
    ends = (x, wire.points[-1][0])
    bends = [point for point in wire.points[1:-1] if all(abs(point[0] - end) > 20 for end in ends)]
    points = [wire.points[0], *bends, wire.points[-1]]
    xs, ys = zip(*points, strict=True)
    arrow = _element("arrow", name, x, y, max(xs) - min(xs), max(ys) - min(ys), colour)
    arrow |= {
        "points": [[px - x, py - y] for px, py in points],
        "strokeStyle": "solid" if wire.link.kind == "after" else "dashed",
        "startArrowhead": None,
        "endArrowhead": "triangle",
    }
    for end, card in (("startBinding", cards[wire.link.source]), ("endBinding", cards[wire.link.target])):
        arrow[end] = {"elementId": card["id"], "focus": 0, "gap": 1}
        card["boundElements"].append({"type": "arrow", "id": name})
    yield arrow
    if wire.link.label:
        yield _inside(arrow, [label_of(wire.link)], *wire.label_at, colour)


def _inside(container: Element, lines: list[str], x: float, y: float, colour: str) -> Element:
    text = _text(f"{container['id']}-text", lines, x, y, colour) | {"containerId": container["id"]}
    container["boundElements"].append({"type": "text", "id": text["id"]})
    return text


def _text(name: str, lines: list[str], x: float, y: float, colour: str) -> Element:
    """Centred on `x` and `y`."""
    wide, high = max(map(width, lines)) * CHARACTER, len(lines) * _FONT_SIZE * _LINE_HEIGHT
    return _element("text", name, x - wide / 2, y - high / 2, wide, high, colour) | {
        "text": "\n".join(lines),
        "originalText": "\n".join(lines),
        "fontSize": _FONT_SIZE,
        "fontFamily": _CASCADIA,
        "lineHeight": _LINE_HEIGHT,
        "textAlign": "center",
        "verticalAlign": "middle",
    }


def _element(kind: str, name: str, x: float, y: float, wide: float, high: float, colour: str) -> Element:
    return {
        "type": kind,
        "id": name,
        "seed": crc32(name.encode()) >> 1,
        "version": 1,
        "isDeleted": False,
        "x": round(x),
        "y": round(y),
        "width": round(wide),
        "height": round(high),
        "angle": 0,
        "strokeColor": colour,
        "backgroundColor": "transparent",
        "fillStyle": "solid",
        "opacity": 100,
        "strokeWidth": 1,
        "roughness": 0,
        "groupIds": [],
        "boundElements": [],
    }
