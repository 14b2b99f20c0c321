"""`gk graph import`: tell which tool wrote a file, and turn it into a valid graph."""

import os
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.formats.findings import raise_errors
from gkgate.formats.schema import load_schema
from gkgate.graph.importing import graph_coding
from gkgate.graph.importing.foreign import ForeignObject, read_json
from gkgate.graph.importing.raddus import Raddus
from gkgate.graph.load import check_graph
from gkgate.graph.sessions import save_session
from gkgate.graph.writing import graph_to_yaml


class Imported(NamedTuple):
    source: str
    text: str
    called: list[str]  # session graphs that were saved because its nodes run them
    left_out: list[str]


def import_graph(root: Path, file: Path, project: str | None = None) -> Imported:
    shown = os.path.relpath(file)
    data = read_json(file)
    if data is None:
        raise GkError("FILE_NOT_FOUND", f"{shown} does not exist")
    called: list[str] = []

    def checked(graph: ForeignObject) -> str:
        order = list(load_schema("graph").rules["properties"]).index
        text = graph_to_yaml({key: graph[key] for key in sorted(graph, key=order)})
        raise_errors(check_graph(Disk(root), f"the graph of {shown}", text.encode(), thorough=False).findings)
        return text

    def save(graph: ForeignObject) -> str:
        called.append(save_session(root, graph["metadata"]["name"], checked(graph)).path)
        return called[-1]

    if "projects" in data or "graph" in data:
        if data.get("version", 1) != 1:
            raise GkError("IMPORT_INVALID", f"{shown} has a format other than version 1, which gk reads")
        raddus = Raddus(data, save)
        return Imported("raddus", checked(raddus.convert(project)), called, list(dict.fromkeys(raddus.notes)))
    if "nodes" in data and project is None:
        notes: list[str] = []
        harness = read_json(file.with_name("harness.json")) or {}
        graph = graph_coding.convert(data, harness, root.name, notes)
        return Imported("graph-coding-gpt", checked(graph), called, notes)
    hint = "give Raddus Graph's state.json, or without --project Graph Coding GPT's diagram.graph.json"
    raise GkError("IMPORT_INVALID", f"{shown} is not a file that gk can import", hint)
