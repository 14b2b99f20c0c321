"""Users' text made safe and tidy for a terminal."""

import re
from collections.abc import Sequence

from click import unstyle

_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep_lines: bool = False) -> str:
    """Control characters spelt out, so that a file name cannot repaint the screen."""
    if keep_lines:
        return "\n".join(printable(line) for line in text.splitlines())
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def width(text: str) -> int:
    """The columns that `text` takes on screen."""
    plain = unstyle(text)
    if plain.isascii():
        return len(plain)
    from unicodedata import combining, east_asian_width

    return sum(2 if east_asian_width(char) in "WF" else not combining(char) for char in plain)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """One line per row, columns aligned."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell + " " * (size - width(cell)) for cell, size in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]
