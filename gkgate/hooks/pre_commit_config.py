"""Keeping the fixers and formatters in a user's pre-commit config away from gk's stored files."""

import json
import re
from pathlib import Path

import yaml

from gkgate.base.files import MIB, read_file, write_atomic

CONFIG = ".pre-commit-config.yaml"


def exclude_folder(top: Path, folder: str) -> bool | None:
    """Extend the top-level `exclude`, leaving all else as typed. None: nothing to do. False: not possible."""
    raw = read_file(top / CONFIG, MIB, CONFIG)
    if raw is None:
        return None
    try:
        text = raw.decode()
        before = yaml.load(text, yaml.CSafeLoader)
        if re.search(before.get("exclude", "^$"), f"{folder}/any/file"):
            return None
        edited = _with_exclusion(text, "^" + re.escape(folder) + "/")
        after = yaml.load(edited, yaml.CSafeLoader)
        if not re.search(after["exclude"], f"{folder}/any/file") or after | {"exclude": 0} != before | {
            "exclude": 0
        }:
            return False
    except (ValueError, TypeError, AttributeError, KeyError, re.error, yaml.YAMLError):
        return False
    write_atomic((top / CONFIG).resolve(), edited.encode())
    return True


def _with_exclusion(text: str, pattern: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    # The pure Python composer counts a byte order mark in its offsets, as slicing does.
    document = yaml.compose(text, yaml.SafeLoader)
    fields = {key.value: (key, value) for key, value in (document.value if document else ())}
    if "exclude" not in fields:
        start = fields["repos"][0].start_mark
        line = (
            f"exclude: {_quoted(pattern)}  # gk's records must keep their bytes{newline}{' ' * start.column}"
        )
        return text[: start.index] + line + text[start.index :]
    node = fields["exclude"][1]
    start, end = node.start_mark.index, node.end_mark.index
    if node.style in ("|", ">") and node.value.lstrip().startswith("(?x"):
        body = text[start:end].rstrip()
        indent = re.findall(r"\n( +)\S", body)[0]
        return f"{text[:start]}{body}{newline}{indent}|{pattern}{text[start + len(body) :]}"
    rest = text[start + len(text[start:end].rstrip()) :]
    return text[:start] + _quoted(f"{node.value.rstrip()}|{pattern}") + rest


def _quoted(pattern: str) -> str:
    return json.dumps(pattern) if "\n" in pattern else "'" + pattern.replace("'", "''") + "'"
