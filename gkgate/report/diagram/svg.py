"""A diagram as SVG that follows the reader's light or dark setting."""

from collections.abc import Iterator
from html import escape
from itertools import pairwise

from gkgate.base.errors import counted
from gkgate.report.diagram.elements import (
    DARK,
    LIGHT,
    LINK_COLOURS,
    MARKS,
    SIGNATURE,
    Card,
    Diagram,
    clipped,
    visible,
)
from gkgate.report.diagram.placement import (
    LINE,
    PADDING,
    Box,
    Placement,
    Wire,
    card_lines,
    label_of,
    label_width,
    titles_of,
)
from gkgate.report.terminal import width

_HEADING = 52
_SHAPES = """\
text{font:12px ui-monospace,SFMono-Regular,Menlo,Consolas,"DejaVu Sans Mono",monospace;white-space:pre}
text.id,text.mark{font-weight:700}
text.axis,text.name{font-family:system-ui,-apple-system,"Segoe UI",sans-serif}
text.name{font-size:16px;font-weight:600}
text.middle{text-anchor:middle}text.mark{text-anchor:end}
.wire{fill:none;stroke-width:1.4}.wire.route,.wire.loop{stroke-dasharray:5 4}
.card.good>rect,.card.bad>rect,.card.busy>rect,.card.warn>rect{stroke-width:1.8}
"""


def _colours(colour: dict[str, str]) -> str:
    # Spelt out per theme, since image viewers and converters often lack CSS variables.
    rules = [
        f".page,.label rect{{fill:{colour['page']}}}.band{{fill:{colour['band']}}}",
        f".card>rect{{fill:{colour['card']};stroke:{colour['edge']}}}.label rect{{stroke:{colour['edge']}}}",
        f"text{{fill:{colour['ink']}}}text.plain,text.axis,text.key{{fill:{colour['soft']}}}",
        f"text.note{{fill:{colour['loop']}}}",
    ]
    for kind, name in LINK_COLOURS.items():
        rules.append(
            f".wire.{kind}{{stroke:{colour[name]}}}.tip.{kind},.label.{kind} text{{fill:{colour[name]}}}"
        )
    for tone in MARKS:
        rules.append(f"text.{tone},tspan.{tone}{{fill:{colour[tone]}}}")
        if tone != "idle":
            rules.append(f".card.{tone}>rect{{stroke:{colour[tone]}}}")
    return "".join(rules)


def style() -> str:
    return f"{_SHAPES}{_colours(LIGHT)}\n@media (prefers-color-scheme:dark){{{_colours(DARK)}}}\n"


def subtitle(diagram: Diagram, placement: Placement) -> str:
    sizes = (counted(len(diagram.cards), "node"), counted(len(placement.waves), "wave"))
    return " · ".join((diagram.topology, *sizes))


def to_svg(diagram: Diagram, placement: Placement) -> str:
    facts = [(subtitle(diagram, placement), "idle")]
    if diagram.run:
        facts.append((f" · run: {visible(diagram.run.word)}", diagram.run.tone))
    if diagram.verdict:
        facts.append((f" · {diagram.verdict.word}", diagram.verdict.tone))
    name = clipped(diagram.name, 60)
    wide = max(placement.width, 32 + 7 * sum(len(text) for text, _ in facts), 32 + 10 * width(name))
    high = placement.height + _HEADING
    spans = "".join(f'<tspan class="{tone}">{escape(text)}</tspan>' for text, tone in facts)
    return f"""\
<svg xmlns="http://www.w3.org/2000/svg" width="{wide}" height="{high}" viewBox="0 0 {wide} {high}">
<!-- {SIGNATURE} -->
<title>{escape(name)}</title>
<style>{style()}</style>
<rect class="page" width="{wide}" height="{high}"/>
<text class="name" x="16" y="26">{escape(name)}</text>
<text class="axis" x="16" y="44">{spans}</text>
<g transform="translate(0 {_HEADING})">
{drawing(diagram, placement._replace(width=wide))}
</g>
</svg>
"""


def drawing(diagram: Diagram, placement: Placement) -> str:
    """The elements alone. Cards and wires name each other by the card's place in `placement.boxes`."""
    number = {name: index for index, name in enumerate(placement.boxes)}
    ends = [f'data-from="{number[w.link.source]}" data-to="{number[w.link.target]}"' for w in placement.wires]
    titles = titles_of(diagram)
    wires = list(zip(placement.wires, ends, strict=True))
    return "\n".join(
        (
            *_frame(placement),
            *(_wire(wire, between) for wire, between in wires),
            *(_label(wire, between) for wire, between in wires if wire.link.label),
            *(_card(diagram.cards[name], titles[name], box) for name, box in placement.boxes.items()),
        )
    )


def wire_path(wire: Wire) -> str:
    """SVG path data: a curve across each gap, and a straight line past each column."""
    steps = ["M{} {}".format(*wire.points[0])]
    for (x0, y0), (x1, y1) in pairwise(wire.points):
        middle = (x0 + x1) // 2
        steps.append(f"H{x1}" if y0 == y1 else f"C{middle} {y0} {middle} {y1} {x1} {y1}")
    return "".join(steps)


def _frame(placement: Placement) -> Iterator[str]:
    for kind in LINK_COLOURS:
        yield (
            f'<marker id="tip-{kind}" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" '
            f'markerUnits="userSpaceOnUse" orient="auto">'
            f'<path class="tip {kind}" d="M0 .5 8 4 0 7.5z"/></marker>'
        )
    for lane in placement.lanes:
        size = f'width="{placement.width - 16}" height="{lane.height - 4}"'
        yield f'<rect class="band" x="8" y="{lane.y}" {size} rx="8"/>'
        yield f'<text class="axis" x="18" y="{lane.y + 20}">{lane.name}</text>'
    for wave, x in enumerate(placement.waves):
        yield f'<text class="axis middle" x="{x}" y="19">wave {wave}</text>'


def _wire(wire: Wire, between: str) -> str:
    kind = wire.link.kind
    return f'<path class="wire {kind}" {between} d="{wire_path(wire)}" marker-end="url(#tip-{kind})"/>'


def _label(wire: Wire, between: str) -> str:
    text = label_of(wire.link)
    (x, y) = wire.label_at
    half = label_width(wire.link) // 2
    return (
        f'<g class="label {wire.link.kind}" {between}><title>{escape(visible(wire.link.label))}</title>'
        f'<rect x="{x - half}" y="{y - 9}" width="{2 * half}" height="18" rx="9"/>'
        f'<text class="middle" x="{x}" y="{y + 4}">{escape(text)}</text></g>'
    )


def _card(card: Card, title: str, box: Box) -> str:
    tone = card.status.tone if card.status else ""
    parts = [
        f'<g class="card {tone}" transform="translate({box.x} {box.y})">',
        f"<title>{escape(visible(card.id))}</title>",
        f'<rect width="{box.width}" height="{box.height}" rx="8"/>',
        f'<text class="id" x="{PADDING}" y="21">{escape(title)}</text>',
    ]
    if card.status:
        parts.append(
            f'<text class="mark {tone}" x="{box.width - 10}" y="21">{MARKS[card.status.tone]}</text>'
        )
    for row, (text, kind) in enumerate(card_lines(card), 1):
        parts.append(f'<text class="{kind}" x="{PADDING}" y="{21 + row * LINE}">{escape(text)}</text>')
    return "".join(parts) + "</g>"
