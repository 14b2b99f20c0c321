"""The stored form of a record, and the file name that lets the gate skip most records unread."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, NotRequired, TypedDict

from gkgate.base.files import MIB
from gkgate.formats.schema import load_schema

FORMAT = 1
MAX_RECORD_BYTES = 4 * MIB

_NAME = re.compile(r"(\d{8}T\d{9})-([0-9a-f]{12})-([0-9a-f]{8})-([0-9a-f]{20})\.json")


class Ran(TypedDict):
    text: str
    sha256: str
    exit: int
    timed_out: bool
    milliseconds: int
    output: list[str]
    edited: NotRequired[list[str]]


class Artifact(TypedDict):
    file: str
    sha256: str
    bytes: int


class AttachedFrom(TypedDict):
    path: str
    entry: str


class Earlier(TypedDict):
    digest: str
    failures: int


class Record(TypedDict):
    """See schemas/record.schema.json."""

    format: int
    id: str
    key: str
    time: str
    outcome: Literal["pass", "fail"]
    fingerprint: str | None
    scope: list[str]
    entries: dict[str, str]
    supersedes: list[str]
    earlier: Earlier
    source: NotRequired[AttachedFrom]
    head: NotRequired[str]
    run: NotRequired[str]
    node: NotRequired[str]
    note: NotRequired[str]
    command: NotRequired[Ran]
    artifact: NotRequired[Artifact]
    rules: NotRequired[str]
    signature: NotRequired[str]


class Name(NamedTuple):
    """Names sort oldest first."""

    stamp: str
    tree: str  # the start of the fingerprint
    family: str  # shared by records that look at the same files and can satisfy the same rules
    id: str

    @property
    def file(self) -> str:
        return f"{'-'.join(self)}.json"


class Unreadable(Exception):
    """A record that cannot be trusted; the message completes "the record ..."."""


def sha256(data: bytes | str) -> str:
    return hashlib.sha256(data.encode(errors="surrogatepass") if isinstance(data, str) else data).hexdigest()


def digest(ids: Iterable[str]) -> str:
    return sha256(" ".join(sorted(ids)))[:20]


def short(fingerprint: str | None) -> str:
    return (fingerprint or "0" * 12)[:12]


def signed_bytes(record: Record) -> bytes:
    """Independent of layout, so that a JSON formatter or a change of line endings does no harm."""
    body = {field: value for field, value in record.items() if field not in ("id", "signature")}
    return json.dumps(body, sort_keys=True, separators=(",", ":")).encode()


def id_of(record: Record) -> str:
    return sha256(signed_bytes(record))[:20]


def is_rejection(record: Record) -> bool:
    return record["outcome"] == "fail" and "command" not in record


def name_of(record: Record, stamp: str) -> Name:
    source = record["source"]["path"] if "source" in record else None
    command = record["command"]["sha256"] if "command" in record else is_rejection(record)
    family = sha256(json.dumps([record["scope"], source, command]))[:8]
    return Name(stamp, short(record["fingerprint"]), family, record["id"])


def names_among(files: Iterable[str]) -> list[Name]:
    return sorted(Name(*found.groups()) for file in files if (found := _NAME.fullmatch(file)))


def serialise(record: Record) -> bytes:
    return json.dumps(record, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def parse(raw: bytes, key: str, name: Name) -> Record:
    try:
        record: Record = json.loads(raw)
        version = record["format"]
    except (ValueError, RecursionError, TypeError, KeyError):
        raise Unreadable("has conflict markers" if b"\n=======" in raw else "is not readable") from None
    if type(version) is int and version > FORMAT:
        raise Unreadable(f"has format {version}, which needs a newer gk")
    # The schema is checked on plain ASCII: a file name that is not UTF-8 is valid here, but not to it.
    plain = json.loads(re.sub(rb"\\ud[89a-f]", rb"\\u004", raw)) if b"\\ud" in raw else record
    if not load_schema("record").accepts(plain):
        raise Unreadable("is not in the record format")
    if record["id"] != id_of(record) or name_of(record, name.stamp) != name:
        raise Unreadable("was edited after it was written")
    if record["key"] != key:
        raise Unreadable(f"was made for the key '{record['key']}'")
    return record
