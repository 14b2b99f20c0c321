"""The local record of each attempt: prompt, output, timeline, checks and changed files. It is not masked."""

import json
import os
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from gkgate.base.errors import GkError
from gkgate.execute.agent import KEPT_BYTES, PROMPT, STDERR, STDOUT
from gkgate.execute.execution import Execution
from gkgate.run.ledger import Line, now
from gkgate.run.schedule.state import Dispatch

_FOLDER, _RECORD, OUTPUT = "attempts", "attempt.json", "output.md"
_TEXTS = {"prompt": PROMPT, "output": OUTPUT, "stdout": STDOUT, "stderr": STDERR}


class Attempt:
    def __init__(self, execution: Execution, number: int, run_id: str, dispatch: Dispatch) -> None:
        self.folder = execution.folder / _FOLDER / str(number)
        self.folder.mkdir(parents=True)
        self._turn = Lock()
        about = ("node", "job", "kind", "purpose", "round", "attempt", "agent", "model")
        self.facts: Line = {
            "number": number,
            "run": run_id,
            "dispatch": dispatch["id"],
            "status": "running",
            **{key: dispatch.get(key) for key in about},
            "started_at": now(),
            "merged": False,
            "files": [],
            "checks": [],
            "timeline": [],
            "denied": [],
            **dict.fromkeys(("host", "duration_ms", "result", "routed_to", "tokens", "cost_usd")),
            **dict.fromkeys(("commit", "kept_on")),
        }

    def note(self, **facts: Any) -> None:
        with self._turn:
            self.facts |= facts
            # Not `write_atomic`: waiting for the disk would cost more than this record is worth.
            (draft := self.folder / f".{_RECORD}").write_text(json.dumps(self.facts))
            os.replace(draft, self.folder / _RECORD)


def _numbers(execution: Execution) -> list[int]:
    return sorted(int(path.name) for path in (execution.folder / _FOLDER).glob("[0-9]*"))


def next_number(execution: Execution) -> int:
    return max(_numbers(execution), default=0) + 1


def _facts(folder: Path, is_live: bool) -> Line:
    facts: Line = json.loads((folder / _RECORD).read_bytes())
    return facts | {"status": "stopped"} if facts["status"] == "running" and not is_live else facts


def attempts(execution: Execution, node: str | None = None) -> list[Line]:
    """Oldest first, without their long texts."""
    found, is_live = [], execution.is_live()
    for number in _numbers(execution):
        with suppress(OSError, ValueError):  # only just begun
            found.append(_facts(execution.folder / _FOLDER / str(number), is_live))
    return [each for each in found if node in (None, each["node"])]


def read_attempt(execution: Execution, number: int) -> Line:
    folder = execution.folder / _FOLDER / str(number)
    try:
        facts = _facts(folder, execution.is_live())
    except (OSError, ValueError):
        raise GkError("ATTEMPT_NOT_FOUND", f"run {execution.id} has no attempt {number}") from None
    for field, name in _TEXTS.items():
        facts[field] = ""
        with suppress(FileNotFoundError), open(folder / name, "rb") as file:
            facts[field] = file.read(KEPT_BYTES).decode(errors="replace")
    return facts


def close_leftovers(execution: Execution) -> None:
    """Attempts that a killed gk left must not look alive once another one drives the run."""
    for facts in attempts(execution):
        if facts["status"] == "running":
            record = execution.folder / _FOLDER / str(facts["number"]) / _RECORD
            record.write_text(json.dumps(facts | {"status": "stopped"}))
