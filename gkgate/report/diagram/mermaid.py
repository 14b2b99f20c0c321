"""A diagram as a Mermaid flowchart. Mermaid places the nodes itself, starting from the layout's order."""

import re

from gkgate.evidence.verdict import Verdict
from gkgate.report.diagram.cards import diagram_of, with_verdict
from gkgate.report.diagram.elements import LIGHT, MARKS, Card, Diagram, Tone, clipped
from gkgate.report.diagram.placement import Placement, card_lines, lay_out, titles_of

MAX_SUMMARY_NODES = 60  # more cannot be read at the width of a comment
MAX_SUMMARY_CHARACTERS = 20_000

# All that Mermaid, or the Markdown and HTML in its labels, could take for syntax.
_SYNTAX = re.compile(r"[!-+/;-@\[-^`{-~]|:(?! )|(?<![^\W_])[_-]|_(?![^\W_])|\.(?!\w)")
# Mermaid looks for maths, line breaks and icons after it has decoded a label, so these must be split.
_FOUND_LATE = re.compile(r"\$(?=\$)|\\(?=n)|:(?=fa-)")


def summary_mermaid(verdict: Verdict) -> str:
    """The judged graph with its evidence, without a fence. Empty if it has no nodes, or too many to read."""
    if verdict.policy is None or not 0 < len(verdict.policy.loaded.graph["nodes"]) <= MAX_SUMMARY_NODES:
        return ""
    diagram = with_verdict(diagram_of(verdict.policy.loaded), verdict)
    text = to_mermaid(diagram, lay_out(diagram))
    if len(text) <= MAX_SUMMARY_CHARACTERS and len(diagram.drawn_links) < 500:
        return text
    return ""


def to_mermaid(diagram: Diagram, placement: Placement) -> str:
    titles = titles_of(diagram)
    ids = {name: f"n{index}" for index, name in enumerate(placement.boxes)}
    lines = [f'{ids[name]}["{_label(diagram.cards[name], titles[name])}"]' for name in ids]
    for link in diagram.drawn_links:
        label = f'|"{_escaped(clipped(link.label, 32))}"|' if link.label else ""
        lines.append(
            f"{ids[link.source]} {'-->' if link.kind == 'after' else '-.->'}{label} {ids[link.target]}"
        )
    tones = {name: _tone(diagram.cards[name]) for name in ids}
    for tone in MARKS:
        toned = [ids[name] for name in ids if tones[name] == tone]
        if toned and tone != "idle":
            lines += [
                f"classDef {tone} stroke:{LIGHT[tone]},stroke-width:2px",
                f"class {','.join(toned)} {tone}",
            ]
    return "\n  ".join(("flowchart LR", *lines)) + "\n"


def _label(card: Card, title: str) -> str:
    worker, *rest = (text for text, _ in card_lines(card))
    if card.status:
        title = f"{MARKS[card.status.tone]} {title}"
    lines = [f"{worker} · {card.tier}" if card.tier else worker, *rest]
    return "<br>".join((f"<b>{_escaped(title)}</b>", *map(_escaped, lines)))


def _tone(card: Card) -> Tone:
    """The run's word on the node, else the worst of its evidence."""
    tones = {key.status.tone for key in card.keys if key.status}
    worst_first: tuple[Tone, ...] = ("bad", "warn", "good")
    if card.status:
        return card.status.tone
    return next((tone for tone in worst_first if tone in tones), "idle")


def _escaped(text: str) -> str:
    return _SYNTAX.sub(lambda found: f"#{ord(found[0])};", _FOUND_LATE.sub("\\g<0>\u200b", text))
