"""`gk validate`: every finding in the files that were named, or in the project."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import Disk, Files
from gkgate.formats.findings import Finding
from gkgate.git.project import GRAPH_FILE, find_root
from gkgate.graph.load import check_graph, load_criterion, read_graph
from gkgate.graph.sessions import active_session, resolve_graph
from gkgate.graph.templates import SUFFIX, TEMPLATES_DIR


class Validation(NamedTuple):
    files: list[str]  # all that were read, like each finding's file relative to the current folder
    findings: list[Finding]
    topology: str | None  # of the first graph


def validate(arguments: Sequence[str], staged: bool = False) -> Validation:
    targets = [resolve_graph(argument) for argument in arguments]
    views = {root: _view(root, staged) for root in {root for root, _ in targets} or {find_root()}}
    whole = ((root, path) for root in views for path in whole_project(root, views[root], staged))
    return check_files(targets or list(whole), views)


def check_files(targets: Sequence[tuple[Path, str]], views: Mapping[Path, Files]) -> Validation:
    """`targets` are project roots with a path in each; `views` has the files of every root."""
    found: dict[str, list[Finding]] = {}
    topology = None
    for root, path in targets:
        try:
            if path.endswith(".md"):
                documents = [load_criterion(views[root], path)]
            elif path.endswith(SUFFIX):
                from gkgate.graph.templates.materialize import check_template  # few projects have any

                documents = [check_template(path, read_graph(views[root], path))]
            else:
                loaded = check_graph(views[root], path, read_graph(views[root], path))
                documents = loaded.documents
                topology = topology or (loaded.graph and loaded.graph["topology"])
        except GkError as error:
            if len(targets) == 1:
                raise
            shown = os.path.relpath(root / path)  # one unreadable file must not hide the others' findings
            found[shown] = [Finding("file", "error", shown, 1, 1, "", error.message, error.hint, "")]
            continue
        for document in documents:
            shown = os.path.relpath(root / document.file)
            found[shown] = [finding._replace(file=shown) for finding in document.findings]
    return Validation(list(found), [finding for each in found.values() for finding in each], topology or None)


def whole_project(root: Path, files: Files, staged: bool) -> list[str]:
    """The active session graph, graph.yaml and the project's templates. A hook ignores the local pointer."""
    session = None if staged else active_session(root)
    graphs = [session.path] if session else []
    templates = [
        f"{TEMPLATES_DIR}/{name}" for name in sorted(files.names(TEMPLATES_DIR)) if name.endswith(SUFFIX)
    ]
    if files.exists(GRAPH_FILE) or not (graphs or templates):
        graphs.append(GRAPH_FILE)
    return graphs + templates


def _view(root: Path, staged: bool) -> Files:
    if not staged:
        return Disk(root)
    from gkgate.git.snapshot import take_snapshot  # slow to import, and only for --staged

    return take_snapshot(root, staged=True)
