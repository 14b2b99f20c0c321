"""The packages of an npm, pnpm, yarn or bun workspace."""

import json
import os
import re
from collections import defaultdict

from gkgate.git.snapshot import Snapshot
from gkgate.workspaces.manifests import Table, broken, join, matching_folders, read_manifest, read_settings
from gkgate.workspaces.packages import Members, Package, Requirements, others, words_of

DEPENDENCY_FIELDS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_ENTRY_FIELDS = ("main", "module", "browser", "types", "typings", "bin", "exports", "imports")
_ROOT_CODE = frozenset(("src", "lib", "app", "test", "tests", "__tests__", "spec", "e2e"))
_TEST_WORD = re.compile(r"[/\"](tests?|e2e|__\w+__)/|\.(test|spec)\b")
_SETTINGS_FILE = re.compile(r"\.|.*(config|rc\b|setup|preset|workspace\.[^y])")
_UNSEEN_NAME = re.compile(r"^[^@]|^@types/|config|plugin|preset|environment|formatter|reporter|loader")
_PATH_RANGE = re.compile(r"(?:file:|link:|portal:|workspace:(?=\.|[\w-]+/)|(?=\.\.?/))(.*)")
_ALIAS_RANGE = re.compile(r"(?:npm|workspace):(@?[^@]+)")


def read_javascript(snapshot: Snapshot) -> Members:
    root = _manifest(snapshot, "") or Table("package.json", {})
    pnpm = read_manifest(snapshot, "", "pnpm-workspace.yaml") or Table("pnpm-workspace.yaml", {})
    manifests = _members(snapshot, "", pnpm.texts("packages") or _patterns(root))
    if _has_own_code(snapshot, root):
        manifests[""] = root
    catalogs = _catalogs(root, pnpm)
    packages = [_package(folder, manifest, catalogs) for folder, manifest in manifests.items()]
    links = _Links(packages)
    for package in packages:
        package.dependencies = others(package, links.find(package.folder, package.requirements))
    overrides = _from_catalogs(_overrides(root, pnpm), catalogs)
    requirements = _from_catalogs(_requirements(root), catalogs)
    tools = _loaded_by_settings(snapshot, root, links.find("", requirements))
    settings = {key: value for key, value in pnpm.values.items() if key not in ("catalog", "catalogs")}
    return Members(
        "javascript",
        _manager(snapshot, root),
        packages,
        common_dependencies=others(None, tools + links.find("", overrides)),
        root_requirements=requirements,
        overridden=frozenset(name for name, _ in overrides),
        runner_settings=json.dumps([root.values.get(key) for key in ("jest", "mocha", "ava", "babel")]),
        pnpm_settings=repr((settings, requirements, overrides)) if settings != pnpm.values else "",
    )


def _loaded_by_settings(snapshot: Snapshot, root: Table, packages: list[Package]) -> list[Package]:
    """Those of the root's dependencies that a package may load without naming them in its own files.

    Tools complete the names of plugins, and a name without a scope looks like any other word.
    """
    if not packages:
        return []
    ignored = (*DEPENDENCY_FIELDS, "scripts")
    texts = [repr([value for key, value in root.values.items() if key not in ignored])]
    for name in map(os.fsdecode, snapshot.repository.trees.entries(snapshot.tree)):
        if _SETTINGS_FILE.match(name):
            texts.append(read_settings(snapshot, name))
    settings = "".join(texts)
    required = {name for name, _ in _requirements(root)}
    return [
        package
        for package in packages
        if _UNSEEN_NAME.search(package.name) or package.name in settings or package.name not in required
    ]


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
        manifest = None
        if folder != base and folder.startswith(base):
            manifest = _manifest(snapshot, folder)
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


def _requirements(manifest: Table) -> Requirements:
    tables = [manifest.table(name) for name in DEPENDENCY_FIELDS if name in manifest.values]
    return tuple((name, table.text(name)) for table in tables for name in table.values)


def _package(folder: str, manifest: Table, catalogs: dict[str, Table]) -> Package:
    name = manifest.text("name")
    entry_points = [manifest.values[key] for key in _ENTRY_FIELDS if key in manifest.values]
    scripts = manifest.table("scripts").values
    programs = manifest.values.get("bin") or {}
    if not isinstance(programs, dict):  # one program, named after the package
        programs = [name.rpartition("/")[2]]
    return Package(
        name or folder or ".",
        folder,
        "javascript",
        import_names=(name,),
        scripts=tuple(scripts),
        script_words=frozenset(words_of(" ".join(map(str, scripts.values())))),
        programs=tuple(programs),
        requirements=_from_catalogs(_requirements(manifest), catalogs),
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


def _from_catalogs(requirements: Requirements, catalogs: dict[str, Table]) -> Requirements:
    found = []
    for name, wanted in requirements:
        catalog = catalogs.get(wanted.removeprefix("catalog:") or "default")
        if catalog and wanted.startswith("catalog:"):
            wanted = catalog.text(name)
        found.append((name, wanted))
    return tuple(found)


def _overrides(root: Table, pnpm: Table) -> Requirements:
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

    def __init__(self, packages: list[Package]) -> None:
        self._by_folder = {package.folder: package for package in packages}
        self._by_name = defaultdict(list)
        for package in packages:
            self._by_name[package.name].append(package)

    def find(self, folder: str, requirements: Requirements) -> list[Package]:
        found: list[Package] = []
        for name, wanted in requirements:
            found += self._by_name.get(name, ())
            alias = _ALIAS_RANGE.match(wanted)
            if alias:
                found += self._by_name.get(alias[1], ())
            path = _PATH_RANGE.match(wanted)
            if path:  # a path in a catalog starts at the root
                places = (join(folder, path[1]), join("", path[1]))
                found += [self._by_folder[place] for place in places if place in self._by_folder][:1]
        return found
