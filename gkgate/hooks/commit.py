"""What the commit hook checks: the graphs and criteria in the index, and newly staged artifacts."""

import hashlib
import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.base.files import MIB
from gkgate.git.project import GRAPH_FILE, split_project
from gkgate.git.repository import Repository
from gkgate.git.snapshot import Snapshot, at_index
from gkgate.graph.checks import CRITERIA_DIR
from gkgate.graph.validation import Validation, check_files, whole_project
from gkgate.hooks.graphs import graphs_among, looks_like_ours

_CRITERION = re.compile(rf"(?:(.*?)/)??{CRITERIA_DIR}/.+\.(?:md|markdown|ya?ml)", re.IGNORECASE)
_ARTIFACT = re.compile(r".*/([0-9a-f]{64})[^/]*")


class CommitCheck(NamedTuple):
    validation: Validation
    warnings: list[str]


def check_commit(repository: Repository, named: Sequence[str]) -> CommitCheck:
    """`repository` is opened at its top, and `named` graphs are paths from there."""
    index = at_index(repository)
    head = Snapshot(repository, repository.project_tree(index.head), index.head, "commit")
    changed = list(repository.trees.differences(head.tree, index.tree))
    _refuse_altered_artifacts(index, changed)

    matches = filter(None, map(_CRITERION.fullmatch, changed))
    criteria = {found[0]: found[1] or "" for found in matches}
    graphs = _graphs_to_check(
        index, head, named, [*(posixpath.join(each, GRAPH_FILE) for each in criteria.values()), *changed]
    )

    projects = [split_project(path) for path in graphs]
    views = {repository.top / folder: index.inside(folder) for folder, _ in projects}
    targets = [(repository.top / folder, path) for folder, path in projects]
    targets += [
        (root, path)
        for root, view in views.items()
        for path in whole_project(root, view, True)
        if view.exists(path)
    ]
    warnings = [
        f"this commit deletes {path}, so its key has no command, scope or signers"
        for path, folder in criteria.items()
        if path.endswith(".md") and not index.entry(path) and repository.top / folder in views
    ]
    return CommitCheck(check_files(list(dict.fromkeys(targets)), views), warnings)


def _graphs_to_check(index: Snapshot, head: Snapshot, named: Sequence[str], nearby: list[str]) -> list[str]:
    """The named graphs, and those of other projects among the paths that are `nearby` the commit."""
    candidates = [path for path in nearby if path.endswith(f"/{GRAPH_FILE}")]
    touched = [path for path in candidates if looks_like_ours(index, path) or looks_like_ours(head, path)]
    graphs = graphs_among((index, head), [*named, *touched])
    moved = {index.entry(path) for path in touched}
    deleted = [path for path in graphs if not index.entry(path) and head.entry(path) not in moved]
    if deleted:
        message = f"this commit deletes {some(deleted)}, which switches the gate off"
        raise GkError(
            "GRAPH_FILE_NOT_FOUND", message, "restore it; to stop using gk, a person first removes its hooks"
        )
    return [path for path in graphs if index.entry(path)]


def _refuse_altered_artifacts(index: Snapshot, changed: list[str]) -> None:
    altered = [path for path in changed if _is_altered_artifact(index, path)]
    if altered:
        hint = "exclude the evidence folder from any formatter, then delete the file and record again"
        raise GkError("EVIDENCE_CORRUPT", f"{some(altered, 2)} no longer matches its hash", hint)


def _is_altered_artifact(index: Snapshot, path: str) -> bool:
    artifact = _ARTIFACT.fullmatch(path)
    if artifact is None:
        return False
    entry = index.entry(path)
    attributes = index.read(f"{posixpath.dirname(path)}/.gitattributes", MIB) or b""
    if entry is None or b"Written by gk" not in attributes:
        return False
    return hashlib.sha256(index.repository.read(entry[1])).hexdigest() != artifact[1]
