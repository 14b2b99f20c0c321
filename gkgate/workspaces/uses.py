"""What each package uses: the packages that it declares, and whatever its files name or link to."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import SYMLINK, TREE, Entry
from gkgate.workspaces.aliases import Alias, read_aliases
from gkgate.workspaces.layout import NOT_FOR_TESTS, Layout, Piece, folders_above, is_test_file, is_test_path
from gkgate.workspaces.manifests import files_below, join
from gkgate.workspaces.mentions import Mentions, find_mentions, language_of, scanner_for
from gkgate.workspaces.packages import Kind, Members, Package, Workspace

_MANIFESTS = ("package.json", "pnpm-workspace.yaml", "pyproject.toml", "Cargo.toml")
_TOOL_SETTINGS = re.compile(
    r"/\.|[.-](config|conf|setup|preset)\.[^/]*$|(config[^/]*|rc|package|project)\.json.?$"
    r"|\.(ya?ml|toml|sh|mk)$|(Make|just)file$"
)
_RUNNER_SETTINGS = re.compile(r"\.?(vite|jest|babel|karma|mocha|playwright|eslint|conftest)")


@dataclass(eq=False)
class Unit:
    """Files that count together: a package's code, a package with its tests, or shared files."""

    package: Package | None = None
    selection: int = 0  # pieces of the layout
    needs: set["Unit"] = field(default_factory=set)
    outside_imports: set[str] = field(default_factory=set)  # names that are no package of the workspace


class Uses:
    def __init__(self, snapshot: Snapshot, workspace: Workspace, layout: Layout, command: Mentions) -> None:
        self._snapshot = snapshot
        self._layout = layout
        self._scanner = scanner_for(snapshot)
        self.code = {package: Unit(package) for package in workspace.packages}
        self.with_tests = {package: Unit(package, needs={self.code[package]}) for package in self.code}
        self._shared = Unit()
        self._common = {group.kind: Unit(needs={self._shared}) for group in workspace.groups}
        self._followed: dict[str, Unit] = {}  # files outside packages that something names
        self._to_read: list[tuple[Unit, str, Entry]] = []
        self._importable: defaultdict[tuple[str, str], list[Package]] = defaultdict(list)
        self._aliases = read_aliases(snapshot)
        self._top_names = {path.partition("/")[0] for path in layout.pieces}
        self._files_directly_in: defaultdict[str, int] = defaultdict(int)
        for piece in layout.pieces.values():
            self._add_piece(piece)
        for group in workspace.groups:
            self._add_group(group)
        for group in workspace.groups:
            for mention in find_mentions(group.runner_settings, "settings").paths:
                self._use_from_shared_file(self._common[group.kind], "", mention)
        for package in workspace.packages:
            self._add_commands(package, command)
        while self._to_read:
            self._read(*self._to_read.pop())
        self._scanner.save()

    def units(self) -> list[Unit]:
        packages = (*self.code.values(), *self.with_tests.values())
        return [*packages, self._shared, *self._common.values(), *self._followed.values()]

    def _add_piece(self, piece: Piece) -> None:
        folder, _, name = piece.path.rpartition("/")
        if piece.entry[0] != TREE and not name.endswith(".go"):  # a Go file serves only its own package
            self._files_directly_in[folder] |= piece.whole
        for owner in piece.owners:
            code = self.code[owner]
            with_tests = self.with_tests[owner]
            code.selection |= piece.without_tests
            with_tests.selection |= piece.whole
            for path, entry, is_test in piece.files:
                unit = with_tests if is_test else code
                self._to_read.append((unit, path, entry))
        if not piece.owners:
            self._add_unowned(piece)

    def _add_unowned(self, piece: Piece) -> None:
        if piece.path.partition("/")[0] in NOT_FOR_TESTS:
            for package in self._layout.packages_at.get("", ()):
                self.with_tests[package].selection |= piece.whole
            return
        self._shared.selection |= piece.whole
        for path, entry in files_below(self._snapshot, piece.path, piece.entry):
            if entry[0] == SYMLINK or (path == piece.path and _RUNNER_SETTINGS.match(os.path.basename(path))):
                self._follow(self._shared, path, entry)
            else:  # a root package may keep code in any folder
                roots = self._layout.packages_at.get("", ())
                if language_of(path) != "settings":
                    self._to_read += [(self.with_tests[root], path, entry) for root in roots]

    def _add_group(self, group: Members) -> None:
        common = self._common[group.kind]
        common.needs.update(self.code[package] for package in group.common_dependencies)
        for path in group.common_files:
            piece = self._layout.pieces.get(path)
            if piece:
                common.selection |= piece.whole
        for package in group.packages:
            self._add_package(package)
            for name in {*package.import_names, *package.programs}:
                self._importable[group.kind, name].append(package)

    def _add_package(self, package: Package) -> None:
        code = self.code[package]
        with_tests = self.with_tests[package]
        with_tests.needs.add(self._common[package.kind])
        code.needs.update(self.code[other] for other in package.dependencies)
        with_tests.needs.update(self.code[other] for other in package.test_dependencies)
        if package.exports_tests:
            code.needs.add(with_tests)
        for folder in folders_above(package.folder):
            code.selection |= self._files_directly_in[folder]
        if package.folder:
            # Manifests of two kinds in one folder mean that one is built from the other.
            code.needs.update(self.code[other] for other in self._layout.packages_at[package.folder])
            if package.kind != "go":  # packages inside another are its fixtures or its parts
                inner = self._layout.packages_below.get(package.folder, ())
                with_tests.needs.update(self.with_tests[other] for other in inner)

    def _add_commands(self, package: Package, command: Mentions) -> None:
        """The programs of other packages that its scripts or the criterion's command start."""
        for word in package.script_words:
            for other in self._importable.get((package.kind, word), ()):
                if word in other.programs or word.startswith("@"):
                    self.code[package].needs.add(self.code[other])
        for name in command.imports:
            self._use_import(self.with_tests[package], name, "javascript")
        for path in command.paths:
            self._use_mention(self.with_tests[package], package.folder, path, "settings")

    def _follow(self, unit: Unit, path: str, entry: Entry) -> None:
        if path not in self._followed:
            self._followed[path] = Unit()
            for file, file_entry in files_below(self._snapshot, path, entry):
                self._to_read.append((self._followed[path], file, file_entry))
        unit.needs.add(self._followed[path])

    def _read(self, unit: Unit, path: str, entry: Entry) -> None:
        folder = path.rpartition("/")[0]
        if entry[0] == SYMLINK:
            self._use_link(unit, join(folder, self._scanner.link_target(path, entry)))
            return
        imports, paths = self._scanner.mentions(path, entry)
        language = language_of(path)
        for imported in imports:
            if imported.startswith("."):
                self._use_mention(unit, folder, imported, language)
            else:
                self._use_import(unit, imported, language)
        for mention in paths:
            if unit.package is None:
                self._use_from_shared_file(unit, path, mention)
            elif not mention.startswith("@"):
                self._use_mention(unit, folder, mention, language)
            elif _TOOL_SETTINGS.search(path):  # elsewhere a package's name is only text
                self._use_import(unit, mention, "javascript")

    def _use_link(self, unit: Unit, target: str) -> None:
        self._use_path(unit, target)
        if not target or self._layout.packages_below.get(target):
            unit.selection |= self._layout.selection_of(target)
            unit.needs.update(self.with_tests[each] for each in self._layout.packages_below[target])
        for package in self._layout.packages_at.get(target, ()):
            unit.needs.add(self.with_tests[package])

    def _use_import(self, unit: Unit, imported: str, language: str) -> None:
        if language == "javascript":
            for target in filter(None, (alias.resolve(imported) for alias in self._aliases)):
                self._use_path(unit, target)
        for name in (imported, *folders_above(imported)):
            packages = self._importable.get((language, name)) if name else None
            if not packages:
                continue
            if unit.package in packages:
                if not _names_tests(unit.package.kind, imported):
                    return
                packages = [unit.package]
            for package in packages:
                inside = imported if language == "python" else imported[len(name) + 1 :]
                self._use_inside(unit, package, inside)
            return
        parts = imported.split("/")
        unit.outside_imports.add("/".join(parts[:2]) if imported.startswith("@") else parts[0])

    def _use_inside(self, unit: Unit, package: Package, inside: str) -> None:
        if inside == "package.json":  # loads none of the package's dependencies
            unit.selection |= self.code[package].selection
        elif _names_tests(package.kind, inside):
            unit.needs.add(self.with_tests[package])
        else:
            unit.needs.add(self.code[package])

    def _use_mention(self, unit: Unit, folder: str, mention: str, language: str) -> None:
        """A path may start at the file, at the package (where commands run) or at the root."""
        package = unit.package
        target = join(folder, mention)
        if package is None:
            self._use_path(unit, target)
            return
        if not f"{target}/".startswith(f"{package.folder}/") or package.folder in self._layout.packages_below:
            # Settings name the package's own tests, and the packages that only those need.
            owners = {package, *package.test_dependencies}
            if language != "settings" or owners.isdisjoint(self._owners(target)):
                self._use_path(unit, target)
        elif language != "settings" and self._is_own_test(package, target):
            unit.needs.add(self.with_tests[package])  # settings list test files without loading them
        if mention.startswith("../") and folder != package.folder:
            other = join(package.folder, mention)
            if self._layout.piece_at(other) and not self._exists(target):
                self._use_path(unit, other)
        elif mention.partition("/")[0] in self._top_names and self._starts_at_root(package, folder, mention):
            self._use_from_root(unit, join("", mention))

    def _use_from_root(self, unit: Unit, path: str) -> None:
        piece = self._layout.piece_at(path)
        if piece and not piece.owners and language_of(path) == "settings":
            unit.selection |= piece.whole  # read as data, so what it names does not count
        else:
            self._use_path(unit, path)

    def _starts_at_root(self, package: Package, folder: str, mention: str) -> bool:
        path = join("", mention)
        if self._exists(join(folder, path)) or self._exists(join(package.folder, path)):
            return False
        if any(owner.folder for owner in self._owners(path)):  # it need not exist: it may be built
            return True
        if path.startswith(".") and "/" not in path:  # tests of a tool make up its folder
            return False
        return self._exists(path) and not self._layout.packages_below.get(path)

    def _use_from_shared_file(self, unit: Unit, path: str, mention: str) -> None:
        """Shared settings name a package's folder or index to describe it, and other files to load them."""
        folder, _, name = path.rpartition("/")
        target = join(folder, mention)
        if path in _MANIFESTS or any(alias.is_defined_by(mention) for alias in self._aliases_in(path)):
            return
        if mention.startswith("@"):
            self._use_import(unit, mention, "javascript")
            return
        if "eslint" in name:  # its paths say what to check
            return
        if name in _MANIFESTS or not self._owners(target):
            is_loaded = self._layout.piece_at(target) is not None
        elif os.path.basename(target).startswith(("index.", "package.json", "tsconfig", "vite", "jest")):
            is_loaded = False
        else:
            is_loaded = any(entry[0] != TREE for _, entry in self._matches(target))
        if is_loaded:
            self._use_path(unit, target)

    def _aliases_in(self, path: str) -> list[Alias]:
        return [alias for alias in self._aliases if alias.file == path]

    def _use_path(self, unit: Unit, target: str) -> None:
        piece = self._layout.piece_at(target)
        if piece is None:
            self._use_folder_of_packages(unit, target)
            return
        for owner in piece.owners:
            unit.needs.add(self.with_tests[owner] if self._is_own_test(owner, target) else self.code[owner])
        if not piece.owners:
            unit.selection |= piece.whole
            for path, entry in self._matches(target) or [(piece.path, piece.entry)]:
                self._follow(unit, path, entry)

    def _use_folder_of_packages(self, unit: Unit, target: str) -> None:
        """The root does not count here: code names it to find one file, which is shared anyway."""
        for folder in filter(None, (target, *folders_above(target))):
            owners = self._layout.packages_at.get(folder)
            if owners:  # the package itself, or a file of it that is built or has another ending
                unit.needs.update(self.code[owner] for owner in owners)
                if unit.package in owners and unit.package.kind != "go":
                    return
                break
        if target in NOT_FOR_TESTS:
            unit.selection |= self._layout.selection_of(target)
        elif target.partition("/")[0] in NOT_FOR_TESTS:  # an import may leave out the ending
            for path, _ in self._matches(target):
                if path != target:
                    self._use_path(unit, path)
        if target:
            unit.needs.update(self.code[other] for other in self._layout.packages_below.get(target, ()))

    def _owners(self, path: str) -> list[Package]:
        piece = self._layout.piece_at(path)
        return piece.owners if piece else []

    def _is_own_test(self, package: Package, target: str) -> bool:
        if is_test_file(package, target):
            return True
        return is_test_file(package, f"{target}/") and self._snapshot.entry(target) is not None

    def _matches(self, path: str) -> list[tuple[str, Entry]]:
        """The entries that an import of `path` can mean: it may leave out the ending, or give .js for .ts."""
        entry = self._snapshot.entry(path)
        if entry:
            return [(path, entry)]
        folder, _, name = path.rpartition("/")
        stem = os.fsencode(re.sub(r"\.[cm]?jsx?$", "", name) + ".")
        trees = self._snapshot.repository.trees
        entries = trees.entries(trees.subtree(self._snapshot.tree, folder))
        return [(join(folder, os.fsdecode(each)), entries[each]) for each in entries if each.startswith(stem)]

    def _exists(self, path: str) -> bool:
        return bool(self._matches(path))


@lru_cache(maxsize=4096)
def _names_tests(kind: Kind, inside: str) -> bool:
    """Whether an import of a path inside a package may lead to its test files, built or not."""
    return is_test_path(kind, inside) or any(is_test_path(kind, f"{part}/") for part in inside.split("/"))
