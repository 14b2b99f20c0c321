"""A template and values for its parameters, made into a graph."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gkgate.base.errors import GkError, did_you_mean, some
from gkgate.base.files import Disk
from gkgate.formats.document import Document
from gkgate.formats.findings import errors_in, invalid
from gkgate.formats.yaml_reader import Bare
from gkgate.formats.yaml_writer import to_yaml
from gkgate.graph.templates.placeholders import filled, from_json
from gkgate.graph.templates.template import defaults, graph_problems, refuse_errors

_WORD = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?")


def parse_values(as_json: str, pairs: Iterable[str]) -> dict[str, Any]:
    """Values from a JSON object and from `NAME=VALUE` pairs, which win."""
    values = from_json(as_json, "--params", "BAD_PARAMS")
    if not isinstance(values, dict):
        raise GkError("BAD_PARAMS", "--params must be a JSON object", """for example '{"task": "PR 12"}'""")
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or text != text.encode(errors="replace").decode():
            raise GkError("BAD_PARAMS", f"--param takes NAME=VALUE in UTF-8, not '{pair}'")
        # As in YAML, the field that it lands in decides whether 3 is a number or text.
        values[name] = Bare(text) if _WORD.fullmatch(text) else text
    return values


def materialize(root: Path, template: Document, given: dict[str, Any]) -> str:
    """The text of a graph that is valid in the project at `root`."""
    portable = {name: _from_root(root, value) for name, value in given.items()}
    graph = filled(template.data["graph"], _values(template.data, portable))
    text = to_yaml(graph)
    template.report(graph_problems(graph, text, Disk(root)))
    if errors := errors_in(template.findings):
        # The template alone is valid, so only a parameter can have broken the schema.
        refuse_errors("PARAM_INVALID" if invalid(errors).details["issues"] else "VALIDATION_FAILED", errors)
    return text


def _from_root(root: Path, value: Any) -> Any:
    """An absolute path would fail in a clone, and lead an agent out of its worktree."""
    if isinstance(value, list):
        return [_from_root(root, item) for item in value]
    if isinstance(value, str) and root.name and str(root) in value:
        return re.sub(rf"(?<![\w./]){re.escape(str(root))}(?![\w-]|\.\w)", ".", value)
    return value


def _values(template: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    parameters = template["parameters"]
    values = defaults(template) | {name: value for name, value in given.items() if value is not None}
    unknown = [name for name in given if name not in parameters]
    missing = [
        name
        for name, spec in parameters.items()
        if spec["required"] and not str(values.get(name, "")).strip()
    ]
    if missing:
        hint = "\n".join(f"--param {name}=...  {parameters[name]['description']}" for name in missing)
        also = f", and has no parameter {some(unknown)}" if unknown else ""
        raise GkError(
            "MISSING_PARAMS", f"the template needs {some(missing)}{also}", hint, {"missing": missing}
        )
    if unknown:
        hint = did_you_mean(unknown[0], parameters, f"it takes {some(parameters, 12) or 'none'}")
        raise GkError(
            "PARAM_INVALID", f"the template has no parameter '{unknown[0]}'", hint, {"unknown": unknown}
        )
    return values
