"""Git trees as values: read from the object database, rebuilt in memory, compared.

Trees are hashed here because libgit2's builder writes each one and wants every blob to exist.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

Entry = tuple[bytes, bytes]  # mode, raw object id
Row = tuple[bytes, bytes, bytes]  # mode, name, raw object id

TREE = b"40000"
SYMLINK = b"120000"
SUBMODULE = b"160000"
EMPTY_TREE = hashlib.sha1(b"tree 0\0").digest()
EMPTY_BLOB = hashlib.sha1(b"blob 0\0").digest()

_ROW = re.compile(rb"0?([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)  # old tools wrote the tree mode as 040000
_NAME_IN_ROW = re.compile(rb"[0-7]+ ([^\0]+)\0.{20}", re.DOTALL)


def blob_id(content: bytes) -> bytes:
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).digest()


class Trees:
    def __init__(self, read_object: Callable[[bytes], bytes]) -> None:
        self._read_object = read_object
        self.built: dict[bytes, bytes] = {EMPTY_TREE: b""}  # trees that git may not have, by id
        self._indexed: dict[bytes, dict[bytes, Entry]] = {}
        self._names: dict[bytes, list[str]] = {}
        self._symlinks: dict[bytes, list[tuple[str, bytes]]] = {}

    def rows(self, tree: bytes) -> list[Row]:
        """The tree's entries in git's order."""
        return _ROW.findall(self._raw(tree))

    def names(self, tree: bytes) -> list[str]:
        if tree not in self._names:
            listed = b"\0".join(_NAME_IN_ROW.findall(self._raw(tree)))
            self._names[tree] = os.fsdecode(listed).split("\0") if listed else []
        return self._names[tree]

    def _raw(self, tree: bytes) -> bytes:
        if tree in self.built:
            return self.built[tree]
        return self._read_object(tree)

    def symlinks(self, tree: bytes) -> list[tuple[str, bytes]]:
        """The path and blob of each symlink below `tree`."""
        if tree not in self._symlinks:
            raw = self._raw(tree)
            if TREE + b" " not in raw and SYMLINK + b" " not in raw:  # most folders; spares the parsing
                self._symlinks[tree] = []
                return []
            found = []
            for mode, name, oid in _ROW.findall(raw):
                if mode == SYMLINK:
                    found.append((os.fsdecode(name), oid))
                elif mode == TREE:
                    found += [(f"{os.fsdecode(name)}/{path}", blob) for path, blob in self.symlinks(oid)]
            self._symlinks[tree] = found
        return self._symlinks[tree]

    def entries(self, tree: bytes) -> dict[bytes, Entry]:
        if tree not in self._indexed:
            self._indexed[tree] = self._unindexed(tree)
        return self._indexed[tree]

    def _unindexed(self, tree: bytes) -> dict[bytes, Entry]:
        return {name: (mode, oid) for mode, name, oid in self.rows(tree)}

    def build(self, rows: Iterable[Row]) -> bytes:
        """The id of the tree with these rows, which must be in git's order."""
        content = b"".join([b"%s %s\0%s" % row for row in rows])
        oid = hashlib.sha1(b"tree %d\0%s" % (len(content), content)).digest()
        self.built[oid] = content
        return oid

    def build_from(self, entries: Mapping[bytes, Entry]) -> bytes:
        rows = [(mode, name, oid) for name, (mode, oid) in entries.items()]
        return self.build(sorted(rows, key=lambda row: row[1] + b"/" if row[0] == TREE else row[1]))

    def find(self, tree: bytes, path: str) -> Entry | None:
        entry: Entry | None = (TREE, tree)
        for name in filter(None, os.fsencode(path).split(b"/")):
            if entry and entry[0] == TREE:
                entry = self.entries(entry[1]).get(name)
            else:
                entry = None
        return entry

    def subtree(self, tree: bytes, path: str) -> bytes:
        entry = self.find(tree, path)
        return entry[1] if entry and entry[0] == TREE else EMPTY_TREE

    def changed(self, tree: bytes, changes: Mapping[bytes, Entry | None]) -> bytes:
        """`tree` with paths set or (None) removed. Only the folders on those paths are rebuilt."""
        if not changes:
            return tree
        entries = self._unindexed(tree)
        below: defaultdict[bytes, dict[bytes, Entry | None]] = defaultdict(dict)
        for path, entry in changes.items():
            name, slash, rest = path.partition(b"/")
            if slash:
                below[name][rest] = entry
            elif entry:
                entries[name] = entry
            else:
                entries.pop(name, None)
        for name, inner in below.items():
            mode, oid = entries.get(name, (TREE, EMPTY_TREE))
            rebuilt = self.changed(oid if mode == TREE else EMPTY_TREE, inner)
            if rebuilt != EMPTY_TREE:
                entries[name] = (TREE, rebuilt)
            elif mode == TREE:  # otherwise a file has taken the folder's place
                entries.pop(name, None)
        return self.build_from(entries)

    def without(self, tree: bytes, paths: Iterable[str]) -> bytes:
        return self.changed(tree, {os.fsencode(path): None for path in paths if self.find(tree, path)})

    def differences(
        self, old: bytes, new: bytes, can_open: Callable[[bytes], bool] = lambda tree: True, prefix: str = ""
    ) -> Iterator[str]:
        """The files that differ. A folder whose tree cannot be opened is named instead, with a final `/`."""
        if old == new:
            return
        before, after = self._unindexed(old), self._unindexed(new)
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            path = prefix + os.fsdecode(name)
            sides = (before.get(name), after.get(name))
            if any(side and side[0] != TREE for side in sides):
                yield path
            was, now = (side[1] if side and side[0] == TREE else EMPTY_TREE for side in sides)
            if was in self.built or can_open(was):
                yield from self.differences(was, now, can_open, path + "/")
            else:
                yield path + "/"
