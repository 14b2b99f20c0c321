"""Writing notes. A file, once written, is never edited: a new note names the one it supersedes."""

import hashlib
import os
import posixpath
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.clock import iso
from gkgate.base.errors import GkError
from gkgate.base.files import Disk, create, too_large
from gkgate.evidence.view import is_view
from gkgate.git.project import state_dir
from gkgate.graph.sessions import slug
from gkgate.masking import Masker
from gkgate.memory.cache import with_index
from gkgate.memory.index import Entry, Index
from gkgate.memory.notes import MAX_NOTE_BYTES, Note, parse_note, render
from gkgate.memory.store import find, restore

_MAX_FILE_BYTES = 64 * MAX_NOTE_BYTES
_EXCERPT = 8000  # characters from each end of a long file


class Added(NamedTuple):
    note: Note
    created: bool  # False if memory held it already
    superseded: list[str]


def add_note(
    root: Path,
    text: str,
    source: str | None = None,
    tags: Sequence[str] = (),
    paths: Sequence[str] = (),
    supersedes: Sequence[str] = (),
    note_type: str | None = None,
    salience: float | None = None,
) -> Added:
    """The same text from the same source is one note; new text from a source supersedes its last.

    Adding a known text again keeps the fields that are not given, and takes its paths' fingerprints anew.
    """
    if len(text) > MAX_NOTE_BYTES:
        raise too_large("the note", MAX_NOTE_BYTES)
    mask = Masker(root).mask
    source, body = source and mask(source), mask(_tidy(text))
    if not body:
        raise GkError("MEMORY_EMPTY", "the note has no text", "give the text, or - to read standard input")
    stem = slug(posixpath.splitext(posixpath.basename(source))[0] if source else body[:200], "note")
    note_id = f"{stem}-{hashlib.sha1(_utf8((source or '') + body)).hexdigest()[:8]}"

    def related(index: Index) -> tuple[list[Entry], list[Entry]]:
        earlier = index.having("source", source) if source else []
        # GraphKit spells the stem as the file does, and gives unrelated notes one source too.
        captures = [entry for entry in earlier if slug(entry.note.id[:-9], "note") == stem]
        same = [entry for entry in captures if entry.note.body == body] or index.having("id", note_id)
        replaced = [entry for entry in captures if entry.state != "superseded"]
        return same, replaced + [find(index, old) for old in supersedes]

    same, replaced = with_index(root, related)
    known = same[-1] if same else None
    note_id = known.note.id if known else note_id
    replaced = [entry for entry in replaced if entry.note.id != note_id]
    kept = known.note.fields if known else {}
    given: dict[str, Any] = {
        "type": note_type,
        "source": source,
        "salience": salience,
        "tags": list(dict.fromkeys(map(mask, tags))) or None,
        "paths": list(dict.fromkeys(paths)) or None,
    }
    stated = {key: value for key, value in given.items() if value is not None}
    if named := stated.get("paths") or kept.get("paths"):
        from gkgate.memory.code import Code

        stated["fingerprints"] = Code(root).fingerprints(named) or kept.get("fingerprints", {})
    news = sorted({entry.note.id for entry in replaced if entry.superseded_by != note_id})
    if known and known.state == "expired":
        restore(root, note_id)
    if known and known.state != "superseded" and not news and kept | stated == kept and _lasts(known.note):
        return Added(known.note, False, [])
    if known and known.superseded_by:
        news = sorted({*news, known.superseded_by})
    # Later than what it replaces, even if that came from a machine whose clock runs ahead.
    now = max([time.time(), *((entry.note.created or 0) + 0.002 for entry in (*same, *replaced))])
    fields = _fields(
        note_id, now, kept, stated | {"supersedes": sorted({*kept.get("supersedes", ()), *news})}
    )
    return Added(_write(root, fields, body), True, news)


def capture_file(root: Path, path: str) -> Added | None:
    """Keep a piece of evidence as a note. A file that is absent, blank or not text gives none."""
    text = _evidence_text(Disk(root), path)
    if not text or "\0" in text:
        return None
    if len(text) > 2 * _EXCERPT:
        text = Masker(root).mask(text)  # before a cut can halve a secret
        text = f"{text[:_EXCERPT]}\n\n[…]\n\n{text[-_EXCERPT:]}"
    return add_note(root, text, source=path, note_type="evidence")


def _evidence_text(disk: Disk, path: str) -> str:
    """Behind a `<key>.md` that gk or GraphKit wrote, the evidence itself: provenance differs every time."""
    raw = disk.read(path, _MAX_FILE_BYTES) or b""
    text = _tidy(raw.decode(errors="replace"))
    front, _, body = text.partition("\n---\n")
    fields = dict(re.findall(r"^(\w+): (.*)", front, re.MULTILINE)) if text.startswith("---\n") else {}
    if "artifact_sha256" in fields and "artifact" in fields:
        file = posixpath.basename(fields["artifact"].strip('"'))
        artifact = disk.read(f"{path.removesuffix('.md')}/{file}", _MAX_FILE_BYTES)
        return _tidy((artifact or b"").decode(errors="replace"))
    if is_view(raw):
        return f"{fields.get('command')}: {fields.get('outcome')}\n{body}"
    return text


def _tidy(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise GkError("MEMORY_MALFORMED", "the note is not UTF-8 text") from None


def _lasts(note: Note) -> bool:
    return note.fields["expired"] or (note.time("valid_to") or float("inf")) > time.time()


def _fields(note_id: str, now: float, kept: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    ended = ("superseded_by", "expired", "valid_to", "last_used_at")
    fields = {"version": 1, "id": note_id, "type": "knowledge", "salience": 0.5}
    fields |= {key: value for key, value in kept.items() if key not in ended} | stated
    fields |= dict.fromkeys(("created_at", "valid_from", "recorded_at"), iso(now))
    fields |= {"status": "stable", "generated": {"by": "process:gk-memory-add", "at": iso(now)}}
    if "source" in fields:
        fields.setdefault("sources", [{"resource": fields["source"]}])
    return {key: value for key, value in fields.items() if value not in ([], {})}


def _write(root: Path, fields: dict[str, Any], body: str) -> Note:
    # Two branches can capture one text at different times; under one name, that would conflict.
    name = f"{fields['id']}.{os.urandom(3).hex()}.md"
    raw = render(fields, body)
    if len(raw) > MAX_NOTE_BYTES:
        raise too_large("the note", MAX_NOTE_BYTES)
    note = parse_note(name, raw)  # write nothing that would not be read
    return note if create(state_dir(root, "memory") / name, raw) else _write(root, fields, body)
