"""The stored form of a record, and the file name that lets the gate skip most records unread."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, NotRequired, TypedDict

from gkgate.base.errors import counted, some
from gkgate.base.files import MIB
from gkgate.formats.schema import load_schema

FORMAT = 2
MAX_RECORD_BYTES = 4 * MIB

_NAME = re.compile(r"(\d{8}T\d{9})-([0-9a-f]{12})-([0-9a-f]{8})-([0-9a-f]{20})\.json")
# Where a record's file name has the "T" of its time, and two of its parts.
MARK_IN_NAME, TREE_IN_NAME, FAMILY_IN_NAME = slice(8, 9), slice(19, 31), slice(32, 40)
_EVIDENCE_FILE = re.compile(
    rf"[^/]+/({_NAME.pattern}|[0-9a-f]{{64}}[-.\w]*)|([^/]+/)?\.git(ignore|attributes)"
)


class Ran(TypedDict):
    text: str
    sha256: str
    exit: int
    timed_out: bool
    milliseconds: int
    output: list[str]  # empty in what gk commits or uploads
    edited: NotRequired[list[str]]
    tests: NotRequired["Counts"]


class Counts(TypedDict):
    passed: int
    failed: int
    skipped: int
    failures: list[str]  # the first ids
    problem: str  # why the results are not whole; empty if they are
    selected: bool  # the runner kept to the files that it was asked for


class Maker(TypedDict, total=False):
    """An agent in a run, or else a git identity."""

    agent: str
    name: str
    email: str
    in_person: bool  # made with `gk approve`, which agents do not run


class Replayed(TypedDict):
    fingerprint: str  # of the base whose harness it was
    objections: list[str]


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
    outcome: Literal["pass", "fail", "withdrawn"]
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
    by: NotRequired[Maker]
    change: NotRequired[dict[str, str]]
    base: NotRequired[str]
    replay: NotRequired[Replayed]
    ci_run: NotRequired[str]
    borrowed_build: NotRequired[bool]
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
    kind = "withdrawn" if record["outcome"] == "withdrawn" else command
    family = sha256(json.dumps([record["scope"], source, kind]))[:8]
    return Name(stamp, short(record["fingerprint"]), family, record["id"])


def is_evidence_file(path: str) -> bool:
    """Whether gk writes such a file, by its path from an evidence folder."""
    return bool(_EVIDENCE_FILE.fullmatch(path))


def names_among(files: Iterable[str]) -> list[Name]:
    return sorted(Name(*found.groups()) for found in map(_NAME.fullmatch, files) if found)


def serialise(record: Record) -> bytes:
    """Each record is indented with its own pattern of tabs and spaces, so that no two share a line.

    Git takes a deleted record and a similar new one for a rename, and two branches that both do so conflict.
    """
    indent = f"{int(record['id'][:4], 16):016b}".replace("0", " ").replace("1", "\t")
    return json.dumps(record, indent=indent, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def lacks_a_program(record: Record) -> bool:
    """Whether its command failed because a program is not installed, which says nothing of the code."""
    if "command" not in record:
        return False
    ran = record["command"]
    last_line = "".join(ran["output"][-1:])
    return ran["exit"] == 127 or bool(re.fullmatch(r".*python[\d.]*: No module named \w+", last_line))


def ending(ran: Ran) -> str:
    """How a failed command ended, to follow the command in a sentence."""
    if "edited" in ran:
        return f"ran on edited code, because {some(ran['edited'])} changed meanwhile"
    if ran["timed_out"]:
        return f"timed out after {ran['milliseconds'] / 1000:.0f} s"
    if ran["exit"] < 0:
        return f"was killed by signal {-ran['exit']}"
    if ran["exit"] or "tests" not in ran:
        return f"exited {ran['exit']}"
    tests = ran["tests"]
    if tests["failed"]:
        return f"exited 0, but {counted(tests['failed'], 'test')} failed"
    return f"exited 0, but {tests['problem'] or 'no test ran'}"


def parse(raw: bytes, key: str, name: Name) -> Record:
    try:
        record: Record = json.loads(raw)
        version = record["format"]
    except (ValueError, RecursionError, TypeError, KeyError):
        raise Unreadable("has conflict markers" if b"\n=======" in raw else "is not readable") from None
    if type(version) is int and version > FORMAT:
        raise Unreadable(f"has format {version}, which needs a newer gk")
    # The schema is checked on plain ASCII: a file name that is not UTF-8 is valid here, but not to it.
    if b"\\ud" in raw:
        plain = json.loads(re.sub(rb"\\ud[89a-f]", rb"\\u004", raw))
    else:
        plain = record
    if not load_schema("record").accepts(plain):
        raise Unreadable("is not in the record format")
    if record["id"] != id_of(record) or name_of(record, name.stamp) != name:
        raise Unreadable("was edited after it was written")
    if record["key"] != key:
        raise Unreadable(f"was made for the key '{record['key']}'")
    return record
