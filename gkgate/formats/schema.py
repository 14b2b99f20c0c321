"""The JSON Schemas, which are the only definition of fields, types and defaults."""

import json
from functools import cache, cached_property
from typing import Any

import jsonschema_rs

from gkgate.base.files import bundled
from gkgate.formats.yaml_reader import Bare

Rules = dict[str, Any]
_FREE: Rules = {}
_SUFFIX = ".schema.json"


class Schema:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._flattened: dict[int, Rules] = {}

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
            return str(value) if rules.get("type") == "string" and meaning is not None else meaning
        return value

    def fill_defaults(self, value: Any, rules: Rules | None = None) -> None:
        rules = self.rules if rules is None else rules
        if type(value) is list:
            for item in value:
                if type(item) is dict:
                    self.fill_defaults(item, self.below(rules, 0))
        elif type(value) is dict:
            for key, field in rules.get("properties", _FREE).items():
                if "default" in field and key not in value:
                    value[key] = self.typed(field["default"])  # a copy
            for key, item in value.items():
                if type(item) is dict or (item and type(item) is list):
                    self.fill_defaults(item, self.below(rules, key))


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
