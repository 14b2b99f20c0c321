"""Finding and reading manifests in a snapshot's tree. A file that git ignores is no part of a workspace."""

import errno
import json
import os
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, too_large
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import SUBMODULE, SYMLINK, TREE, Entry

MAX_MANIFEST = 8 * MIB
_MAX_ALTERNATIVES = 1000


def join(folder: str, path: str) -> str:
    """`path` as seen from `folder`, normalised. The root is the empty string."""
    joined = posixpath.normpath(f"{folder}/{path}" if folder else path)
    return "" if joined == "." else joined


def is_stored(snapshot: Snapshot, oid: bytes) -> bool:
    """False for a file that was edited in the working tree, whose content git does not have yet."""
    return snapshot.kind != "worktree" or snapshot.repository.has(oid)


def read_entry(snapshot: Snapshot, path: str, entry: Entry, limit: int) -> bytes:
    """The file's content, or for a symlink its target."""
    mode, oid = entry
    if is_stored(snapshot, oid):
        if snapshot.repository.size(oid) > limit:
            raise too_large(path, limit)
        return snapshot.repository.read(oid)
    if mode == SYMLINK and os.path.islink(snapshot.repository.root / path):
        return os.fsencode(os.readlink(snapshot.repository.root / path))
    return snapshot.read(path, limit) or b""


def read_text(snapshot: Snapshot, path: str, limit: int = MAX_MANIFEST) -> str | None:
    entry = snapshot.entry(path)
    if entry is None or entry[0] in (TREE, SUBMODULE):
        return None
    if entry[0] == SYMLINK:
        content = snapshot.read(path, limit) or b""
    else:
        content = read_entry(snapshot, path, entry, limit)
    return content.decode(errors="replace").removeprefix("\ufeff").replace("\r\n", "\n")


def read_settings(snapshot: Snapshot, path: str) -> str:
    """A file that only may hold settings. Empty if it is huge, or links to a folder or out of the project."""
    try:
        return read_text(snapshot, path, MIB) or ""
    except GkError as error:
        if error.code in ("FILE_TOO_LARGE", "NOT_A_FILE", "PATH_OUTSIDE_PROJECT"):
            return ""
        raise
    except OSError as error:
        if error.errno == errno.ELOOP:
            return ""
        raise


def broken(place: str, cause: str) -> GkError:
    return GkError("BAD_MANIFEST", f"{place}: {cause}", "gk reads this file to find the workspace's packages")


class Table:
    """A map in a manifest. A field of the wrong type is an error that names it."""

    def __init__(self, path: str, values: object, keys: str = "") -> None:
        if not isinstance(values, dict):
            raise broken(path, f"{keys.rstrip('.') or 'the file'} must be a map")
        self.path = path
        self.values: dict[str, Any] = values
        self._keys = keys

    def table(self, *keys: str) -> "Table":
        found = self
        for key in keys:
            found = Table(self.path, found.values.get(key) or {}, f"{found._keys}{key}.")
        return found

    def text(self, key: str) -> str:
        value = self.values.get(key) or ""
        if not isinstance(value, str):
            raise broken(self.path, f"{self._keys}{key} must be text")
        return value

    def texts(self, key: str) -> list[str]:
        value = self.values.get(key) or []
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise broken(self.path, f"{self._keys}{key} must be a list of text")
        return value


def parse_manifest(path: str, text: str) -> Table:
    try:
        if path.endswith(".json"):
            return Table(path, json.loads(text))
        if path.endswith(".toml"):
            import tomllib  # only uv and Cargo workspaces pay for it

            return Table(path, tomllib.loads(text))
    except json.JSONDecodeError as error:
        raise broken(f"{path}:{error.lineno}:{error.colno}", error.msg) from None
    except ValueError as error:  # tomllib's message holds the line and column
        raise broken(path, str(error)) from None
    except RecursionError:
        raise broken(path, "the file nests too deeply") from None
    return _parse_yaml(path, text)


def _parse_yaml(path: str, text: str) -> Table:
    from gkgate.formats.yaml_reader import Bare, YamlError, parse

    try:
        values = parse(text)[0] or {}
    except YamlError as error:
        raise broken(f"{path}:{error.line + 1}:{error.column + 1}", error.message) from None
    fields = Table(path, values).values
    empty = [key for key, value in fields.items() if isinstance(value, Bare) and value.value() is None]
    return Table(path, fields | dict.fromkeys(empty))


def read_manifest(snapshot: Snapshot, folder: str, name: str) -> Table | None:
    path = join(folder, name)
    text = read_text(snapshot, path)
    if text is None:
        return None
    return parse_manifest(path, text)


def subfolders(snapshot: Snapshot, folder: str) -> list[str]:
    trees = snapshot.repository.trees
    entries = trees.entries(trees.subtree(snapshot.tree, folder))
    return [os.fsdecode(name) for name, (mode, _) in entries.items() if mode == TREE]


def files_below(snapshot: Snapshot, path: str, entry: Entry) -> Iterator[tuple[str, Entry]]:
    if entry[0] != TREE:
        yield path, entry
        return
    for name, inner in snapshot.repository.trees.entries(entry[1]).items():
        yield from files_below(snapshot, join(path, os.fsdecode(name)), inner)


def _alternatives(pattern: str) -> list[str]:
    """The pattern with `{a,b}` and `@(a|b)` spelled out. `!(a)` is widened to `*`."""
    pending = [re.sub(r"!\([^()]*\)", "*", pattern)]
    done = []
    while pending:
        text = pending.pop()
        choice = re.search(r"\{([^{}]*)\}|[@+]?\(([^()]*\|[^()]*)\)", text)
        if not choice:
            done.append(text)
            continue
        options = re.split("[,|]", choice[1] or choice[2] or "")
        pending += [text[: choice.start()] + option + text[choice.end() :] for option in options]
        if len(pending) + len(done) > _MAX_ALTERNATIVES:
            raise broken(f"the workspace pattern '{pattern}'", f"has more than {_MAX_ALTERNATIVES} choices")
    return done


def matching_folders(snapshot: Snapshot, base: str, pattern: str, hidden: bool = True) -> set[str]:
    """The folders that a workspace's glob names. Without `hidden`, wildcards skip dot folders."""
    found = set()
    for alternative in _alternatives(pattern):
        folders = {""}
        for segment in filter(None, join(base, alternative).split("/")):
            folders = {match for folder in folders for match in _step(snapshot, folder, segment, hidden)}
        found |= folders
    return found


def _step(snapshot: Snapshot, folder: str, segment: str, hidden: bool) -> Iterator[str]:
    if segment == "**":
        yield folder
    for name in subfolders(snapshot, folder):
        if name == "node_modules" or (name.startswith(".") and not hidden and not segment.startswith(".")):
            continue
        if segment == "**":
            yield from _step(snapshot, join(folder, name), segment, hidden)
        elif fnmatchcase(name, segment):
            yield join(folder, name)
