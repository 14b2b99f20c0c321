"""The one error type that library code raises."""

from collections.abc import Iterable
from typing import Any


class GkError(Exception):
    """A failure that the user can act on. `code` and `details` are the JSON contract."""

    def __init__(self, code: str, message: str, hint: str = "", details: dict[str, Any] | None = None):
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.details = details or {}


def closest(word: str, options: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The option that `word` most likely misspells."""
    from difflib import get_close_matches

    by_lower_case = {option.lower(): option for option in options}
    matches = get_close_matches(word.lower()[:100], by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(word: str, options: Iterable[str], otherwise: str = "") -> str:
    match = closest(word, options)
    return f"did you mean '{match}'?" if match else otherwise


def some(names: Iterable[str], limit: int = 5) -> str:
    """Names for a message: the first few, then a count."""
    listed = list(names)
    rest = len(listed) - limit
    return ", ".join(listed[:limit]) + (f" and {rest} more" if rest > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
