"""The packages of an npm, pnpm, yarn or bun workspace."""

import json
import re
from collections import defaultdict

from gkgate.git.snapshot import Snapshot
from gkgate.workspaces.manifests import Table, broken, join, matching_folders, read_manifest
from gkgate.workspaces.packages import Members, Package, others

DEPENDENCY_FIELDS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_ENTRY_FIELDS = ("main", "module", "browser", "types", "typings", "bin", "exports", "imports")
_ROOT_CODE = frozenset(("src", "lib", "app", "test", "tests", "__tests__", "spec", "e2e"))
_TEST_WORD = re.compile(r"[/\"](tests?|e2e|__\w+__)/|\.(test|spec)\b")
_PATH_RANGE = re.compile(r"(?:file:|link:|portal:|workspace:(?=\.|[\w-]+/)|(?=\.\.?/))(.*)")
_ALIAS_RANGE = re.compile(r"(?:npm|workspace):(@?[^@]+)")


def read_javascript(snapshot: Snapshot) -> Members:
    root = _manifest(snapshot, "") or Table("package.json", {})
    pnpm = read_manifest(snapshot, "", "pnpm-workspace.yaml") or Table("pnpm-workspace.yaml", {})
    manifests = _members(snapshot, "", pnpm.texts("packages") or _patterns(root))
    if _has_own_code(snapshot, root):
        manifests[""] = root
    packages = [_package(folder, manifest) for folder, manifest in manifests.items()]
    links = _Links(packages, _catalogs(root, pnpm))
    for package in packages:
        package.dependencies = others(package, links.find(package.folder, package.requirements))
    overrides = _overrides(root, pnpm)
    return Members(
        "javascript",
        _manager(snapshot, root),
        packages,
        common_dependencies=others(None, links.find("", _requirements(root) + overrides)),
        root_requirements=_requirements(root),
        overridden=frozenset(name for name, _ in overrides),
    )


def _manifest(snapshot: Snapshot, folder: str) -> Table | None:
    found = read_manifest(snapshot, folder, "package.json") or read_manifest(snapshot, folder, "package.yaml")
    if not found and snapshot.entry(join(folder, "package.json5")):
        raise broken(join(folder, "package.json5"), "gk cannot read JSON5; save it as package.json")
    return found


def _patterns(manifest: Table) -> list[str]:
    if isinstance(manifest.values.get("workspaces"), dict):
        return manifest.table("workspaces").texts("packages")
    return manifest.texts("workspaces")


def _members(snapshot: Snapshot, base: str, patterns: list[str]) -> dict[str, Table]:
    folders: set[str] = set()
    for pattern in patterns:
        if pattern.startswith("!"):
            folders -= matching_folders(snapshot, base, pattern[1:])
        else:
            folders |= matching_folders(snapshot, base, pattern, hidden=False)
    found = {}
    for folder in sorted(folders):
        manifest = _manifest(snapshot, folder) if folder != base and folder.startswith(base) else None
        if manifest:
            found[folder] = manifest
            if "workspaces" in manifest.values and snapshot.entry(".yarnrc.yml"):  # only yarn 2+ nests them
                found |= _members(snapshot, folder, _patterns(manifest))
    return found


def _has_own_code(snapshot: Snapshot, root: Table) -> bool:
    if not root.values:
        return False
    if any(snapshot.entry(name) for name in (*_ROOT_CODE, "index.js", "index.ts")):
        return True
    # `npm init` writes a `main` whether or not that file exists.
    main = root.values.get("main")
    return "exports" in root.values or "bin" in root.values or main not in (None, "", "index.js")


def _requirements(manifest: Table) -> tuple[tuple[str, str], ...]:
    tables = [manifest.table(name) for name in DEPENDENCY_FIELDS if name in manifest.values]
    return tuple((name, table.text(name)) for table in tables for name in table.values)


def _package(folder: str, manifest: Table) -> Package:
    name = manifest.text("name")
    entry_points = [manifest.values[key] for key in _ENTRY_FIELDS if key in manifest.values]
    return Package(
        name or folder or ".",
        folder,
        "javascript",
        import_names=(name,),
        scripts=tuple(manifest.table("scripts").values),
        requirements=_requirements(manifest),
        exports_tests=bool(_TEST_WORD.search(json.dumps(entry_points))),
        own_names=_ROOT_CODE,
    )


def _catalogs(root: Table, pnpm: Table) -> dict[str, Table]:
    holders = [pnpm, root]
    if isinstance(root.values.get("workspaces"), dict):
        holders.append(root.table("workspaces"))
    found = {}
    for holder in holders:
        if "catalog" in holder.values:
            found["default"] = holder.table("catalog")
        found |= {name: holder.table("catalogs", name) for name in holder.table("catalogs").values}
    return found


def _overrides(root: Table, pnpm: Table) -> tuple[tuple[str, str], ...]:
    """Each overridden name, without the parents and ranges that select it, and what replaces it."""
    tables = (root.table("overrides"), root.table("resolutions"), root.table("pnpm", "overrides"))
    found = []
    for table in (*tables, pnpm.table("overrides")):
        for selector, replacement in table.values.items():
            names = re.findall(r"(?:^|[/>])((?:@[\w.-]+/)?[\w.-]+)", selector)
            found += [(name, str(replacement)) for name in names]
    return tuple(found)


def _manager(snapshot: Snapshot, root: Table) -> str:
    declared = root.text("packageManager").partition("@")[0]
    signs = {"pnpm-workspace.yaml": "pnpm", "bun.lock": "bun", "bun.lockb": "bun", "yarn.lock": "yarn"}
    return declared or next((manager for name, manager in signs.items() if snapshot.entry(name)), "npm")


class _Links:
    """Which workspace packages a requirement can mean.

    A matching name is enough. Whether a manager links it or downloads it depends on its version and
    settings, and a needless run is better than a missed one.
    """

    def __init__(self, packages: list[Package], catalogs: dict[str, Table]) -> None:
        self._catalogs = catalogs
        self._by_folder = {package.folder: package for package in packages}
        self._by_name = defaultdict(list)
        for package in packages:
            self._by_name[package.name].append(package)

    def find(self, folder: str, requirements: tuple[tuple[str, str], ...]) -> list[Package]:
        found: list[Package] = []
        for name, wanted in requirements:
            base = folder
            if wanted.startswith("catalog:"):
                catalog = self._catalogs.get(wanted.removeprefix("catalog:") or "default")
                wanted = catalog.text(name) if catalog else ""
                base = ""
            found += self._by_name.get(name, ())
            alias = _ALIAS_RANGE.match(wanted)
            if alias:
                found += self._by_name.get(alias[1], ())
            path = _PATH_RANGE.match(wanted)
            if path and join(base, path[1]) in self._by_folder:
                found.append(self._by_folder[join(base, path[1])])
        return found
