"""Commands that end when gk ends, even by `kill -9`."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import IO

from gkgate.evidence.command import Finished, run_command

# A watcher in the command's process group reads a pipe that only gk holds open, and ends the group
# when that closes. It is nobody's child, so a program that waits for all of its children can end.
_WRAPPER = """\
exec 9<"$1"
( (trap '' TERM; read -r _ <&9; kill -TERM 0; sleep 2; kill -KILL 0) >/dev/null 2>&1 & )
[ -z "$2" ] || exec 2>>"$2"
shift 2
exec "$@" 9<&-
"""


def run_tethered(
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
    """Like `run_command`. With `stderr`, that stream is added to the file instead of the output."""
    argv = ["/bin/sh", "-c", command] if isinstance(command, str) else command
    with tempfile.TemporaryDirectory(prefix="gk-") as folder:
        os.mkfifo(pipe := f"{folder}/tether")
        with open(pipe, "r+b", buffering=0):
            wrapped = ["/bin/sh", "-c", _WRAPPER, "gk", pipe, str(stderr or ""), *argv]
            return run_command(wrapped, cwd, timeout, env=env, stdin=stdin, on_output=on_output, stop=stop)
