"""A graph as the canvas draws it: the diagram's cards and wires, with each finding on its node."""

from collections.abc import Collection
from typing import Any

from gkgate.formats.findings import Finding
from gkgate.graph.load import Loaded
from gkgate.report.diagram.cards import diagram_of
from gkgate.report.diagram.elements import LANES, Card, Diagram, short_names
from gkgate.report.diagram.placement import Wire, card_lines, label_of, lay_out
from gkgate.report.diagram.svg import wire_path

_STRETCH = 1.35  # cards that are clicked and dragged need more height than printed ones
_WIDE_ENOUGH = "x" * 23
_TITLE_COLUMNS = 23
_KINDS = ("agent", "run", "graph")


def scene_of(loaded: Loaded, written: dict[str, Any] | None = None) -> dict[str, Any]:
    """`written` are the nodes as the file has them. `loaded` lacks whatever breaks the schema."""
    nodes = written or (loaded.graph["nodes"] if loaded.graph else {})
    diagram = diagram_of(loaded) if loaded.graph else Diagram("", "", {}, [])
    cards = _cards(loaded, diagram, nodes)
    # One lane, so that a card stays where it is when its model changes.
    plain = {name: card._replace(lane=LANES[-1], worker=_WIDE_ENOUGH) for name, card in cards.items()}
    groups = loaded.graph["loops"] if loaded.graph else []
    # A loop group's frame says how often it repeats, so its arrow need not.
    framed = {name for group in groups for name in group.get("nodes", ())}
    links = [
        each._replace(label="") if each.kind == "loop" and each.source in framed else each
        for each in diagram.links
    ]
    placement = lay_out(diagram._replace(cards=plain, links=links))
    titles = short_names(cards, _TITLE_COLUMNS)
    return {
        "name": diagram.name,
        "cards": [
            {
                "id": name,
                "title": titles[name],
                **_work_of(nodes[name]),
                "tier": cards[name].tier,
                "lines": card_lines(cards[name]),
                "box": [box.x, round(box.y * _STRETCH), box.width, round(box.height * _STRETCH)],
            }
            for name, box in placement.boxes.items()
        ],
        "wires": [_wire(wire) for wire in placement.wires],
        "groups": [
            {
                "nodes": [name for name in group.get("nodes", ()) if name in cards],
                "rounds": group.get("max_rounds"),
            }
            for group in groups
        ],
        "findings": [
            finding._asdict() | {"node": _node_of(finding, loaded, cards)} for finding in loaded.findings
        ],
    }


def _cards(loaded: Loaded, diagram: Diagram, names: Collection[str]) -> dict[str, Card]:
    """The diagram's cards, and one for each node that is still too incomplete to have one."""
    cards = {name: Card(name, LANES[-1], "") for name in names} | diagram.cards
    for name, card in cards.items():
        if name not in diagram.cards or not loaded.graph["nodes"][name].keys() & _KINDS:
            cards[name] = card._replace(worker="not set yet")
    return cards


def _work_of(written: Any) -> dict[str, Any]:
    node = written if isinstance(written, dict) else {}
    return {"kind": next((kind for kind in _KINDS if kind in node), "agent"), "graph": node.get("graph")}


def _wire(wire: Wire) -> dict[str, Any]:
    stretched = wire._replace(points=[(x, round(y * _STRETCH)) for x, y in wire.points])
    return wire.link._asdict() | {
        "caption": label_of(wire.link),
        "path": wire_path(stretched),
        "at": [wire.label_at[0], round(wire.label_at[1] * _STRETCH)],
    }


def _node_of(finding: Finding, loaded: Loaded, names: Collection[str]) -> str | None:
    """An id may hold dots, so the longest one that fits the dotted path counts."""
    top, *parts = finding.path.split(".")
    if top != "nodes" or finding.file != loaded.document.file:
        return None
    for end in range(len(parts), 0, -1):
        name = ".".join(parts[:end])
        if name in names:
            return name
    return None
