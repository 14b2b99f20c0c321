"""Writing the derived files, which git ignores and which never replace a file that is not gk's."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Disk, create, write_atomic
from gkgate.git.process import tracked
from gkgate.git.project import local_dir, own_folder
from gkgate.memory.notes import MEMORY_DIR, PATTERNS, SUGGESTIONS, Note, parse_note, render

GENERATOR = "process:gk-memory-consolidate"
OVERVIEW = "index.md"
LINKS = ".links.json"
OVERVIEW_MARK = "<!-- Derived by `gk memory consolidate`; edits are lost. -->"

_IGNORE = f"# Written by gk for this checkout.\n/.gitignore\n/{OVERVIEW}\n/{LINKS}\n.gk-*.tmp\n".encode()
_MAX_BYTES = 256 * MIB


def is_generated(note: Note) -> bool:
    return bool(note.fields.get("generated", {}).get("by") == GENERATOR)


class Derived:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.left_alone: list[str] = []
        self._folder = own_folder(root, MEMORY_DIR)
        self._disk = Disk(root)
        # Rewriting a tracked file would conflict with every other branch that does.
        names = (PATTERNS, SUGGESTIONS, OVERVIEW, LINKS)
        self._tracked = set(tracked(root, *(f"{MEMORY_DIR}/{name}" for name in names)))

    def _read(self, name: str) -> bytes | None:
        return self._disk.read(f"{MEMORY_DIR}/{name}", _MAX_BYTES)

    def _may_change(self, name: str, ours: bool) -> bool:
        path = f"{MEMORY_DIR}/{name}"
        if path in self._tracked or not ours:
            self.left_alone.append(path)
            return False
        return True

    def _write(self, name: str, data: bytes, old: bytes | None, ours: bool) -> None:
        if data != old and self._may_change(name, ours):
            if "/" in name:
                local_dir(self.root, f"memory/{name.partition('/')[0]}")
            else:
                create(self._folder / ".gitignore", _IGNORE)
            write_atomic(self._folder / name, data)

    def write_note(self, name: str, fields: dict[str, Any], body: str) -> None:
        """Fields that someone added to the old file stay."""
        old, ours, kept = self._read(name), True, {}
        with suppress(GkError):  # a damaged file under a derived name is simply derived again
            note = parse_note(name, old or b"")
            ours = is_generated(note)
            plain = parse_note(name, b"text").fields  # the defaults alone
            stale = {*fields, "dismissed_at"}
            kept = {k: v for k, v in note.fields.items() if k not in stale and v != plain.get(k)}
        self._write(name, render(fields | kept, body), old, ours)

    def remove(self, note: Note) -> bool:
        if removable := is_generated(note) and self._may_change(note.name, True):
            with suppress(FileNotFoundError):
                os.unlink(self._folder / note.name)
        return removable

    def write_links(self, generated_at: str, links: dict[str, list[str]]) -> None:
        text = json.dumps(
            {"version": 1, "generated_at": generated_at, "links": links}, indent=1, sort_keys=True
        )
        self._write(LINKS, f"{text}\n".encode(), self._read(LINKS), True)

    def write_overview(self, text: str) -> None:
        old = self._read(OVERVIEW)
        ours = old is None or old.startswith(OVERVIEW_MARK.encode())
        self._write(OVERVIEW, f"{OVERVIEW_MARK}\n{text}\n".encode(), old, ours)
