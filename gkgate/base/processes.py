"""The one way that gk runs a project's command or an agent.

A command ends, with all that it started, on a stop, on a timeout and when gk ends, even by SIGKILL.
"""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import IO, NamedTuple

from gkgate.base.environment import clean_environment
from gkgate.base.shell import shell_argv

KEPT_BYTES = 32 * 1024  # of the head, and as much of the tail
_MARGIN = 8 * 1024  # read past each cut and dropped after masking, so that no cut leaves half a secret
_GRACE_SECONDS = 4
_DRAIN_SECONDS = 2
_POLL_SECONDS = 0.05

# Runs in front of every command. It leaves a watcher in the command's process group, which reads a pipe that
# only gk holds open (it arrives as standard error). When the pipe closes, the watcher ends the group, and
# first the groups that its descendants have made: agent hosts run their shells in such groups.
# The watcher is nobody's child, so a program that waits for all of its children can end.
_WRAPPER = """\
strays() {
  ps -A -o pid= -o ppid= -o pgid= | awk -v own=$$ '
    { parent[$1] = $2; group[$1] = $3 }
    END {
      for (pid in parent) if (group[pid] != own)
        for (up = parent[pid]; up > 1; up = parent[up]) if (group[up] == own) { print -group[pid]; break }
    }'
}
watch() {
  trap '' TERM HUP
  read -r _ <&9
  kill -STOP $$
  groups=$(strays)
  [ -z "$groups" ] || { kill -s TERM -- $groups; sleep 0.5; kill -s KILL -- $groups; }
  kill -TERM 0
  kill -CONT $$
  sleep 2
  kill -KILL 0
}
exec 9<&2 2>&1
(exec >/dev/null 2>&1; watch &)
[ -z "$1" ] || exec 2>>"$1"
shift
exec "$@" 9<&-
"""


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

    def masked(self, mask: Callable[[str], str]) -> str:
        def text(data: bytes) -> str:
            return mask(data.decode(errors="replace").replace("\r\n", "\n"))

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


def run_command(
    command: str | Sequence[str],
    cwd: Path,
    timeout: float,
    *,
    env: Mapping[str, str] | None = None,
    stdin: IO[bytes] | None = None,
    on_output: Callable[[bytes], object] = lambda chunk: None,
    stop: Event | None = None,
    stderr: Path | None = None,
) -> Finished:
    """Run a shell script or an argument list. With `stderr`, that stream is added to the file instead."""
    argv = shell_argv(command) if isinstance(command, str) else command
    started = time.monotonic()
    output = Output()
    timed_out = stopped = False
    watched_end, own_end = os.pipe()
    with open(own_end, "wb") as tether:
        with open(watched_end, "rb") as watched:
            process = subprocess.Popen(
                ["/bin/sh", "-c", _WRAPPER, "gk", str(stderr or ""), *argv],
                cwd=cwd,
                env=clean_environment() | {"PWD": str(cwd)} | dict(env or {}),
                stdin=stdin or subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=watched,
                start_new_session=True,
            )
        with _Reader(process, output, on_output) as reader:
            try:
                while process.poll() is None and not timed_out and not stopped:
                    reader.wait()
                    timed_out = time.monotonic() - started > timeout and process.poll() is None
                    stopped = stop is not None and stop.is_set()
            finally:
                _end(process, tether, reader)
            reader.drain()
    return Finished(process.returncode, timed_out, stopped, time.monotonic() - started, output)


class _Reader:
    """Takes in what a process prints, without ever blocking for long."""

    def __init__(
        self, process: "subprocess.Popen[bytes]", output: Output, on_output: Callable[[bytes], object]
    ) -> None:
        assert process.stdout
        self._process = process
        self._pipe = process.stdout
        self._output = output
        self._on_output = on_output
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._pipe, selectors.EVENT_READ)

    def __enter__(self) -> "_Reader":
        return self

    def __exit__(self, *error: object) -> None:
        self._selector.close()
        self._pipe.close()

    def _read(self, seconds: float) -> bool:
        if not self._selector.select(seconds):
            return False
        chunk = os.read(self._pipe.fileno(), 65536)
        if chunk:
            self._output.add(chunk)
            self._on_output(chunk)
        else:
            self._selector.unregister(self._pipe)
        return bool(chunk)

    def wait(self) -> None:
        """Return after a moment, or sooner if the process prints or ends."""
        if self._selector.get_map():
            self._read(_POLL_SECONDS)
        else:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_POLL_SECONDS)

    def drain(self) -> None:
        deadline = time.monotonic() + _DRAIN_SECONDS  # a daemon that left the group may write forever
        while time.monotonic() < deadline and self._read(0):
            pass


def _end(process: "subprocess.Popen[bytes]", tether: IO[bytes], reader: _Reader) -> None:
    """Let the watcher end a command that still runs, then kill whatever is left in its group."""
    try:
        if process.poll() is None:
            tether.close()
            deadline = time.monotonic() + _GRACE_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                reader.wait()
    finally:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, number)
        process.wait()
