"""The schemas agree with the types that describe them, and with the reference validator."""

import copy
import json
import random
from types import UnionType
from typing import Literal, get_args, get_origin, get_type_hints, is_typeddict

import jsonschema
import pytest

from gkgate.formats.schema import load_schema, schema_names, schema_text
from gkgate.formats.yaml_reader import parse
from gkgate.graph.model import Criterion, Graph
from tests.support import PROJECT

JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}


def check_type(schema, rules, hint, path):
    options = get_args(hint) if get_origin(hint) is UnionType else [hint]
    if get_origin(hint) is Literal:
        assert list(get_args(hint)) == rules["enum"], path
        return
    kinds = {"object" if is_typeddict(each) else JSON_TYPES[get_origin(each) or each] for each in options}
    assert kinds == ({rules["type"]} if isinstance(rules["type"], str) else set(rules["type"])), path
    for each in options:
        inner = get_args(each)[-1] if get_args(each) else None
        if is_typeddict(each):
            check_fields(schema, rules, each, path)
        elif is_typeddict(inner):
            check_fields(
                schema, schema.below(rules, 0 if get_origin(each) is list else "any key"), inner, path
            )


def check_fields(schema, rules, typed_dict, path):
    hints = get_type_hints(typed_dict)
    assert hints.keys() == rules["properties"].keys(), path
    with_default = {name for name, field in rules["properties"].items() if "default" in field}
    assert typed_dict.__required_keys__ == with_default | set(rules.get("required", ())), path
    for name, hint in hints.items():
        check_type(schema, schema.below(rules, name), hint, f"{path}.{name}")


@pytest.mark.parametrize(("name", "typed_dict"), [("graph", Graph), ("criteria", Criterion)])
def test_the_model_has_the_schemas_fields_types_and_defaults(name, typed_dict):
    schema = load_schema(name)
    check_fields(schema, schema.rules, typed_dict, name)


@pytest.mark.parametrize("name", schema_names())
def test_each_printed_schema_is_valid_and_stands_alone(name):
    jsonschema.Draft202012Validator.check_schema(json.loads(schema_text(name)))
    assert ".schema.json#" not in schema_text(name)


CRITERION = {
    "command": "pytest",
    "paths": ["/src"],
    "run_by": "ci",
    "harness": [],
    "timeout": 5,
    "signers": ["ann"],
    "allow_self_review": True,
}
VALUES = [
    None,
    True,
    0,
    -1,
    1,
    2.0,
    2.5,
    10**20,
    "",
    " ",
    "\n",
    "é",
    "opus",
    "ci",
    [],
    [""],
    ["a"],
    {},
    {"a": 1},
]


def samples(name):
    schema = load_schema(name)
    if name == "criteria":
        return [CRITERION]
    if name == "record":
        files = sorted(PROJECT.glob("tests/stored/v1/**/evidence/*/2*.json"))
        return [json.loads(file.read_text()) for file in files]
    pattern = {"graph": "kits/topologies/*.yaml", "template": "kits/gallery/*.gk.yaml"}[name]
    found = [schema.typed(parse(file.read_text())[0]) for file in sorted(PROJECT.glob(pattern))]
    if name == "graph":
        found.append({"evidence": {"required_keys": ["k"], "criteria": {"k": CRITERION}}})
    return found


def mutated(sample, chance):
    """A copy with one value replaced, removed or added, anywhere in it."""
    holder = result = copy.deepcopy(sample)
    while True:
        step = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (holder[step] and isinstance(holder[step], dict | list) and chance.random() < 0.8):
            break
        holder = holder[step]
    action = chance.random()
    if action < 0.2:
        del holder[step]
    elif action < 0.4 and isinstance(holder, dict):
        holder[chance.choice(["x-own", "unknown", "template", "timeout"])] = chance.choice(VALUES)
    else:
        holder[step] = chance.choice(VALUES)
    return result


@pytest.mark.parametrize("name", ["graph", "criteria", "template", "record"])
def test_both_validators_accept_and_refuse_the_same_files(name):
    schema, chance, sound = load_schema(name), random.Random(name), samples(name)
    reference = jsonschema.Draft202012Validator(schema.rules)
    assert sound
    assert all(schema.accepts(sample) and reference.is_valid(sample) for sample in sound)
    verdicts = set()
    for _ in range(300):
        data = mutated(chance.choice(sound), chance)
        assert schema.accepts(data) == reference.is_valid(data), data
        verdicts.add(schema.accepts(data))
    assert verdicts == {True, False}
