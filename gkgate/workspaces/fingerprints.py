"""Each package's fingerprint: the git tree of all that can change the outcome of its commands."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

from gkgate.base.errors import GkError, some
from gkgate.git.project import STATE_DIR
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot
from gkgate.workspaces.discovery import read_workspace
from gkgate.workspaces.packages import Package, words_of

if TYPE_CHECKING:
    from gkgate.workspaces.package_inputs import PackageInputs


@lru_cache(maxsize=16)
def _inputs(
    snapshot: Snapshot, patterns: tuple[str, ...], leave_out: tuple[str, ...], command: str
) -> "PackageInputs | None":
    workspace = read_workspace(snapshot)
    if workspace is None:
        return None
    # A project without a workspace never loads these.
    from gkgate.workspaces.mentions import Mentions, find_mentions
    from gkgate.workspaces.package_inputs import PackageInputs

    programs = {program for package in workspace.packages for program in package.programs}
    started = [word for word in words_of(command) if word in programs or word.startswith("@")]
    mentions = Mentions(started, find_mentions(command, "settings").paths)
    if command and not any(mentions):  # most commands name nothing, and can share the work
        return _inputs(snapshot, patterns, leave_out, "")
    trees = snapshot.repository.trees
    tree = Scope(("/*", *patterns)).narrow(trees, trees.without(snapshot.tree, (STATE_DIR, *leave_out)))
    return PackageInputs(snapshot, workspace, tree, mentions)


def package_fingerprint(
    snapshot: Snapshot,
    package: Package,
    excluded_patterns: tuple[str, ...] = (),
    leave_out: tuple[str, ...] = (),
    command: str = "",
) -> bytes:
    """`excluded_patterns` are written as in `paths`: `!/docs` excludes, and a later `/docs/api` puts back.

    The files and the workspace's programs that `command` names count too.
    """
    inputs = _inputs(snapshot, excluded_patterns, leave_out, command)
    if inputs is None or package.name not in inputs.workspace.by_name:
        raise GkError("UNKNOWN_PACKAGE", f"the workspace has no package '{package.name}'")
    return inputs.fingerprint(inputs.workspace.by_name[package.name])


def why_due(
    old: Snapshot,
    new: Snapshot,
    package: Package,
    excluded_patterns: tuple[str, ...] = (),
    leave_out: tuple[str, ...] = (),
    command: str = "",
) -> str:
    """Why the package's fingerprint differs between the snapshots; empty if it does not."""
    after = package_fingerprint(new, package, excluded_patterns, leave_out, command)
    try:
        before = package_fingerprint(old, package, excluded_patterns, leave_out, command)
    except GkError as error:
        if error.code == "BAD_MANIFEST":
            return "the workspace could not be read before"
        if error.code == "UNKNOWN_PACKAGE":
            return "it is new"
        raise
    trees = new.repository.trees
    old_trees = old.repository.trees
    if before not in trees.built:
        trees.built |= old_trees.built
    inputs = _inputs(new, excluded_patterns, leave_out, command)
    assert inputs is not None
    return _reason(inputs, package, list(trees.differences(before, after)))


def _reason(inputs: "PackageInputs", package: Package, changed: list[str]) -> str:
    dependencies: dict[str, None] = {}
    shared = []
    for path in changed:
        piece = inputs.layout.piece_at(path)
        if piece:
            owners = piece.owners
        else:
            owners = inputs.layout.packages_at.get(path.rpartition("/")[0] or "/", [])
        if any(owner.name == package.name for owner in owners):
            return "its files changed"
        if owners:
            dependencies[owners[0].name] = None
        elif path not in inputs.locks:
            shared.append(path)
    if dependencies:
        return f"depends on {some(dependencies, 3)}, which changed"
    if shared:
        return f"{some(shared, 3)} changed"
    return f"{some(changed)} changed what it resolves to" if changed else ""


def dependency_folders(snapshot: Snapshot, holds: Callable[[str], bool]) -> list[str]:
    """The folders of the packages that are used by those with a file in a scope. `holds` tests a file.

    For the root package these are its own files and folders, because the root holds everything.
    """
    inputs = _inputs(snapshot, (), (), "")
    if inputs is None:
        return []
    touched = []
    for piece in inputs.layout.pieces.values():
        if any(holds(path) for path, _, _ in piece.files):
            touched += piece.owners
    folders = set()
    for package in inputs.used_by(touched):
        if package.folder:
            folders.add(package.folder)
        else:
            folders.update(name for name in package.own_names if snapshot.entry(name))
    return sorted(folders)
