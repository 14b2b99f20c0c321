"""A graph with its criteria, read from one view of the project and checked."""

import posixpath
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Files
from gkgate.formats.document import MAX_BYTES, Document
from gkgate.formats.findings import Finding, Problem, errors_in, raise_errors
from gkgate.formats.schema import load_schema
from gkgate.graph.checks import (
    CRITERIA_DIR,
    check_criterion,
    check_evidence,
    check_nodes,
    check_order,
    check_routes,
    check_topology,
    is_key,
)
from gkgate.graph.model import Graph, declared_keys

MAX_CRITERION_BYTES = MIB


class Loaded(NamedTuple):
    document: Document
    criteria: dict[str, Document]  # by key, for the keys that have a file

    @property
    def graph(self) -> Graph:
        """Whole only if `findings` holds no error."""
        graph: Graph = self.document.data
        return graph

    @property
    def findings(self) -> list[Finding]:
        return [found for document in (self.document, *self.criteria.values()) for found in document.findings]


def graph_not_found(path: str) -> GkError:
    hint = 'name a graph file, or create one with `gk setup --command "YOUR TESTS"`'
    return GkError("GRAPH_FILE_NOT_FOUND", f"there is no graph at {path}", hint)


def read_graph(files: Files, path: str) -> bytes:
    raw = files.read(path, MAX_BYTES)
    if raw is None:
        raise graph_not_found(path)
    return raw


def check_graph(files: Files, path: str, raw: bytes, thorough: bool = True) -> Loaded:
    """Check `raw` as the graph at `path`. Not `thorough`, only errors of graph and criteria are found."""
    document = Document(path, raw, load_schema("graph"))
    graph: Graph | None = document.data
    if graph is None:
        return Loaded(document, {})
    present = set(files.names(CRITERIA_DIR))
    keys = [key for key in declared_keys(graph) if f"{key}.md" in present and is_key(key)]
    criteria = {key: load_criterion(files, f"{CRITERIA_DIR}/{key}.md") for key in keys}
    problems: Iterable[Problem] = chain(
        *(check(graph) for check in (check_nodes, check_order, check_routes, check_topology)),
        check_evidence(graph, present),
    )
    loaded = Loaded(document, criteria)
    if thorough:
        from gkgate.graph.lowering.plan_check import check_plan
        from gkgate.graph.project_checks import check_project

        document.report(problems)
        if not errors_in(loaded.findings):
            document.report(check_plan(loaded, files))
        document.report(check_project(graph, files))
    else:
        document.report(problem for problem in problems if problem.severity == "error")
    return loaded


def load_graph(files: Files, path: str, thorough: bool = False) -> Loaded:
    """A valid graph, or an error that lists every finding."""
    loaded = check_graph(files, path, read_graph(files, path), thorough)
    raise_errors(loaded.findings)
    return loaded


def load_criterion(files: Files, path: str) -> Document:
    raw = files.read(path, MAX_CRITERION_BYTES)
    if raw is None:
        raise GkError("FILE_NOT_FOUND", f"{path} does not exist, or is a link to nothing")
    document = Document(path, raw, load_schema("criteria"), frontmatter=True)
    if document.data is not None:
        key = posixpath.basename(path).removesuffix(".md")
        document.report(check_criterion(key, document.data, document.body, document.has_yaml))
    return document
