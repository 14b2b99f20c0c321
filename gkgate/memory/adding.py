"""Writing notes. A file, once written, is never edited: a new note names the one it supersedes."""

import hashlib
import os
import posixpath
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.clock import iso
from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk, create, too_large
from gkgate.evidence.view import is_view
from gkgate.formats.frontmatter import split_frontmatter
from gkgate.git.project import state_dir
from gkgate.graph.sessions import slug
from gkgate.masking import Masker
from gkgate.memory.index import IndexedNote, NoteIndex, with_index
from gkgate.memory.notebook import find, restore
from gkgate.memory.notes import ADD_COMMAND, MAX_NOTE_BYTES, Note, parse_note, render

_MAX_FILE_BYTES = 64 * MAX_NOTE_BYTES
_EXCERPT = 8000  # characters from each end of a long file


class AddedNote(NamedTuple):
    note: Note
    created: bool  # False if memory held it already
    superseded: list[str]
    masked: list[str]  # what was taken out of the text and the fields


class _NoteMasker:
    """Masks the parts of one note, and keeps the list of what it took out, since a note has no other copy."""

    def __init__(self, root: Path) -> None:
        self._masker = Masker(root)
        self.found: list[str] = []

    def mask(self, text: str) -> str:
        masked = self._masker.mask_and_list(text)
        found = list(masked.found)
        if self._masker.finds_local_path(text):
            found.append("a path of this machine")
        self.found += [label for label in found if label not in self.found]
        return masked.text

    def mask_if_given(self, text: str | None) -> str | None:
        return text and self.mask(text)

    def refuse_secret_paths(self, paths: Sequence[str]) -> None:
        """A masked path would name no file, or as a glob the wrong ones."""
        found = self._masker.mask_and_list("\n".join(paths)).found
        if found:
            raise GkError(
                "SECRET_FOUND", f"a path of the note holds a secret ({some(found)})", "leave it out"
            )


def add_note(
    root: Path,
    text: str,
    source: str | None = None,
    tags: Sequence[str] = (),
    paths: Sequence[str] = (),
    supersedes: Sequence[str] = (),
    note_type: str | None = None,
    salience: float | None = None,
    fades: bool | None = None,
    replace: bool = False,
) -> AddedNote:
    """The same text from the same source is one note. With `replace`, it supersedes the source's others.

    Adding a known text again keeps the fields that are not given, and takes its paths' fingerprints anew.
    """
    if len(text) > MAX_NOTE_BYTES:
        raise too_large("the note", MAX_NOTE_BYTES)
    masker = _NoteMasker(root)
    masker.refuse_secret_paths(paths)
    source = masker.mask_if_given(source)
    body = masker.mask(_tidy(text))
    if not body:
        raise GkError("MEMORY_EMPTY", "the note has no text", "give the text, or - to read standard input")
    note_id = f"{_stem(source, body)}-{hashlib.sha1(_utf8((source or '') + body)).hexdigest()[:8]}"
    known, replaced = with_index(
        root, lambda index: _related(index, note_id, source, body, supersedes, replace)
    )
    given = {
        "type": masker.mask_if_given(note_type),
        "source": source,
        "salience": salience,
        "fades": fades,
        "tags": list(dict.fromkeys(map(masker.mask, tags))) or None,
        "paths": list(dict.fromkeys(paths)) or None,
    }
    fields = _merged(root, known.note.fields if known else {}, given)
    superseded = {entry.note.id for entry in replaced}
    if known:
        note_id = known.note.id
        superseded = {entry.note.id for entry in replaced if entry.superseded_by != note_id}
        if known.state == "expired":
            restore(root, note_id)
        if not superseded and fields == known.note.fields and _still_counts(known):
            return AddedNote(known.note, False, [], masker.found)
        if known.superseded_by:
            superseded.add(known.superseded_by)
    fields["supersedes"] = sorted(superseded.union(fields.get("supersedes", ())))
    # Later than what it replaces, even if that came from a machine whose clock runs ahead.
    earlier = [entry.note.created or 0 for entry in (known, *replaced) if entry]
    now = max(time.time(), max(earlier, default=0) + 0.002)
    note = _write(root, _stamped(note_id, now, fields), body)
    return AddedNote(note, True, sorted(superseded), masker.found)


def _stem(source: str | None, body: str) -> str:
    if source:
        return slug(posixpath.splitext(posixpath.basename(source))[0], "note")
    return slug(body[:200], "note")


def _related(
    index: NoteIndex, note_id: str, source: str | None, body: str, supersedes: Sequence[str], replace: bool
) -> tuple[IndexedNote | None, list[IndexedNote]]:
    """The note that already holds this text, and the notes that the new one replaces."""
    from_source = index.having("source", source) if source else []
    # GraphKit gives unrelated notes one source too; a capture of the file has the file's name in its id.
    captures = [entry for entry in from_source if slug(entry.note.id[:-9], "note") == _stem(source, body)]
    same = [entry for entry in captures if entry.note.body == body] or index.having("id", note_id)
    replaced = [find(index, old) for old in supersedes]
    if replace:
        replaced += [entry for entry in captures if entry.state != "superseded"]
    if not same:
        return None, replaced
    return same[-1], [entry for entry in replaced if entry.note.id != same[-1].note.id]


def _merged(root: Path, kept: Mapping[str, Any], given: Mapping[str, object]) -> dict[str, Any]:
    fields: dict[str, Any] = dict(kept) | {key: value for key, value in given.items() if value is not None}
    if fields.get("paths"):
        from gkgate.memory.code import WorkingCode  # loads pygit2

        fields["fingerprints"] = WorkingCode(root).fingerprints(fields["paths"]) or kept.get(
            "fingerprints", {}
        )
    return fields


def capture_file(root: Path, path: str) -> AddedNote | None:
    """Keep evidence as a note, in place of its last one. An absent, blank or binary file gives none."""
    text = _evidence_text(Disk(root), path)
    if not text or "\0" in text:
        return None
    if len(text) > 2 * _EXCERPT:
        text = Masker(root).mask(text)  # before a cut can halve a secret
        text = f"{text[:_EXCERPT]}\n\n[…]\n\n{text[-_EXCERPT:]}"
    return add_note(root, text, source=path, note_type="evidence", replace=True)


def _evidence_text(disk: Disk, path: str) -> str:
    """Behind a `<key>.md` that gk or GraphKit wrote, the evidence itself: provenance differs every time."""
    raw = disk.read(path, _MAX_FILE_BYTES) or b""
    text = _tidy(raw.decode(errors="replace"))
    parts = split_frontmatter(text)
    fields = dict(re.findall(r"^(\w+): (.*)", parts.frontmatter, re.MULTILINE))
    if "artifact_sha256" in fields and "artifact" in fields:
        file = posixpath.basename(fields["artifact"].strip('"'))
        artifact = disk.read(f"{path.removesuffix('.md')}/{file}", _MAX_FILE_BYTES)
        return _tidy((artifact or b"").decode(errors="replace"))
    if is_view(raw):
        return f"{fields.get('command')}: {fields.get('outcome')}\n{parts.body}"
    return text


def _tidy(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise GkError("MEMORY_MALFORMED", "the note is not UTF-8 text") from None


def _still_counts(known: IndexedNote) -> bool:
    """Whether the note needs no newer copy. One marked `expired` is brought back by an event."""
    if known.state == "superseded":
        return False
    return known.note.fields["expired"] or (known.note.time("valid_to") or float("inf")) > time.time()


def _stamped(note_id: str, now: float, stated: dict[str, Any]) -> dict[str, Any]:
    ended = ("superseded_by", "expired", "valid_to", "last_used_at")
    fields = {"version": 1, "id": note_id, "type": "knowledge", "salience": 0.5}
    fields |= {key: value for key, value in stated.items() if key not in ended}
    fields |= dict.fromkeys(("created_at", "valid_from", "recorded_at"), iso(now))
    fields |= {"status": "stable", "generated": {"by": ADD_COMMAND, "at": iso(now)}}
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
    if create(state_dir(root, "memory") / name, raw):
        return note
    return _write(root, fields, body)
