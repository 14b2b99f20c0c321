"""Where the kit's text goes in a file: all of it, a marked section, or some entries of a hooks file.

A slot's `take` gives the kit's part of a file (None if it has none), and its `put` gives the file with
that part replaced, or removed for None. Both work on text with plain line ends.
"""

import json
import re
from typing import Any

from gkgate.base.errors import GkError

HOOK_COMMAND = "gk kit hook"


class WholeFile:
    shared = False

    def is_empty(self, text: str) -> bool:
        return not text

    def take(self, text: str) -> str | None:
        return text

    def put(self, text: str, part: str | None) -> str:
        return part or ""


class Section:
    shared = True
    START, END = "<!-- graphkit:start -->", "<!-- graphkit:end -->"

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
        return text[span[0] : span[1]].replace("\r\n", "\n").rstrip() + "\n" if span else None

    def put(self, text: str, part: str | None) -> str:
        span = self._span(text)
        if span is None:
            return f"{text}\n{part}" if text and part else text or part or ""
        before, after = text[: span[0]], text[span[1] :]
        if part is None and (not after or before.endswith("\n\n")):
            before = before.removesuffix("\n")  # the line end that came with the section
        return before + (part or "") + after


class Hooks:
    """Claude Code and Codex list groups of handlers under each event; Cursor lists bare handlers."""

    shared = True

    def __init__(self, required: dict[str, Any]) -> None:
        self.required = required  # top-level keys without which the host ignores the file

    def is_empty(self, text: str) -> bool:
        return _settings(text) == self.required

    @staticmethod
    def part(events: dict[str, Any]) -> str:
        """Sorted, so that a tool which reorders the file has not edited our part."""
        return json.dumps(events, sort_keys=True)

    def take(self, text: str) -> str | None:
        events = _settings(text).get("hooks", {})
        ours = {event: own for event, entries in events.items() if (own := _select(entries, ours=True))}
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
        indent = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
        ending = text[len(text.rstrip()) :] if text.strip() else "\n"
        return json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=text.isascii()) + ending


def _settings(text: str) -> dict[str, Any]:
    hint = "correct it and try again; nothing was changed"
    try:
        settings = json.loads(text if text.strip() else "{}")
    except (ValueError, RecursionError) as error:
        raise GkError("KIT_FILE_INVALID", f"it is not JSON: {error}", hint) from None
    events = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(events, dict) or not all(isinstance(entries, list) for entries in events.values()):
        raise GkError("KIT_FILE_INVALID", 'it must be an object whose "hooks" maps events to lists', hint)
    return dict(settings)


def _select(entries: list[Any], ours: bool) -> list[Any]:
    """Our handlers or the user's, each in its group. `uv run gk kit hook` is ours, edited."""
    chosen = []
    for entry in entries:
        fields = entry if isinstance(entry, dict) else {}
        if isinstance(fields.get("hooks"), list) and fields["hooks"]:
            if handlers := _select(fields["hooks"], ours):
                chosen.append(fields | {"hooks": handlers})
        elif bool(re.search(rf"\b{HOOK_COMMAND}\b", str(fields.get("command")))) == ours:
            chosen.append(entry)
    return chosen


Slot = WholeFile | Section | Hooks

_SHARED_FILES: dict[str, Slot] = {
    "AGENTS.md": Section(),
    ".claude/settings.json": Hooks({}),
    ".codex/hooks.json": Hooks({}),
    ".cursor/hooks.json": Hooks({"version": 1}),
}


def slot_of(path: str) -> Slot:
    return _SHARED_FILES.get(path, WholeFile())
