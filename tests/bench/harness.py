"""Times whole processes side by side, so that a ratio holds on a busy machine too."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

FLOOR = [sys.executable, "-c", "import click, yaml, pygit2"]
_PEAK = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print("", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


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


def once(command, wrapper=()):
    """Seconds, and what the process printed last."""
    if command.before:
        command.before()
    argv, env = [*wrapper, *map(str, command.argv)], os.environ | (command.env or {})
    started = time.perf_counter()
    done = subprocess.run(argv, cwd=command.cwd, env=env, input=command.stdin, capture_output=True)
    seconds = time.perf_counter() - started
    assert done.returncode == command.code, f"{argv} exited {done.returncode}: {done.stderr[-2000:]}"
    return seconds, done.stdout.rpartition(b" ")[2]


def megabytes(command):
    """Through a small parent, because a child's peak starts at that of the process that forked it."""
    peak = int(once(command, (sys.executable, "-c", _PEAK))[1])
    return peak / (1024 * 1024 if sys.platform == "darwin" else 1024)


def measure(row):
    """One Markdown table row: medians of interleaved runs, after one to warm up."""
    rounds = [[once(command) for command in (row.work, *row.against)] for _ in range(row.runs + 1)][1:]
    ours, *theirs = (
        statistics.median(seconds for seconds, _ in column) for column in zip(*rounds, strict=True)
    )
    ratio = ours / sum(theirs)
    target = "" if row.target is None else f"{row.target:.2f}{'' if ratio <= row.target else ' (missed)'}"
    times = f"{ours * 1000:.0f} | {row.versus} | {sum(theirs) * 1000:.0f}"
    return f"| {row.name} | {times} | {ratio:.2f} | {target} | {megabytes(row.work):.0f} |"
