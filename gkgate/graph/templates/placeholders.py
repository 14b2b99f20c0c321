"""`{{name}}` in a template's graph: finding it, and filling it in with the quoting that a command needs."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from gkgate.base.errors import GkError
from gkgate.formats.document import MAX_BYTES
from gkgate.formats.findings import KeyPath
from gkgate.formats.yaml_reader import MAX_DEPTH
from gkgate.graph.model import is_command

PARAMETER_NAME = re.compile(r"[a-z][a-zA-Z0-9]*|[a-z][a-z0-9]*(?:-[a-z0-9]+)+")

_PLACEHOLDER = re.compile(r"(?P<escape>\\)?\{\{(?P<space> *)(?P<name>[\w-]+)(?P<json>\.json)? *\}\}")


class Use(NamedTuple):
    name: str
    path: KeyPath


def uses(value: Any, declared: Collection[str], path: KeyPath = ()) -> Iterator[Use]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from uses(key, declared, (*path, key))
            yield from uses(item, declared, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from uses(item, declared, (*path, index))
    elif isinstance(value, str):
        for found in _PLACEHOLDER.finditer(value):
            # Other languages have braces too: {{ user }} and {{USER_NAME}} are text unless declared.
            looks_ours = not found["space"] and PARAMETER_NAME.fullmatch(found["name"])
            if not found["escape"] and (found["name"] in declared or looks_ours):
                yield Use(found["name"], path)


def filled(graph: Any, values: Mapping[str, Any]) -> Any:
    """A copy with `values` put in, once: a value is never searched for placeholders itself."""
    sizes = {name: len(str(value)) for name, value in values.items()}
    if sum(sizes.get(use.name, 0) for use in uses(graph, values)) > MAX_BYTES:
        raise GkError("PARAM_INVALID", f"the parameters would add more than {MAX_BYTES:,} characters")
    return _fill(graph, values, ())


def _fill(value: Any, values: Mapping[str, Any], path: KeyPath) -> Any:
    if isinstance(value, list):
        return [_fill(item, values, (*path, index)) for index, item in enumerate(value)]
    if isinstance(value, dict):
        copy = {_in_text(key, values): _fill(item, values, (*path, key)) for key, item in value.items()}
        if len(copy) < len(value):
            raise GkError(
                "PARAM_INVALID", f"the parameters make two keys of {'.'.join(map(str, path))} the same"
            )
        return copy
    if not isinstance(value, str) or "{{" not in value:
        return value
    whole = _PLACEHOLDER.fullmatch(value)
    if whole and not whole["escape"] and whole["name"] in values:
        return _value(whole, values)
    return _in_text(value, values, is_command(path))


def _in_text(text: str, values: Mapping[str, Any], in_command: bool = False) -> str:
    def replacement(found: re.Match[str]) -> str:
        if found["escape"] or found["name"] not in values:
            return found[0].removeprefix("\\")
        value = _value(found, values)
        if isinstance(value, list | dict) and not found["json"]:
            message = f"'{found['name']}' is used inside text, so it cannot be a list or a map"
            raise GkError("PARAM_INVALID", message, "give it as text")
        if isinstance(value, str):
            words = value
        else:
            words = json.dumps(value, ensure_ascii=False)
        quoted = shell_word(words, text[: found.start()]) if in_command else words
        if quoted is None:
            name = found["name"]
            message = f"'{name}' cannot be quoted in a shell comment, or after backticks or a here-document"
            hint = f"begin the template's command with VALUE={{{{{name}}}}}, and use $VALUE there"
            raise GkError("PARAM_INVALID", message, hint)
        return quoted

    return _PLACEHOLDER.sub(replacement, text)


def _value(found: re.Match[str], values: Mapping[str, Any]) -> Any:
    value = values[found["name"]]
    if found["json"] and isinstance(value, str):
        return from_json(value, f"'{found['name']}'", "PARAM_INVALID")
    return value


def from_json(text: str, what: str, code: str) -> Any:
    """JSON that a YAML file can hold."""
    try:
        value = json.loads(text)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise GkError(code, f"{what} is not valid JSON: {error}") from None
    if _depth(value) > MAX_DEPTH:
        raise GkError(code, f"{what} nests deeper than {MAX_DEPTH} levels")
    return value


def _depth(value: Any) -> int:
    depth = 0
    level = [value]
    while level := [item for item in level if isinstance(item, list | dict)]:
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth


_TOKEN = re.compile(r"""\\.|\$\(|<<+|(?<![^\s;&|(])#|[()'"`\n]""", re.DOTALL)
_CLOSES = {"'": "'", '"': '"', "#": "\n", "(": ")", "$(": ")"}
_OPENS_INSIDE = {"'": (), "#": (), '"': ("$(", "`")}


def shell_word(text: str, before: str) -> str | None:
    """`text` quoted for the place where the command `before` ends, or None if no quoting holds there."""
    if not text or shlex.quote(text) == text:
        return text
    quote = _open_quote(before)
    return None if quote is None else f"{quote}{shlex.quote(text)}{quote}"


def _open_quote(command: str) -> str | None:
    """Empty if there is none. None in a comment, and after backticks or a here-document have begun."""
    opened = [""]
    position = 0
    while token := _TOKEN.search(command, position):
        inside = opened[-1]
        word = token[0]
        position = token.end()
        if inside in ("'", "#") and word[0] == "\\":  # it escapes nothing there
            position = token.start() + 1
        elif word == _CLOSES.get(inside):
            opened.pop()
        elif word in _OPENS_INSIDE.get(inside, (*_CLOSES, "`", "<<")):
            if word in ("`", "<<"):
                return None
            opened.append(word)
    return {"#": None, "(": "", "$(": ""}.get(opened[-1], opened[-1])
