"""The file in which an agent reports, one JSON object a line."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from threading import Lock

from gkgate.base.files import MIB
from gkgate.graph.plan import APPROVAL, Task
from gkgate.run.inputs import as_text
from gkgate.run.ledger import Line, now
from gkgate.run.reply import items_of
from gkgate.run.schedule.outcome import Outcome

MAX_BYTES = 16 * MIB
_MAX_TIMELINE, _MAX_BROKEN = 500, 1000
_OPENING = re.compile(r"\{[^\r\n]*")
_SAYS_FAILED = re.compile(r'\{[^{}]{0,2000}?"stat(?:e|us)"\s*:\s*"fail', re.IGNORECASE)
_ENDINGS = {
    **dict.fromkeys(("completed", "ok", "done", "success"), True),
    **dict.fromkeys(("failed", "fail", "error", "stopped"), False),
}


def instructions(path: Path, task: Task) -> str:
    example = json.dumps({"state": "working", "summary": "..."})
    ending = "" if task["purpose"] == "curator" else ' A line whose state is "failed" fails this step.'
    return f"\n\n## Progress\n\nYou may report progress by adding lines like {example} to {path}.{ending}"


class StatusFile:
    """What is no JSON object is skipped. The last one that ends the work counts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.timeline: list[Line] = []
        self.ending: Line | None = None
        self.spent: dict[str, float] = {}
        self.turn = Lock()
        self._seen = b""

    def poll(self, is_over: bool = False) -> list[Line]:
        """The entries that are new in the timeline."""
        data = b""
        if os.path.isfile(self.path) and (is_over or os.path.getsize(self.path) != len(self._seen)):
            with open(self.path, "rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - MAX_BYTES) if is_over else 0)
                data = file.read(MAX_BYTES)
        data = data if is_over else data[: data.rfind(b"\n") + 1]
        if not data:
            return []
        # An agent's editing tool writes the whole file anew.
        new, self._seen = data.removeprefix(self._seen), data
        entries = [self._take(line) for line in _objects(new.decode(errors="replace"))]
        for line in _objects(data.decode(errors="replace")) if is_over else ():
            self._take(line)  # again, since an earlier look may have seen only half of one
        self.timeline = [*self.timeline, *entries][-_MAX_TIMELINE:]
        return entries[-_MAX_TIMELINE:]

    def _take(self, line: Line) -> Line:
        state = as_text(line.get("state") or line.get("status") or "working").strip().lower()
        if state in _ENDINGS:
            self.ending = line | {"state": state}
        for measure in ("tokens", "cost_usd"):
            value = line.get(measure)
            if isinstance(value, int | float) and 0 <= value < 1e15:
                self.spent[measure] = value
        summary = as_text(line.get("summary") or "")[:500]
        return {"at": now(), "state": state[:40], "summary": summary, "is_ending": state in _ENDINGS}

    def over(self, reply: Outcome) -> Outcome:
        """The reply, with what the ending line says laid over it. A failure in either is a failure."""
        said, outcome = self.ending or {}, reply.copy()
        if not _ENDINGS.get(said.get("state", ""), True):
            outcome["status"] = "fail"
        if result := said.get("result") or said.get("resultId"):
            outcome["result"] = as_text(result).strip()
        if isinstance(said.get("items"), list):
            outcome["items"] = items_of(said["items"])
        texts = [as_text(said[field]) for field in ("summary", "detail") if said.get(field)]
        if not texts or outcome.get("result") != APPROVAL:
            texts.append(reply["output"])
        outcome["output"] = "\n\n".join(dict.fromkeys(filter(None, texts)))
        return outcome


def _objects(text: str) -> Iterator[Line]:
    """Agents also spread an object over lines. A stray comma must not turn a failure into a success."""
    position = broken = 0
    while broken < _MAX_BROKEN and (opening := _OPENING.search(text, position)):
        try:
            found, position = json.JSONDecoder().raw_decode(text, opening.start())
            yield found
        except (ValueError, RecursionError):
            position, broken = opening.end(), broken + 1
            if _SAYS_FAILED.match(text, opening.start()):
                yield {"state": "failed", "summary": opening[0]}
