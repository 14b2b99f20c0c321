"""Finding the links in `node_modules` that lead Node to another checkout's packages."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gkgate.checkout.others import OtherCheckouts, real, text_of, wrong_checkout

_WORKSPACE_DEPTH = 3


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def _packages_in(node_modules: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    for entry in _entries(node_modules):
        if entry.name.startswith("@"):
            yield from ((f"{entry.name}/{inner.name}", inner) for inner in _entries(entry.path))
        elif not entry.name.startswith("."):
            yield entry.name, entry


def workspace_dependents(node_modules: str) -> set[str]:
    """The installed packages that load a workspace package, directly or not, by npm's list of them."""
    listing = text_of(f"{node_modules}/.package-lock.json")
    if '"link": true' not in listing:
        return set()
    try:
        packages = json.loads(listing)["packages"]
    except (ValueError, KeyError):
        return set()
    users: dict[str, set[str]] = {}
    pending = []
    for path, package in packages.items():
        if path.startswith("node_modules/"):
            name = path.removeprefix("node_modules/").partition("/node_modules/")[0]
            if package.get("link"):
                pending.append(name)
            for needed in (*package.get("dependencies", ()), *package.get("peerDependencies", ())):
                users.setdefault(needed, set()).add(name)
    found: set[str] = set()
    while pending:
        more = users.pop(pending.pop(), set())
        found |= more
        pending += more
    return {f"{node_modules}/{name}" for name in found}


def _folders_below(folder: str | Path, depth: int) -> Iterator[Path]:
    """Where a workspace's packages may have `node_modules` of their own."""
    for entry in _entries(folder):
        if entry.name[0] != "." and entry.name != "node_modules" and entry.is_dir(follow_symlinks=False):
            if os.path.exists(f"{entry.path}/package.json"):
                yield Path(entry.path)
            elif depth > 1:
                yield from _folders_below(entry.path, depth - 1)


def refuse_foreign_links(others: OtherCheckouts, cwd: Path, named: list[Path], searched: list[Path]) -> None:
    """`named` are folders that the command may enter, and `searched` the folders of NODE_PATH."""
    above = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(others.top)]
    if not any(os.path.exists(folder / "package.json") for folder in above + named) and not searched:
        return
    for folder in above:
        if (folder / "pnpm-workspace.yaml").exists() or '"workspaces"' in text_of(folder / "package.json"):
            named = [*named, *_folders_below(folder, _WORKSPACE_DEPTH)]
    _check([folder / "node_modules" for folder in (cwd, *cwd.parents)] + searched, others)
    for folder in named:
        if folder not in above:
            _check([folder / "node_modules"], others)


def _check(search_path: list[Path], others: OtherCheckouts) -> None:
    nearer = set()
    for node_modules in search_path:
        for name, entry in _packages_in(node_modules):
            if name not in nearer and entry.is_symlink() and _is_foreign(entry.path, others):
                raise wrong_checkout(
                    f"{entry.path} leads to {real(entry.path)}, in another checkout",
                    f"install the dependencies in {others.top} itself, into a node_modules that is no link",
                )
            nearer.add(name)


def _is_foreign(link: str, others: OtherCheckouts) -> bool:
    if ".pnpm/" in os.readlink(link):  # spares resolving each of pnpm's links to its store
        return False
    return others.around(link) is not None
