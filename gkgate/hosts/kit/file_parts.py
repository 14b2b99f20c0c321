"""Where the kit's text goes in a file: all of it, a marked section, or some entries of a hooks file.

Each class's `take` gives the kit's part of a file (None if it has none), and its `put` gives the file with
that part replaced, or removed for None. Both work on text with plain line ends.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from gkgate.base.errors import GkError
from gkgate.hosts.catalog import HOSTS

HOOK_COMMAND = "gk kit hook"
RULES_FILE = "AGENTS.md"


class WholeFile:
    shared = False

    def is_empty(self, text: str) -> bool:
        return not text

    def take(self, text: str) -> str | None:
        return text

    def put(self, text: str, part: str | None) -> str:
        return part or ""


class MarkedSection:
    shared = True
    START = "<!-- graphkit:start -->"
    END = "<!-- graphkit:end -->"

    def is_empty(self, text: str) -> bool:
        return not text.strip()

    def _span(self, text: str) -> tuple[int, int] | None:
        if "\0" in text:
            raise GkError("KIT_FILE_INVALID", "it is not UTF-8 text", "save it as UTF-8; nothing was changed")
        marks = list(re.finditer(rf"^({self.START}|{self.END})[ \t\r]*(?:\n|\Z)", text, re.MULTILINE))
        if marks and [mark[1] for mark in marks] != [self.START, self.END]:
            line = text.count("\n", 0, marks[-1].start()) + 1
            hint = f"keep one {self.START} and one {self.END} after it, or remove both"
            raise GkError(
                "KIT_FILE_INVALID", f"the markers of gk's section do not pair up (line {line})", hint
            )
        return (marks[0].start(), marks[1].end()) if marks else None

    def take(self, text: str) -> str | None:
        span = self._span(text)
        if span is None:
            return None
        start, end = span
        return text[start:end].replace("\r\n", "\n").rstrip() + "\n"

    def put(self, text: str, part: str | None) -> str:
        span = self._span(text)
        if span is None:
            return "\n".join(filter(None, (text, part)))
        before = text[: span[0]]
        after = text[span[1] :]
        if part is None and (not after or before.endswith("\n\n")):
            before = before.removesuffix("\n")  # the line end that came with the section
        return before + (part or "") + after


class HookEntries:
    """Claude Code and Codex list groups of handlers under each event; Cursor lists bare handlers."""

    shared = True

    def __init__(self, required: Mapping[str, object]) -> None:
        self.required = required  # top-level keys without which the host ignores the file

    def is_empty(self, text: str) -> bool:
        return _settings(text) == self.required

    @staticmethod
    def part(events: dict[str, Any]) -> str:
        """Sorted, so that a tool which reorders the file has not edited our part."""
        return json.dumps(events, sort_keys=True)

    def take(self, text: str) -> str | None:
        events = _settings(text).get("hooks", {})
        selected = {event: _select(entries, ours=True) for event, entries in events.items()}
        ours = {event: entries for event, entries in selected.items() if entries}
        return self.part(ours) if ours else None

    def put(self, text: str, part: str | None) -> str:
        settings = _settings(text)
        events = settings.get("hooks", {})
        wanted = json.loads(part or "{}")
        for event in {**events, **wanted}:
            entries = _select(events.get(event, []), ours=False) + wanted.get(event, [])
            if entries:
                events[event] = entries
            elif events[event]:
                del events[event]
        if part:
            settings |= {key: value for key, value in self.required.items() if key not in settings}
        settings["hooks"] = events
        if not events:
            del settings["hooks"]
        return _dumped_like(text, settings)


def _dumped_like(text: str, settings: dict[str, Any]) -> str:
    """With the indentation, escapes and last line ends of the file that `text` was."""
    indent = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
    dumped = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=text.isascii())
    if not text.strip():
        return f"{dumped}\n"
    return dumped + text[len(text.rstrip()) :]


def _settings(text: str) -> dict[str, Any]:
    hint = "correct it and try again; nothing was changed"
    try:
        settings = json.loads(text if text.strip() else "{}")
    except (ValueError, RecursionError) as error:
        raise GkError("KIT_FILE_INVALID", f"it is not JSON: {error}", hint) from None
    events = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(events, dict) or not all(
        isinstance(entries, list | None) for entries in events.values()
    ):
        raise GkError("KIT_FILE_INVALID", 'it must be an object whose "hooks" maps events to lists', hint)
    return dict(settings)


def _select(entries: list[Any] | None, ours: bool) -> list[Any]:
    """Our handlers or the user's, each in its group. `uv run gk kit hook` is ours, edited."""
    chosen = []
    for entry in entries or ():
        fields = entry if isinstance(entry, dict) else {}
        if isinstance(fields.get("hooks"), list) and fields["hooks"]:
            handlers = _select(fields["hooks"], ours)
            if handlers:
                chosen.append(fields | {"hooks": handlers})
        elif bool(re.search(rf"\b{HOOK_COMMAND}\b", str(fields.get("command")))) == ours:
            chosen.append(entry)
    return chosen


KitPart = WholeFile | MarkedSection | HookEntries


def part_in(path: str) -> KitPart:
    if path == RULES_FILE:
        return MarkedSection()
    for host in HOSTS.values():
        if path == host.hook_file and path.endswith(".json"):
            return HookEntries(host.hook_file_needs)
    return WholeFile()
