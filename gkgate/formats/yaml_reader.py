"""YAML text to plain values, within limits.

Built on libyaml's events because its composer recurses without bound, and because what a bare word
means is for the schema to say: `1.10` is a number under `timeout` and a name under `depend_on`.
"""

import re
from typing import Any, NamedTuple

from yaml import CBaseLoader, MarkedYAMLError
from yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
)
from yaml.reader import ReaderError

MAX_DEPTH = 64
MAX_VALUES = 1_000_000  # with aliases expanded; a 10,000-node graph has about 200,000
MAX_CHARACTERS = 32 * 1024 * 1024  # likewise

_NULLS = ("", "~", "null", "Null", "NULL")
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(_NULLS),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# No leading zeros, so that 0123 stays as written.
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_CORE_TAGS = frozenset(
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq")
)
_QUOTE_IT = "put the value in quotes if it starts with ! * & @ or `, or holds ': ' or ' #'"
_TOO_DEEP = (f"the file nests deeper than {MAX_DEPTH} levels", "flatten it")


class Bare(str):
    """An unquoted scalar that reads as null, a boolean or a number unless text is expected."""

    __slots__ = ()

    def value(self) -> bool | float | None:
        if self in _WORDS:
            return _WORDS[self]
        return int(self) if self.lstrip("+-").isdigit() else float(self)


class YamlError(Exception):
    """Text that cannot be read. Line and column count from 0."""

    def __init__(self, line: int, column: int, message: str, hint: str, rule: str = "yaml") -> None:
        super().__init__(message)
        self.line = line
        self.column = column
        self.message = message
        self.hint = hint
        self.rule = rule


def _at(event: Any, message: str, hint: str, rule: str = "yaml") -> YamlError:
    return YamlError(event.start_mark.line, event.start_mark.column, message, hint, rule)


def parse(text: str, folded: dict[str, str] | None = None) -> tuple[Any, list[YamlError]]:
    """The document's value (None if there is none), and each duplicate key.

    `folded` is filled with each text whose lines YAML has joined, mapped to the way it was written.
    """
    try:
        return _ValueReader(text, {} if folded is None else folded).document()
    except ReaderError as error:
        before = text.encode()[: error.position].decode(errors="ignore")
        line = before.count("\n")
        column = len(before.rpartition("\n")[2])
        raise YamlError(line, column, str(error.reason), "save the file as UTF-8 text") from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line, column = (mark.line, mark.column) if mark else (0, 0)
        message = str(error.problem)
        if "nesting depth" in message:  # libyaml reads ahead, so it may meet its own limit before ours
            raise YamlError(line, column, *_TOO_DEEP) from None
        if error.context and error.context_mark:
            message += f" {error.context} that starts on line {error.context_mark.line + 1}"
        raise YamlError(line, column, message, _syntax_hint(text, line)) from None


def _syntax_hint(text: str, line: int) -> str:
    if re.search(r"^<{7} ", text, re.MULTILINE):
        return "the file holds merge conflict markers; resolve the conflict"
    if text.lstrip().startswith("```"):
        return "remove the Markdown code fence around the YAML"
    if re.match(r" *\t", "".join(text.split("\n")[line : line + 1])):
        return "indent with spaces, not tabs"
    return f"check indentation and brackets, and {_QUOTE_IT}"


class _Anchored(NamedTuple):
    """A value that an alias may repeat, and what that adds to each limit."""

    value: Any
    values: int
    characters: int
    height: int


class _ValueReader:
    def __init__(self, text: str, folded: dict[str, str]) -> None:
        self._text = text
        self._folded = folded
        self._events: Any = CBaseLoader(text)
        self._next = self._events.get_event
        self._anchors: dict[str, _Anchored] = {}
        self._duplicates: list[YamlError] = []
        self._values = 0
        self._characters = 0
        self._deepest = 0

    def document(self) -> tuple[Any, list[YamlError]]:
        documents: list[Any] = []
        for event in iter(self._next, None):
            if type(event) is DocumentStartEvent:
                if documents and _is_content(self._events.peek_event()):
                    raise _at(event, "a second YAML document starts here", "keep one document in the file")
                documents.append(self._value(self._next(), 0))
        if not documents or documents[0] == "":
            return None, []
        return documents[0], self._duplicates

    def _value(self, event: Any, depth: int) -> Any:
        """The value that begins with `event`, inside `depth` collections."""
        kind = type(event)
        if kind is ScalarEvent:
            value = event.value
            self._values += 1
            self._characters += len(value)
            if event.tag:
                _check_tag(event)
            is_bare = not event.tag.endswith(":str") if event.tag else not event.style
            if is_bare and (value in _WORDS or (value[0] <= "9" and _NUMBER.fullmatch(value))):
                value = Bare(value)
            elif " " in value and event.start_mark.line != event.end_mark.line and event.style != "|":
                self._folded[value] = self._text[event.start_mark.index : event.end_mark.index]
            if event.anchor:
                self._anchors[event.anchor] = _Anchored(value, 1, len(value), 0)
        elif kind is AliasEvent:
            value = self._alias(event, depth)
        else:
            value = self._collection(event, depth)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            message = f"the file holds more than {MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise _at(event, message, "aliases count in full each time; use fewer, or split the file")
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _at(event, f"the alias *{event.anchor} has no finished anchor before it", _QUOTE_IT)
        anchored = self._anchors[event.anchor]
        self._values += anchored.values
        self._characters += anchored.characters
        self._deepest = max(self._deepest, depth + anchored.height)
        if self._deepest > MAX_DEPTH:
            raise _at(event, *_TOO_DEEP)
        return anchored.value

    def _collection(self, start: Any, depth: int) -> Any:
        if start.tag:
            _check_tag(start)
        if depth >= MAX_DEPTH:
            raise _at(start, *_TOO_DEEP)
        values_before, characters_before, deepest_before = self._values, self._characters, self._deepest
        self._values += 1
        self._deepest = depth + 1
        value = self._map(start, depth + 1) if type(start) is MappingStartEvent else self._list(depth + 1)
        if start.anchor:
            self._anchors[start.anchor] = _Anchored(
                value,
                self._values - values_before,
                self._characters - characters_before,
                self._deepest - depth,
            )
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _list(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _map(self, start: Any, depth: int) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        while type(event := self._next()) is not MappingEndEvent:
            if type(event) is ScalarEvent and not event.anchor and not event.tag:  # nearly every key
                key = event.value
                self._values += 1
                self._characters += len(key)
            else:
                key = self._value(event, depth)
                if not isinstance(key, str):
                    raise _at(event, "a key must be text", "put the value in quotes if it starts with { or [")
                key = str(key)
            if key in entries:
                hint = "keep one of the two; the later would silently replace the earlier"
                self._duplicates.append(_at(event, f"the key '{key}' appears twice", hint, "duplicate-key"))
            entries[key] = self._value(self._next(), depth)
        return _merged(entries, start) if "<<" in entries else entries


def _is_content(event: Any) -> bool:
    return type(event) is not ScalarEvent or event.value != ""


def _check_tag(event: Any) -> None:
    if event.tag not in _CORE_TAGS:
        raise _at(event, f"YAML reads {event.tag} as a tag", f'put the value in quotes: "{event.tag}"')


def _merged(mapping: dict[str, Any], event: Any) -> dict[str, Any]:
    """YAML's `<<`: the map's own keys win, then earlier sources."""
    sources = mapping.pop("<<")
    if not isinstance(sources, list):
        sources = [sources]
    for source in sources:
        if not isinstance(source, dict):
            raise _at(event, "<< merges maps only", "give it an alias of a map, or a list of them")
        mapping = mapping | {key: value for key, value in source.items() if key not in mapping}
    return mapping
