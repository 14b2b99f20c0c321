"""`gk template`."""

import json
import os
from pathlib import Path
from typing import Any

import click

from gkgate.base.errors import GkError, some
from gkgate.cli.groups import Group
from gkgate.cli.output import emit, json_option, warn
from gkgate.formats.document import Document
from gkgate.git.project import find_root
from gkgate.graph.sessions import resolve_graph, save_session, switch
from gkgate.graph.templates.materialize import materialize, parse_values
from gkgate.graph.templates.stores import StoredTemplate, find_template, pack, templates
from gkgate.masking import Masker
from gkgate.report.diagram.elements import visible
from gkgate.report.terminal import printable, table

template_group = Group("template", help="Keep graphs as templates, and make graphs from them.")


def _summary(stored: StoredTemplate, template: Document) -> dict[str, Any]:
    return {
        "name": stored.name,
        "origin": stored.origin,
        "path": str(stored.path),
        "parameterCount": len(template.data["parameters"]),
        "recommendationCount": sum(map(len, _recommendations(template).values())),
    }


def _recommendations(template: Document) -> dict[str, list[str]]:
    """In words, by kind."""
    written = template.data["recommendations"]
    needs = []
    for need in written["capabilities"]:
        candidates = " or ".join(need["candidates"]) or "any"
        if need["optional"]:
            candidates += ", optional"
        needs.append(f"{need['purpose']} ({candidates})")
    return {kind: written[kind] for kind in ("agents", "skills", "tools")} | {"capabilities": needs}


@template_group.command("list")
@json_option
def list_command(as_json: bool) -> None:
    """List the project's templates, your own and the gallery's."""
    root = find_root()
    entries = [_entry(root, stored) for stored in templates(root).values()]
    rows = [
        [
            click.style(visible(entry["name"]), bold=True),
            entry["origin"] + (" (hides another)" if entry["shadowed"] else ""),
            visible(entry["description"] or f"cannot be used: {entry['error']}"),
        ]
        for entry in entries
    ]
    emit(as_json, {"templates": entries}, "\n".join(table(rows)))


def _entry(root: Path, stored: StoredTemplate) -> dict[str, Any]:
    entry = {"name": stored.name, "origin": stored.origin, "shadowed": stored.shadows}
    try:
        metadata = stored.load(root).data["metadata"]
    except GkError as error:  # one broken template must not hide the others
        return entry | {"description": "", "version": None, "error": error.message}
    return entry | {"description": metadata["description"], "version": metadata["version"]}


@template_group.command("materialize")
@click.argument("name")
@click.option("--param", "pairs", multiple=True, metavar="NAME=VALUE", help="One parameter; may be repeated.")
@click.option("--params", "values", default="{}", metavar="JSON", help="Parameters as a JSON object.")
@click.option("--use", is_flag=True, help="Make the new graph the active one.")
@json_option
def materialize_command(name: str, pairs: tuple[str, ...], values: str, use: bool, as_json: bool) -> None:
    """Fill in a template, and save it as a new session graph."""
    root = find_root()
    stored = find_template(root, name)
    given = parse_values(values, pairs)
    masker = Masker(root)
    for key, value in given.items():
        if masker.finds_secret(str(value)):
            hint = "leave it out, and have the node read it from an environment variable"
            raise GkError("PARAM_INVALID", f"'{key}' holds a secret, and session graphs are committed", hint)
    session = save_session(root, name, materialize(root, stored.load(root), given))
    data = {"id": session.id, "path": str(root / session.path), "origin": stored.origin}
    if use:
        switch(root, session)
        data["active"] = session.id
        next_step = "it is now the active graph"
    else:
        next_step = f"make it the active graph with: gk graph switch {session.id}"
    emit(as_json, data, f"wrote {os.path.relpath(root / session.path)}\n{next_step}")


@template_group.command("pack")
@click.argument("file", required=False, type=click.Path())
@click.option("--name", help="The template's name, such as release-check.  [required]")
@click.option(
    "--global", "for_user", is_flag=True, help="Keep it in ~/.graphkit/templates, for all projects."
)
@click.option("--force", is_flag=True, help="Replace a template of that name.")
@click.option(
    "--input", "prepared", type=click.Path(path_type=Path), help="Store this template, written from FILE."
)
@json_option
def pack_command(
    file: str | None, name: str | None, for_user: bool, force: bool, prepared: Path | None, as_json: bool
) -> None:
    """Keep a valid graph as a template.

    Each {{name}} in the graph becomes a required parameter.
    """
    if name is None:
        raise GkError("MISSING_NAME", "the template needs a name", "add --name NAME")
    packed = pack(*resolve_graph(file), name, "global" if for_user else "project", force, prepared)
    if for_user and packed.criteria:
        warn(f"a template holds no criteria; other projects need their own {some(packed.criteria)}")
    options = "".join(
        f" --param {each}=..."
        for each, spec in packed.template.data["parameters"].items()
        if spec["required"]
    )
    text = f"wrote {printable(packed.stored.shown)}\nuse it with: gk template materialize {name}{options}"
    emit(as_json, _summary(packed.stored, packed.template), text)


@template_group.command("show")
@click.argument("name")
@json_option
def show_command(name: str, as_json: bool) -> None:
    """Show what a template is for and which parameters it takes."""
    root = find_root()
    stored = find_template(root, name)
    template = stored.load(root)
    metadata, parameters = template.data["metadata"], template.data["parameters"]
    lines = [
        f"{click.style(visible(name), bold=True)} (version {metadata['version']}, {stored.origin})",
        visible(metadata["description"]),
    ]
    if parameters:
        lines += ["", "parameters:", *table([_parameter_row(*each) for each in parameters.items()])]
    lines.append("")
    for kind, names in _recommendations(template).items():
        if names:
            lines.append(visible(f"{kind}: {', '.join(names)}"))
    lines.append(visible(f"file: {stored.shown}"))
    data = _summary(stored, template) | {key: metadata[key] for key in ("description", "version")}
    data |= {"parameters": parameters, "recommendations": template.data["recommendations"]}
    emit(as_json, data, "\n".join(lines))


def _parameter_row(name: str, spec: dict[str, Any]) -> list[str]:
    if spec["required"]:
        need = "required"
    else:
        need = f"default {json.dumps(spec['default'], ensure_ascii=False)}"
    return [f"  {name}", visible(need), visible(spec["description"])]
