"""The progress of an execution as a local file, for whoever did not watch it in a terminal."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from gkgate.execute.execution import Execution, OnProgress, quietly
from gkgate.run.ledger import lines_in, now

_FILE = "progress.jsonl"
_POLL_SECONDS = 0.1


class LogLine(NamedTuple):
    at: str
    word: str
    subject: str
    remark: str


def logging_to(execution: Execution, progress: OnProgress) -> OnProgress:
    """`progress`, which now also adds to the execution's log."""

    def both(word: str, subject: str, remark: str) -> None:
        line = LogLine(now(), word, subject, remark[:2000])
        with suppress(OSError), open(execution.folder / _FILE, "a") as file:
            file.write(json.dumps(line._asdict()) + "\n")
        progress(word, subject, remark)

    return both


def log_ending(execution: Execution, status: str, reason: str) -> None:
    """A terminal shows the ending in full, so this line is for the log alone."""
    logging_to(execution, quietly)("ended", "ready" if status == "merged" else status, reason)


def read_log(execution: Execution, follow: bool = False) -> Iterator[LogLine]:
    """With `follow`, it goes on until no process works on the execution."""
    position = 0
    while True:
        is_last_look = not follow or not execution.is_live()
        with suppress(FileNotFoundError), open(execution.folder / _FILE, "rb") as file:
            file.seek(position)
            new = file.read()
            new = new[: new.rfind(b"\n") + 1]
            position += len(new)
            yield from (LogLine(**line) for line in lines_in(new))
        if is_last_look:
            return
        time.sleep(_POLL_SECONDS)
