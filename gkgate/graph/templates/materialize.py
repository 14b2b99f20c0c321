"""Checking a template, with findings placed in its own text, and making a graph from it."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gkgate.base.errors import GkError, did_you_mean, some
from gkgate.base.files import Disk, Files, NoFiles
from gkgate.formats.document import Document
from gkgate.formats.findings import Finding, KeyPath, Problem, errors_in, invalid
from gkgate.formats.schema import Rules, Schema, load_schema
from gkgate.formats.yaml_reader import Bare
from gkgate.graph.load import check_graph
from gkgate.graph.model import COMMAND_PATHS
from gkgate.graph.reading import report_folded_commands
from gkgate.graph.templates.placeholders import PARAMETER_NAME, filled, from_json, uses
from gkgate.graph.writing import graph_to_yaml


class _TemplateSchema(Schema):
    """Keeps `graph` as it was written: only the graph's own schema can say what its bare words mean."""

    written_graph: Any = None

    def typed(self, value: Any, rules: Rules | None = None) -> Any:
        if rules is self.below(self.rules, "graph"):
            self.written_graph = value
        return super().typed(value, rules)


def check_template(file: str, raw: bytes) -> Document:
    """Finds what is wrong in any project and for any values of the required parameters."""
    schema = _TemplateSchema(load_schema("template").rules)
    document = Document(file, raw, schema)
    if document.data is not None and "graph" in document.data:
        document.data["graph"] = schema.written_graph
        document.report(_check_parameters(document.data["parameters"], document.data["graph"]))
        document.report(_check_with_defaults(document.data))
        report_folded_commands(document, [("graph", *pattern) for pattern in COMMAND_PATHS])
    return document


def load_template(file: str, raw: bytes) -> Document:
    document = check_template(file, raw)
    refuse_errors("TEMPLATE_INVALID", document.findings)
    return document


def refuse_errors(code: str, findings: list[Finding]) -> None:
    errors = errors_in(findings)
    if errors:
        error = invalid(errors)
        raise GkError(code, error.message, details=error.details)


def defaults(template: dict[str, Any]) -> dict[str, Any]:
    return {name: spec["default"] for name, spec in template["parameters"].items() if "default" in spec}


def graph_problems(graph: dict[str, Any], text: str, files: Files | None = None) -> Iterator[Problem]:
    """What `gk validate` finds in `text`, the filled-in `graph`, at the template's own paths."""
    loaded = check_graph(files or NoFiles(), "", text.encode(), thorough=files is not None)
    for found in loaded.document.findings:
        path = ("graph", *_steps(graph, found.path))
        on_key = found.check == "unknown-field"
        yield Problem(found.check, path, found.message, found.hint, found.severity, on_key)


def _check_parameters(parameters: dict[str, Any], graph: dict[str, Any]) -> Iterator[Problem]:
    used = list(uses(graph, parameters))
    for use in used:
        if use.name not in parameters:
            otherwise = f"add it under `parameters`, or write \\{{{{{use.name}}}}} to keep it as text"
            hint = did_you_mean(use.name, parameters, otherwise)
            yield Problem(
                "template-parameter", ("graph", *use.path), f"there is no parameter '{use.name}'", hint
            )
    names = {use.name for use in used}
    for name, spec in parameters.items():
        if not PARAMETER_NAME.fullmatch(name):
            fault, hint = "is not a valid name", "write it as lowerCamel or kebab-case"
        elif spec["required"] and "default" in spec:
            fault, hint = "is required and has a default", "keep one of the two"
        elif not spec["required"] and "default" not in spec:
            fault, hint = "is not required and has no default", "add `required: true` or a `default`"
        elif name not in names:
            fault, hint = "is never used", f"write {{{{{name}}}}} in `graph`, or remove the parameter"
        else:
            continue
        yield Problem(
            "template-parameter", ("parameters", name), f"the parameter '{name}' {fault}", hint, on_key=True
        )


def _check_with_defaults(template: dict[str, Any]) -> Iterator[Problem]:
    known = defaults(template)
    try:
        graph = filled(template["graph"], known)
    except GkError as error:
        yield Problem("template-parameter", ("parameters",), error.message, "change that default")
        return
    open_ = {
        ("graph", *use.path)
        for use in uses(template["graph"], template["parameters"])
        if use.name not in known
    }
    for problem in graph_problems(graph, graph_to_yaml(graph)):
        depends_on_a_value = any(problem.path[:end] in open_ for end in range(len(problem.path) + 1))
        if not depends_on_a_value and problem.rule != "criteria-file":  # criteria belong to the project
            yield problem


def _steps(value: Any, dotted: str) -> KeyPath:
    """A finding's dotted path as keys and indexes, as far as `value` has them. Keys may hold dots."""
    parts = dotted.split(".")
    for end in range(len(parts), 0, -1):
        head, rest = ".".join(parts[:end]), ".".join(parts[end:])
        if isinstance(value, dict) and head in value:
            return (head, *_steps(value[head], rest))
        if isinstance(value, list) and head.isdecimal() and int(head) < len(value):
            return (int(head), *_steps(value[int(head)], rest))
    return ()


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
    text = graph_to_yaml(graph)
    template.report(graph_problems(graph, text, Disk(root)))
    errors = errors_in(template.findings)
    if errors:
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
