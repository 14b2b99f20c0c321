"""What is kept locally of each attempt: prompt, output, timeline, checks and changed files, all unmasked.

schemas/attempt.schema.json describes attempt.json, and what each field means.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Literal, TypedDict, Unpack

from gkgate.base.errors import GkError
from gkgate.base.files import MIB
from gkgate.execute.execution import Execution
from gkgate.run.ledger import now
from gkgate.run.schedule.state import Dispatch

FORMAT = 1
PROMPT, OUTPUT, STDOUT, STDERR = "prompt.md", "output.md", "stdout.log", "stderr.log"
KEPT_BYTES = 2 * MIB  # of each stream
_FOLDER = "attempts"
_FACTS = "attempt.json"
_TEXTS = {"prompt": PROMPT, "output": OUTPUT, "stdout": STDOUT, "stderr": STDERR}


class TimelineEntry(TypedDict):
    at: str
    state: str
    summary: str
    is_ending: bool


class ChangedFile(TypedDict):
    path: str
    change: str


class CheckReport(TypedDict):
    name: str
    passed: bool
    output: str


class AttemptFacts(TypedDict, total=False):
    format: int
    number: int
    run: str
    dispatch: str
    status: Literal["running", "ok", "fail", "stopped"]
    node: str
    job: str
    kind: str
    purpose: str
    round: int
    attempt: int
    agent: str | None
    model: str | None
    host: str | None
    started_at: str
    duration_ms: int | None
    tokens: float | None
    cost_usd: float | None
    result: str | None
    routed_to: str | None
    timeline: list[TimelineEntry]
    denied: list[str]
    checks: list[CheckReport]
    files: list[ChangedFile]
    commit: str | None
    saw: str
    merged: bool
    kept_on: str | None


class Transcript:
    def __init__(self, execution: Execution, number: int, run_id: str, dispatch: Dispatch) -> None:
        self.folder = execution.folder / _FOLDER / str(number)
        self.folder.mkdir(parents=True)
        self._lock = Lock()
        self.facts = AttemptFacts(
            format=FORMAT,
            number=number,
            run=run_id,
            dispatch=dispatch["id"],
            status="running",
            node=dispatch["node"],
            job=dispatch["job"],
            kind=dispatch["kind"],
            purpose=dispatch["purpose"],
            round=dispatch["round"],
            attempt=dispatch["attempt"],
            agent=dispatch.get("agent"),
            model=dispatch.get("model"),
            host=None,
            started_at=now(),
            duration_ms=None,
            tokens=None,
            cost_usd=None,
            result=None,
            routed_to=None,
            timeline=[],
            denied=[],
            checks=[],
            files=[],
            commit=None,
            merged=False,
            kept_on=None,
        )
        self.note()

    def note(self, **facts: Unpack[AttemptFacts]) -> None:
        with self._lock:
            self.facts.update(facts)
            _save(self.folder, self.facts)

    def note_check(self, name: str, fault: str, output: str = "") -> str:
        """Returns `fault`, which is empty if the check passed."""
        self.note(
            checks=[*self.facts["checks"], CheckReport(name=name, passed=not fault, output=fault or output)]
        )
        return fault


def _save(folder: Path, facts: AttemptFacts) -> None:
    """Not `write_atomic`: waiting for the disk would cost more than this file is worth."""
    draft = folder / f".{_FACTS}"
    draft.write_text(json.dumps(facts))
    os.replace(draft, folder / _FACTS)


def _load(folder: Path, is_live: bool) -> AttemptFacts:
    facts: AttemptFacts = json.loads((folder / _FACTS).read_bytes())
    if facts["status"] == "running" and not is_live:
        facts["status"] = "stopped"
    return facts


def _numbers(execution: Execution) -> list[int]:
    return sorted(int(path.name) for path in (execution.folder / _FOLDER).glob("[0-9]*"))


def next_number(execution: Execution) -> int:
    return max(_numbers(execution), default=0) + 1


def attempts(execution: Execution, node: str | None = None) -> list[AttemptFacts]:
    """Oldest first."""
    found: list[AttemptFacts] = []
    if not execution.folder.is_dir():
        return found
    is_live = execution.is_live()
    for number in _numbers(execution):
        with suppress(OSError, ValueError):  # only just begun
            found.append(_load(execution.folder / _FOLDER / str(number), is_live))
    return [each for each in found if node in (None, each["node"])]


def read_attempt(execution: Execution, number: int) -> dict[str, object]:
    """Its facts, and its prompt, output and logs."""
    folder = execution.folder / _FOLDER / str(number)
    try:
        whole = dict(_load(folder, execution.is_live()))
    except (OSError, ValueError):
        raise GkError("ATTEMPT_NOT_FOUND", f"run {execution.id} has no attempt {number}") from None
    for field, name in _TEXTS.items():
        whole[field] = ""
        with suppress(FileNotFoundError), open(folder / name, "rb") as file:
            whole[field] = file.read(KEPT_BYTES).decode(errors="replace")
    return whole


def close_leftovers(execution: Execution) -> None:
    """Attempts that a killed gk left must not look alive once another one drives the run."""
    for facts in attempts(execution):
        if facts["status"] == "running":
            facts["status"] = "stopped"
            _save(execution.folder / _FOLDER / str(facts["number"]), facts)
