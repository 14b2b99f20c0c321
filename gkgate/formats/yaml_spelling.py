"""How one value is written as YAML, to stand in a text that a person wrote."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import yaml

from gkgate.formats.yaml_reader import Bare, YamlError, parse
from gkgate.formats.yaml_writer import to_yaml

_SHORT_LIST = 70  # characters; a longer list gets a line per item
_TOKEN = re.compile(r"[ \t\n]+|[^ \t\n]+")
_MAX_TOKENS = 5000  # comparing words is quadratic at worst


class Verbatim(str):
    """YAML that is written as it stands."""


def reads_as(source: str, wanted: str, column: int = 0, in_flow: bool = False) -> bool:
    """Whether `source` means `wanted` as a value of a collection that is indented to `column`."""
    try:
        value, _ = parse(f"{{k: {source}}}" if in_flow else f"{' ' * column}k: {source}\n")
    except YamlError:
        return False
    return bool(value == {"k": wanted}) and not isinstance(value["k"], Bare)


def scalar(value: str, in_flow: bool, quote: str = "") -> str:
    """On one line, and in the `quote` that the old value had where that can hold it."""
    if isinstance(value, Bare | Verbatim):
        return value or "null"
    if value.isprintable():
        if quote == "'":
            return "'" + value.replace("'", "''") + "'"
        is_plain = quote != '"' and to_yaml(value)[0] not in "'\""  # also for readers of YAML 1.1
        if is_plain and reads_as(value, value, in_flow=in_flow):
            return value
    return yaml.safe_dump(str(value), default_style='"', allow_unicode=True, width=2**31).rstrip("\n")


def flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(flow_entry(key, each) for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    return scalar(value, in_flow=True)


def flow_entry(key: str | None, value: Any) -> str:
    if key is None:
        return flow(value)
    return f"{scalar(key, in_flow=True)}: {flow(value)}"


def block(value: Any, step: int, may_span: bool = True) -> tuple[str, list[str]]:
    """What follows the colon, and the lines below it, indented from the key's column."""
    if isinstance(value, str):
        if may_span and "\n" in value:
            head = "|" if value.endswith("\n") else "|-"
            lines = _indented(value.removesuffix("\n").split("\n"), step)
            if reads_as("\n".join([head, *lines]), value):
                return head, lines
        return scalar(value, in_flow=False), []
    are_words = isinstance(value, list) and all(isinstance(each, str) and " " not in each for each in value)
    if not value or (are_words and len(flow(value)) <= _SHORT_LIST):
        return flow(value), []
    entries = value.items() if isinstance(value, dict) else ((None, each) for each in value)
    lines = [line for key, each in entries for line in block_entry(key, each, step, may_span)]
    return "", _indented(lines, step)


def block_entry(key: str | None, value: Any, step: int, may_span: bool = True) -> list[str]:
    """A map's entry, or without `key` a list's item."""
    if key is not None:
        head, lines = block(value, step, may_span)
        return [f"{scalar(key, in_flow=False)}: {head}".rstrip(), *lines]
    head, lines = block(value, len("- "), may_span)
    if head:
        return [f"- {head}".rstrip(), *lines]
    return [f"-{lines[0][1:]}", *lines[1:]]  # the first line moves up beside the dash


def _indented(lines: list[str], step: int) -> list[str]:
    return [line and " " * step + line for line in lines]


def rewordings(source: str, old: str, new: str) -> Iterator[str]:
    """Ways to change the words of a scalar that spans lines, and keep its line breaks.

    The caller must check which of them reads back as `new`.
    """
    wrapping = re.match(r"([|>].*\n\s*)([\s\S]*)()|(['\"])([\s\S]*)(\4)|()([\s\S]*)()", source)
    indent = re.search(r"\n( *)\S", source)
    if not wrapping or not indent:
        return
    opening, inner, closing = (part for part in wrapping.groups() if part is not None)
    written, before, after = (_TOKEN.findall(each.strip(" \t\n")) for each in (inner, old, new))
    if len(written) != len(before) or len(before) + len(after) > _MAX_TOKENS:
        return
    # Outside a literal block, a single line break reads as a space.
    breaks = "" if opening.startswith("|") else "\n"

    def indented(word: str) -> str:
        return re.sub("\n+", lambda run: breaks + run[0] + indent[1], word)

    words: list[str] = []
    for change, first, last, start, end in SequenceMatcher(None, before, after, False).get_opcodes():
        if change == "equal":
            words += written[first:last]
        else:
            words += map(indented, after[start:end])
    text = "".join(words)
    if not opening.startswith(("|", ">")):
        yield opening + text + closing
        return
    yield opening + text
    for chomping in ("", "-"):  # whether the text ends with a line break
        yield re.sub(r"^(.\d?)[-+]?", rf"\g<1>{chomping}", opening) + text
