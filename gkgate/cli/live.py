"""Live progress on standard error: a line for each event, and in a terminal one more for what is at work."""

import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread

import click

from gkgate.report.terminal import printable

_COLOURS = {"started": "cyan", "ok": "green", "failed": "red", "warning": "yellow", "stopped": "yellow"}
_ERASE = "\r\x1b[K"


def progress_text(clock: str, word: str, subject: str, remark: str) -> str:
    label = click.style(printable(word).ljust(7), fg=_COLOURS.get(word), dim=word not in _COLOURS)
    rest = f"{click.style(printable(subject), bold=True)}  {printable(' '.join(remark.split())[:300])}"
    return f"{click.style(clock, dim=True)} {label} {rest}".rstrip()


class _Live:
    def __init__(self) -> None:
        self.began = time.monotonic()
        self.at_work: dict[str, float] = {}
        self.is_terminal = sys.stderr.isatty()
        self.lock = Lock()

    def __call__(self, word: str, subject: str, remark: str) -> None:
        with self.lock:
            if word == "started":
                self.at_work[subject] = time.monotonic()
            elif word in ("ok", "failed", "stopped"):
                self.at_work.pop(subject, None)
            self.write(progress_text(_clock(self.began), word, subject, remark) + "\n")
        self.redraw()

    def write(self, text: str) -> None:
        with suppress(OSError):  # a closed terminal or pipe must not keep the run from saving its work
            if self.is_terminal:
                sys.stderr.write(_ERASE)
            click.echo(text, nl=False, err=True)

    def redraw(self) -> None:
        with self.lock:
            if self.is_terminal and self.at_work:
                jobs = ", ".join(f"{name} {_clock(since).strip()}" for name, since in self.at_work.items())
                room = shutil.get_terminal_size().columns - 1
                text = printable(f"at work: {jobs}")
                self.write(click.style(text[: room if text.isascii() else room // 2], dim=True))


def _clock(since: float) -> str:
    minutes, seconds = divmod(int(time.monotonic() - since), 60)
    return f"{minutes:2}:{seconds:02}"


@contextmanager
def live() -> Iterator[_Live]:
    display = _Live()
    is_over = Event()

    def tick() -> None:
        while not is_over.wait(1):
            display.redraw()

    ticker = Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield display
    finally:
        is_over.set()
        ticker.join()
        display.write("")


@contextmanager
def stopping() -> Iterator[Event]:
    """Ctrl-C, SIGTERM and SIGHUP set the event, so that the run ends in good order."""
    stop = Event()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        if before[number] != signal.SIG_IGN or number == signal.SIGINT:  # nohup
            signal.signal(number, lambda *_: stop.set())
    try:
        yield stop
    finally:
        for number in numbers:
            signal.signal(number, before[number])
