"""Whether a snapshot holds a workspace. Each kind's reader is imported only if it may."""

from functools import lru_cache

from gkgate.git.snapshot import Snapshot
from gkgate.workspaces.manifests import read_text
from gkgate.workspaces.packages import Members, Workspace


@lru_cache(maxsize=8)
def read_workspace(snapshot: Snapshot) -> Workspace | None:
    """The workspaces that are declared in the project's root folder, as one."""
    found: list[Members | None] = []
    if snapshot.entry("pnpm-workspace.yaml") or _mentions(snapshot, "package.json", '"workspaces"'):
        from gkgate.workspaces.javascript import read_javascript

        found.append(read_javascript(snapshot))
    if _mentions(snapshot, "pyproject.toml", "uv", "workspace"):
        from gkgate.workspaces.uv import read_uv

        found.append(read_uv(snapshot))
    if _mentions(snapshot, "Cargo.toml", "workspace"):
        from gkgate.workspaces.cargo import read_cargo

        found.append(read_cargo(snapshot))
    if snapshot.entry("go.work") or snapshot.entry("go.mod"):
        from gkgate.workspaces.go import read_go

        found.append(read_go(snapshot))
    groups = [group for group in found if group and any(package.folder for package in group.packages)]
    return Workspace(groups) if groups else None


def _mentions(snapshot: Snapshot, path: str, *words: str) -> bool:
    text = read_text(snapshot, path) or ""
    return all(word in text for word in words)
