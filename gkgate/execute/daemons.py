"""Ending all that a run started, also a process whose parent has exited. A variable marks them."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from gkgate.execute.execution import Execution

_GRACE_SECONDS = 1


def mark_of(execution: Execution) -> dict[str, str]:
    """For the environment of all that the run starts."""
    return {"GK_EXECUTION": execution.id}


def end_daemons(execution: Execution) -> None:
    mark = f"GK_EXECUTION={execution.id}".encode()
    deadline = time.monotonic() + _GRACE_SECONDS
    pids = _marked(mark)
    _send(signal.SIGTERM, pids)
    while pids and time.monotonic() < deadline:
        time.sleep(0.02)
        pids = _marked(mark)
    _send(signal.SIGKILL, pids)


def _send(number: int, pids: list[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _marked(mark: bytes) -> list[int]:
    found = []
    if os.path.exists("/proc/self/environ"):
        for name in filter(str.isdecimal, os.listdir("/proc")):
            with suppress(OSError):  # it has ended, or is another user's
                if mark in Path("/proc", name, "environ").read_bytes().split(b"\0"):
                    found.append(int(name))
    else:  # macOS, where -E adds the environment
        with suppress(OSError):
            listed = subprocess.run(["ps", "-xEww", "-o", "pid=,command="], capture_output=True, check=False)
            found = [int(line.split()[0]) for line in listed.stdout.splitlines() if mark in line.split()]
    return [pid for pid in found if pid != os.getpid()]
