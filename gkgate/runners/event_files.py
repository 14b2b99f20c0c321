"""Reads the event files that the plug-ins write: one file for each run of a runner, one JSON array a line.

    ["start", runner, whether it honours only_files]
    ["case", path, name, line, outcome, message, broken, skip path, skip line]
    ["unrun", path, name]    collected, and never run
    ["end"]

Paths are absolute. An empty name stands for the whole file.
"""

import json
import os
from pathlib import Path

from gkgate.runners.cases import Case
from gkgate.runners.tally import Tally


def read_events(folder: Path, tally: Tally) -> None:
    for file in sorted(folder.glob("*.jsonl")):
        tally.reported = True
        try:
            _read_run(file, tally)
        except (OSError, ValueError, TypeError, LookupError, AttributeError):
            tally.problems.append("a test runner left results that cannot be read")


def _read_run(file: Path, tally: Tally) -> None:
    # The last piece is empty, or a line that a kill cut short.
    lines = file.read_bytes().split(b"\n")[:-1]
    events = json.loads(b"[" + b",".join(lines) + b"]")
    _, runner, selects = events[0]
    if not selects:
        tally.all_selected = False
    if events[-1] != ["end"]:
        tally.problems.append(f"{runner} stopped before the end of its run")
    for event in events:
        if event[0] == "case":
            _, path, name, line, outcome, message, broken, skip_path, skip_line = event
            skip_file = tally.file(skip_path)
            if not skip_file:
                skip_line = 0
            case_id = _case_id(path, name, tally)
            message = tally.message(message)
            tally.add(Case(case_id, tally.file(path), line, outcome, message, broken, skip_file, skip_line))
        elif event[0] == "unrun":
            tally.unrun.add(_case_id(event[1], event[2], tally))


def _case_id(path: str, name: str, tally: Tally) -> str:
    file = tally.file(path) or os.path.basename(path)
    if file and name:
        return tally.portable(f"{file}::{name}")
    return tally.portable(file or name)
