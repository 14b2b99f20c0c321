"""Putting a tree on disk, in a repository of its own that borrows the objects of the user's."""

import hashlib
import json
import os
import re
import shutil
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.checkout.others import git_folder, names_in, text_of
from gkgate.checkout.slots import remove
from gkgate.git.process import git, split_paths, try_git
from gkgate.git.repository import Repository
from gkgate.git.trees import EMPTY_TREE, SUBMODULE, SYMLINK, TREE, Entry

# The settings that decide what a file looks like on disk, or that tools read. No other is safe to share.
_SHARED_SETTINGS = (
    r"^(filter\.|lfs\.(url|.*\.access)$|user\.|remote\..*\.url$"
    r"|core\.(autocrlf|eol|symlinks|ignorecase|precomposeunicode|attributesfile|excludesfile|sparsecheckout.*)$)"
)
_OWN_SETTINGS = """\
[core]
repositoryformatversion = 0
bare = false
filemode = true
hooksPath = .git/hooks
fsmonitor = false
untrackedCache = false
splitIndex = false
ignoreStat = false
trustctime = true
checkStat = default
safecrlf = false
[checkout]
workers = 0
[index]
sparse = false
skipHash = true
[submodule]
recurse = false
[gc]
auto = 0
[maintenance]
auto = false
[lfs]
storage = lfs
skipdownloaderrors = true
"""
_SHARED_FILES = ("shallow", "info/attributes", "info/exclude", "git-crypt/keys")
# These outlive a call. The command gets a second link to the index, which git replaces and never edits.
_INDEX = "gk-index"
_STATE = "gk-state"


class _LastCheckout(NamedTuple):
    """Its own tree may be gone from git, so it is told by a committed one and the files that differ."""

    conversion: str = ""  # a hash of what decides how files are written
    committed_tree: str = ""
    differing: Sequence[str] = ()


class TrackedFiles:
    """The tracked files of one repository or submodule of the user's, checked out at `top`."""

    def __init__(self, source: Repository, top: Path) -> None:
        self.source = source
        self.top = top
        self._git_folder = top / ".git"

    def _git(self, *args: str, stdin: bytes = b"") -> bytes:
        env = {"GIT_INDEX_FILE": str(self._git_folder / _INDEX), "GIT_DIR": str(self._git_folder)}
        return git(self.top, *args, stdin=stdin, env=env | {"GIT_WORK_TREE": str(self.top)})

    def check_out(self, tree: bytes, head: str | None, blobs: Mapping[bytes, bytes]) -> list[str]:
        """Make the tracked files those of `tree`, on top of `head`. Returns what else may be on disk."""
        settings = self._new_repository()
        head_tree = self.source.project_tree(head)
        self._store_differences(head_tree, tree, blobs, "")
        if tree != head_tree or head is None:
            head = self._commit(tree, head)
        (self._git_folder / "HEAD").write_text(f"{head}\n")

        attributes = self.source.trees.find(tree, ".gitattributes")
        conversion = hashlib.sha256(repr((settings, attributes)).encode()).hexdigest()
        last = self._last_checkout()
        differing = list(self.source.trees.differences(head_tree, tree))
        if last.conversion == conversion and (self._git_folder / _INDEX).exists():
            untracked = self._update(tree, self._changes(last, head_tree, differing, tree))
        else:
            for name in {*names_in(self.top), f".git/{_INDEX}"} - {".git"}:
                remove(self.top / name)
            self._git("read-tree", "--reset", "-u", tree.hex())
            untracked = []
        (self._git_folder / _STATE).write_text(json.dumps([conversion, head_tree.hex(), differing]))
        os.link(self._git_folder / _INDEX, self._git_folder / "index")
        return untracked

    def edited(self) -> list[str]:
        """The tracked files whose content or mode is no longer that of the tree."""
        if not (self._git_folder / _INDEX).exists():
            return [".git"]
        flags = ("--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=all")
        return split_paths(self._git("-c", "diff.autoRefreshIndex=true", "diff", *flags))

    def _last_checkout(self) -> _LastCheckout:
        with suppress(ValueError, TypeError):
            return _LastCheckout(*json.loads(text_of(self._git_folder / _STATE)))
        return _LastCheckout()

    def _untracked(self) -> list[str]:
        return [path.rstrip("/") for path in split_paths(self._git("ls-files", "-zo", "--directory"))]

    def _update(self, tree: bytes, entries: dict[str, Entry | None] | None) -> list[str]:
        """Repair and update the last checkout. The slow parts in a large tree run side by side."""
        with ThreadPoolExecutor() as pool:
            listing = pool.submit(self._untracked)
            touched = self._git("diff-files", "--name-only", "-z", "--ignore-submodules=all")
        untracked = listing.result()
        if touched or entries is None or _overlap([*untracked, *entries]):
            self._git("read-tree", "--reset", "-u", tree.hex())
            return self._untracked()
        if entries:
            self._write(entries)
        return untracked

    def _changes(
        self, last: _LastCheckout, head_tree: bytes, differing: list[str], tree: bytes
    ) -> dict[str, Entry | None] | None:
        """What `tree` has at each path where the last checkout may differ. None if git must work that out."""
        trees = self.source.trees
        last_tree = bytes.fromhex(last.committed_tree)
        if not self.source.has(last_tree):
            return None
        paths = {*last.differing, *differing, *trees.differences(last_tree, head_tree)}
        entries = {path: trees.find(tree, path) for path in paths}
        is_plain = all(entry is None or entry[0] not in (TREE, SUBMODULE) for entry in entries.values())
        return entries if is_plain else None

    def _write(self, entries: dict[str, Entry | None]) -> None:
        """Change only these files, where `read-tree` would look at every file again."""
        lines = []
        written = []
        for path, entry in entries.items():
            mode, oid = entry or (b"0", bytes(20))
            lines.append(b"%s %s\t%s\0" % (mode, oid.hex().encode(), os.fsencode(path)))
            if entry:
                written.append(os.fsencode(path))
            else:
                remove(self.top / path)
                with suppress(OSError):
                    os.removedirs((self.top / path).parent)
        self._git("update-index", "-z", "--index-info", stdin=b"".join(lines))
        self._git("checkout-index", "-fuz", "--stdin", stdin=b"\0".join(written))

    def _new_repository(self) -> tuple[bytes, str, str]:
        """Drop all that the last command did to `.git`. Returns what decides how files are written."""
        for folder in (self.top, self._git_folder):
            if folder.is_symlink() or not folder.is_dir():
                remove(folder)
                folder.mkdir(parents=True)
        for name in set(names_in(self._git_folder)) - {_INDEX, _STATE}:
            remove(self._git_folder / name)
        for name in ("objects/info", "refs", "info"):
            (self._git_folder / name).mkdir(parents=True)
        (self._git_folder / "objects/info/alternates").write_bytes(os.fsencode(self.source.objects) + b"\n")
        common = self.source.common
        for name in _SHARED_FILES:
            if (common / name).is_dir():
                shutil.copytree(common / name, self._git_folder / name)
            elif (common / name).exists():
                shutil.copyfile(common / name, self._git_folder / name)
        kinds = ("refs/heads", "refs/tags", "refs/remotes")
        refs = git(self.source.top, "for-each-ref", "--format=%(objectname) %(refname)", *kinds)
        (self._git_folder / "packed-refs").write_bytes(refs)
        settings = try_git(self.source.top, "config", "-z", "--get-regexp", _SHARED_SETTINGS).stdout
        (self._git_folder / "config").write_bytes(_config_file(settings))
        # A sparse checkout stays as sparse: a partial clone does not have the other files.
        sparse = text_of(git_folder(self.source.top) / "info/sparse-checkout")
        (self._git_folder / "info/sparse-checkout").write_bytes(os.fsencode(sparse))
        return settings, text_of(common / "info/attributes"), sparse

    def exclude(self, paths: list[str]) -> None:
        """Have git ignore these links, which a pattern such as `.venv/` does not match."""
        with (self._git_folder / "info/exclude").open("ab") as file:
            for path in paths:
                file.write(b"\n/" + re.sub(rb"([*?\[\\ ])", rb"\\\1", os.fsencode(path)))

    def _store(self, kind: bytes, content: bytes) -> bytes:
        """Write a loose object. pygit2 would open each of the user's packs to see whether it is there."""
        data = b"%s %d\0%s" % (kind, len(content), content)
        oid = hashlib.sha1(data).digest()
        file = self._git_folder / "objects" / oid.hex()[:2] / oid.hex()[2:]
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(zlib.compress(data, 1))
        return oid

    def _commit(self, tree: bytes, parent: str | None) -> str:
        lines = [f"tree {tree.hex()}"]
        date = b"0 +0000"
        if parent:
            lines.append(f"parent {parent}")
            date = re.findall(rb"\ncommitter .*> (.*)", self.source.read(bytes.fromhex(parent)))[0]
        lines += [f"{who} gk <gk@localhost> {date.decode()}" for who in ("author", "committer")]
        return self._store(b"commit", "\n".join([*lines, "", "Scratch checkout", ""]).encode()).hex()

    def _store_differences(self, old: bytes, new: bytes, blobs: Mapping[bytes, bytes], folder: str) -> None:
        """Store what `new` needs and git lacks. All that it shares with `old`, a committed tree, is there."""
        trees = self.source.trees
        if new == old:
            return
        if new in trees.built:
            self._store(b"tree", trees.built[new])
        before = trees.entries(old)
        for name, (mode, oid) in trees.entries(new).items() - before.items():
            path = folder + os.fsdecode(name)
            if mode == TREE:
                old_mode, old_oid = before.get(name, (TREE, EMPTY_TREE))
                self._store_differences(old_oid if old_mode == TREE else EMPTY_TREE, oid, blobs, f"{path}/")
            elif oid in blobs:
                self._store(b"blob", blobs[oid])
            elif mode != SUBMODULE and not self.source.has(oid):
                self._store_from_disk(path, mode, oid)

    def _store_from_disk(self, path: str, mode: bytes, oid: bytes) -> None:
        file = self.source.top / path
        if mode == SYMLINK and file.is_symlink():
            if self._store(b"blob", os.fsencode(os.readlink(file))) == oid:
                return
        elif file.is_file():
            if self._store(b"blob", file.read_bytes()) == oid:
                return
            env = {"GIT_OBJECT_DIRECTORY": str(self._git_folder / "objects")}
            args = ("-c", "core.safecrlf=false", "hash-object", "-w", "--", path)
            if git(self.source.top, *args, env=env).strip().decode() == oid.hex():
                return
        try:
            self.source.read(oid)  # a partial clone fetches it
        except GkError:
            message = f"{path} changed while gk was reading it, or this clone lacks its content"
            raise GkError("SCRATCH_FAILED", message, "run gk again") from None


def _overlap(paths: list[str]) -> bool:
    """Whether one of the paths is another, or lies inside another."""
    ordered = sorted(f"{path}/" for path in paths)
    return any(second.startswith(first) for first, second in pairwise(ordered))


def _config_file(settings: bytes) -> bytes:
    """A config file with the output of `git config -z`. Remotes can be read but not pushed to."""
    lines = []
    for setting in settings.split(b"\0")[:-1]:
        key, has_value, value = setting.partition(b"\n")
        section, _, rest = key.partition(b".")
        subsection, _, name = rest.rpartition(b".")
        if subsection:
            section += b" " + _quoted(subsection)
        if not has_value:
            value = b"true"
        lines += [b"[%s]" % section, b"%s = %s" % (name, _quoted(value))]
        if key.startswith(b"remote."):
            lines.append(b"pushurl = /dev/null")
    return b"\n".join([*lines, _OWN_SETTINGS.encode()])


def _quoted(text: bytes) -> bytes:
    return b'"%s"' % re.sub(rb'(["\\])', rb"\\\1", text).replace(b"\n", b"\\n")
