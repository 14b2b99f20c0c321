"""`gk validate`: every finding in the files that were named, or in the project."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gkgate.errors import GkError
from gkgate.files import Disk, Files
from gkgate.git.project import GRAPH_FILE, find_root, locate_graph
from gkgate.graph.findings import Finding
from gkgate.graph.load import check_graph, load_criterion, read_graph


class Validation(NamedTuple):
    files: list[str]  # all that were read, like each finding's file relative to the current folder
    findings: list[Finding]
    topology: str | None  # of the first graph


def validate(arguments: Sequence[str], staged: bool = False) -> Validation:
    targets = [locate_graph(argument) for argument in arguments] or [(find_root(), GRAPH_FILE)]
    views = {root: _view(root, staged) for root in {root for root, _ in targets}}
    found: dict[str, list[Finding]] = {}
    topology = None
    for root, path in targets:
        try:
            if path.endswith(".md"):
                documents = [load_criterion(views[root], path)]
            else:
                loaded = check_graph(views[root], path, read_graph(views[root], path))
                documents = [loaded.document, *loaded.criteria.values()]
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


def _view(root: Path, staged: bool) -> Files:
    if not staged:
        return Disk(root)
    from gkgate.git.snapshot import take_snapshot

    return take_snapshot(root, staged=True)
