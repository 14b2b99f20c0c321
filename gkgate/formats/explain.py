"""Schema violations in the words of someone who is editing YAML."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

from gkgate.base.errors import did_you_mean, some
from gkgate.formats.findings import KeyPath, Problem
from gkgate.formats.schema import Rules, Schema

_TYPE_NAMES = {
    "object": "a map",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "null": "empty",
}
_BOUNDS = {"minimum": "at least", "maximum": "at most", "exclusiveMinimum": "more than"}


def explain(schema: Schema, data: Any, most: int) -> tuple[list[Problem], set[KeyPath]]:
    """Up to about `most` problems, and the path of every value that breaks the schema."""
    problems: dict[KeyPath, Problem] = {}
    broken: set[KeyPath] = set()
    for error in schema.validator.iter_errors(data):
        path, value = _follow(data, error.instance_path)
        keyword, facts = error.kind.name, error.kind.as_dict()
        rules = reduce(schema.below, path, schema.rules)
        if keyword == "additionalProperties":
            paths = [(*path, key) for key in facts["unexpected"]]
            found: Iterator[Problem] = (_unknown_field(schema, rules, where) for where in paths)
        elif keyword == "required":
            paths = [(*path, facts["property"])]
            found = iter([_missing_field(schema, rules, paths[0])])
        else:
            paths = [path]
            found = iter([_wrong_value(rules, path, value, keyword, error.message)])
        broken.update(paths)
        while len(problems) < most and (problem := next(found, None)):
            if keyword == "type" or problem.path not in problems:  # one complaint per value
                problems[problem.path] = problem
    return list(problems.values()), broken


def _follow(data: Any, steps: list[str | int]) -> tuple[KeyPath, Any]:
    # The validator gives any step that looks like a number as an int, also the key "007".
    path: list[str | int] = []
    for step in steps:
        if isinstance(data, dict) and step not in data:
            step = str(step) if str(step) in data else next(k for k in data if _is_number(k, step))
        path.append(step)
        data = data[step]
    return tuple(path), data


def _is_number(key: str, number: str | int) -> bool:
    return key.lstrip("+").lstrip("0") == str(number).lstrip("0")


def _name(path: KeyPath) -> str:
    if not path:
        return "the file"
    return f"item {path[-1] + 1} of {_name(path[:-1])}" if isinstance(path[-1], int) else f"'{path[-1]}'"


def _unknown_field(schema: Schema, rules: Rules, path: KeyPath) -> Problem:
    key, fields = str(path[-1]), rules["properties"]
    hint = did_you_mean(key, fields, f"the fields here are {some(fields, 30)}; your own must start with x-")
    if key == "timeout_ms" and "timeout" in fields:  # renaming alone would make it 1,000 times longer
        hint = "write 'timeout', in seconds"
    for field in fields:
        if key in schema.below(rules, field).get("properties", ()):
            hint = f"indent it: it belongs under '{field}'"
            break
    return Problem("unknown-field", path, f"unknown field '{key}'", hint, on_key=True)


def _missing_field(schema: Schema, rules: Rules, path: KeyPath) -> Problem:
    hint = f"add {path[-1]}. {schema.below(rules, path[-1]).get('description', '')}"
    return Problem("schema", path, f"{_name(path[:-1])} lacks the field '{path[-1]}'", hint.strip())


def _wrong_value(rules: Rules, path: KeyPath, value: Any, keyword: str, fallback: str) -> Problem:
    name, hint = _name(path), rules.get("description", "see `gk schema` for the allowed values")
    if value is None:
        message, hint = f"{name} has no value", "give it one, or remove the line"
    elif "enum" in rules:
        options = [str(option) for option in rules["enum"]]
        message = f"{name} must be one of {', '.join(options)}"
        hint = did_you_mean(str(value), options, hint)
    elif keyword == "type":
        types = [rules["type"]] if isinstance(rules["type"], str) else rules["type"]
        message = f"{name} must be {' or '.join(_TYPE_NAMES[kind] for kind in types)}"
        if "array" in types and isinstance(value, str):
            hint = f'write it as a list: ["{value[:60]}"]'
        elif "string" in types and isinstance(value, dict | list):
            hint = "put the text in quotes if it holds ': ' or starts with [ or {"
    elif keyword in _BOUNDS:
        message = f"{name} must be {_BOUNDS[keyword]} {rules[keyword]}"
    elif not (value.strip() if isinstance(value, str) else value):
        message = f"{name} must not be empty"
    else:
        message = f"{name} is not valid: {fallback[:200]}"
    return Problem("schema", path, message, hint)


def without(value: Any, broken: set[KeyPath], path: KeyPath = ()) -> Any:
    """`value` less its broken parts. A broken node stays, empty, because others refer to it."""
    if path in broken:
        return None
    if isinstance(value, dict):
        kept = {key: without(item, broken, (*path, key)) for key, item in value.items()}
        if path[-1:] == ("nodes",):
            return {key: item or {} for key, item in kept.items()}
        return {key: item for key, item in kept.items() if item is not None}
    if isinstance(value, list):
        items = [without(item, broken, (*path, index)) for index, item in enumerate(value)]
        return None if None in items else items  # dropping one item would move the others
    return value
