"""Reading JSON that another tool wrote. As in those tools, a field of the wrong type counts as absent."""

import json
import os
from pathlib import Path
from typing import Any
from unicodedata import normalize

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, read_file
from gkgate.graph.sessions import slug

MAX_BYTES = 256 * MIB  # Raddus keeps every transcript in the same file

ForeignObject = dict[str, Any]


def read_json(path: Path) -> ForeignObject | None:
    shown = os.path.relpath(path)
    raw = read_file(path, MAX_BYTES, shown)
    try:
        return None if raw is None else record(json.loads(raw))
    except (ValueError, RecursionError) as error:
        raise GkError("IMPORT_INVALID", f"{shown} is not valid JSON: {error}") from None


def record(value: Any) -> ForeignObject:
    return value if isinstance(value, dict) else {}


def records(value: Any) -> list[ForeignObject]:
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return []


def text(value: Any) -> str:
    # JavaScript can leave half a surrogate pair, which YAML cannot hold.
    if isinstance(value, str):
        return normalize("NFC", value.encode(errors="replace").decode()).strip()
    return ""


def by_id(value: Any) -> dict[str, ForeignObject]:
    """The first record of each id."""
    found: dict[str, ForeignObject] = {}
    for item in records(value):
        found.setdefault(text(item.get("id")), item)
    return found


class NodeIds:
    """Makes ids from titles, and never the same one twice."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._numbers: dict[str, int] = {}  # the last one used for each stem

    def new(self, title: str) -> str:
        stem = name = slug(title, "step")
        while name in self._taken:
            self._numbers[stem] = self._numbers.get(stem, 1) + 1
            name = f"{stem}-{self._numbers[stem]}"
        self._taken.add(name)
        return name


def graph_named(name: str) -> ForeignObject:
    return {
        "apiVersion": "graphkit.dev/v2",
        "kind": "Graph",
        "metadata": {"name": slug(name)},
        "topology": "custom",
    }
