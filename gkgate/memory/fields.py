"""A note as recall sees it: its terms, field by field, and the keys that link it to other notes."""

import re
from typing import NamedTuple

from gkgate.memory.notes import Note
from gkgate.memory.terms import held_dates, terms

_LABEL = re.compile(r"(.{1,60}?):\**\s")
_MAX_LABEL_TERMS = 3
_HEADING = re.compile(r"^#{1,6} (.*)", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_SLASH_PATH = re.compile(r"(?<![\w./:-])(?:[\w.-]++/)+[\w.-]++")
_HASH = re.compile(r"-[0-9a-f]{8}$")


class Fields(NamedTuple):
    """Each field is terms with a space between them."""

    subject: str  # tags, and a label such as "auth:" that opens the text
    title: str  # and headings
    place: str  # id, source and paths
    body: str
    asked: str  # the terms of `body` that stand in questions
    date: str


def fields_of(note: Note) -> Fields:
    def joined(*texts: str) -> str:
        return " ".join(terms(" ".join(texts))) if any(texts) else ""

    fields, body = note.fields, note.body
    sentences = _SENTENCE_END.split(body) if "?" in body else ()
    # An id that gk made from the note's first words says nothing new.
    name = "" if "version" in fields else _HASH.sub("", note.id)
    created = None if note.is_derived else note.created
    return Fields(
        subject=joined(*fields["tags"], _label(body)),
        title=joined(fields.get("title", ""), *_HEADING.findall(body)),
        place=joined(name, fields.get("source", ""), *fields["paths"]),
        body=joined(body, *(str(fields[key]) for key in ("label", "rationale") if key in fields)),
        asked=joined(*(sentence for sentence in sentences if sentence.endswith("?"))),
        date=" ".join(held_dates(body, created)),
    )


def _label(body: str) -> str:
    """A few words before a colon. More are a sentence, though a time or a ticket may stand among them."""
    opening = _LABEL.match(body)
    label = re.sub(r"\[[^]]*\d[^]]*\]|\([^)]*\d[^)]*\)", " ", opening[1]) if opening else ""
    return label if sum(term.isalpha() for term in terms(label)) <= _MAX_LABEL_TERMS else ""


def link_keys(note: Note) -> set[tuple[str, str]]:
    """Pairs of a kind and a key: `id` meets `to`, and `source` and `path` meet their own kind."""
    written = _SLASH_PATH.findall(note.body) if "/" in note.body else ()
    # A file's ending or a second slash tells a path from "and/or".
    paths = [path for found in written if "." in (path := found.rstrip(".")) or path.count("/") > 1]
    return {
        ("id", note.id),
        *(("to", target) for target in note.wikilinks),
        *(("path", path) for path in (*paths, *note.fields["paths"])),
        *([("source", note.fields["source"])] if "source" in note.fields else []),
    }
