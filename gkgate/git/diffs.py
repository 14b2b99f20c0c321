"""The lines in which one file differs between two snapshots."""

import hashlib
from typing import NamedTuple

from gkgate.base.files import MIB
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import SUBMODULE, TREE

_MAX_BYTES = 8 * MIB  # a larger file is compared whole
_CONTEXT_LINES = 3


class ChangedLine(NamedTuple):
    old_line: int  # for an added line, the old line that it comes before
    text: str  # with its + or -


def content_of(snapshot: Snapshot, path: str) -> bytes | None:
    """The file as git stores it; empty if it is absent, and None if it is too large or no file."""
    entry = snapshot.entry(path)
    if entry is None or entry[0] == TREE:
        return b""
    if entry[0] == SUBMODULE or snapshot.repository.size(entry[1]) > _MAX_BYTES:
        return None
    content = snapshot.repository.read(entry[1])
    return content if len(content) <= _MAX_BYTES else None


def text_in(snapshot: Snapshot, path: str) -> str:
    """Empty for a file that is absent, too large or not text."""
    content = content_of(snapshot, path) or b""
    return "" if b"\0" in content else content.decode("utf-8-sig", "replace")


def _texts(old: Snapshot, new: Snapshot, path: str) -> tuple[bytes, bytes] | None:
    before, after = content_of(old, path), content_of(new, path)
    if before is None or after is None or b"\0" in before or b"\0" in after:
        return None
    return before, after


def changed_lines(old: Snapshot, new: Snapshot, path: str) -> list[ChangedLine]:
    """Empty for a file that is not text. Lines are matched up by their text, and not by the blank ones."""
    from pygit2 import Patch
    from pygit2.enums import DiffOption

    texts = _texts(old, new, path)
    if texts is None:
        return []
    lines = []
    for hunk in Patch.create_from(*texts, flag=DiffOption.PATIENCE, context_lines=0).hunks:
        added_at = hunk.old_start if hunk.old_lines else hunk.old_start + 1
        for line in hunk.lines:
            if line.origin in "+-":
                text = line.origin + line.raw_content.decode(errors="replace").rstrip("\r\n")
                lines.append(ChangedLine(line.old_lineno if line.origin == "-" else added_at, text))
    return lines


def diff_digest(old: Snapshot, new: Snapshot, path: str) -> str:
    """The same for the same edit, whatever has happened to the file's other lines."""
    from pygit2 import Patch

    entries = [side.entry(path) or (b"", b"") for side in (old, new)]
    modes = [mode for mode, _ in entries]
    if modes == [b"100755", b"100755"]:  # only a change of mode is part of the edit
        modes = [b"100644", b"100644"]
    digest = hashlib.sha256(b" ".join(modes))
    texts = _texts(old, new, path)
    if texts is None:
        digest.update(b" ".join(oid for _, oid in entries))
        return digest.hexdigest()[:32]
    old_lines = texts[0].split(b"\n")
    for hunk in Patch.create_from(*texts, context_lines=_CONTEXT_LINES).hunks:
        start = max(hunk.old_start - 1, 0)
        replaced = old_lines[start : start + hunk.old_lines]
        # Where the same lines stand twice in a file, it matters which of them were edited.
        twins = sum(
            old_lines[place : place + len(replaced)] == replaced
            for place in range(start)
            if replaced[:1] == [old_lines[place]]
        )
        digest.update(b"\0%d" % twins)
        for line in hunk.lines:
            digest.update(b"\0" + line.origin.encode() + line.raw_content)
    return digest.hexdigest()[:32]
