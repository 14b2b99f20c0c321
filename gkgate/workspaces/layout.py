"""The project's tree cut into pieces at the packages' borders, and trees put together from such pieces.

A selection of pieces is an integer with two bits for each piece: one for the piece without its test files,
and the next for the whole piece. A thousand packages that each depend on hundreds of others then cost
a few operations on integers each, and no walk through the graph.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress

from gkgate.git.trees import EMPTY_TREE, TREE, Entry, Trees
from gkgate.workspaces.packages import Kind, Package, Workspace

# Paths from the package's folder. A folder ends in `/`. Names that are often helpers for other packages'
# tests, such as src/test/, test_utils.py or vitest.config.ts, do not match.
_TEST_PATHS: dict[Kind, re.Pattern[str]] = {
    "javascript": re.compile(
        r"(?:tests?|e2e)/|.*(?:(?:^|/)__(?:tests|snapshots)__/|\.(?:test|spec|test-d)(?:\.[cm]?[jt]sx?)?$)"
    ),
    "python": re.compile(r"tests?/"),
    "rust": re.compile(r"(?:tests|benches|examples)/"),
    "go": re.compile(r".*(?:(?:^|/)testdata/|_test\.go$)"),
}
# Folders in the root that are for people, editors and hosts. They count only for packages that name them.
NOT_FOR_TESTS = frozenset(
    (
        *("doc", "docs", "changelogs", ".changeset", ".github", ".gitlab", ".circleci", ".husky"),
        *(".vscode", ".idea", ".zed", ".devcontainer", ".agents", ".claude", ".codex", ".cursor"),
    )
)
_ZERO_OR_ONE = bytes.maketrans(b"01", b"\0\1")


def is_test_path(kind: Kind, path: str) -> bool:
    return _TEST_PATHS[kind].match(path) is not None


def is_test_file(package: Package, path: str) -> bool:
    """For a path from the project's root."""
    start = len(package.folder) + 1 if package.folder else 0
    return _TEST_PATHS[package.kind].match(path[start:]) is not None


def bits(number: int) -> bytes:
    """One byte for each bit, lowest first, as `itertools.compress` wants them."""
    return f"{number:b}".encode().translate(_ZERO_OR_ONE)[::-1]


def object_id(kind: bytes, content: bytes) -> bytes:
    return hashlib.sha1(b"%s %d\0%s" % (kind, len(content), content)).digest()


@dataclass
class Piece:
    """A file or folder that has no package further inside it."""

    path: str
    entry: Entry
    owners: list[Package]  # more than one where a folder has manifests of several kinds
    without_tests: int = 0
    whole: int = 0
    files: list[tuple[str, Entry, bool]] = field(default_factory=list)  # if owned; True marks a test file


@dataclass
class _Junction:
    """A folder that is cut into pieces, mostly because it has packages further inside it."""

    first_bit: int
    rows: list[bytes] = field(default_factory=list)  # for each bit, its row in a git tree
    inner: list[tuple[int, bytes, "_Junction"]] = field(default_factory=list)  # with row index and name
    everything: int = 0  # the bits of all pieces in and below it
    built: dict[int, bytes] = field(default_factory=dict)


class Layout:
    def __init__(self, trees: Trees, tree: bytes, workspace: Workspace) -> None:
        self._trees = trees
        self.pieces: dict[str, Piece] = {}
        self.packages_at: defaultdict[str, list[Package]] = defaultdict(list)
        self.packages_below: defaultdict[str, list[Package]] = defaultdict(list)
        for package in workspace.packages:
            self.packages_at[package.folder].append(package)
            for folder in folders_above(package.folder):
                self.packages_below[folder].append(package)
        for group in workspace.groups:
            for path in group.common_files:  # so that each is a piece of its own
                self.packages_below.setdefault(path.rpartition("/")[0], [])
        for folder in NOT_FOR_TESTS:  # so that naming one file in them does not bring in the others
            self.packages_below.setdefault(folder, [])
        self._junctions: dict[str, _Junction] = {}
        self._next_bit = 0
        self._root = self._cut("", tree, [])
        self._whole_bits = int("10" * (self._next_bit // 2) or "0", 2)

    def _cut(self, folder: str, tree: bytes, outer_owners: list[Package]) -> _Junction:
        rows = self._trees.rows(tree)
        junction = self._junctions[folder] = _Junction(self._next_bit)
        self._next_bit += 2 * len(rows)
        junction.everything = (1 << self._next_bit) - (1 << junction.first_bit)
        for mode, raw_name, oid in rows:
            name = os.fsdecode(raw_name)
            path = f"{folder}/{name}" if folder else name
            owners = self.packages_at.get(path) or outer_owners
            if not folder and not owners:
                owners = [package for package in self.packages_at.get("", ()) if name in package.own_names]
            index = len(junction.rows)
            junction.rows += (b"", b"%s %s\0%s" % (mode, raw_name, oid))
            if mode == TREE and path in self.packages_below:
                inner = self._cut(path, oid, owners)
                junction.inner.append((index, raw_name, inner))
                junction.everything |= inner.everything
                continue
            bit = 1 << (junction.first_bit + index)
            piece = self.pieces[path] = Piece(path, (mode, oid), owners, bit, bit << 1)
            kept = self._without_tests(piece, path, piece.entry) if owners else oid
            if kept:
                junction.rows[index] = b"%s %s\0%s" % (mode, raw_name, kept)
        return junction

    def _without_tests(self, piece: Piece, path: str, entry: Entry) -> bytes | None:
        """The id of what is left of `entry`. Lists the files in the piece on the way."""
        if entry[0] != TREE:
            is_test = False
            for owner in piece.owners:
                is_test = is_test or is_test_file(owner, path)
            piece.files.append((path, entry, is_test))
            return None if is_test else entry[1]
        rows = []
        changed = False
        for name, (mode, oid) in self._trees.entries(entry[1]).items():
            kept = self._without_tests(piece, f"{path}/{os.fsdecode(name)}", (mode, oid))
            changed = changed or kept != oid
            if kept:
                rows.append((mode, name, kept))
        if not rows:
            return None
        return self._trees.build(rows) if changed else entry[1]

    def piece_at(self, path: str) -> Piece | None:
        while path and path not in self.pieces:
            path = path.rpartition("/")[0]
        return self.pieces.get(path)

    def selection_of(self, folder: str) -> int:
        """Everything in a folder that was cut into pieces."""
        if folder in self._junctions:
            return self._junctions[folder].everything
        return 0

    def assemble(self, selection: int, stand_ins: Mapping[str, bytes]) -> bytes:
        """The tree of the selected pieces. `stand_ins` gives other blob ids to files in the root."""
        selection &= ~((selection & self._whole_bits) >> 1)
        rows = self._rows(self._root, selection)
        for name, oid in stand_ins.items():
            index = self.pieces[name].whole.bit_length() - 1
            rows[index] = rows[index][: -len(oid)] + oid
        return self._build(self._root, rows, selection)

    def _rows(self, junction: _Junction, selection: int) -> list[bytes]:
        rows = junction.rows.copy()
        for index, name, inner in junction.inner:
            part = selection & inner.everything
            if not part:
                continue
            if part not in inner.built:
                inner.built[part] = self._build(inner, self._rows(inner, part), part)
            if inner.built[part] != EMPTY_TREE:
                rows[index] = b"%s %s\0%s" % (TREE, name, inner.built[part])
        return rows

    def _build(self, junction: _Junction, rows: list[bytes], selection: int) -> bytes:
        chosen = (selection >> junction.first_bit) & ((1 << len(rows)) - 1)
        for index, _, _ in junction.inner:
            chosen |= 1 << index
        content = b"".join(compress(rows, bits(chosen)))
        oid = object_id(b"tree", content)
        self._trees.built[oid] = content
        return oid


def folders_above(path: str) -> Iterator[str]:
    """Nearest first, and last the root."""
    while path:
        path = path.rpartition("/")[0]
        yield path
