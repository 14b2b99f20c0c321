"""A run's folder. Its `.jsonl` files grow by whole lines; every other file in it is written once.

schemas/ledger.schema.json describes the stored shapes, and what each field means.
"""

import json
import os
import re
import time
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, TypeGuard, cast

from gkgate.base.clock import iso
from gkgate.base.errors import GkError, did_you_mean
from gkgate.base.files import MIB, read_file
from gkgate.git.project import RUNS_DIR

FORMAT = 2
MAX_FILE_BYTES = 512 * MIB
META, PLAN, SNAPSHOT, END = "meta.json", "plan.json", "graph.snapshot.yaml", "end.json"
TRACE, INHERITED, ADVISOR = "trace.jsonl", "inherited.jsonl", "advisor.jsonl"
ACCEPTED = "accepted.jsonl"

RUN_ID = re.compile(r"\d{8}-\d{6}-[\w.-]+")
WORKERS = ("agent", "command")  # the other kinds of dispatch are gk's own small steps

_GRAPHKITS_META = ("id", "graph", "graph_path", "graph_sha256", "started_at")
_OUR_META = ("format", "checksum", "inputs", "stamps", "parents")
_NEEDS = {"ok": "node", "fail": "node", "started": "dispatch", "resumed": "redo"}
_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("node", "dispatch", "output", "result", "notes"), str),
    **dict.fromkeys(("at", "kind", "purpose", "job", "agent", "model"), str),
    **dict.fromkeys(("run", "message", "code", "printed"), str),
    **dict.fromkeys(("round", "attempt", "wave"), int),
    **dict.fromkeys(("items", "redo", "evidence"), list),
    **dict.fromkeys(("tokens", "cost_usd", "duration_ms"), (int, float)),
    "stamps": dict,
}


class RunMeta(TypedDict):
    """GraphKit's fields, then ours, which its runs lack."""

    id: str
    graph: str
    graph_path: str
    graph_sha256: str
    fingerprint: dict[str, str | None]
    started_at: str
    resumes: NotRequired[str]
    format: NotRequired[int]
    inputs: NotRequired[dict[str, Any]]
    task: NotRequired[str]  # the graph's own
    secret_inputs: NotRequired[list[str]]
    stamps: NotRequired[dict[str, str]]  # the evidence that was there at the start
    parents: NotRequired[list[str]]  # nearest first
    start: NotRequired[dict[str, str | None]]  # the fingerprint of the first of them


class RunSummary(TypedDict):
    """end.json, and a line of the index."""

    format: int
    id: str
    graph: str
    graph_sha256: str
    started_at: str
    ended_at: str
    status: str
    node_count: int
    failures: int
    evidence_keys: list[str]
    unfinished: NotRequired[list[str]]
    left: NotRequired[dict[str, str]]  # the files that it changed, if they may not merge


class EventDetails(TypedDict, total=False):
    """What whoever did the work adds to its outcome."""

    agent: str | None
    model: str | None
    wave: int | None
    notes: str | None
    evidence: list[str]
    duration_ms: int | None
    tokens: float
    cost_usd: float
    streak: int | None
    code: str  # the tree that a session's agent was given
    # From `gk execute`:
    commit: str
    saw: str
    merged: bool
    files: list[str]


class _AboutDispatch(EventDetails, total=False):
    at: str
    kind: str
    purpose: str
    job: str
    round: int
    attempt: int


class StartEvent(_AboutDispatch):
    status: Literal["started"]
    node: str
    dispatch: str


class OutcomeEvent(_AboutDispatch):
    """The only kind of event that GraphKit writes."""

    status: Literal["ok", "fail"]
    node: str
    dispatch: NotRequired[str]  # absent if it is the whole node's outcome; empty if it changes nothing
    output: NotRequired[str]
    result: NotRequired[str]
    items: NotRequired[list[dict[str, str]]]
    retry: NotRequired[bool]
    printed: NotRequired[str]  # names the local file that has the whole output
    stamps: NotRequired[dict[str, str]]


class ResumeEvent(TypedDict):
    at: str
    status: Literal["resumed"]
    redo: list[str]
    run: NotRequired[str]  # the one that was resumed
    message: NotRequired[str]  # from whoever resumed it, for the agents


LedgerEvent = StartEvent | OutcomeEvent | ResumeEvent


class Accepted(TypedDict):
    """A person's yes to changed rules, retired tests or an overruled rejection."""

    at: str
    by: str
    questions: dict[str, str]  # the gate's ids, each with its text


class AdvisorCall(TypedDict):
    at: str
    node: str
    round: int
    tier: str | None
    streak: int | None


def resume_event(redo: Iterable[str], message: str = "") -> ResumeEvent:
    event: ResumeEvent = {"at": now(), "status": "resumed", "redo": list(redo)}
    if message:
        event["message"] = message
    return event


def now() -> str:
    return iso(time.time())


def encode(value: object, indent: int | None = None) -> bytes:
    return json.dumps(value, indent=indent, ensure_ascii=False).encode(errors="replace") + b"\n"


def run_folder(root: Path, run_id: str, code: str = "RUN_NOT_FOUND") -> Path:
    folder = root / RUNS_DIR / run_id
    if not RUN_ID.fullmatch(run_id) or not os.path.isfile(folder / META) or folder.is_symlink():
        hint = did_you_mean(run_id, run_ids(root)[-500:], "`gk run list` shows the ids")
        raise GkError(code, f"there is no run '{run_id[:100]}'", hint)
    return folder


def run_ids(root: Path) -> list[str]:
    """Oldest first."""
    folder = root / RUNS_DIR
    if folder.is_dir():
        return sorted(filter(RUN_ID.fullmatch, os.listdir(folder)))
    return []


def read_bytes(folder: Path, name: str) -> bytes:
    return read_file(f"{folder}/{name}", MAX_FILE_BYTES, name) or b""


def sealed(fields: Mapping[str, Any], indent: int | None = None) -> bytes:
    """A file that is written once. Merges and editors reach it, so it carries a checksum of its values."""
    whole = json.loads(encode({"format": FORMAT, **fields}))
    return encode(whole | {"checksum": _checksum(whole)}, indent)


def _checksum(fields: Mapping[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(fields, sort_keys=True).encode()):08x}"


def read_object(folder: Path, name: str) -> Any:
    """What `sealed` wrote, or GraphKit's meta.json. None if the file is absent."""
    raw = read_bytes(folder, name)
    if not raw:
        return None
    shown = f"{RUNS_DIR}/{folder.name}/{name}"
    found = _parsed(raw)
    if isinstance(found, dict):
        if isinstance(found.get("format"), int) and found["format"] > FORMAT:
            raise GkError("RUN_UNREADABLE", f"{shown} has format {found['format']}", "upgrade gk")
        if name == META and found.keys().isdisjoint(_OUR_META):
            if all(isinstance(found.get(field), str) for field in _GRAPHKITS_META):
                return found | {"resumes": str(found.get("resumes") or "")}
        elif found.pop("checksum", None) == _checksum(found):
            return found
    raise GkError("RUN_UNREADABLE", f"{shown} is damaged", "restore it from git, or delete that run's folder")


def read_meta(folder: Path) -> RunMeta:
    meta: RunMeta | None = read_object(folder, META)
    if meta is None:
        raise GkError("RUN_UNREADABLE", f"{RUNS_DIR}/{folder.name} has no {META}", "delete that folder")
    return meta


def _parsed(raw: bytes) -> Any:
    try:
        return json.loads(raw)
    except (ValueError, RecursionError):
        return None


def lines_in(raw: bytes) -> list[dict[str, Any]]:
    """A line that a crash tore, or that is no JSON object, is skipped."""
    values = (_parsed(text) for text in raw.split(b"\n") if text)
    return [value for value in values if isinstance(value, dict)]


def events_in(raw: bytes) -> list[LedgerEvent]:
    return [cast(LedgerEvent, line) for line in lines_in(raw) if _is_event(line)]


def _is_event(line: dict[str, Any]) -> bool:
    """Looser than the schema, since GraphKit and people write traces too."""
    needed = _NEEDS.get(str(line.get("status")))
    if needed is None or line.get(needed) is None:
        return False
    if not all(line.get(field) is None or isinstance(line[field], kind) for field, kind in _TYPES.items()):
        return False
    items = line.get("items") or ()
    if not all(isinstance(item, dict) for item in items):
        return False
    texts = [value for fields in (*items, line.get("stamps") or {}) for value in fields.values()]
    texts += [*(line.get("redo") or ()), *(line.get("evidence") or ())]
    amounts = [line.get(field) or 0 for field in ("tokens", "cost_usd", "duration_ms")]
    return all(isinstance(text, str) for text in texts) and all(0 <= amount < 1e18 for amount in amounts)


def is_outcome(event: LedgerEvent) -> TypeGuard[OutcomeEvent]:
    return event["status"] in ("ok", "fail")


def is_work(event: LedgerEvent) -> TypeGuard[OutcomeEvent]:
    """Whether the event is an agent's or command's outcome: all that GraphKit's traces hold."""
    return is_outcome(event) and event.get("kind", "agent") in WORKERS


def code_seen(events: Iterable[LedgerEvent], node: str, field: Literal["code", "saw"]) -> str | None:
    """The tree or commit that a node's reply speaks of: the code may have moved on while it worked.

    Where the parts of a fan-out saw different code, the oldest, so that the evidence is stale.
    """
    by_job: dict[str, str | None] = {}
    for event in filter(is_outcome, events):
        if event["node"] == node and event.get("kind") == "record":
            by_job.clear()
        elif event["node"] == node and event.get("purpose") == "work":
            by_job.pop(event.get("job", ""), None)
            by_job[event.get("job", "")] = event.get(field)
    return next(filter(None, by_job.values()), None)


def advisor_calls(folder: Path) -> list[AdvisorCall]:
    lines = lines_in(read_bytes(folder, ADVISOR))
    return [cast(AdvisorCall, line) for line in lines if isinstance(line.get("node"), str)]


def acceptances(folder: Path) -> list[Accepted]:
    lines = lines_in(read_bytes(folder, ACCEPTED))
    whole = (line for line in lines if isinstance(line.get("by"), str))
    return [cast(Accepted, line) for line in whole if isinstance(line.get("questions"), dict)]


def append(path: Path, *lines: Mapping[str, Any]) -> None:
    """The caller holds the folder's lock."""
    with open(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o666), "ab") as file:
        size = file.seek(0, os.SEEK_END)
        data = b"".join(map(encode, lines))
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":  # a crash tore the last line
            data = b"\n" + data
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
