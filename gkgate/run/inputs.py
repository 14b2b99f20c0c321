"""The values that a run starts with."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gkgate.base.errors import GkError, did_you_mean, some
from gkgate.graph.plan import Plan

if TYPE_CHECKING:
    from gkgate.masking import Masker


def parse_inputs(plan: Plan, pairs: Iterable[str]) -> dict[str, Any]:
    """`NAME=VALUE` texts. An array is given as a JSON list, or by repeating its name."""
    arrays = {each["name"] for each in plan["inputs"] if each["type"] == "array"}
    given: dict[str, Any] = {}
    for pair in pairs:
        name, has_value, value = pair.partition("=")
        if not has_value:
            raise GkError("BAD_INPUT", f"the input '{pair[:100]}' has no value", "write NAME=VALUE")
        if name not in arrays:
            given[name] = value
        elif not value.lstrip().startswith("["):
            given.setdefault(name, []).append(value)
        else:
            try:
                given.setdefault(name, []).extend(json.loads(value))
            except (ValueError, RecursionError) as error:
                raise GkError("BAD_INPUT", f"the input '{name}' is not a JSON list: {error}") from None
    return given


def complete_inputs(plan: Plan, given: Mapping[str, Any]) -> dict[str, Any]:
    """Each input that has a value or a default, as text or a list of texts."""
    names = [each["name"] for each in plan["inputs"]]
    for name in given:
        if name not in names:
            hint = did_you_mean(name, names, f"it takes {some(names, 10) or 'none'}")
            raise GkError("BAD_INPUT", f"the graph has no input '{name[:100]}'", hint)
    values = {}
    for each in plan["inputs"]:
        value = given.get(each["name"], each.get("default"))
        if value is not None:
            values[each["name"]] = as_input(each["type"], value)
    missing = [each["name"] for each in plan["inputs"] if each["required"] and not values.get(each["name"])]
    if missing:
        raise missing_inputs(f"the graph needs the input {some(missing)}", missing)
    return values


def missing_inputs(message: str, names: list[str]) -> GkError:
    hint = " ".join(f"--input {name}=..." for name in names)
    return GkError("MISSING_INPUT", message, hint, {"missing": names})


def as_input(kind: str, value: Any) -> str | list[str]:
    if kind == "array":
        return [as_text(each) for each in (value if isinstance(value, list) else [value])]
    return as_text(value)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value in which each text has been changed."""
    if isinstance(value, dict):
        return {change(key): map_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [map_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def secrets_in(masker: "Masker", value: Any) -> list[str]:
    """The names of the secrets that masking takes out of a JSON value's texts."""
    found: list[str] = []

    def look_at(text: str) -> str:
        found.extend(masker.mask_and_list(text).found)
        return text

    map_texts(value, look_at)
    return list(dict.fromkeys(found))


def masker_for(root: Path, inputs: Mapping[str, Any]) -> "Masker":
    """An input with a name such as `api_token` is a secret, as a variable of that name is."""
    from gkgate.masking import Masker  # slow to import, and `gk run next` seldom needs it

    return Masker(root, os.environ | input_variables(inputs))


def input_variables(inputs: Mapping[str, Any]) -> dict[str, str]:
    """How inputs reach commands: in the environment, where no shell reads them as code."""
    variables = {}
    for name, value in inputs.items():
        text = "\n".join(value) if isinstance(value, list) else value
        variables["GK_INPUT_" + re.sub(r"[^A-Z0-9]", "_", name.upper())] = text
    return variables
