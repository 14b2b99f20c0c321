"""A GraphTemplate, read and checked, with findings placed in its own text."""

from collections.abc import Iterator
from typing import Any

from gkgate.base.errors import GkError, did_you_mean
from gkgate.base.files import Files
from gkgate.formats.document import Document
from gkgate.formats.findings import Finding, KeyPath, Problem, errors_in, invalid
from gkgate.formats.schema import Rules, Schema, load_schema
from gkgate.formats.yaml_writer import to_yaml
from gkgate.graph.load import check_graph
from gkgate.graph.templates.placeholders import PARAMETER_NAME, filled, uses

SUFFIX = ".gk.yaml"


class _TemplateSchema(Schema):
    """Keeps `graph` as it was written: only the graph's own schema can say what its bare words mean."""

    written_graph: Any = None

    def typed(self, value: Any, rules: Rules | None = None) -> Any:
        if rules is self.below(self.rules, "graph"):
            self.written_graph = value
        return super().typed(value, rules)


class _NoProject:
    def read(self, path: str, limit: int) -> None:
        return None

    def names(self, folder: str) -> list[str]:
        return []

    def exists(self, path: str) -> bool:
        return False


def check_template(file: str, raw: bytes) -> Document:
    """Finds what is wrong in any project and for any values of the required parameters."""
    schema = _TemplateSchema(load_schema("template").rules)
    document = Document(file, raw, schema)
    if document.data is not None and "graph" in document.data:
        document.data["graph"] = schema.written_graph
        document.report(_check_parameters(document.data["parameters"], document.data["graph"]))
        document.report(_check_with_defaults(document.data))
    return document


def load_template(file: str, raw: bytes) -> Document:
    document = check_template(file, raw)
    refuse_errors("TEMPLATE_INVALID", document.findings)
    return document


def refuse_errors(code: str, findings: list[Finding]) -> None:
    if errors := errors_in(findings):
        error = invalid(errors)
        raise GkError(code, error.message, details=error.details)


def defaults(template: dict[str, Any]) -> dict[str, Any]:
    return {name: spec["default"] for name, spec in template["parameters"].items() if "default" in spec}


def graph_problems(graph: dict[str, Any], text: str, files: Files | None = None) -> Iterator[Problem]:
    """What `gk validate` finds in `text`, the filled-in `graph`, at the template's own paths."""
    loaded = check_graph(files or _NoProject(), "", text.encode(), thorough=files is not None)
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
    for problem in graph_problems(graph, to_yaml(graph)):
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
