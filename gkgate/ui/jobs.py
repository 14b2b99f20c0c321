"""Slow work that goes on while the page is closed, and whose result waits for it."""

from collections.abc import Callable
from threading import Event, Lock, Thread
from typing import Any

from gkgate.base.errors import GkError
from gkgate.ui.failures import failure_of


class BackgroundJob:
    def __init__(self, about: dict[str, Any], work: Callable[[Event], Any]) -> None:
        self.state: dict[str, Any] = {"status": "running", **about}
        self._stop = Event()
        self._thread = Thread(target=self._run, args=(work,))
        self._thread.start()

    def _run(self, work: Callable[[Event], Any]) -> None:
        try:
            self.state = self.state | {"status": "done", "result": work(self._stop)}
        except Exception as error:
            self.state = self.state | {"status": "failed", "error": failure_of(error)}

    def end(self) -> None:
        self._stop.set()
        self._thread.join()


class Jobs:
    """At most one of each kind."""

    def __init__(self) -> None:
        self._jobs: dict[str, BackgroundJob] = {}
        self._lock = Lock()

    def start(self, kind: str, about: dict[str, Any], work: Callable[[Event], Any]) -> None:
        with self._lock:
            if self.states().get(kind, {}).get("status") == "running":
                raise GkError("BUSY", f"a {kind} is already at work", "wait for it, or cancel it")
            self._jobs[kind] = BackgroundJob(about, work)

    def states(self) -> dict[str, dict[str, Any]]:
        return {kind: job.state for kind, job in self._jobs.copy().items()}

    def drop(self, kind: str) -> None:
        """Stop it if need be, and forget it."""
        with self._lock:
            job = self._jobs.pop(kind, None)
            if job:
                job.end()

    def forget(self, kind: str) -> None:
        """Only if it has ended."""
        with self._lock:
            if self.states().get(kind, {}).get("status") != "running":
                self._jobs.pop(kind, None)

    def drop_all(self) -> None:
        for kind in self.states():
            self.drop(kind)
