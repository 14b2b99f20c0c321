"""The fewest changes that make a YAML text hold another value."""

import re
from difflib import SequenceMatcher
from typing import Any

from gkgate.errors import GkError
from gkgate.graph.findings import KeyPath
from gkgate.graph.yaml_reader import YamlError, parse
from gkgate.graph.yaml_writer import to_yaml
from gkgate.ui.splice.sheet import Added, Sheet
from gkgate.ui.splice.spans import Entry, Span, spans_of
from gkgate.ui.splice.spelling import Source, reads_as, rewordings, scalar
from gkgate.ui.splice.values import ABSENT, differences, renames, same

_BOM = "\ufeff"
_LINE_BREAK = re.compile(r"\r\n?|\n")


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


def rewrite(text: str, wanted: dict[str, Any]) -> tuple[str, list[KeyPath]]:
    """The new text, and what else changes because an anchor shares it."""
    written, bom, body = value_of(text), _BOM * text.startswith(_BOM), text.removeprefix(_BOM)
    working = "\n" + _LINE_BREAK.sub("\n", body)
    if parse(working)[0] is None:  # nothing but comments
        comments = working.removesuffix("\n") + "\n"
        return bom + _with_line_breaks_of(body, comments[1:] + to_yaml(wanted)), []
    top = spans_of(working)
    editor = _Editor(Sheet(working, _indent_step(working, top)))
    editor.change(Entry(top.start, top.start, None, top), written, wanted, in_flow=bool(top.style))
    result = bom + _with_line_breaks_of(body, editor.sheet.result().removeprefix("\n"))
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


def _indent_step(text: str, top: Span) -> int:
    sheet = Sheet(text, 0)
    nested = (each for each in top.entries if each.value.kind == "map" and not each.value.style)
    return next((sheet.column(each.value.body) - sheet.column(each.start) for each in nested), 2)


class _Editor:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.has_aliases = False
        self._anchored: dict[Span | None, Any] = {}  # the anchors that remain, with their new values

    def change(self, entry: Entry, written: Any, wanted: Any, in_flow: bool) -> None:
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
            self.sheet.replace(entry, wanted, in_flow)

    def _reword(self, entry: Entry, wanted: Any, in_flow: bool) -> bool:
        span, sheet = entry.value, self.sheet
        if span.kind != "scalar" or type(wanted) is not str:
            return False
        for source in rewordings(sheet.text[span.body : span.end], span.text, wanted):
            if reads_as(source, wanted, sheet.column(entry.start), in_flow):
                sheet.splice(span.body, span.end, source)
                return True
        return False

    def _change_alias(self, entry: Entry, written: Any, wanted: Any, in_flow: bool) -> None:
        self.has_aliases = True
        shared = self._anchored.get(entry.value.target, ABSENT)
        if shared is not ABSENT and (same(written, wanted) or same(shared, wanted)):
            return
        if isinstance(shared, dict) and isinstance(wanted, dict) and shared.keys() <= wanted.keys():
            own = {key: value for key, value in wanted.items() if not same(shared.get(key, ABSENT), value)}
            self.sheet.replace(entry, {Source("<<"): Source(f"*{entry.value.anchor}"), **own}, in_flow=True)
        else:
            self.sheet.replace(entry, wanted, in_flow)

    def _change_map(self, span: Span, written: dict[str, Any], wanted: dict[str, Any]) -> bool:
        """False if nothing of the map would be left to hold the new entries."""
        renamed = renames(written, wanted)
        own = {each.name for each in span.entries}
        inherited = {key: value for key, value in written.items() if key not in own}
        gone, placed = set(), set()
        for index, entry in enumerate(span.entries):
            name = renamed.get(entry.name, entry.name)
            if entry.name == "<<":
                shared = self._merged_in(entry.value)
                if shared is None or not inherited.keys() <= wanted.keys():
                    gone.add(index)
                    continue
                placed |= {
                    key
                    for key, value in inherited.items()
                    if same(value, wanted[key]) or same(shared.get(key, ABSENT), wanted[key])
                }
            elif name not in wanted:
                gone.add(index)
            else:
                if entry.key and name != entry.name:
                    self.sheet.splice(entry.key.body, entry.key.end, scalar(name, True, entry.key.style))
                elif entry.key and entry.key.anchor:
                    self._anchored[entry.key] = name
                self.change(entry, written[entry.name], wanted[name], bool(span.style))
                placed.add(name)
        new: Added = [(key, value) for key, value in wanted.items() if key not in placed]
        return self._regroup(span, gone, {len(span.entries) - 1: new} if new else {})

    def _merged_in(self, source: Span) -> dict[str, Any] | None:
        """What `<<` will bring, or None if one of its anchors is going."""
        self.has_aliases = True
        sources = [each.value for each in source.entries] if source.kind == "list" else [source]
        maps: list[Any] = [
            self._anchored.get(each.target) if each.target else {} for each in reversed(sources)
        ]
        if not all(isinstance(each, dict) for each in maps):
            return None
        return {key: value for each in maps for key, value in each.items()}

    def _change_list(self, span: Span, written: list[Any], wanted: list[Any]) -> bool:
        gone: set[int] = set()
        added: dict[int, Added] = {}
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

    def _regroup(self, span: Span, gone: set[int], added: dict[int, Added]) -> bool:
        if len(gone) == len(span.entries) and (span.style or not added):
            return False
        self.sheet.regroup(span, gone, added)
        return True
