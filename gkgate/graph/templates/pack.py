"""A working graph, made into a template and put in a store."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import Disk, create, write_atomic
from gkgate.formats.document import Document
from gkgate.formats.yaml_reader import parse
from gkgate.formats.yaml_writer import to_yaml
from gkgate.git.project import state_dir
from gkgate.graph.load import check_graph
from gkgate.graph.model import Graph
from gkgate.graph.templates.placeholders import uses
from gkgate.graph.templates.stores import Stored, StoreName, check_name, folders, read_template
from gkgate.graph.templates.template import SUFFIX, load_template, refuse_errors

# These can only stand at the left edge of a file.
_DOCUMENT_MARK = re.compile(r"^(?:%.*\n|(?:---|\.\.\.)(?:[ \t]+|$\n?))", re.MULTILINE)


class Packed(NamedTuple):
    stored: Stored
    template: Document
    criteria: list[str]  # the files that the graph uses, which stay behind


def pack(root: Path, path: str, name: str, origin: StoreName, force: bool, prepared: Path | None) -> Packed:
    """Store the graph at `path`, or the `prepared` template that was written from it."""
    check_name(name)
    raw = read_template(root / path, path)
    source = check_graph(Disk(root), path, raw, thorough=False)
    refuse_errors("SOURCE_INVALID", source.findings)

    stored = Stored(name, origin, folders(root)[origin] / f"{name}{SUFFIX}")
    text = _renamed(prepared, name) if prepared else _wrapped(_text(raw), source.graph, name)
    template = load_template(stored.shown, text.encode())
    if origin == "project":
        state_dir(root, "templates")
    if force:
        write_atomic(stored.path, text.encode())
    elif not create(stored.path, text.encode()):
        hint = "choose another name, or replace it with --force"
        raise GkError("TEMPLATE_EXISTS", f"{stored.shown} exists already", hint)
    return Packed(stored, template, [document.file for document in source.documents[1:]])


def _wrapped(text: str, graph: Graph, name: str) -> str:
    """The graph's own text, comments included, under a header that declares each `{{name}}` in it."""
    nodes = graph["nodes"].values()
    named = dict.fromkeys(use.name for use in uses(graph, ()))
    description = (
        graph["metadata"].get("description", "").strip() or f"Packed from {graph['metadata']['name']}"
    )
    recommended = {
        "agents": sorted({node["agent"] for node in nodes if "agent" in node}),
        "skills": sorted({skill for node in nodes for skill in node["skills"]}),
        "tools": sorted({tool for node in nodes for tool in node["tools"]}),
    }
    header: dict[str, Any] = {
        "apiVersion": "graphkit.dev/v1",
        "kind": "GraphTemplate",
        "metadata": {"name": name, "description": description, "version": 1},
        "parameters": {each: {"description": f"The value of {each}", "required": True} for each in named},
        "recommendations": {kind: names for kind, names in recommended.items() if names},
    }
    body = re.sub(r"^(?=.)", "  ", _DOCUMENT_MARK.sub("", text), flags=re.MULTILINE)
    return f"{to_yaml(header)}graph:\n{body}"


def _renamed(prepared: Path, name: str) -> str:
    raw = read_template(prepared, str(prepared))
    if load_template(str(prepared), raw).data["metadata"]["name"] == name:
        return _text(raw)
    written, _ = parse(_text(raw))
    return to_yaml(written | {"metadata": written["metadata"] | {"name": name}})


def _text(raw: bytes) -> str:
    return re.sub(r"\r\n?", "\n", raw.decode("utf-8-sig"))
