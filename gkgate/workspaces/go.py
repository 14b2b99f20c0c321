"""The modules of a `go.work`, or else the packages of a single Go module."""

import os
import re
from collections.abc import Iterator

from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import TREE, Entry
from gkgate.workspaces.manifests import broken, files_below, join, read_text, subfolders
from gkgate.workspaces.mentions import scanner_for
from gkgate.workspaces.packages import Members, Package, others

_WORD = re.compile(r'"([^"]*)"|`([^`]*)`|//.*|([()]|[^\s()]+)')


def read_go(snapshot: Snapshot) -> Members:
    if snapshot.entry("go.work"):
        return _modules(snapshot)
    return _packages_of_module(snapshot)


def _directives(snapshot: Snapshot, path: str) -> list[list[str]]:
    """The words of each directive of a go.mod or go.work. A block gives one directive for each line."""
    found = []
    block: list[str] = []
    block_line = 0
    for number, line in enumerate((read_text(snapshot, path) or "").split("\n"), 1):
        words = [word for word in map("".join, _WORD.findall(line)) if word]
        if words[-1:] == ["("]:
            block = words[:-1]
            block_line = number
        elif words == [")"]:
            block = []
        elif words:
            found.append([word for word in block + words if word not in ("(", ")")])
    if block:
        raise broken(f"{path}:{block_line}", "this block has no closing bracket")
    return [words for words in found if len(words) > 1]


def _module_path(path: str, directives: list[list[str]]) -> str:
    for words in directives:
        if words[0] == "module":
            return words[1]
    raise broken(path, "the file is missing or has no `module` line")


def _replacements(folder: str, directives: list[list[str]]) -> list[str]:
    return [join(folder, words[-1]) for words in directives if words[0] == "replace" and words[-1][0] == "."]


def _modules(snapshot: Snapshot) -> Members:
    work = _directives(snapshot, "go.work")
    folders = sorted({join("", words[1]) for words in work if words[0] == "use"})
    # A module outside the project, in a submodule or ignored by git has no files here to judge.
    folders = [folder for folder in folders if snapshot.entry(join(folder, "go.mod"))]
    manifests = {folder: _directives(snapshot, join(folder, "go.mod")) for folder in folders}
    packages = {}
    for folder, directives in manifests.items():
        name = _module_path(join(folder, "go.mod"), directives)
        packages[folder] = Package(name, folder, "go", import_names=(name,))
    if "" in packages:
        packages[""].own_names = _names_with_go_files(snapshot)
    by_name = {package.name: package for package in packages.values()}
    replaced = _replacements("", work)
    for folder, directives in manifests.items():
        required = [words[1] for words in directives if words[0] == "require"]
        found = [by_name[name] for name in required if name in by_name]
        found += [packages[path] for path in _replacements(folder, directives) if path in packages]
        packages[folder].dependencies = others(packages[folder], found)
    return Members(
        "go",
        "go",
        list(packages.values()),
        common_dependencies=[packages[folder] for folder in replaced if folder in packages],
        # Go picks one version of each dependency for the whole workspace, from all of these.
        common_files=[join(folder, name) for folder in folders for name in ("go.mod", "go.sum")],
    )


def _names_with_go_files(snapshot: Snapshot) -> frozenset[str]:
    files = files_below(snapshot, "", (TREE, snapshot.tree))
    return frozenset(path.partition("/")[0] for path, _ in files if path.endswith(".go"))


def _source_folders(snapshot: Snapshot, folder: str) -> Iterator[tuple[str, dict[str, Entry]]]:
    """The folders that `./...` matches, each with its Go files."""
    trees = snapshot.repository.trees
    entries = trees.entries(trees.subtree(snapshot.tree, folder))
    if folder and b"go.mod" in entries:
        return
    sources = {os.fsdecode(name): entry for name, entry in entries.items() if name.endswith(b".go")}
    sources = {name: entry for name, entry in sources.items() if entry[0] != TREE and name[0] not in "._"}
    if sources:
        yield folder, sources
    for name in subfolders(snapshot, folder):
        if name not in ("testdata", "vendor") and name[0] not in "._":
            yield from _source_folders(snapshot, join(folder, name))


def _packages_of_module(snapshot: Snapshot) -> Members:
    module = _module_path("go.mod", _directives(snapshot, "go.mod"))
    sources = {}
    for folder, files in _source_folders(snapshot, ""):
        name = join(module, folder)
        sources[Package(name, folder, "go", (name,), own_names=frozenset(files))] = files
    by_name = {package.name: package for package in sources}
    scanner = scanner_for(snapshot)
    for package, files in sources.items():
        for name, entry in files.items():
            imports = scanner.mentions(join(package.folder, name), entry).imports
            if name.endswith("_test.go"):
                needs = package.test_dependencies
            else:
                needs = package.dependencies
            needs += [by_name[path] for path in imports if path in by_name]
        package.dependencies = others(package, package.dependencies)
        package.test_dependencies = others(package, package.test_dependencies)
    scanner.save()
    return Members("go", "go", list(sources))
