"""Reading other tools' JSON, TOML and YAML settings, and changing them with the rest left as typed."""

import json
import re
import tomllib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, read_file, write_atomic
from gkgate.formats.yaml_editing import rewrite, value_of
from gkgate.formats.yaml_writer import to_yaml

_BOM = "\ufeff"
_JSON_MEMBER = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')


def _read_text(path: Path) -> str:
    return (read_file(path, 4 * MIB, path.name) or b"").decode()


def read_settings(path: Path) -> dict[str, Any]:
    """The file's top map, by the format that its suffix names. Empty if there is no such file."""
    try:
        text = _read_text(path).removeprefix(_BOM)
        if path.suffix in (".yml", ".yaml"):
            settings = yaml.safe_load(text) or {}
        elif path.suffix == ".json":
            settings = json.loads(text or "{}")
        else:
            settings = tomllib.loads(text)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise GkError("BAD_SETTINGS", f"{path} cannot be read: {error}", "mend it in your editor") from error
    if not isinstance(settings, dict):
        raise GkError("BAD_SETTINGS", f"{path} does not hold a map", "mend it in your editor")
    return settings


@contextmanager
def edit_settings(path: Path) -> Iterator[dict[str, Any]]:
    """Yields the file's top map, and writes back what was changed in it."""
    read_settings(path)  # for its errors
    whole = _read_text(path)
    text = whole.removeprefix(_BOM).replace("\r\n", "\n")
    if path.suffix == ".json":
        settings = json.loads(text)
        yield settings
        text = _rewrite_json(text, settings)
    elif path.suffix == ".toml":
        import tomlkit  # slow to import, and seldom needed

        document = tomlkit.parse(text)
        yield document
        text = document.as_string().rstrip("\n") + "\n"
    else:
        text = yield from _edit_yaml(path, text)
    if "\r\n" in whole:
        text = text.replace("\n", "\r\n")
    if whole.startswith(_BOM):
        text = _BOM + text
    write_atomic(path.resolve(), text.encode())


def _edit_yaml(path: Path, text: str) -> Generator[dict[str, Any], None, str]:
    try:
        settings = _unshared(value_of(text))
        yield settings
        # The editor takes values as gk's reader gives them, in which true and 1 are words.
        return rewrite(text, value_of(to_yaml(settings)))[0]
    except GkError as error:
        raise GkError(error.code, f"{path}: {error.message}", error.hint) from error


def _unshared(value: Any) -> Any:
    """A copy in which an alias and its anchor are no longer one object."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return value


def _rewrite_json(text: str, wanted: dict[str, Any]) -> str:
    """Replace only the top-level values that differ; where keys come or go, write the file anew."""
    first_indent = re.search(r"\n([ \t]+)", text)
    indent = first_indent[1] if first_indent else None
    if json.loads(text).keys() != wanted.keys():
        return json.dumps(wanted, indent=indent, ensure_ascii=False) + "\n"
    result = ""
    position = 0
    while member := _JSON_MEMBER.match(text, position):
        old, position = json.JSONDecoder().raw_decode(text, member.end())
        new = wanted[json.loads(member[1])]
        result += member[0]
        if new == old:
            result += text[member.end() : position]
        else:
            result += json.dumps(new, indent=indent, ensure_ascii=False).replace("\n", f"\n{indent}")
    return result + text[position:]
