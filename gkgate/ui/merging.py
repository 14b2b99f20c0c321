"""Carrying a change to a graph's text over to a text that has changed in other ways meanwhile."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from gkgate.base.errors import GkError
from gkgate.formats.findings import KeyPath
from gkgate.formats.yaml_editing import ABSENT, rewrite, value_of
from gkgate.ui.edits import NODES, Rename, dotted, edited, value_at

_COMMENT = re.compile(r"(?:^|(?<=\s))#.*\S", re.MULTILINE)


class TextChange(NamedTuple):
    before: str
    after: str
    renames: Sequence[Rename] = ()  # in their order; two texts cannot tell a rename from a replacement

    def inverse(self) -> "TextChange":
        renames = [Rename(parents, new, old) for parents, old, new in reversed(self.renames)]
        return TextChange(self.after, self.before, renames)


class Carried(NamedTuple):
    text: str
    lost: list[tuple[KeyPath, Any]]  # the change's values for fields that the other text changed too
    renames: list[Rename]  # those that were made
    lost_comments: Sequence[str] = ()  # new on one side, in lines that the other side deleted or changed


def carry(change: TextChange, onto: str) -> Carried:
    before, after, renames = change
    if before == onto:
        return Carried(after, [], list(renames))
    for rename in evident_renames(before, onto):  # the change's edits follow the node to its new id
        if _has(after, NODES, rename.old) and not _has(after, NODES, rename.new):
            before, after = _renamed(before, rename), _renamed(after, rename)
    lost: list[tuple[KeyPath, Any]] = []
    made = []
    for rename in renames:
        parents, old, new = rename
        if not _has(before, parents, old):  # the change itself added it
            continue
        if _has(onto, parents, old):
            onto = _renamed(_with_name_free(before, onto, rename), rename)
            made.append(rename)
        elif not _has(onto, parents, new):
            lost.append(((*parents, old), f"renamed to {new}"))
        before = _renamed(_with_name_free(before, before, rename), rename)

    wanted = merged(value_of(before), value_of(after), value_of(onto), lost)
    # Merging lines also carries the change's comments and order, but only merging values is always right.
    added = (_comments(after) | _comments(onto)) - _comments(before)
    kept = added | (_comments(after) & _comments(onto))
    text = ""
    with suppress(GkError):
        text = _holding(_merged_lines(before, after, onto), wanted)
    if not text:
        text = _holding(onto, wanted)
    elif not kept <= _comments(text):
        text = max(text, _holding(onto, wanted), key=lambda each: len(_comments(each) & kept))
    return Carried(text, lost, made, sorted(added - _comments(text)))


def _holding(text: str, wanted: dict[str, Any]) -> str:
    if value_of(text) == wanted:
        return text
    return rewrite(text, wanted)[0]


def _comments(text: str) -> set[str]:
    """Also what only looks like one, inside a quoted or block value."""
    return set(_COMMENT.findall(text))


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


def evident_renames(before: str, after: str) -> list[Rename]:
    """For a change that was not made here: a node is gone, and it alone is the same as one that is new."""
    old, new = (value_at(value_of(text), NODES) for text in (before, after))
    if not isinstance(old, dict) or not isinstance(new, dict):
        return []
    gone = _by_content({name: node for name, node in old.items() if name not in new})
    come = _by_content({name: node for name, node in new.items() if name not in old})
    return [
        Rename(NODES, names[0], come[content][0])
        for content, names in gone.items()
        if len(names) == len(come.get(content, ())) == 1
    ]


def _by_content(nodes: dict[str, Any]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, node in nodes.items():
        names.setdefault(repr(node), []).append(name)
    return names


def _has(text: str, parents: KeyPath, name: str) -> bool:
    return value_at(value_of(text), (*parents, name)) is not None


def _renamed(text: str, rename: Rename) -> str:
    return edited(text, rename.as_edit())[0]


def _with_name_free(before: str, text: str, rename: Rename) -> str:
    """If `before` has the new name, the change deleted that entry before it renamed another."""
    path = (*rename.parents, rename.new)
    holder = value_at(value_of(text), path)
    if holder is None:
        return text
    if holder != value_at(value_of(before), path):
        message = f"{dotted(path)} was written elsewhere, so '{rename.old}' cannot take that name"
        raise GkError("BAD_EDIT", message, "give one of the two another name")
    if rename.parents == NODES:
        return edited(text, {"delete": [rename.new]})[0]
    return edited(text, {"unset": list(path)})[0]


def _merged_lines(before: str, after: str, onto: str) -> str:
    """Both sides' changed lines. Where they overlap, those of `onto`."""
    lines = before.splitlines(keepends=True)
    theirs = set(_hunks(lines, onto))
    ours = {
        (start, end, text)
        for start, end, text in _hunks(lines, after)
        if not any(start < their_end and their_start < end for their_start, their_end, _ in theirs)
    }
    for start, end, text in sorted(ours | theirs, reverse=True):
        lines[start:end] = [text]
    return "".join(lines)


def _hunks(lines: list[str], text: str) -> Iterator[tuple[int, int, str]]:
    new = text.splitlines(keepends=True)
    for kind, start, end, first, last in SequenceMatcher(None, lines, new).get_opcodes():
        if kind != "equal":
            yield start, end, "".join(new[first:last])
