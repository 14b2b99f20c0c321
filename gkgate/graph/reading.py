"""A graph with its criteria, read from one view of the project and checked by what their text says."""

import posixpath
from itertools import chain
from typing import NamedTuple, cast

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Files
from gkgate.formats.document import MAX_BYTES, Document
from gkgate.formats.findings import Finding, KeyPath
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
from gkgate.graph.model import COMMAND_PATHS, Criterion, Graph, declared_keys, inline_criteria
from gkgate.graph.stray_criteria import check_criterion_body, check_stray_criteria, criteria_file_names

MAX_CRITERION_BYTES = MIB


class LoadedCriterion(NamedTuple):
    """One key's criterion, from a file of its own or from the graph's `evidence.criteria`."""

    data: Criterion
    body: str  # what the key means
    document: Document
    prefix: KeyPath  # where its fields are in `document`; empty in a file of its own

    @property
    def file(self) -> str:
        return self.document.file

    @property
    def is_inline(self) -> bool:
        return bool(self.prefix)

    def place(self, path: KeyPath) -> tuple[int, int]:
        """The line and column of one of its fields, from 1."""
        return self.document.place((*self.prefix, *path))


class Loaded(NamedTuple):
    document: Document
    criteria: dict[str, LoadedCriterion]  # by key, for the keys that have one

    @property
    def graph(self) -> Graph:
        """Whole only if `findings` holds no error."""
        graph: Graph = self.document.data
        return graph

    @property
    def documents(self) -> list[Document]:
        """The graph's file, then those of its criteria."""
        return [self.document, *(each.document for each in self.criteria.values() if not each.is_inline)]

    @property
    def findings(self) -> list[Finding]:
        return [finding for document in self.documents for finding in document.findings]


def graph_not_found(path: str) -> GkError:
    hint = 'name a graph file, or create one with `gk setup --command "YOUR TESTS"`'
    return GkError("GRAPH_FILE_NOT_FOUND", f"there is no graph at {path}", hint)


def read_graph(files: Files, path: str) -> bytes:
    raw = files.read(path, MAX_BYTES)
    if raw is None:
        raise graph_not_found(path)
    return raw


def parse_graph(files: Files, path: str, raw: bytes, with_warnings: bool) -> Loaded:
    """`raw` as the graph at `path`. What is wrong with it is in the result's findings."""
    document = Document(path, raw, load_schema("graph"))
    graph: Graph | None = document.data
    if graph is None:
        return Loaded(document, {})
    present = criteria_file_names(files)
    criteria = _criteria(files, document, present)
    problems = chain(
        check_nodes(graph),
        check_order(graph),
        check_routes(graph),
        check_topology(graph),
        check_evidence(graph, present),
        check_stray_criteria(files, path, graph, criteria),
    )
    document.report(problem for problem in problems if with_warnings or problem.severity == "error")
    report_folded_commands(document, COMMAND_PATHS)
    return Loaded(document, criteria)


def report_folded_commands(document: Document, patterns: list[KeyPath]) -> None:
    folded = [each for pattern in patterns for each in document.folded_texts(pattern)]
    if folded:
        from gkgate.graph.folding import check_folding  # a millisecond that few projects need to spend

        document.report(problem for path, source in folded for problem in check_folding(path, source))


def _criteria(files: Files, graph_document: Document, criteria_files: set[str]) -> dict[str, LoadedCriterion]:
    inline = inline_criteria(graph_document.data)
    criteria = {}
    for key in declared_keys(graph_document.data):
        if key in inline:
            criteria[key] = _loaded_criterion(inline[key], graph_document, ("evidence", "criteria", key))
        elif f"{key}.md" in criteria_files and is_key(key):
            document = load_criterion(files, f"{CRITERIA_DIR}/{key}.md")
            criteria[key] = _loaded_criterion(document.data or default_criterion(), document, ())
    return criteria


def _loaded_criterion(written: Criterion, document: Document, prefix: KeyPath) -> LoadedCriterion:
    data = written.copy()
    description = data.pop("description", "").strip()
    return LoadedCriterion(data, f"{description}\n\n{document.body}".strip(), document, prefix)


def default_criterion() -> Criterion:
    """What holds for a key that has no criterion."""
    criterion = cast(Criterion, {})
    load_schema("criteria").fill_defaults(criterion)
    return criterion


def load_criterion(files: Files, path: str) -> Document:
    raw = files.read(path, MAX_CRITERION_BYTES)
    if raw is None:
        raise GkError("FILE_NOT_FOUND", f"{path} does not exist, or is a link to nothing")
    document = Document(path, raw, load_schema("criteria"), frontmatter=True)
    if document.data is not None:
        key = posixpath.basename(path).removesuffix(".md")
        document.report(check_criterion(key, document.data))
        document.report(check_criterion_body(document.body, document.has_yaml))
        report_folded_commands(document, [("command",)])
    return document
