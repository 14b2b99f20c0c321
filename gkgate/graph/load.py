"""Loading a graph with its criteria: what other packages call."""

from gkgate.base.files import Files
from gkgate.formats.findings import raise_errors
from gkgate.graph.model import Graph, Node
from gkgate.graph.project_checks import check_project
from gkgate.graph.reading import (
    MAX_CRITERION_BYTES,
    Loaded,
    LoadedCriterion,
    default_criterion,
    graph_not_found,
    load_criterion,
    parse_graph,
    read_graph,
)

__all__ = [
    "MAX_CRITERION_BYTES",
    "Loaded",
    "LoadedCriterion",
    "check_graph",
    "default_criterion",
    "graph_not_found",
    "load_criterion",
    "load_graph",
    "read_graph",
]


def check_graph(files: Files, path: str, raw: bytes, thorough: bool = True) -> Loaded:
    """Check `raw` as the graph at `path`. Not `thorough`, only errors of graph and criteria are found."""
    loaded = parse_graph(files, path, raw, with_warnings=thorough)
    if not thorough or loaded.document.data is None:
        return loaded
    if _may_fail_to_lower(loaded.graph):
        from gkgate.graph.lowering.build import check_plan  # the gate and most hooks never need it

        loaded.document.report(check_plan(loaded, files))
    loaded.document.report(check_project(loaded.graph, files))
    return loaded


def load_graph(files: Files, path: str, thorough: bool = False) -> Loaded:
    """A valid graph, or an error that lists every finding."""
    loaded = check_graph(files, path, read_graph(files, path), thorough)
    raise_errors(loaded.findings)
    return loaded


def _may_fail_to_lower(graph: Graph) -> bool:
    """Only roles, calls of other graphs, reviews and ids like those of gk's own steps give findings."""
    if graph["topology"] != "custom" or graph["topology_config"]:
        return bool(graph["nodes"])
    return any(":" in name or "graph" in node or _may_review(node) for name, node in graph["nodes"].items())


def _may_review(node: Node) -> bool:
    return "approves" in node or ("results" in node and bool(node["evidence"]))
