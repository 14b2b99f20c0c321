"""A diagram as one HTML file with pan, zoom and search, which loads nothing from anywhere."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

from gkgate.report.diagram import svg
from gkgate.report.diagram.elements import (
    DARK,
    LIGHT,
    MARKS,
    SIGNATURE,
    Badge,
    Card,
    CardKey,
    Diagram,
    visible,
)
from gkgate.report.diagram.placement import Placement
from gkgate.report.terminal import printable


def to_page(diagram: Diagram, placement: Placement) -> str:
    themes = f"{_variables(LIGHT)}@media (prefers-color-scheme:dark){{{_variables(DARK)}}}"
    style = themes + svg.style() + _asset("page.css")
    script = _asset("page.js")
    return Template(_asset("page.html")).substitute(
        signature=SIGNATURE,
        policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}",
        name=_text(diagram.name),
        subtitle=svg.subtitle(diagram, placement),
        badges=_badge(diagram.run, "run: ") + _badge(diagram.verdict),
        width=placement.width,
        height=placement.height,
        drawing=svg.drawing(diagram, placement),
        overview=_overview(diagram),
        details="\n".join(_details(diagram, placement)),
        style=style,
        script=script,
    )


def _overview(diagram: Diagram) -> str:
    keys = "".join(map(_key, diagram.required)) or "<p>None.</p>"
    run = ""
    if diagram.run:
        run = f"<h3>Run</h3><p><code>{_text(diagram.run.detail)}</code></p>"
    return f"<h3>Required evidence</h3>{keys}{run}"


def _details(diagram: Diagram, placement: Placement) -> Iterator[str]:
    """A section per card, in the order of the drawing."""
    number = {name: index for index, name in enumerate(placement.boxes)}
    before: dict[str, list[str]] = defaultdict(list)
    after: dict[str, list[str]] = defaultdict(list)
    for link in diagram.drawn_links:
        label = f" <small>{_text(link.label)}</small>" if link.label else ""
        for jumps, other in ((before[link.target], link.source), (after[link.source], link.target)):
            jumps.append(f'<button data-go="{number[other]}">{_text(other)}{label}</button>')
    for name, box in placement.boxes.items():
        yield _section(diagram.cards[name], box.wave, "".join(before[name]), "".join(after[name]))


def _section(card: Card, wave: int, before: str, after: str) -> str:
    facts = " · ".join(map(_text, filter(None, (card.worker, card.tier, f"wave {wave}", *card.notes))))
    parts = {
        "Objective": _paragraph(card.objective),
        "Outcome": _paragraph(card.status.detail if card.status else ""),
        "Evidence": "".join(map(_key, card.keys)),
        "Follows": before and f"<nav>{before}</nav>",
        "Leads to": after and f"<nav>{after}</nav>",
    }
    body = "".join(f"<h3>{title}</h3>{part}" for title, part in parts.items() if part)
    heading = f'<h2>{_text(card.id)}</h2>{_badge(card.status)}<p class="soft">{facts}</p>'
    return f"<section hidden>{heading}{body}</section>"


def _key(key: CardKey) -> str:
    why = ""
    if key.status and key.status.detail:
        why = f'<p class="soft">{_text(key.status.detail)}</p>'
    return f'<div class="row"><code>{key.mark} {_text(key.name)}</code>{_badge(key.status)}</div>{why}'


def _badge(status: Badge | None, prefix: str = "") -> str:
    if status is None:
        return ""
    return f'<span class="badge {status.tone}">{MARKS[status.tone]} {prefix}{_text(status.word)}</span>'


def _paragraph(text: str) -> str:
    if text.strip():
        return f'<p class="prose">{escape(printable(text.strip(), keep_lines=True))}</p>'
    return ""


def _text(text: str) -> str:
    return escape(visible(text))


def _variables(colours: dict[str, str]) -> str:
    return ":root{" + "".join(f"--{name}:{colour};" for name, colour in colours.items()) + "}"


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
