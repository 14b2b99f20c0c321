"""Where each value of a YAML text begins and ends."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import yaml

_PROPERTIES = re.compile(r"(?:[&!][^\s,\[\]{}]*(?:\s|#.*)*)*")  # an anchor or tag, and the space after it
_SPACE = re.compile(r"(?:\s|#.*)*")


@dataclass(eq=False)
class Span:
    kind: Literal["scalar", "map", "list", "alias"]
    start: int  # with its anchor and tag
    body: int  # without them
    end: int
    anchor: str | None  # for an alias, the name that it refers to
    style: str = ""  # a scalar's quote or block indicator, or "flow" for a collection in brackets
    text: str = ""
    target: "Span | None" = None
    entries: list["Entry"] = field(default_factory=list)


class Entry(NamedTuple):
    """A map's key with its value, or a list's item."""

    start: int  # of the key or the dash
    slot: int  # just after the colon or the dash
    key: Span | None
    value: Span

    @property
    def end(self) -> int:
        return max(self.slot, self.value.end)

    @property
    def name(self) -> str:
        return (self.key.target or self.key).text if self.key else ""


def spans_of(text: str) -> Span:
    """The first document. `yaml_reader.parse` must have accepted the text, which bounds its nesting."""
    events = yaml.CBaseLoader(text)
    events.get_event(), events.get_event()  # the stream and the document begin
    return _read(text, events, {})


def past_space(text: str, index: int, pattern: re.Pattern[str] = _SPACE) -> int:
    found = pattern.match(text, index)
    return found.end() if found else index


def _read(text: str, events: Any, anchors: dict[str, Span]) -> Span:
    event = events.get_event()
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return Span("alias", start, start, end, event.anchor, target=anchors[str(event.anchor)])
    body = min(past_space(text, start, _PROPERTIES), end) if event.anchor or event.tag else start
    if isinstance(event, yaml.ScalarEvent):
        end = start + len(text[start:end].rstrip())  # a block scalar takes in the blank lines after it
        span = Span("scalar", start, body, end, event.anchor, event.style or "", event.value)
    else:
        kind: Literal["map", "list"] = "map" if isinstance(event, yaml.MappingStartEvent) else "list"
        span = Span(kind, start, body, body, event.anchor, "flow" if event.flow_style else "")
        while not isinstance(events.peek_event(), yaml.CollectionEndEvent):
            span.entries.append(_entry(text, events, anchors, span))
            span.end = span.entries[-1].end
        closing = events.get_event()
        span.end = closing.end_mark.index if span.style else span.end
    if span.anchor:
        anchors[span.anchor] = span
    return span


def _entry(text: str, events: Any, anchors: dict[str, Span], parent: Span) -> Entry:
    first = _read(text, events, anchors)
    if parent.kind == "map":
        colon = past_space(text, first.end)
        slot = colon + 1 if text.startswith(":", colon) else first.end
        return Entry(first.start, slot, first, _read(text, events, anchors))
    if parent.style:
        return Entry(first.start, first.start, None, first)
    dash = past_space(text, parent.end)
    return Entry(dash, dash + 1, None, first)
