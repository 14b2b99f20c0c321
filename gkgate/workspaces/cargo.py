"""The packages of a Cargo workspace."""

from collections.abc import Iterator

from gkgate.git.snapshot import Snapshot
from gkgate.workspaces.manifests import Table, join, matching_folders, read_manifest
from gkgate.workspaces.packages import Members, Package, others

_NEEDED = ("dependencies", "build-dependencies", "build_dependencies")
_NEEDED_BY_TESTS = ("dev-dependencies", "dev_dependencies")
_TEST_FOLDERS = ("tests", "benches", "examples")


def read_cargo(snapshot: Snapshot) -> Members | None:
    root = read_manifest(snapshot, "", "Cargo.toml")
    if root is None or "workspace" not in root.values:
        return None
    manifests = _members(snapshot, root)
    packages = {folder: _package(folder, manifest) for folder, manifest in sorted(manifests.items())}

    def at(folders: Iterator[str]) -> list[Package]:
        return [packages[folder] for folder in folders if folder in packages]

    for folder, package in packages.items():
        package.dependencies = others(package, at(_paths(root, folder, manifests[folder], _NEEDED)))
        for_tests = _paths(root, folder, manifests[folder], _NEEDED_BY_TESTS)
        package.test_dependencies = others(package, at(for_tests))
    # A patch also replaces the crate inside the dependencies of downloaded crates.
    patches = [root.table("patch", source) for source in root.table("patch").values] + [root.table("replace")]
    patched = at(folder for patch in patches for folder in _table_paths(root, "", patch))
    return Members("rust", "cargo", list(packages.values()), common_dependencies=others(None, patched))


def _members(snapshot: Snapshot, root: Table) -> dict[str, Table]:
    """The listed members, and those that Cargo adds because a member depends on them by path."""
    settings = root.table("workspace")
    listed = {join("", pattern) for pattern in settings.texts("members")}
    excluded = tuple(join("", path) + "/" for path in settings.texts("exclude"))
    pending = ["", *(folder for pattern in listed for folder in matching_folders(snapshot, "", pattern))]
    found: dict[str, Table] = {}
    while pending:
        folder = pending.pop()
        if folder in found or (f"{folder}/".startswith(excluded) and folder not in listed):
            continue
        manifest = read_manifest(snapshot, folder, "Cargo.toml")
        if manifest and "package" in manifest.values:
            found[folder] = manifest
            pending += _paths(root, folder, manifest, _NEEDED + _NEEDED_BY_TESTS)
    return found


def _package(folder: str, manifest: Table) -> Package:
    return Package(
        manifest.table("package").text("name") or folder or ".",
        folder,
        "rust",
        import_names=(manifest.table("package").text("name"),),
        exports_tests=join("", manifest.table("lib").text("path")).startswith(_TEST_FOLDERS),
        own_names=frozenset(("src", *_TEST_FOLDERS)),
    )


def _paths(root: Table, folder: str, manifest: Table, fields: tuple[str, ...]) -> Iterator[str]:
    targets = [manifest.table("target", target) for target in manifest.table("target").values]
    for holder in (manifest, *targets):
        for field in fields:
            if field in holder.values:
                yield from _table_paths(root, folder, holder.table(field))


def _table_paths(root: Table, folder: str, dependencies: Table) -> Iterator[str]:
    for name, wanted in dependencies.values.items():
        if not isinstance(wanted, dict):
            continue
        if "path" in wanted:
            yield join(folder, dependencies.table(name).text("path"))
        elif wanted.get("workspace"):
            inherited = root.table("workspace", "dependencies")
            if isinstance(inherited.values.get(name), dict) and inherited.table(name).text("path"):
                yield join("", inherited.table(name).text("path"))
