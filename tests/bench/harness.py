"""Times whole processes side by side, so that a ratio holds on a busy machine too."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

FLOOR = [sys.executable, "-c", "import click, yaml, pygit2"]


class Command(NamedTuple):
    argv: list
    cwd: object = None
    code: int = 0  # any other exit status voids the figure
    stdin: bytes = b""
    before: Callable | None = None  # runs, untimed, before each repetition
    env: dict | None = None


class Row(NamedTuple):
    """`work` against the sum of `against`, which `versus` names. `target` is the highest ratio allowed."""

    name: str
    work: Command
    against: tuple = (Command(FLOOR),)
    versus: str = "floor"
    target: float | None = None
    runs: int = 21


def once(command):
    """Seconds, and peak memory in MB."""
    if command.before:
        command.before()
    started = time.perf_counter()
    process = subprocess.Popen(
        [str(part) for part in command.argv],
        cwd=command.cwd,
        env=os.environ | (command.env or {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    with process.stdin:
        process.stdin.write(command.stdin)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == command.code, f"{command.argv} exited {process.returncode}"
    return seconds, usage.ru_maxrss / (1024 * 1024 if sys.platform == "darwin" else 1024)


def measure(row):
    """One Markdown table row: medians of interleaved runs, after one to warm up."""
    rounds = [[once(command) for command in (row.work, *row.against)] for _ in range(row.runs + 1)][1:]
    ours, *theirs = (
        statistics.median(seconds for seconds, _ in column) for column in zip(*rounds, strict=True)
    )
    ratio = ours / sum(theirs)
    target = "" if row.target is None else f"{row.target:.2f}{'' if ratio <= row.target else ' (missed)'}"
    memory = max(each[0][1] for each in rounds)
    times = f"{ours * 1000:.0f} | {row.versus} | {sum(theirs) * 1000:.0f}"
    return f"| {row.name} | {times} | {ratio:.2f} | {target} | {memory:.0f} |"
