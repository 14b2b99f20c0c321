"""Commands that end with all that they have started: on a stop, on a timeout, and when gk is killed."""

import os
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event
from typing import IO

from gkgate.evidence.command import Finished, argv_of, run_command

_GRACE_SECONDS = 4
_POLL_SECONDS = 0.05

# A watcher in the command's process group reads a pipe that only gk holds open. When that closes, it ends
# the group, and first the groups that its descendants have made: hosts run their shells in such groups.
# It is nobody's child, so a program that waits for all of its children can end.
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
  trap '' TERM
  read -r _ <&9
  kill -STOP $$
  groups=$(strays)
  [ -z "$groups" ] || { kill -s TERM -- $groups; sleep 0.5; kill -s KILL -- $groups; }
  kill -TERM 0
  kill -CONT $$
  sleep 2
  kill -KILL 0
}
exec 9<"$1"
(exec >/dev/null 2>&1; watch &)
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
    deadline, enough = time.monotonic() + timeout, Event()
    stopped = timed_out = False
    with tempfile.TemporaryDirectory(prefix="gk-") as folder, ThreadPoolExecutor(1) as pool:
        os.mkfifo(pipe := f"{folder}/tether")
        wrapped = ["/bin/sh", "-c", _WRAPPER, "gk", pipe, str(stderr or ""), *argv_of(command)]
        try:
            with open(pipe, "r+b", buffering=0):
                running = pool.submit(
                    run_command,
                    wrapped,
                    cwd,
                    float("inf"),
                    env=env,
                    stdin=stdin,
                    on_output=on_output,
                    stop=enough,
                )
                while not (wait([running], _POLL_SECONDS).done or stopped or timed_out):
                    stopped, timed_out = bool(stop and stop.is_set()), time.monotonic() > deadline
            wait([running], _GRACE_SECONDS)
        finally:
            enough.set()
    return running.result()._replace(stopped=stopped, timed_out=timed_out)
