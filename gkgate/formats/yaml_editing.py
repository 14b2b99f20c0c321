"""Making a YAML text hold another value with the fewest changes, so that comments and layout stay."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

import yaml

from gkgate.base.errors import GkError
from gkgate.formats.findings import KeyPath
from gkgate.formats.yaml_reader import Bare, YamlError, parse
from gkgate.formats.yaml_writer import to_yaml

ABSENT: Any = object()

_PROPERTIES = re.compile(r"(?:[&!][^\s,\[\]{}]*(?:\s|#.*)*)*")  # an anchor or tag, and the space after it
_SPACE = re.compile(r"(?:\s|#.*)*")

_BOM = "\ufeff"
_LINE_BREAK = re.compile(r"\r\n?|\n")

NewMembers = list[tuple[str | None, Any]]  # keys with their values; a list's items have no key

_LINE_END = re.compile(r".*")
_BLANK_LINE = re.compile(r"\n[ \t]*(?=\n)")
_COMMA = re.compile(r"(?:[ \t]*,)?[ \t]*")

_SHORT_LIST = 70  # characters; a longer list gets a line per item
_TOKEN = re.compile(r"[ \t\n]+|[^ \t\n]+")
_MAX_TOKENS = 5000  # comparing words is quadratic at worst


def as_parsed(value: Any) -> Any:
    """A copy in which nothing is shared, and JSON's numbers, booleans and null are bare words."""
    if isinstance(value, dict):
        return {key: as_parsed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [as_parsed(each) for each in value]
    return value if isinstance(value, str) else Bare(json.dumps(value))


def differences(written: Any, wanted: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    """A bare `1` serves where the text "1" is wanted, since the schema decides; not the other way round."""
    if isinstance(written, dict) and isinstance(wanted, dict):
        for key in written | wanted:
            yield from differences(written.get(key, ABSENT), wanted.get(key, ABSENT), (*path, key))
    elif isinstance(written, list) and isinstance(wanted, list) and len(written) == len(wanted):
        for index, pair in enumerate(zip(written, wanted, strict=True)):
            yield from differences(*pair, (*path, index))
    elif written != wanted or (isinstance(wanted, Bare) and not isinstance(written, Bare)):
        yield path


def same(written: Any, wanted: Any) -> bool:
    return next(differences(written, wanted), None) is None


def merged(base: Any, ours: Any, theirs: Any, lost: list[tuple[KeyPath, Any]], path: KeyPath = ()) -> Any:
    """Both sides' changes to `base`. Where they clash `theirs` wins, and ours is added to `lost`."""
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    if isinstance(ours, dict) and isinstance(theirs, dict):
        base = base if isinstance(base, dict) else {}
        values = {
            key: merged(
                base.get(key, ABSENT), ours.get(key, ABSENT), theirs.get(key, ABSENT), lost, (*path, key)
            )
            for key in theirs | ours
        }
        return {key: value for key, value in values.items() if value is not ABSENT}
    lost.append((path, ours))
    return theirs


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
    events.get_event(), events.get_event()  # the stream and the document begin
    return _read(text, events, {})


def shared_values(text: str) -> list[tuple[KeyPath, KeyPath]]:
    """Each path whose value comes from an alias or `<<`, with the path that it comes from, in file order."""
    anchors: dict[YamlSpan, tuple[KeyPath, Any]] = {}
    pairs: list[tuple[KeyPath, KeyPath]] = []

    def visit(span: YamlSpan, path: KeyPath, value: Any) -> None:
        if span.target in anchors:
            pairs.append((path, anchors[span.target][0]))
        taken = {entry.name for entry in span.entries}
        for index, entry in enumerate(span.entries):
            if entry.name != "<<":
                step = entry.name if entry.key else index
                visit(entry.value, (*path, step), value[step])
                continue
            for source, shared in (anchors[each] for each in _merge_targets(entry.value) if each in anchors):
                pairs.extend(((*path, key), (*source, key)) for key in shared if key not in taken)
                taken.update(shared)
        if span.anchor and not span.target:
            anchors[span] = (path, value)

    if "*" in text and (top := value_of(text)):
        visit(spans_of(text.removeprefix(_BOM)), (), top)
    return pairs


def _merge_targets(source: YamlSpan) -> list[YamlSpan]:
    """The maps that a `<<` brings in, the strongest first."""
    sources = [each.value for each in source.entries] if source.kind == "list" else [source]
    return [each.target or each for each in sources]


def _key_at(span: YamlSpan, path: KeyPath) -> YamlSpan | None:
    """The last key of `path`, unless the way to it leads through an alias or `<<`."""
    for index, entry in enumerate(span.entries):
        if (entry.name if entry.key else index) == path[0]:
            return _key_at(entry.value, path[1:]) if path[1:] else entry.key
    return None


def past_space(text: str, index: int, pattern: re.Pattern[str] = _SPACE) -> int:
    found = pattern.match(text, index)
    return found.end() if found else index


def _read(text: str, events: Any, anchors: dict[str, YamlSpan]) -> YamlSpan:
    event = events.get_event()
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return YamlSpan("alias", start, start, end, event.anchor, target=anchors[str(event.anchor)])
    body = min(past_space(text, start, _PROPERTIES), end) if event.anchor or event.tag else start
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
        span.end = closing.end_mark.index if span.style else span.end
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
    return flow(value) if key is None else f"{scalar(key, in_flow=True)}: {flow(value)}"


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
    head, lines = block(value, 2 if key is None else step, may_span)
    if key is None and not head:
        return [f"-{lines[0][1:]}", *lines[1:]]
    return [f"{'-' if key is None else f'{scalar(key, in_flow=False)}:'} {head}".rstrip(), *lines]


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
        words += written[first:last] if change == "equal" else map(indented, after[start:end])
    text = "".join(words)
    if not opening.startswith(("|", ">")):
        yield opening + text + closing
        return
    yield opening + text
    for chomping in ("", "-"):  # whether the text ends with a line break
        yield re.sub(r"^(.\d?)[-+]?", rf"\g<1>{chomping}", opening) + text


class Splicer:
    """Collects changes to a text, and makes them all at once.

    A line is cut or added together with the `\\n` before it, so the text must begin with one.
    """

    def __init__(self, text: str, step: int) -> None:
        self.text, self.step = text, step
        self._splices: list[tuple[int, int, str]] = []

    def result(self) -> str:
        parts, done = [], 0
        for start, end, text in sorted(self._splices, key=lambda splice: splice[:2]):
            parts += [self.text[done:start], text]
            done = max(done, end)
        return "".join([*parts, self.text[done:]])

    def splice(self, start: int, end: int, text: str = "") -> None:
        self._splices.append((start, end, text))

    def column(self, index: int) -> int:
        return index - self._break_before(index) - 1

    def replace(self, entry: Member, value: Any, in_flow: bool) -> None:
        """Write an entry's value anew. Its anchor stays, and so does a comment on the key's line."""
        old = entry.value
        head, lines = self._spelling(entry, value, in_flow)
        if old.anchor and old.kind != "alias":
            head = f"&{old.anchor} {head}".rstrip()
        key_line_end, last_line_end = self._line_end(entry.value_from), self._line_end(entry.end)
        below = self._lines(lines, self.column(entry.start))
        if not in_flow and (old.body > key_line_end or old.style in ("|", ">")):
            header = re.split(r"[ \t]+#", self.text[entry.value_from : key_line_end])[0]
            self.splice(entry.value_from, entry.value_from + len(header), head and f" {head}")
            self.splice(key_line_end, last_line_end, below)
            return
        if head and old.start < old.end:
            self.splice(old.start, old.end, head)
        else:
            colon = ":" if entry.key and entry.value_from == entry.key.end else ""
            self.splice(entry.value_from, entry.end, colon + (head and f" {head}"))
        self.splice(last_line_end, last_line_end, below)

    def _spelling(self, entry: Member, value: Any, in_flow: bool) -> tuple[str, list[str]]:
        """What follows the colon and the lines below it, in the old value's style where that can be."""
        old = entry.value
        stays_in_flow = in_flow or (old.style == "flow" and old.entries)
        if isinstance(value, str):
            if stays_in_flow or "\n" not in value:
                quote = old.style if old.text else ""  # empty text needs quotes, so they show no preference
                return scalar(value, in_flow, quote), []
        elif stays_in_flow or entry.key is None:
            return flow(value), []
        return block(value, self.step, self._may_span(entry.end))

    def regroup(self, parent: YamlSpan, gone: set[int], added: dict[int, NewMembers]) -> None:
        """Cut the entries at `gone`, and add others after the entry at each index (-1: before all)."""
        for index in gone:
            if parent.style:
                self._cut_in_flow(parent.entries, index, gone)
            else:
                self._cut_in_block(parent.entries, index, gone)
        for index, new in added.items():
            if parent.style:
                self._add_in_flow(parent.entries, index, gone, [flow_entry(*each) for each in new])
            else:
                self._add_in_block(parent.entries, index, new)

    def _cut_in_block(self, entries: list[Member], index: int, gone: set[int]) -> None:
        entry = entries[index]
        start, end = self._break_before(entry.start), self._line_end(entry.end)
        if not self._starts_line(entry.start):  # it follows a list's dash
            follows = index + 1 < len(entries) and index + 1 not in gone
            is_next = follows and self.text[end : entries[index + 1].start].isspace()
            self.splice(entry.start, entries[index + 1].start if is_next else end)
            return
        if entry.value.kind == "map" and self.column(entry.start):  # a file's own heading stays
            start, end = self._with_comments(entries, index)
        above = self._break_before(start) if start else 0
        if _BLANK_LINE.match(self.text, above) and (
            _BLANK_LINE.match(self.text, end) or entry is entries[-1]
        ):
            start = above
        elif index == 0:
            end = past_space(self.text, end, _BLANK_LINE)
        self.splice(start, end)

    def _with_comments(self, entries: list[Member], index: int) -> tuple[int, int]:
        """An entry's lines, with the comments that stand right above it or are indented below it."""
        entry = entries[index]
        column = self.column(entry.start)
        start = self._break_before(entry.start)
        previous_end = entries[index - 1].end if index else 0
        while start > previous_end:
            above = self._break_before(start)
            if above < previous_end or not self.text.startswith(f"\n{' ' * column}#", above):
                break
            start = above
        inner_comments = re.compile(rf"(?:\n {{{column + 1},}}#.*)*")
        return start, past_space(self.text, self._line_end(entry.end), inner_comments)

    def _add_in_block(self, entries: list[Member], index: int, new: NewMembers) -> None:
        """New entries look like their neighbour: set apart by a blank line, or on one line."""
        near = entries[max(index, 0)]
        at = self._line_end(near.end) if index >= 0 else self._break_before(near.start)
        is_spaced = index > 0 and _BLANK_LINE.search(self.text, entries[index - 1].end, near.start)
        is_terse = near.value.kind == "map" and near.value.style and near.value.entries
        lines = []
        for key, value in new:
            if is_terse and isinstance(value, dict):
                lines += [flow_entry(key, value) if key is not None else f"- {flow(value)}"]
            else:
                lines += [""] if is_spaced and isinstance(value, dict) else []
                lines += block_entry(key, value, self.step, self._may_span(at))
        column = self.column(near.start)
        if index < 0 and not self._starts_line(near.start):  # it follows another list's dash
            self.splice(near.start, near.start, self._lines(lines, column).lstrip() + "\n" + " " * column)
        else:
            self.splice(at, at, self._lines(lines, column))

    def _cut_in_flow(self, entries: list[Member], index: int, gone: set[int]) -> None:
        entry = entries[index]
        comma = past_space(self.text, entry.end)
        end = past_space(self.text, comma if self.text[comma] == "," else entry.end, _COMMA)
        is_last = all(later in gone for later in range(index + 1, len(entries)))
        if self._has_own_lines(entry):
            self.splice(self._break_before(entry.start), self._line_end(entry.end))
        elif is_last and _COMMA.fullmatch(self.text, entries[index - 1].end, entry.start):
            self.splice(entries[index - 1].end, entry.end)
        else:
            self.splice(entry.start, end)

    def _add_in_flow(self, entries: list[Member], index: int, gone: set[int], new: list[str]) -> None:
        kept = next((each for each in range(index, -1, -1) if each not in gone), None)
        near = entries[min(set(range(len(entries))) - gone) if kept is None else kept]
        if self._has_own_lines(near):
            at = self._break_before(near.start) if kept is None else self._line_end(near.end)
            if kept is not None and self.text[past_space(self.text, near.end)] != ",":
                self.splice(near.end, near.end, ",")
            self.splice(at, at, self._lines([f"{each}," for each in new], self.column(near.start)))
        elif kept is None:
            self.splice(near.start, near.start, "".join(f"{each}, " for each in new))
        else:
            self.splice(near.end, near.end, "".join(f", {each}" for each in new))

    def _has_own_lines(self, entry: Member) -> bool:
        rest = self.text[past_space(self.text, entry.end, _COMMA) : self._line_end(entry.end)]
        ends_here = "," in self.text[entry.end : self._line_end(entry.end)].partition("#")[0]
        ends_here = ends_here or self.text[past_space(self.text, entry.end)] != ","
        return self._starts_line(entry.start) and rest[:1] in ("", "#") and ends_here

    def _may_span(self, index: int) -> bool:
        """A block scalar would take in an indented comment below it, and needs a line break to end with."""
        return bool(re.compile(r"\n+(?! *#)(?! +\n)").match(self.text, self._line_end(index)))

    def _lines(self, lines: list[str], column: int) -> str:
        return "".join("\n" + (line and " " * column + line) for line in lines)

    def _line_end(self, index: int) -> int:
        return past_space(self.text, index, _LINE_END)

    def _break_before(self, index: int) -> int:
        return self.text.rindex("\n", 0, index)

    def _starts_line(self, index: int) -> bool:
        return not self.text[index - self.column(index) : index].strip()


def value_of(text: str) -> dict[str, Any]:
    """The text's top map, if it is sound enough to edit."""
    try:
        value, faults = parse(text.removeprefix(_BOM))
    except YamlError as fault:
        value, faults = None, [fault]
    if faults or not isinstance(value, dict | None):
        cause = f"line {faults[0].line + 1}: {faults[0].message}" if faults else "it is not a map"
        raise GkError("UNEDITABLE", f"the file cannot be edited here ({cause})", "mend it in your editor")
    return value or {}


def rewrite(
    text: str, wanted: dict[str, Any], renamed: Mapping[KeyPath, str] | None = None
) -> tuple[str, list[KeyPath]]:
    """The new text, and what else changes because an anchor shares it.

    A key whose path is in `renamed` keeps its place and comments under its new name.
    """
    written = value_of(text)
    bom = _BOM if text.startswith(_BOM) else ""
    body = text.removeprefix(_BOM)
    working = "\n" + _LINE_BREAK.sub("\n", body)
    if parse(working)[0] is None:  # nothing but comments
        comments = working.removesuffix("\n") + "\n"
        return bom + _with_line_breaks_of(body, comments[1:] + to_yaml(wanted)), []
    top = spans_of(working)
    new_names = {_key_at(top, path): name for path, name in (renamed or {}).items()}
    editor = _Editor(Splicer(working, _indent_step(working, top)), new_names)
    editor.change(Member(top.start, top.start, None, top), written, wanted, in_flow=bool(top.style))
    result = bom + _with_line_breaks_of(body, editor.splicer.result().removeprefix("\n"))
    try:
        others = list(differences(value_of(result), wanted))
    except GkError:
        others = [()]
    if () in others or (others and not editor.has_aliases):
        message = "this change cannot be made without rewriting other parts of the file"
        raise GkError("UNEDITABLE", message, "make it in your editor")
    return result, others


def _with_line_breaks_of(old: str, new: str) -> str:
    """Where `old` mixes them, each line keeps its own, and a new line takes its neighbour's."""
    breaks = _LINE_BREAK.findall(old) or ["\n"]
    if len(set(breaks)) == 1:
        return new.replace("\n", breaks[0])
    *lines, last_line = new.split("\n")
    ended = []
    for _, first, last, start, end in SequenceMatcher(None, _LINE_BREAK.split(old), lines).get_opcodes():
        for step, line in enumerate(lines[start:end]):
            ended.append(line + breaks[max(0, min(first + step, last - 1, len(breaks) - 1))])
    return "".join(ended) + last_line


def _indent_step(text: str, top: YamlSpan) -> int:
    splicer = Splicer(text, 0)
    nested = (each for each in top.entries if each.value.kind == "map" and not each.value.style)
    return next((splicer.column(each.value.body) - splicer.column(each.start) for each in nested), 2)


class _Editor:
    def __init__(self, splicer: Splicer, new_names: dict[YamlSpan | None, str]) -> None:
        self.splicer = splicer
        self._new_names = new_names
        self.has_aliases = False
        self._anchored: dict[YamlSpan | None, Any] = {}  # the anchors that remain, with their new values

    def change(self, entry: Member, written: Any, wanted: Any, in_flow: bool) -> None:
        span = entry.value
        if span.kind == "alias":
            self._change_alias(entry, written, wanted, in_flow)
            return
        if span.anchor:
            self._anchored[span] = wanted
        if span.kind == "map" and isinstance(wanted, dict) and span.entries:
            is_done = self._change_map(span, written, wanted)
        elif span.kind == "list" and isinstance(wanted, list) and span.entries:
            is_done = self._change_list(span, written, wanted)
        else:
            is_done = same(written, wanted) or self._reword(entry, wanted, in_flow)
        if not is_done:
            self.splicer.replace(entry, wanted, in_flow)

    def _reword(self, entry: Member, wanted: Any, in_flow: bool) -> bool:
        span, splicer = entry.value, self.splicer
        if span.kind != "scalar" or type(wanted) is not str:
            return False
        for source in rewordings(splicer.text[span.body : span.end], span.text, wanted):
            if reads_as(source, wanted, splicer.column(entry.start), in_flow):
                splicer.splice(span.body, span.end, source)
                return True
        return False

    def _change_alias(self, entry: Member, written: Any, wanted: Any, in_flow: bool) -> None:
        self.has_aliases = True
        shared = self._anchored.get(entry.value.target, ABSENT)
        if shared is not ABSENT and (same(written, wanted) or same(shared, wanted)):
            return
        if isinstance(shared, dict) and isinstance(wanted, dict) and shared.keys() <= wanted.keys():
            own = {key: value for key, value in wanted.items() if not same(shared.get(key, ABSENT), value)}
            self.splicer.replace(
                entry, {Verbatim("<<"): Verbatim(f"*{entry.value.anchor}"), **own}, in_flow=True
            )
        else:
            self.splicer.replace(entry, wanted, in_flow)

    def _change_map(self, span: YamlSpan, written: dict[str, Any], wanted: dict[str, Any]) -> bool:
        """False if nothing of the map would be left to hold the new entries."""
        own = {each.name for each in span.entries}
        inherited = {key: value for key, value in written.items() if key not in own}
        gone, placed = set(), set()
        for index, entry in enumerate(span.entries):
            name = self._new_names.get(entry.key, entry.name)
            if entry.name == "<<":
                shared = self._merged_in(entry.value)
                if shared is None or not (inherited.keys() & shared.keys()) <= wanted.keys():
                    gone.add(index)
                    continue
                placed |= {
                    key
                    for key, value in inherited.items()
                    if key in wanted
                    and (same(value, wanted[key]) or same(shared.get(key, ABSENT), wanted[key]))
                }
            elif name not in wanted:
                gone.add(index)
            else:
                if entry.key and name != entry.name:
                    self.splicer.splice(entry.key.body, entry.key.end, scalar(name, True, entry.key.style))
                elif entry.key and entry.key.anchor:
                    self._anchored[entry.key] = name
                self.change(entry, written[entry.name], wanted[name], bool(span.style))
                placed.add(name)
        new: NewMembers = [(key, value) for key, value in wanted.items() if key not in placed]
        return self._regroup(span, gone, {len(span.entries) - 1: new} if new else {})

    def _merged_in(self, source: YamlSpan) -> dict[str, Any] | None:
        """What `<<` will bring, or None if one of its anchors is going."""
        self.has_aliases = True
        maps: list[Any] = [
            self._anchored.get(each) if each.anchor else {entry.name: ABSENT for entry in each.entries}
            for each in reversed(_merge_targets(source))
        ]
        if not all(isinstance(each, dict) for each in maps):
            return None
        return {key: value for each in maps for key, value in each.items()}

    def _change_list(self, span: YamlSpan, written: list[Any], wanted: list[Any]) -> bool:
        gone: set[int] = set()
        added: dict[int, NewMembers] = {}
        matcher = SequenceMatcher(None, [*map(repr, written)], [*map(repr, wanted)], autojunk=False)
        for _, first, last, start, end in matcher.get_opcodes():
            paired = min(last - first, end - start)
            for step in range(paired):
                entry = span.entries[first + step]
                self.change(entry, written[first + step], wanted[start + step], bool(span.style))
            gone |= set(range(first + paired, last))
            if extra := wanted[start + paired : end]:
                added[first + paired - 1] = [(None, each) for each in extra]
        return self._regroup(span, gone, added)

    def _regroup(self, span: YamlSpan, gone: set[int], added: dict[int, NewMembers]) -> bool:
        if len(gone) == len(span.entries) and (span.style or not added):
            return False
        self.splicer.regroup(span, gone, added)
        return True
