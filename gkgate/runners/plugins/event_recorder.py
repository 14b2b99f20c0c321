"""Writes the event file of one run."""

from __future__ import annotations

import os
import time
from json import dumps, load

_MESSAGE_LIMIT = 2000  # gk shortens it again, once paths and colours are out


class Request:
    """What gk asks for."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        with open(os.path.join(folder, "request.json"), encoding="utf-8") as file:
            fields = load(file)
        self.selecting = fields["only_files"] is not None
        self.keep_going: bool = fields["keep_going"]
        self._only_files = set(fields["only_files"] or ())
        self._wanted: dict[str, bool] = {}

    def wants(self, path: str) -> bool:
        if not self.selecting:
            return True
        if path not in self._wanted:
            self._wanted[path] = os.path.realpath(path) in self._only_files
        return self._wanted[path]

    def hide(self) -> None:
        """Take the request out of the environment, so that runs inside a test neither see nor answer it."""
        os.environ.pop("GK_RUNNERS", None)
        entries = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
        rest = os.pathsep.join(entry for entry in entries if entry != os.path.join(self.folder, "python"))
        if rest:
            os.environ["PYTHONPATH"] = rest

    def expose_plugins(self) -> None:
        entries = [os.path.join(self.folder, "python"), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, entries))


class Recorder:
    def __init__(self, request: Request, runner: str, selects: bool) -> None:
        self.request = request
        self._path = os.path.join(request.folder, f"{time.time_ns()}-{os.getpid()}.jsonl")
        # Unbuffered, so that a sudden exit loses nothing and a fork repeats nothing.
        self._file = open(self._path, "ab", buffering=0)  # noqa: SIM115
        self._pid = os.getpid()
        self._write("start", runner, selects)
        request.hide()

    def _write(self, *event: object) -> None:
        self._file.write(dumps(event).encode() + b"\n")

    def case(
        self,
        path: str,
        name: str,
        line: int,
        outcome: str,
        message: str = "",
        broken: bool = False,
        skipped_at: tuple[str, int] = ("", 0),
    ) -> None:
        self._write("case", path, name, line, outcome, message[:_MESSAGE_LIMIT], broken, *skipped_at)

    def unrun(self, path: str, name: str) -> None:
        self._write("unrun", path, name)

    def close(self, finished: bool) -> None:
        """Also hands the request on to the next run of this process."""
        if finished and os.getpid() == self._pid:
            self._write("end")
        self._file.close()
        os.environ["GK_RUNNERS"] = self.request.folder
        self.request.expose_plugins()

    def discard(self) -> None:
        self.close(finished=True)
        os.unlink(self._path)


def start_recording(runner: str, selects: bool = True) -> Recorder | None:
    """None if nobody asks, which is so inside another run, or if a sandbox keeps the folder out of reach."""
    folder = os.environ.get("GK_RUNNERS")
    if not folder:
        return None
    try:
        return Recorder(Request(folder), runner, selects)
    except OSError:
        return None


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def raised_at(error: BaseException) -> tuple[str, int]:
    """The innermost place of the traceback that is not the runner's own code."""
    place = ("", 0)
    entry = error.__traceback__
    while entry:
        package = str(entry.tb_frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("_pytest", "pluggy", "unittest", "contextlib", "_gk_runners"):
            place = (os.path.abspath(entry.tb_frame.f_code.co_filename), entry.tb_lineno)
        entry = entry.tb_next
    return place
