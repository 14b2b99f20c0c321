"""Where each key and value stands in a YAML text."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import yaml

from gkgate.formats.findings import KeyPath

_PROPERTIES = re.compile(r"(?:[&!][^\s,\[\]{}]*(?:\s|#.*)*)*")  # an anchor or tag, and the space after it
_SPACE = re.compile(r"(?:\s|#.*)*")


@dataclass(eq=False)
class YamlSpan:
    kind: Literal["scalar", "map", "list", "alias"]
    start: int  # with its anchor and tag
    body: int  # without them
    end: int
    anchor: str | None  # for an alias, the name that it refers to
    style: str = ""  # a scalar's quote or block indicator, or "flow" for a collection in brackets
    text: str = ""
    target: "YamlSpan | None" = None
    entries: list["Member"] = field(default_factory=list)


class Member(NamedTuple):
    """A map's key with its value, or a list's item."""

    start: int  # of the key or the dash
    value_from: int  # just after the colon or the dash
    key: YamlSpan | None
    value: YamlSpan

    @property
    def end(self) -> int:
        return max(self.value_from, self.value.end)

    @property
    def name(self) -> str:
        return (self.key.target or self.key).text if self.key else ""


def spans_of(text: str) -> YamlSpan:
    """The first document. `yaml_reader.parse` must have accepted the text, which bounds its nesting."""
    events = yaml.CBaseLoader(text)
    events.get_event()  # the stream begins
    events.get_event()  # the document begins
    return _read(text, events, {})


def merge_targets(source: YamlSpan) -> list[YamlSpan]:
    """The maps that a `<<` brings in, the strongest first."""
    if source.kind == "list":
        sources = [each.value for each in source.entries]
    else:
        sources = [source]
    return [each.target or each for each in sources]


def key_at(span: YamlSpan, path: KeyPath) -> YamlSpan | None:
    """The last key of `path`, unless the way to it leads through an alias or `<<`."""
    for index, entry in enumerate(span.entries):
        if (entry.name if entry.key else index) == path[0]:
            return key_at(entry.value, path[1:]) if path[1:] else entry.key
    return None


def past_space(text: str, index: int, pattern: re.Pattern[str] = _SPACE) -> int:
    found = pattern.match(text, index)
    return found.end() if found else index


def _read(text: str, events: Any, anchors: dict[str, YamlSpan]) -> YamlSpan:
    event = events.get_event()
    start = event.start_mark.index
    end = event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return YamlSpan("alias", start, start, end, event.anchor, target=anchors[str(event.anchor)])
    body = start
    if event.anchor or event.tag:
        body = min(past_space(text, start, _PROPERTIES), end)
    if isinstance(event, yaml.ScalarEvent):
        end = start + len(text[start:end].rstrip())  # a block scalar takes in the blank lines after it
        span = YamlSpan("scalar", start, body, end, event.anchor, event.style or "", event.value)
    else:
        kind: Literal["map", "list"] = "map" if isinstance(event, yaml.MappingStartEvent) else "list"
        span = YamlSpan(kind, start, body, body, event.anchor, "flow" if event.flow_style else "")
        while not isinstance(events.peek_event(), yaml.CollectionEndEvent):
            span.entries.append(_entry(text, events, anchors, span))
            span.end = span.entries[-1].end
        closing = events.get_event()
        if span.style == "flow":
            span.end = closing.end_mark.index
    if span.anchor:
        anchors[span.anchor] = span
    return span


def _entry(text: str, events: Any, anchors: dict[str, YamlSpan], parent: YamlSpan) -> Member:
    first = _read(text, events, anchors)
    if parent.kind == "map":
        colon = past_space(text, first.end)
        value_from = colon + 1 if text.startswith(":", colon) else first.end
        return Member(first.start, value_from, first, _read(text, events, anchors))
    if parent.style:
        return Member(first.start, first.start, None, first)
    dash = past_space(text, parent.end)
    return Member(dash, dash + 1, None, first)
