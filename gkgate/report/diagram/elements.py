"""What a diagram is made of, and its colours, whatever it is drawn with."""

import re
from collections.abc import Iterable
from os.path import commonprefix
from typing import Literal, NamedTuple

from gkgate.report.terminal import printable, width

# Top to bottom. `default` holds agents that keep their own model, `no model` commands and nested graphs.
LANES = ("fable", "opus", "sonnet", "haiku", "default", "no model")

SIGNATURE = "Drawn by gk"  # near the top of each file that gk may draw over

CHARACTER = 7.3  # the width of one in pixels, in the monospace font of cards and labels

Tone = Literal["good", "bad", "busy", "warn", "idle"]
MARKS: dict[Tone, str] = {"good": "✓", "bad": "✗", "busy": "▶", "warn": "!", "idle": "○"}


class Badge(NamedTuple):
    word: str
    tone: Tone
    detail: str = ""


class CardKey(NamedTuple):
    """An evidence key. It has no status where the gate was not asked."""

    name: str
    required: bool
    status: Badge | None = None

    @property
    def mark(self) -> str:
        return "◆" if self.required else "◇"

    @property
    def caption(self) -> str:
        return f"{self.mark} {self.name}" + (f": {self.status.word}" if self.status else "")


class Card(NamedTuple):
    id: str
    lane: str
    worker: str  # the agent, command or graph file
    objective: str = ""
    notes: tuple[str, ...] = ()  # a few words each, such as "loop ≤3"
    keys: tuple[CardKey, ...] = ()
    status: Badge | None = None

    @property
    def tier(self) -> str:
        return "" if self.lane in LANES[-2:] else self.lane


class Link(NamedTuple):
    """An `unseen` link only puts its target further right. It stands for a route that any node can take."""

    source: str
    target: str
    kind: Literal["after", "route", "loop", "unseen"] = "after"
    label: str = ""


class Diagram(NamedTuple):
    name: str
    topology: str
    cards: dict[str, Card]
    links: list[Link]
    required: tuple[CardKey, ...] = ()
    run: Badge | None = None  # its detail is the run's id
    verdict: Badge | None = None

    @property
    def drawn_links(self) -> list[Link]:
        return [link for link in self.links if link.kind != "unseen"]


def visible(text: str) -> str:
    """One line that XML and terminals can both hold."""
    return printable(re.sub(r"[\s\ufffe\uffff]+", " ", text).strip())


def clipped(text: str, columns: int) -> str:
    """`visible(text)`, cut in the middle if need be: long ids tend to differ at their ends."""
    text = visible(text)
    if width(text) <= columns:
        return text
    head, tail = text[: columns * 2 // 3], text[-(columns // 3) :]
    while width(head + tail) >= columns:
        if len(head) > 2 * len(tail):
            head, tail = (head[:-1], tail)
        else:
            head, tail = (head, tail[1:])
    return f"{head}…{tail}"


def short_names(names: Iterable[str], columns: int) -> dict[str, str]:
    """Each name `clipped`. Those that would then look alike start at the word in which they differ."""
    short = {name: clipped(name, columns) for name in names}
    for _ in range(3):  # names that still look alike differ further on
        alike: dict[str, list[str]] = {}
        for name, text in short.items():
            alike.setdefault(text, []).append(name)
        for group in (group for group in alike.values() if len(group) > 1):
            shared = commonprefix(group)  # noqa: RUF071 - these are names, not paths
            start = len(re.sub(r"[^\W_]{1,4}$", "", shared))
            short.update((name, clipped(f"…{name[start:]}", columns)) for name in group if start)
    return short


# Colours, by what they mean. A tone is always shown with a word or a mark too.
LIGHT = {
    "page": "#ffffff",
    "band": "#f5f6f8",
    "card": "#ffffff",
    "edge": "#cfd4dc",
    "line": "#8a93a1",
    "ink": "#1c2128",
    "soft": "#59636e",
    "route": "#8250df",
    "loop": "#b45309",
    "good": "#1a7f37",
    "bad": "#cf222e",
    "busy": "#0969da",
    "warn": "#9a6700",
    "idle": "#59636e",
}
DARK = {
    "page": "#0f1318",
    "band": "#161b22",
    "card": "#1e252e",
    "edge": "#3b4450",
    "line": "#768191",
    "ink": "#e8edf3",
    "soft": "#9ea9b6",
    "route": "#bc8cff",
    "loop": "#f0a45d",
    "good": "#4ac26b",
    "bad": "#ff7b72",
    "busy": "#58a6ff",
    "warn": "#e3b341",
    "idle": "#9ea9b6",
}
LINK_COLOURS = {"after": "line", "route": "route", "loop": "loop"}
