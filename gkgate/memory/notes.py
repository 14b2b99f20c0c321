"""One note: Markdown with frontmatter, as GraphKit, gk or a person wrote it."""

import posixpath
import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import MIB
from gkgate.git.project import STATE_DIR

MEMORY_DIR = f"{STATE_DIR}/memory"
PATTERNS = "patterns"
SUGGESTIONS = "suggestions"
EVENTS = "events"
MAX_NOTE_BYTES = MIB
ADD_COMMAND = "process:gk-memory-add"
HALF_LIFE = 14 * 24 * 3600

_TIMES = ("created_at", "valid_from", "recorded_at", "valid_to", "last_used_at")


class Note(NamedTuple):
    name: str  # the path inside the memory folder
    fields: dict[str, Any]  # with the schema's defaults, and without nulls
    body: str

    @property
    def id(self) -> str:
        return self.fields.get("id") or posixpath.basename(self.name).removesuffix(".md")

    @property
    def file(self) -> str:
        return f"{MEMORY_DIR}/{self.name}"

    @property
    def is_derived(self) -> bool:
        return self.name.startswith((f"{PATTERNS}/", f"{SUGGESTIONS}/"))

    @property
    def fades(self) -> bool:
        """Unless the note itself says: what a program captured fades, and what someone wrote down stays."""
        if "fades" in self.fields:
            return bool(self.fields["fades"])
        writer = self.fields.get("generated", {}).get("by") or ADD_COMMAND
        by_program = writer != ADD_COMMAND and not writer.startswith("human:")
        return by_program or self.fields.get("type") == "evidence"

    @property
    def created(self) -> float | None:
        return self.time("created_at", "valid_from", "recorded_at")

    @property
    def wikilinks(self) -> list[str]:
        targets = re.findall(r"\[\[([^][|#\n]++)[^][\n]*+\]\]", self.body)
        return list(dict.fromkeys(target.strip() for target in targets))

    def time(self, *fields: str) -> float | None:
        """The first of these fields that the note has."""
        return next((seconds(self.fields[field]) for field in fields if field in self.fields), None)

    def summary(self, limit: int) -> str:
        """The text on one line of at most `limit` characters."""
        line = " ".join((self.body or self.fields.get("title", ""))[: limit * 20].split())
        return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def seconds(text: str) -> float:
    moment = datetime.fromisoformat(text)
    if not 1 < moment.year < 9999:  # in another zone, these could leave the calendar
        moment = moment.replace(year=min(max(moment.year, 2), 9998))
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def fading(age: float) -> float:
    """The share of a weight that is left after `age` seconds."""
    return float(0.5 ** (max(age, 0) / HALF_LIFE))


def malformed(reason: str) -> GkError:
    return GkError("MEMORY_MALFORMED", reason)


def parse_note(name: str, raw: bytes) -> Note:
    # Imported late here and below: a recall from the cache reads no YAML, and must not wait for a parser.
    from gkgate.formats.document import Document
    from gkgate.formats.schema import load_schema

    schema = load_schema("memory")
    document = Document(name, raw, schema, frontmatter=True)
    if document.findings:
        raise malformed(f"line {document.findings[0].line}: {document.findings[0].message}")
    if not (document.body or document.has_yaml):
        raise malformed("the file is empty")
    if "\0" in document.body:
        raise malformed("the file is not UTF-8 text")
    if document.body.startswith("<<<<<<< ") or "\n<<<<<<< " in document.body:
        raise malformed("the file holds merge conflict markers")
    fields = {key: value for key, value in document.data.items() if value is not None and value != ""}
    if len(fields) < len(document.data):
        schema.fill_defaults(fields)
    for field in sorted(fields.keys() & _TIMES):
        try:
            seconds(fields[field])
        except ValueError:
            raise malformed(f"{field} is not a time such as 2026-03-01T09:30:00Z") from None
    if fields["paths"]:
        from gkgate.memory.code import scope_of

        scope_of(fields["paths"])  # refuses a pattern that cannot be matched
    return Note(name, fields, document.body)


def render(fields: dict[str, Any], body: str) -> bytes:
    from gkgate.formats.yaml_writer import to_yaml

    return f"---\n{to_yaml(fields)}---\n{body}\n".encode()
