"""Making a YAML text hold another value with the fewest changes, so that comments and layout stay."""

import json
import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from gkgate.base.errors import GkError
from gkgate.formats.findings import KeyPath
from gkgate.formats.yaml_reader import Bare, YamlError, parse
from gkgate.formats.yaml_spans import Member, YamlSpan, key_at, merge_targets, spans_of
from gkgate.formats.yaml_spelling import Verbatim, reads_as, rewordings, scalar
from gkgate.formats.yaml_splicing import NewMembers, Splicer
from gkgate.formats.yaml_writer import to_yaml

ABSENT: Any = object()

_BOM = "\ufeff"
_LINE_BREAK = re.compile(r"\r\n?|\n")


def value_of(text: str) -> dict[str, Any]:
    """The text's top map, if it is sound enough to edit."""
    try:
        value, faults = parse(text.removeprefix(_BOM))
    except YamlError as fault:
        value = None
        faults = [fault]
    if faults or not isinstance(value, dict | None):
        if faults:
            cause = f"line {faults[0].line + 1}: {faults[0].message}"
        else:
            cause = "it is not a map"
        raise GkError("UNEDITABLE", f"the file cannot be edited here ({cause})", "mend it in your editor")
    return value or {}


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
            for source, shared in (anchors[each] for each in merge_targets(entry.value) if each in anchors):
                pairs.extend(((*path, key), (*source, key)) for key in shared if key not in taken)
                taken.update(shared)
        if span.anchor and not span.target:
            anchors[span] = (path, value)

    if "*" not in text:
        return []
    top = value_of(text)
    if top:
        visit(spans_of(text.removeprefix(_BOM)), (), top)
    return pairs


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
    new_names = {key_at(top, path): name for path, name in (renamed or {}).items()}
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
        span = entry.value
        splicer = self.splicer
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
            for each in reversed(merge_targets(source))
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
            extra = wanted[start + paired : end]
            if extra:
                added[first + paired - 1] = [(None, each) for each in extra]
        return self._regroup(span, gone, added)

    def _regroup(self, span: YamlSpan, gone: set[int], added: dict[int, NewMembers]) -> bool:
        if len(gone) == len(span.entries) and (span.style or not added):
            return False
        self.splicer.regroup(span, gone, added)
        return True
