"""The three places that hold templates, and packing a graph into one. The first to have a name wins."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gkgate.base.environment import home
from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk, bundled, create, inside, read_file, write_atomic
from gkgate.formats.document import MAX_BYTES, Document
from gkgate.formats.yaml_reader import parse
from gkgate.formats.yaml_writer import to_yaml
from gkgate.git.project import state_dir
from gkgate.graph.load import check_graph
from gkgate.graph.model import Graph
from gkgate.graph.templates import SUFFIX, TEMPLATES_DIR
from gkgate.graph.templates.materialize import load_template, refuse_errors
from gkgate.graph.templates.placeholders import uses

StoreName = Literal["project", "global", "gallery"]
MAX_NAME = 100

_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


class StoredTemplate(NamedTuple):
    name: str
    origin: StoreName
    path: Path
    shadows: bool = False  # a later store has this name too

    @property
    def shown(self) -> str:
        if self.origin == "project":
            return os.path.relpath(self.path)
        return str(self.path)

    def load(self, root: Path) -> Document:
        # A repository may not link to files outside it; the user's own store may.
        if self.origin == "project":
            path = inside(root, str(self.path))
        else:
            path = self.path
        return load_template(self.shown, read_template(path, self.shown))


def read_template(path: Path, shown: str) -> bytes:
    raw = read_file(path, MAX_BYTES, shown)
    if raw is None:
        raise GkError("MISSING_FILE", f"{shown} does not exist, or is a link to nothing")
    return raw


def folders(root: Path) -> dict[StoreName, Path]:
    return {
        "project": root / TEMPLATES_DIR,
        "global": home().resolve() / TEMPLATES_DIR,
        "gallery": bundled("kits/gallery"),
    }


def templates(root: Path) -> dict[str, StoredTemplate]:
    """By name, in alphabetical order."""
    found: dict[str, StoredTemplate] = {}
    for origin, folder in folders(root).items():
        for path in folder.glob(f"[!.]*{SUFFIX}"):
            name = path.name.removesuffix(SUFFIX)
            first = found.setdefault(name, StoredTemplate(name, origin, path))
            if first.path != path:
                found[name] = first._replace(shadows=True)
    return dict(sorted(found.items()))


def find_template(root: Path, name: str) -> StoredTemplate:
    known = templates(root)
    if name in known:
        return known[name]
    close = get_close_matches(name[:MAX_NAME].lower(), known)
    close += [other for other in known if name.lower() in other and other not in close]
    if close:
        hint = f"did you mean '{close[0]}'?"
    else:
        hint = f"choose from {some(known, 12)}"
    details = {"closeMatches": close, "available": list(known)}
    raise GkError("TEMPLATE_NOT_FOUND", f"there is no template '{name}'", hint, details)


def check_name(name: str) -> None:
    if len(name) > MAX_NAME or not _NAME.fullmatch(name):
        hint = f"use up to {MAX_NAME} lower-case letters, digits and single hyphens, such as release-check"
        raise GkError("BAD_TEMPLATE_NAME", f"'{name}' cannot name a template", hint)


# These can only stand at the left edge of a file.
_DOCUMENT_MARK = re.compile(r"^(?:%.*\n|(?:---|\.\.\.)(?:[ \t]+|$\n?))", re.MULTILINE)


class Packed(NamedTuple):
    stored: StoredTemplate
    template: Document
    criteria: list[str]  # the files that the graph uses, which stay behind


def pack(root: Path, path: str, name: str, origin: StoreName, force: bool, prepared: Path | None) -> Packed:
    """Store the graph at `path`, or the `prepared` template that was written from it."""
    check_name(name)
    raw = read_template(root / path, path)
    source = check_graph(Disk(root), path, raw, thorough=False)
    refuse_errors("SOURCE_INVALID", source.findings)

    stored = StoredTemplate(name, origin, folders(root)[origin] / f"{name}{SUFFIX}")
    if prepared:
        text = _renamed(prepared, name)
    else:
        text = _wrapped(_text(raw), source.graph, name)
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
