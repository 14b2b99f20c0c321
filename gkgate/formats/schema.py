"""The JSON Schemas: their types and defaults, and their violations in the words of someone editing YAML."""

import json
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial, reduce
from typing import Any

import jsonschema_rs

from gkgate.base.errors import did_you_mean, some
from gkgate.base.files import bundled
from gkgate.formats.findings import KeyPath, Problem
from gkgate.formats.yaml_reader import Bare

Rules = dict[str, Any]
_FREE: Rules = {}
_SUFFIX = ".schema.json"


class Schema:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._flattened: dict[int, Rules] = {}
        self._default_makers: dict[int, list[tuple[str, Callable[[], Any]]]] = {}

    @cached_property
    def validator(self) -> jsonschema_rs.Draft202012Validator:
        return jsonschema_rs.Draft202012Validator(self.rules)

    def accepts(self, data: Any) -> bool:
        return self.validator.is_valid(data)

    def _flat(self, rules: Any) -> Rules:
        """`rules` together with those that its `$ref` and `then` bring in."""
        if id(rules) not in self._flattened:
            flat = dict(rules) if isinstance(rules, dict) else {}
            if "$ref" in flat:
                flat = self._flat(self.rules["$defs"][flat["$ref"].rpartition("/")[2]]) | flat
            self._flattened[id(rules)] = self._flat(flat["then"]) | flat if "then" in flat else flat
        return self._flattened[id(rules)]

    def below(self, rules: Rules, step: str | int) -> Rules:
        """The rules for a list's item or a map's key."""
        if isinstance(step, int):
            return self._flat(rules.get("items", _FREE))
        return self._flat(
            rules.get("properties", _FREE).get(step) or rules.get("additionalProperties", _FREE)
        )

    def typed(self, value: Any, rules: Rules | None = None) -> Any:
        """A copy of parsed YAML in which bare scalars stay text wherever the schema expects text."""
        rules = self.rules if rules is None else rules
        if type(value) is dict:
            return {
                key: item if type(item) is str else self.typed(item, self.below(rules, key))
                for key, item in value.items()
            }
        if type(value) is list:
            return [item if type(item) is str else self.typed(item, self.below(rules, 0)) for item in value]
        if type(value) is Bare:
            meaning = value.value()
            if rules.get("type") == "integer" and isinstance(meaning, float) and meaning.is_integer():
                return int(meaning)  # JSON Schema takes 2.0 and 1e6 for integers
            if rules.get("type") == "string" and meaning is not None:
                return str(value)
            return meaning
        return value

    def fill_defaults(self, value: Any, rules: Rules | None = None) -> None:
        rules = self.rules if rules is None else rules
        if type(value) is list:
            for item in value:
                if type(item) is dict:
                    self.fill_defaults(item, self.below(rules, 0))
        elif type(value) is dict:
            for key, item in value.items():
                if type(item) is dict or (type(item) is list and item and type(item[0]) is not str):
                    self.fill_defaults(item, self.below(rules, key))
            for key, make_default in self._defaults(rules):
                if key not in value:
                    value[key] = make_default()

    def _defaults(self, rules: Rules) -> list[tuple[str, Callable[[], Any]]]:
        """The fields that have a default, each with a function that makes a copy of it."""
        if id(rules) not in self._default_makers:
            makers: list[tuple[str, Callable[[], Any]]] = []
            for key, field in rules.get("properties", _FREE).items():
                if "default" in field:
                    default = self.typed(field["default"])  # a copy
                    self.fill_defaults(default, self.below(rules, key))
                    is_empty = default in ([], {})  # most are, and a large graph needs thousands
                    makers.append((key, type(default) if is_empty else partial(self.typed, default, _FREE)))
            self._default_makers[id(rules)] = makers
        return self._default_makers[id(rules)]


def schema_names() -> list[str]:
    return sorted(path.name.removesuffix(_SUFFIX) for path in bundled("schemas").glob(f"*{_SUFFIX}"))


def schema_text(name: str) -> str:
    """The schema as one file that needs no other."""
    if name == "criteria":
        return json.dumps(load_schema(name).rules, indent=2) + "\n"
    return _read(name)


@cache
def load_schema(name: str) -> Schema:
    rules = json.loads(_read(name))
    if name == "criteria":  # its fields are defined in the graph's schema, where criteria may be inline
        definitions = load_schema("graph").rules["$defs"]
        del rules["$ref"]
        rules |= definitions["criterion"]
        rules["$defs"] = {"text": definitions["text"]}
    return Schema(rules)


def _read(name: str) -> str:
    return bundled(f"schemas/{name}{_SUFFIX}").read_text(encoding="utf-8")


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
        keyword = error.kind.name
        facts = error.kind.as_dict()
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
            if str(step) in data:
                step = str(step)
            else:
                step = next(k for k in data if _is_number(k, step))
        path.append(step)
        data = data[step]
    return tuple(path), data


def _is_number(key: str, number: str | int) -> bool:
    return key.lstrip("+").lstrip("0") == str(number).lstrip("0")


def _name(path: KeyPath) -> str:
    if not path:
        return "the file"
    if isinstance(path[-1], int):
        return f"item {path[-1] + 1} of {_name(path[:-1])}"
    return f"'{path[-1]}'"


def _unknown_field(schema: Schema, rules: Rules, path: KeyPath) -> Problem:
    key = str(path[-1])
    fields = rules["properties"]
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
    name = _name(path)
    hint = rules.get("description", "see `gk schema` for the allowed values")
    if value is None:
        message, hint = f"{name} has no value", "give it one, or remove the line"
    elif "enum" in rules:
        options = [str(option) for option in rules["enum"]]
        message = f"{name} must be one of {', '.join(options)}"
        hint = did_you_mean(str(value), options, hint)
    elif keyword == "type" and isinstance(value, str) and ":\u00a0" in value:
        message, hint = f"{name} has a no-break space after a colon", "replace it with an ordinary space"
    elif keyword == "type":
        if isinstance(rules["type"], str):
            types = [rules["type"]]
        else:
            types = rules["type"]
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
