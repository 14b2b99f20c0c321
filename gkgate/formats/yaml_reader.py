"""YAML text to plain values, within limits.

Built on libyaml's events because its composer recurses without bound, and because what a bare word
means is for the schema to say: `1.10` is a number under `timeout` and a name under `depend_on`.
"""

import re
from typing import Any

from yaml import CBaseLoader, MarkedYAMLError
from yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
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
_NO_KEY = object()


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
        self.line, self.column, self.message, self.hint, self.rule = line, column, message, hint, rule


def _at(event: Any, message: str, hint: str, rule: str = "yaml") -> YamlError:
    return YamlError(event.start_mark.line, event.start_mark.column, message, hint, rule)


def parse(text: str) -> tuple[Any, list[YamlError]]:
    """The document's value (None if there is none), and each duplicate key."""
    try:
        return _build(CBaseLoader(text))
    except ReaderError as error:
        before = text.encode()[: error.position].decode(errors="ignore")
        line, column = before.count("\n"), len(before.rpartition("\n")[2])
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
    if re.match(r" *\t", "".join(text.split("\n")[line : line + 1])):
        return "indent with spaces, not tabs"
    return f"check indentation and brackets, and {_QUOTE_IT}"


def _build(events: Any) -> tuple[Any, list[YamlError]]:
    documents: list[Any] = []
    duplicates: list[YamlError] = []
    anchors: dict[str, tuple[Any, int, int, int]] = {}  # value, and its values, characters and height
    parents: list[tuple[Any, Any, Any, int, int, int]] = []
    holder: Any = documents
    key: Any = _NO_KEY
    values = characters = deepest = 0
    value: Any
    for event in iter(events.get_event, None):
        kind = type(event)
        if kind is ScalarEvent:
            value = event.value
            values += 1
            characters += len(value)
            if event.tag:
                _check_tag(event)
            is_bare = not event.tag.endswith(":str") if event.tag else not event.style
            if is_bare and (value in _WORDS or (value[0] <= "9" and _NUMBER.fullmatch(value))):
                value = Bare(value)
            if event.anchor:
                anchors[event.anchor] = (value, 1, len(value), 0)
        elif kind is MappingStartEvent or kind is SequenceStartEvent:
            if event.tag:
                _check_tag(event)
            parents.append((holder, key, event, values, characters, deepest))
            holder, key, deepest = {} if kind is MappingStartEvent else [], _NO_KEY, len(parents)
            values += 1
            _check_depth(event, deepest)
            continue
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            value = holder
            holder, key, event, values_before, characters_before, deepest_before = parents.pop()
            if kind is MappingEndEvent and "<<" in value:
                value = _merged(value, event)
            if event.anchor:
                size = (values - values_before, characters - characters_before, deepest - len(parents))
                anchors[event.anchor] = (value, *size)
            deepest = max(deepest, deepest_before)
        elif kind is AliasEvent:
            if event.anchor not in anchors:
                raise _at(event, f"the alias *{event.anchor} has no finished anchor before it", _QUOTE_IT)
            value, more_values, more_characters, height = anchors[event.anchor]
            values += more_values
            characters += more_characters
            deepest = max(deepest, len(parents) + height)
            _check_depth(event, deepest)
        else:
            if kind is DocumentStartEvent and documents and _is_content(events.peek_event()):
                raise _at(event, "a second YAML document starts here", "keep one document in the file")
            continue

        if values > MAX_VALUES or characters > MAX_CHARACTERS:
            message = f"the file holds more than {MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise _at(event, message, "aliases count in full each time; use fewer, or split the file")
        if type(holder) is list:
            holder.append(value)
        elif key is not _NO_KEY:
            holder[key], key = value, _NO_KEY
        elif isinstance(value, str):
            key = str(value)
            if key in holder:
                hint = "keep one of the two; the later would silently replace the earlier"
                duplicates.append(_at(event, f"the key '{key}' appears twice", hint, "duplicate-key"))
        else:
            raise _at(event, "a key must be text", "put the value in quotes if it starts with { or [")
    return (documents[0] if documents and documents[0] != "" else None), duplicates


def _is_content(event: Any) -> bool:
    return type(event) is not ScalarEvent or event.value != ""


def _check_tag(event: Any) -> None:
    if event.tag not in _CORE_TAGS:
        raise _at(event, f"YAML reads {event.tag} as a tag", f'put the value in quotes: "{event.tag}"')


def _check_depth(event: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _at(event, *_TOO_DEEP)


def _merged(mapping: dict[str, Any], event: Any) -> dict[str, Any]:
    """YAML's `<<`: the map's own keys win, then earlier sources."""
    sources = mapping.pop("<<")
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise _at(event, "<< merges maps only", "give it an alias of a map, or a list of them")
        mapping = mapping | {key: value for key, value in source.items() if key not in mapping}
    return mapping
