"""How the index and the working tree differ from HEAD, as git itself would store them.

pygit2's index and status are no substitute: they skip clean filters, and misread sparse checkouts,
split indexes and the index of `git commit -a`.
"""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.git.process import (
    CODE,
    STATUS,
    git,
    git_line,
    git_side_by_side,
    list_untracked,
    split_paths,
)
from gkgate.git.repository import Repository
from gkgate.git.trees import EMPTY_TREE, SUBMODULE, Entry, blob_id

Changes = dict[bytes, Entry | None]  # by path from the project root; None removes

_ABSENT = b"000000"
# The scratch index must stay one plain file, and wake nothing that watches the real one.
_SCRATCH_SETTINGS = (
    *("core.splitIndex=false", "core.fsmonitor=false", "core.untrackedCache=false", "core.safecrlf=false"),
    *("core.sparseCheckout=false", "index.sparse=false", "core.ignoreStat=false", "core.hooksPath=/dev/null"),
)


class WorktreeStatus(NamedTuple):
    head: str | None
    branch: str  # empty on a detached HEAD
    changes: Changes
    untracked: list[str]
    dirty_submodules: list[str]
    said: bytes  # by `git status`, of the tracked files


class Overlooked(NamedTuple):
    """Files on which the working tree and git's view of it disagree, by the user's choice."""

    edited: list[str]  # marked assume-unchanged or skip-worktree
    sparse: list[str]  # kept off the disk by a sparse checkout


def _entry(mode: bytes, oid: bytes) -> Entry | None:
    return None if mode == _ABSENT else (mode, bytes.fromhex(oid.decode()))


def _index_line(mode: bytes, oid: bytes, path: bytes) -> bytes:
    return b"" if mode == _ABSENT else b"%s %s\t%s\0" % (mode, oid, path)


class _StatusLines:
    """`git status --porcelain=v2`, sorted by kind. Paths start at the top of the repository."""

    def __init__(self, output: bytes, counts_untracked: bool) -> None:
        self._counts_untracked = counts_untracked
        self.headers: dict[str, str] = {}
        self.changes: Changes = {}
        self.to_hash: dict[bytes, bytes] = {}  # path, and its line in the index
        self.dirty_submodules: list[bytes] = []
        for line in output.split(b"\0"):
            kind = line[:1]
            if kind == b"#":
                name, _, value = os.fsdecode(line[2:]).partition(" ")
                self.headers[name] = "" if value in ("(initial)", "(detached)") else value
            elif kind == b"1":
                self._add_changed(line)
            elif kind == b"u":
                self._add_unmerged(line)

    def _add_changed(self, line: bytes) -> None:
        _, state, submodule, _, mode, disk_mode, _, oid, path = line.split(b" ", 8)
        self.changes[path] = None if disk_mode == _ABSENT else _entry(mode, oid)
        if state[1:] not in b".D":
            self.to_hash[path] = _index_line(mode, oid, path)
        if b"M" in submodule or (b"U" in submodule and self._counts_untracked):
            self.dirty_submodules.append(path)

    def _add_unmerged(self, line: bytes) -> None:
        _, _, _, _, mode, _, disk_mode, _, oid, _, path = line.split(b" ", 10)
        self.changes[path] = None
        if disk_mode != _ABSENT:
            self.to_hash[path] = _index_line(mode, oid, path)


def worktree_status(
    repository: Repository, only_untracked: Collection[str] | None, as_checked_out: bool, said: bytes = b""
) -> WorktreeStatus:
    """What `git add -A` would change in HEAD's tree.

    Git would also convert a file that was committed against its attributes, such as CRLF under `text`.
    With `as_checked_out`, a file that has its blob's very bytes is unchanged. `said` is that of a status
    from a moment ago, and spares git another look at every tracked file.
    """
    prefix = os.fsencode(repository.prefix)
    root = repository.root
    if only_untracked is None:
        if said:
            others = git(root, *list_untracked(root))
        else:
            said, others = git_side_by_side(root, STATUS, list_untracked(root))
        listed = split_paths(others)  # a nested repository is listed as a folder
        untracked = [path.rstrip("/") for path in listed if not path.endswith("/") or _is_code(root / path)]
    else:
        said = git(root, *STATUS)
        untracked = [path for path in only_untracked if os.path.lexists(root / path)]
    lines = _StatusLines(said, counts_untracked=only_untracked is None)
    for path in untracked:
        lines.to_hash.setdefault(prefix + os.fsencode(path), b"")
    hashed = _hash_files(repository, lines.to_hash)
    repository.unstored |= {
        entry[1]: path[len(prefix) :] for path, entry in hashed.items() if entry and entry[0] != SUBMODULE
    }
    if as_checked_out:
        hashed = {
            path: entry
            for path, entry in hashed.items()
            if not _is_verbatim(repository, path, entry, lines.changes.get(path))
        }
    changes = lines.changes | hashed
    return WorktreeStatus(
        lines.headers["branch.oid"] or None,
        lines.headers["branch.head"],
        {path[len(prefix) :]: entry for path, entry in changes.items() if path.startswith(prefix)},
        untracked,
        [os.fsdecode(path[len(prefix) :]) for path in lines.dirty_submodules],
        said,
    )


def _is_verbatim(repository: Repository, path: bytes, on_disk: Entry | None, staged: Entry | None) -> bool:
    if on_disk is None or staged is None or on_disk[0] != staged[0] or not on_disk[0].startswith(b"100"):
        return False
    return blob_id((repository.top / os.fsdecode(path)).read_bytes()) == staged[1]


def _is_code(nested: Path) -> bool:
    """Whether a repository inside the checkout counts, by its commit. Git cannot add one that has none."""
    pointer = nested / ".git"
    if pointer.is_file() and b"/worktrees/" in pointer.read_bytes():
        return False  # an agent host's worktree, with another branch's code
    return git_line(nested, "rev-parse", "-q", "--verify", "HEAD") is not None


def _hash_files(repository: Repository, files: dict[bytes, bytes]) -> Changes:
    """Let git stage the files in a scratch index, storing no object.

    `hash-object` is not enough: line endings and modes also depend on the entry that a file replaces.
    """
    if not files:
        return {}
    import tempfile

    options = [part for setting in _SCRATCH_SETTINGS for part in ("-c", setting)]
    with tempfile.TemporaryDirectory(prefix="gk-") as folder:

        def scratch(*args: str, stdin: bytes = b"") -> bytes:
            return git(
                repository.top, *options, *args, stdin=stdin, env={"GIT_INDEX_FILE": f"{folder}/index"}
            )

        known = b"".join(files.values())
        if known:
            scratch("update-index", "-z", "--index-info", stdin=known)
        paths = b"\0".join(files) + b"\0"
        scratch("update-index", "--add", "--remove", "--replace", "--info-only", "-z", "--stdin", stdin=paths)
        listing = scratch("ls-files", "--stage", "-z")
    hashed: Changes = dict.fromkeys(files)
    for line in listing.split(b"\0")[:-1]:
        facts, _, path = line.partition(b"\t")
        hashed[path] = _entry(*facts.split()[:2])
    return hashed


def staged_changes(repository: Repository, head: str | None) -> Changes:
    """What committing now would change. In a hook, git names the index that it is about to commit."""
    index = {name: os.environ[name] for name in ("GIT_INDEX_FILE",) if name in os.environ}
    flags = ("--cached", "--raw", "-z", "--no-renames", "--relative", "--ita-invisible-in-index")
    args = ("diff-index", *flags, "--ignore-submodules=none", head or EMPTY_TREE.hex(), "--")
    fields = git(repository.root, *args, env=index).split(b"\0")
    changes: Changes = {}
    conflicts = []
    for facts, path in zip(fields[::2], fields[1::2], strict=False):
        _, mode, _, oid, state = facts.split()
        changes[path] = _entry(mode, oid)
        if state == b"U":
            conflicts.append(os.fsdecode(path))
    if conflicts:
        message = f"the index has unresolved conflicts: {some(conflicts)}"
        raise GkError("INDEX_UNMERGED", message, "resolve them and `git add` the files")
    return changes


def overlooked_files(repository: Repository) -> Overlooked:
    prefix = os.fsencode(repository.prefix)
    flagged: dict[bytes, bytes] = {}
    stored: Changes = {}
    deleted = []
    sparse = []
    listing = git(repository.root, "ls-files", "-v", "--stage", "-z", "--", *CODE)
    for line in re.findall(rb"\0([^HM\0][^\0]*)", b"\0" + listing):
        facts, _, path = line.partition(b"\t")
        tag, mode, oid, _ = facts.split()
        if os.path.lexists(repository.root / os.fsdecode(path)):
            flagged[prefix + path] = _index_line(mode, oid, prefix + path)
            stored[prefix + path] = _entry(mode, oid)
        elif tag == b"h":
            deleted.append(path)
        else:
            sparse.append(path)
    edited = [p[len(prefix) :] for p, entry in _hash_files(repository, flagged).items() if entry != stored[p]]
    return Overlooked(
        [os.fsdecode(path) for path in edited + deleted], [os.fsdecode(path) for path in sparse]
    )
