"""Which files a rule speaks for in one snapshot, and their fingerprint."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from gkgate.base.files import Files
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import is_evidence_file
from gkgate.git.diffs import diff_digest
from gkgate.git.project import STATE_DIR
from gkgate.git.scope import Pattern, Scope, literal_pattern
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import EMPTY_TREE, TREE
from gkgate.graph.checks import CRITERIA_DIR

if TYPE_CHECKING:
    from gkgate.workspaces.packages import Package

# Holds a file for each evidence folder outside `.graphkit/`, with its path.
EVIDENCE_FOLDERS = f"{STATE_DIR}/folders"
_LOCK_FILES = (
    *("package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "uv.lock", "poetry.lock", "pdm.lock"),
    *("Cargo.lock", "go.work", "go.mod", "go.sum", "Gemfile.lock"),
)


def fingerprint(rule: Rule, snapshot: Snapshot) -> bytes:
    """The id of the git tree that holds just the files in the rule's scope."""
    if not rule.package:
        tree = snapshot.fingerprint(scope_of(rule, snapshot), not_code(rule.folder, snapshot))
        if snapshot.repository.prefix and not rule.is_committed:
            return _with_files_outside(tree, snapshot)
        return tree
    from gkgate.workspaces.discovery import read_workspace
    from gkgate.workspaces.fingerprints import package_fingerprint

    workspace = read_workspace(snapshot)
    if workspace is None or rule.package not in workspace.by_name:
        return snapshot.fingerprint((), not_code(rule.folder, snapshot))  # nothing says what it uses
    package = workspace.by_name[rule.package]
    return package_fingerprint(
        snapshot, package, rule.paths, not_code(rule.folder, snapshot), rule.command or ""
    )


def _with_files_outside(tree: bytes, snapshot: Snapshot) -> bytes:
    """For a project in a subfolder: adds the committed lock files above it and the targets of its links."""
    repository = snapshot.repository
    prefix = snapshot.repository.prefix
    paths = {"../" * depth + name for depth in range(1, prefix.count("/") + 1) for name in _LOCK_FILES}
    paths |= {_written_target(snapshot, path, blob) for path, blob in repository.trees.symlinks(tree)}
    whole = repository.whole_tree(snapshot.head)
    outside = {}
    for path in paths:
        entry = repository.trees.find(whole, posixpath.normpath(prefix + path))
        if entry and path.startswith("../"):
            outside[os.fsencode(path)] = entry
    return repository.trees.changed(tree, outside)


def scope_of(rule: Rule, files: Files) -> tuple[str, ...]:
    """The rule's `paths`, with all that its command or review needs beside them."""
    if not rule.paths or not isinstance(files, Snapshot):
        return rule.paths
    return _scope(rule.paths, bool(rule.command), rule.graph, rule.folder, files)


@lru_cache(maxsize=256)
def _scope(
    paths: tuple[str, ...], is_command: bool, graph: str, folder: str, snapshot: Snapshot
) -> tuple[str, ...]:
    patterns = [as_meant(pattern, snapshot) for pattern in paths]
    if is_command and _includes_some(patterns):
        patterns = _for_command(patterns, snapshot)
    if is_command:
        patterns = _with_link_targets(patterns, folder, snapshot)
    if graph:
        patterns = _widened(patterns, [graph, CRITERIA_DIR])
    return tuple(patterns)


def as_meant(pattern: str, snapshot: Snapshot) -> str:
    """To git, `[id]` is one letter. Where a folder or file has that very name, it is what the user means."""
    sign = "!" if pattern.startswith("!") else ""
    segments = pattern.removeprefix("!").split("/")
    for index, segment in enumerate(segments):
        if "[" in segment and "\\" not in segment:
            escaped = segment.replace("[", "\\[")
            start = "/".join([*segments[:index], escaped])
            if Scope([start]).matches_any(snapshot.repository.trees, snapshot.tree):
                segments[index] = escaped
    return sign + "/".join(segments)


def _includes_some(patterns: Iterable[str]) -> bool:
    """Exclusions alone start from the whole project."""
    return any(not pattern.startswith("!") for pattern in patterns)


def _widened(patterns: list[str], paths: Iterable[str]) -> list[str]:
    start = [] if _includes_some(patterns) else ["/*"]
    return [*start, *patterns, *(f"/{literal_pattern(path)}" for path in paths)]


def _for_command(patterns: list[str], snapshot: Snapshot) -> list[str]:
    """Adds the workspace packages that it depends on, and the files directly in the folders above.

    They go first, so that the user's exclusions still win.
    """
    from gkgate.workspaces.fingerprints import dependency_folders

    used = [f"/{literal_pattern(path)}" for path in dependency_folders(snapshot, Scope(patterns).holds)]
    included = [pattern for pattern in (*used, *patterns) if not pattern.startswith("!")]
    folders = {folder for pattern in included for folder in _folders_above(pattern, snapshot)}
    above = [f"{sign}{folder}/*{end}" for folder in sorted(folders) for sign, end in (("", ""), ("!", "/"))]
    return [*above, *used, *patterns]


def _folders_above(pattern: str, snapshot: Snapshot) -> Iterator[str]:
    """As patterns; the root is the empty one."""
    *folders, name = Pattern(pattern).segments
    fixed = folders[: folders.index("**")] if "**" in folders else folders
    for depth in range(len(fixed) + 1):
        yield "".join(f"/{folder}" for folder in fixed[:depth])
    if "**" in folders and literal_pattern(name) == name:  # a name at any depth, such as `src`
        yield from _folders_leading_to(name, snapshot, snapshot.fingerprint((pattern,)), "")


def _folders_leading_to(name: str, snapshot: Snapshot, tree: bytes, folder: str) -> Iterator[str]:
    yield folder
    for mode, entry_name, oid in snapshot.repository.trees.rows(tree):
        if mode == TREE and os.fsdecode(entry_name) != name:
            inner = f"{folder}/{literal_pattern(os.fsdecode(entry_name))}"
            yield from _folders_leading_to(name, snapshot, oid, inner)


def _with_link_targets(patterns: list[str], folder: str, snapshot: Snapshot) -> list[str]:
    repository = snapshot.repository
    followed: set[str] = set()
    while True:
        scope = Scope(patterns)
        links = repository.trees.symlinks(snapshot.fingerprint(tuple(patterns), not_code(folder, snapshot)))
        targets = {_link_target(snapshot, path, blob) for path, blob in links} - followed - {None}
        followed |= set(filter(None, targets))
        if "." in targets:
            return []
        outside = sorted(path for path in targets if path and not _is_whole(scope, snapshot, path))
        if not outside:
            return patterns
        patterns = _widened(patterns, outside)


def _written_target(snapshot: Snapshot, path: str, blob: bytes) -> str:
    return posixpath.normpath(
        posixpath.join(posixpath.dirname(path), os.fsdecode(snapshot.repository.read(blob)))
    )


def _link_target(snapshot: Snapshot, path: str, blob: bytes) -> str | None:
    """None if it is outside the project. A target behind another link gives that link."""
    target = _written_target(snapshot, path, blob)
    if target.startswith(("/", "../")) or target == "..":
        return None
    while "/" in target and not snapshot.entry(target):
        parent = posixpath.dirname(target)
        entry = snapshot.entry(parent)
        if entry and entry[0] == TREE:
            break
        target = parent
    return target


def _is_whole(scope: Scope, snapshot: Snapshot, path: str) -> bool:
    entry = snapshot.entry(path)
    if entry is None or entry[0] != TREE:
        return scope.holds(path)
    files = snapshot.repository.trees.differences(EMPTY_TREE, entry[1], prefix=f"{path}/")
    return all(scope.holds(file) for file in files)


@lru_cache(maxsize=64)
def not_code(folder: str, snapshot: Snapshot) -> tuple[str, ...]:
    """The rule's evidence folder, then those of the project's other graphs."""
    others = listed_evidence_folders(snapshot) - {folder}
    return (folder, *(other for other in sorted(others) if _holds_only_evidence(snapshot, other)))


def listed_evidence_folders(files: Files) -> set[str]:
    """Those outside `.graphkit/` in which any of the project's graphs has recorded."""
    listed = (files.read(f"{EVIDENCE_FOLDERS}/{name}", 4096) for name in files.names(EVIDENCE_FOLDERS))
    return {os.fsdecode(path or b"").strip() for path in listed} - {""}


def _holds_only_evidence(snapshot: Snapshot, folder: str) -> bool:
    """Or a change could list its own code as evidence, and so take it out of every scope."""
    trees = snapshot.repository.trees
    return all(map(is_evidence_file, trees.differences(EMPTY_TREE, trees.subtree(snapshot.tree, folder))))


def package_rules(rule: Rule, judged: Snapshot, base: Snapshot | None = None) -> list[Rule]:
    """One rule for each package of the workspace; none if there is no workspace.

    A package of the `base` stays while its folder does, so that no change can drop it from the list.
    """
    packages = _packages_of(judged)
    folders = {package.folder for package in packages}
    for package in _packages_of(base):
        if package.folder not in folders and judged.entry(package.folder):
            packages.append(package)
    scope = Scope(["/*", *rule.paths])
    return [
        rule._replace(key=f"{rule.key}:{package.name}", package=package.name, cwd=package.folder)
        for package in packages
        if not package.folder or scope.holds(f"{package.folder}/")
    ]


def _packages_of(snapshot: Snapshot | None) -> list["Package"]:
    from gkgate.workspaces.discovery import read_workspace

    workspace = read_workspace(snapshot) if snapshot else None
    if workspace is None:
        return []
    return list(workspace.packages)


def why_package_changed(rule: Rule, old: Snapshot, new: Snapshot) -> str:
    from gkgate.workspaces.discovery import read_workspace
    from gkgate.workspaces.fingerprints import why_due

    workspace = read_workspace(new)
    if workspace is None or rule.package not in workspace.by_name:
        return "the change takes it out of the workspace"
    package = workspace.by_name[rule.package]
    return why_due(old, new, package, rule.paths, not_code(rule.folder, new), rule.command or "")


@lru_cache(maxsize=16)
def diff_of(rule: Rule, old: Snapshot, new: Snapshot) -> dict[str, str]:
    """Each file in the rule's scope that differs, with a digest of how."""
    paths = new.repository.trees.differences(fingerprint(rule, old), fingerprint(rule, new))
    return {path: diff_digest(old, new, path) for path in paths}


def in_scope(rule: Rule, files: Files, path: str) -> bool:
    """Whether one of the snapshot's files counts towards the rule's fingerprint."""
    if not isinstance(files, Snapshot):
        return False
    return files.repository.trees.find(fingerprint(rule, files), path) is not None
