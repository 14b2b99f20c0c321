"""A diagram for the terminal: a line per node, joined on the left as in `git log --graph`.

Waves run down the page, because boxes side by side outgrow a terminal at five waves.
"""

from collections import defaultdict
from collections.abc import Iterator

import click

from gkgate.report.diagram.elements import MARKS, Badge, Card, CardKey, Diagram, Link, clipped, visible
from gkgate.report.diagram.placement import Placement
from gkgate.report.diagram.svg import subtitle
from gkgate.report.terminal import table

_COLOURS = {"good": "green", "bad": "red", "busy": "blue", "warn": "yellow", "idle": None}
_MAX_RAILS = 24  # past this, lines are harder to follow than names


def to_text(diagram: Diagram, placement: Placement) -> str:
    order = list(placement.boxes)
    before: dict[str, list[str]] = defaultdict(list)
    leaving: dict[str, list[Link]] = defaultdict(list)
    for link in diagram.drawn_links:
        leaving[link.source].append(link)
        if placement.boxes[link.source].wave < placement.boxes[link.target].wave:
            before[link.target].append(link.source)
    rails = _rails(order, before)

    rows = []
    last_wave = -1
    for index, name in enumerate(order):
        card = diagram.cards[name]
        wave = placement.boxes[name].wave
        remarks = list(_remarks(card, leaving[name], placement))
        if not rails and before[name]:
            remarks.append(f"after {', '.join(map(visible, before[name]))}")
        rows.append(
            [
                click.style(f"wave {wave}", dim=True) if wave != last_wave else "",
                rails[index] if rails else "",
                click.style(clipped(name, 60), bold=True),
                clipped(card.worker, 32),
                card.tier,
                _status(card.status),
                "; ".join(remarks),
            ]
        )
        last_wave = wave
    filled = [column for column in zip(*rows, strict=True) if any(column)]
    heading = f"{click.style(visible(diagram.name), bold=True)} · {subtitle(diagram, placement)}"
    parts = (heading, "\n".join(table(list(zip(*filled, strict=True)))), "\n".join(_footer(diagram)))
    return "\n\n".join(part for part in parts if part)


def _rails(order: list[str], before: dict[str, list[str]]) -> list[str]:
    """Each node's line, left of its name; nothing if that would be too wide.

    A rail runs down from a node to the last node that follows it, and each follower joins it from the side.
    """
    last_follower = {source: name for name in order for source in before[name]}
    owners: list[str | None] = []
    lines = []
    own = -1
    for name in order:
        sources = set(before[name])
        joined = [at for at, owner in enumerate(owners) if owner in sources]
        ending = [at for at in joined if last_follower[str(owners[at])] == name]
        # A dot right below another reads as following it, so an unrelated node steps aside.
        free = [at for at, owner in enumerate([*owners, None, None]) if owner is None and at != own]
        near = joined[-1] if joined else 0
        if ending:
            own = ending[0]
        else:
            own = min(free, key=lambda at: (abs(at - near), -at))
        if own >= _MAX_RAILS:
            return []
        owners += [None] * (own + 1 - len(owners))
        lines.append(_rail_line(owners, own, joined, ending))
        for at in ending:
            owners[at] = None
        owners[own] = name if name in last_follower else None
    return lines


def _rail_line(owners: list[str | None], own: int, joined: list[int], ending: list[int]) -> str:
    """One row: the node's dot on rail `own`, and a bar from it to each rail in `joined`."""
    low = min([own, *joined])
    high = max([own, *joined])
    line = ""
    for at, owner in enumerate(owners):
        if at == own:
            line += "●"
        elif at in joined:
            left, middle, right = "└┴┘" if at in ending else "├┼┤"
            line += {low: left, high: right}.get(at, middle)
        elif owner:
            line += "│"
        elif low < at < high:
            line += "─"
        else:
            line += " "
        line += "─" if low <= at < high else " "
    return line.rstrip()


def _remarks(card: Card, leaving: list[Link], placement: Placement) -> Iterator[str]:
    yield from map(visible, card.notes)
    for link in leaving:
        if link.label:
            if placement.boxes[link.target].wave > placement.boxes[card.id].wave:
                arrow = "→"
            else:
                arrow = "↺"
            yield f"{visible(link.label)} {arrow} {visible(link.target)}"
    if card.keys:
        yield " ".join(f"{key.mark} {visible(key.name)}" for key in card.keys)


def _status(status: Badge | None) -> str:
    if not status:
        return ""
    return click.style(f"{MARKS[status.tone]} {clipped(status.word, 32)}", fg=_COLOURS[status.tone])


def _footer(diagram: Diagram) -> Iterator[str]:
    yield from table([_key_row(key) for key in diagram.required])
    if diagram.run:
        yield f"run {visible(diagram.run.detail)}: {_status(diagram.run)}"
    if diagram.verdict:
        yield f"gate: {click.style(diagram.verdict.word, fg=_COLOURS[diagram.verdict.tone], bold=True)}"


def _key_row(key: CardKey) -> list[str]:
    return [f"◆ {visible(key.name)}", _status(key.status) or "required"]
