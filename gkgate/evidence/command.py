"""Running a project's command: in its own process group, against the clock, with bounded output."""

import os
import re
import selectors
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import IO, NamedTuple

from gkgate.evidence.masking import Masker
from gkgate.git.process import clean_environment

KEPT_BYTES = 32 * 1024  # of the head, and as much of the tail
_MARGIN = 8 * 1024  # read past each cut and dropped after masking, so that no cut leaves half a secret
_GRACE_SECONDS = 2
_POLL_SECONDS = 0.05


class Output:
    """The head and tail of a stream."""

    def __init__(self) -> None:
        self.size = 0
        self._head = b""
        self._tail = b""

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = KEPT_BYTES + _MARGIN - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-KEPT_BYTES - _MARGIN :]

    def masked(self, masker: Masker) -> str:
        def text(data: bytes) -> str:
            return masker.mask(data.decode(errors="replace").replace("\r\n", "\n"))

        if self.size == len(self._head) + len(self._tail):
            return text(self._head + self._tail)
        gap = f"\n[... about {self.size - 2 * KEPT_BYTES} bytes left out ...]\n"
        head, tail = text(self._head), text(self._tail)
        # Masking shortens text, and a character may take four bytes: cut no less than the margin.
        return (
            head.encode()[:-_MARGIN].decode(errors="ignore")
            + gap
            + tail.encode()[_MARGIN:].decode(errors="ignore")
        )


class Finished(NamedTuple):
    exit: int  # minus the signal, if one ended it
    timed_out: bool
    stopped: bool  # by the caller's `stop`
    seconds: float
    output: Output  # both streams, as they came

    @property
    def passed(self) -> bool:
        return self.exit == 0 and not self.timed_out and not self.stopped


def argv_of(script: str | Sequence[str]) -> Sequence[str]:
    """A failed line of a script is a failure, and so is one that `| tee` or `| tail` would hide.

    Other pipes keep the shell's rule, because `yes | head` ends its writer on purpose.
    """
    if not isinstance(script, str):
        return script
    options = ["-e"] if "\n" in script.strip() else []
    bash = shutil.which("bash")  # /bin/sh differs from one system to the next
    if bash and re.search(r"(?<!\|)\|&?\s*(tee|tail)\b", script):
        options += ["-o", "pipefail"]
    return [bash or "/bin/sh", *options, "-c", script]


def run_command(
    command: str | Sequence[str],
    cwd: Path,
    timeout: float,
    *,
    env: Mapping[str, str] | None = None,
    stdin: IO[bytes] | None = None,
    on_output: Callable[[bytes], object] = lambda chunk: None,
    stop: Event | None = None,
) -> Finished:
    """Run a shell line or an argument list. However it ends, nothing in its process group outlives it."""
    started = time.monotonic()
    output = Output()
    process = subprocess.Popen(
        argv_of(command),
        cwd=cwd,
        env=clean_environment() | {"PWD": str(cwd)} | dict(env or {}),
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    timed_out = stopped = False
    with process.stdout as pipe, selectors.DefaultSelector() as selector:

        def pump(wait: float) -> bool:
            if not selector.select(wait):
                return False
            if chunk := os.read(pipe.fileno(), 65536):
                output.add(chunk)
                on_output(chunk)
            else:
                selector.unregister(pipe)
            return bool(chunk)

        try:
            selector.register(pipe, selectors.EVENT_READ)
            while process.poll() is None and not timed_out and not stopped:
                if selector.get_map():
                    pump(_POLL_SECONDS)
                else:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_POLL_SECONDS)
                timed_out = time.monotonic() - started > timeout and process.poll() is None
                stopped = stop is not None and stop.is_set()
        finally:
            end_group(process)
        last_call = time.monotonic() + _GRACE_SECONDS  # a daemon that left the group may write forever
        while time.monotonic() < last_call and pump(0):
            pass
    return Finished(process.returncode, timed_out, stopped, time.monotonic() - started, output)


def end_group(process: "subprocess.Popen[bytes]") -> None:
    """End a process that was started in a session of its own, and all that it started."""
    try:
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_GRACE_SECONDS)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
