"""Taking one tool's part of a shared file, such as a table of pyproject.toml, from another version of it."""

import configparser
import io
import json
import re
import tomllib
from collections.abc import Iterable, MutableMapping
from typing import Any


def with_parts_of(name: str, old: bytes, new: bytes, parts: Iterable[str]) -> bytes:
    """`new` with those parts as they are in `old`. It is `new` itself where they are alike."""
    try:
        before, after = old.decode("utf-8-sig"), new.decode("utf-8-sig")
        if name.endswith(".toml"):
            mixed = _mixed_toml(before, after, parts)
        elif name.endswith(".json"):
            mixed = _mixed_json(before, after, parts)
        else:
            mixed = _mixed_ini(before, after, parts)
    except (ValueError, TypeError, AttributeError, configparser.Error):
        return old  # one of them cannot be read, so only the whole of the old file is sure to hold its parts
    return new if mixed is None else mixed.encode()


def are_alike_without(name: str, old: str, new: str, parts: list[str]) -> bool:
    """Whether two versions of a TOML or JSON file say the same outside those parts."""
    parse = tomllib.loads if name.endswith(".toml") else json.loads
    try:
        sides = [parse(old), parse(new)]
        for side in sides:
            _restore({}, side, [part.split(".") for part in parts])
    except (ValueError, TypeError, AttributeError):
        return False
    return bool(_without_empty(sides[0]) == _without_empty(sides[1]))


def _without_empty(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    tables = {key: _without_empty(value) for key, value in data.items()}
    return {key: value for key, value in tables.items() if value != {}}


def _at(data: Any, keys: list[str]) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _put(data: MutableMapping[str, Any], keys: list[str], value: Any) -> None:
    for key in keys[:-1]:
        data = data.setdefault(key, {})
    if value is None:
        del data[keys[-1]]
    else:
        data[keys[-1]] = value


def _restore(before: Any, after: Any, paths: list[list[str]]) -> bool:
    """Change `after`, and say whether anything had to be changed."""
    differing = [keys for keys in paths if _at(before, keys) != _at(after, keys)]
    for keys in differing:
        _put(after, keys, _at(before, keys))
    return bool(differing)


def _mixed_toml(before: str, after: str, tables: Iterable[str]) -> str | None:
    data = tomllib.loads(after)
    if not _restore(tomllib.loads(before), data, [table.split(".") for table in tables]):
        return None
    import tomlkit  # slow to import, and seldom needed

    return tomlkit.dumps(data)


def _mixed_json(before: str, after: str, keys: Iterable[str]) -> str | None:
    data = json.loads(after or "{}")
    if not _restore(json.loads(before or "{}"), data, [key.split(".", 1) for key in keys]):
        return None
    indent = re.search(r"^[ \t]+", after, re.MULTILINE)  # the project's formatter may check this file too
    return json.dumps(data, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


def _mixed_ini(before: str, after: str, prefixes: Iterable[str]) -> str | None:
    """`mypy` stands for [mypy] and [mypy-*] alike."""
    old, new = _sections(before), _sections(after)
    names = [name for name in {**old, **new} if name.startswith(tuple(prefixes))]
    if not _restore(old, new, [[name] for name in names]):
        return None
    parser = _ini_parser()
    text = io.StringIO()
    parser.read_dict(new)
    parser.write(text)
    return text.getvalue()


def _sections(text: str) -> dict[str, dict[str, str]]:
    parser = _ini_parser()
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _ini_parser() -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment, method-assign]  # keeps the case of names
    return parser
