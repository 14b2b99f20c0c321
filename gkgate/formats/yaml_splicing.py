"""Replacing, cutting and adding entries in a YAML text, in the layout of those around them."""

import re
from typing import Any

from gkgate.formats.yaml_spans import Member, YamlSpan, past_space
from gkgate.formats.yaml_spelling import block, block_entry, flow, flow_entry, scalar

NewMembers = list[tuple[str | None, Any]]  # keys with their values; a list's items have no key

_LINE_END = re.compile(r".*")
_BLANK_LINE = re.compile(r"\n[ \t]*(?=\n)")
_COMMA = re.compile(r"(?:[ \t]*,)?[ \t]*")


class Splicer:
    """Collects changes to a text, and makes them all at once.

    A line is cut or added together with the `\\n` before it, so the text must begin with one.
    """

    def __init__(self, text: str, step: int) -> None:
        self.text = text
        self.step = step  # columns of indentation for each level
        self._splices: list[tuple[int, int, str]] = []

    def result(self) -> str:
        parts = []
        done = 0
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
        key_line_end = self._line_end(entry.value_from)
        last_line_end = self._line_end(entry.end)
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
        start = self._break_before(entry.start)
        end = self._line_end(entry.end)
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
        if index >= 0:
            at = self._line_end(near.end)
        else:
            at = self._break_before(near.start)
        is_spaced = index > 0 and _BLANK_LINE.search(self.text, entries[index - 1].end, near.start)
        is_terse = near.value.kind == "map" and near.value.style and near.value.entries
        lines = []
        for key, value in new:
            if is_terse and isinstance(value, dict):
                dash = "- " if key is None else ""
                lines.append(dash + flow_entry(key, value))
            else:
                if is_spaced and isinstance(value, dict):
                    lines.append("")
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
            if kept is None:
                at = self._break_before(near.start)
            else:
                at = self._line_end(near.end)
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
