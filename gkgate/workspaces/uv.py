"""The packages of a uv workspace."""

import os
import re

from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import TREE
from gkgate.workspaces.manifests import Table, join, matching_folders, read_manifest
from gkgate.workspaces.packages import Members, Package, others

_ROOT_CODE = ("src", "test", "tests")
_REQUIREMENT_NAME = re.compile(r"\s*([\w.-]*)")


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def read_uv(snapshot: Snapshot) -> Members | None:
    root = read_manifest(snapshot, "", "pyproject.toml")
    if root is None:
        return None
    settings = root.table("tool", "uv", "workspace")
    folders = set()
    for pattern in settings.texts("members"):
        folders |= matching_folders(snapshot, "", pattern)
    for pattern in settings.texts("exclude"):
        folders -= matching_folders(snapshot, "", pattern)
    manifests = {}
    for folder in sorted(folders | {""}):
        manifest = read_manifest(snapshot, folder, "pyproject.toml")
        if manifest and manifest.table("project").text("name"):
            package = _package(snapshot, folder, manifest)
            if folder or package.own_names:
                manifests[package] = manifest
    by_name = {package.name: package for package in manifests}

    def named(requirements: list[str]) -> list[Package]:
        names = [normalized(_REQUIREMENT_NAME.findall(text)[0]) for text in requirements]
        return [by_name[name] for name in names if name in by_name]

    for package, manifest in manifests.items():
        package.dependencies = others(package, named(_requirements(manifest)))
        package.test_dependencies = others(package, named(_groups(manifest)))
    common = named(_groups(root)) + _link_plugins(manifests)
    return Members("python", "uv", list(manifests), common_dependencies=others(None, common))


def _link_plugins(manifests: dict[Package, Table]) -> list[Package]:
    """Members share one environment, where a host loads every plug-in. Returns those of pytest."""
    for_pytest = []
    for plugin, manifest in manifests.items():
        for group in manifest.table("project", "entry-points").values:
            if group == "pytest11":
                for_pytest.append(plugin)
            for host in manifests:
                if any(group.startswith(name) for name in (host.name, *host.import_names)):
                    host.dependencies = others(host, [*host.dependencies, plugin])
    return for_pytest


def _package(snapshot: Snapshot, folder: str, manifest: Table) -> Package:
    name = normalized(manifest.table("project").text("name"))
    modules = _modules(snapshot, folder) + _modules(snapshot, join(folder, "src"))
    modules += [name for name in ("test", "tests") if snapshot.entry(join(folder, name))]
    package = Package(name, folder, "python", import_names=tuple(modules))
    package.programs = tuple(manifest.table("project", "scripts").values)
    if not folder:
        # Only the folders that are surely its own: the others may be tools that every package uses.
        own = (*_ROOT_CODE, name.replace("-", "_"))
        package.own_names = frozenset(entry for entry in (*own, *modules) if snapshot.entry(entry))
        package.own_names -= {"scripts", "tools"}
        if not package.own_names and any(snapshot.entry(f"{module}.py") for module in modules):
            package.own_names = frozenset(own)
    return package


def _modules(snapshot: Snapshot, folder: str) -> list[str]:
    """The top-level names that Python can import from the folder."""
    trees = snapshot.repository.trees
    found = []
    for raw_name, (mode, oid) in trees.entries(trees.subtree(snapshot.tree, folder)).items():
        name = os.fsdecode(raw_name)
        if mode == TREE and (b"__init__.py" in trees.entries(oid) or folder.split("/")[-1] == "src"):
            found.append(name)
        elif name.endswith(".py") and name not in ("conftest.py", "setup.py", "noxfile.py"):
            found.append(name.removesuffix(".py"))
    return found


def _requirements(manifest: Table) -> list[str]:
    project = manifest.table("project")
    extras = project.table("optional-dependencies")
    found = project.texts("dependencies") + manifest.table("build-system").texts("requires")
    found += [requirement for extra in extras.values for requirement in extras.texts(extra)]
    if {"dependencies", "optional-dependencies"} & set(project.texts("dynamic")):
        found += manifest.table("tool", "uv", "sources").values
    return found


def _groups(manifest: Table) -> list[str]:
    groups = [group for group in manifest.table("dependency-groups").values.values() if type(group) is list]
    found = [item for group in groups for item in group if isinstance(item, str)]  # others include a group
    return found + manifest.table("tool", "uv").texts("dev-dependencies")
