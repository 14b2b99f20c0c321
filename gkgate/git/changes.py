"""How the index and the working tree differ from HEAD, as git itself would store them.

pygit2's index and status are no substitute: they skip clean filters, and misread sparse checkouts,
split indexes and the index of `git commit -a`.
"""

import os
import re
from collections.abc import Collection
from typing import NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.git.process import STATUS, git, split_paths
from gkgate.git.repository import Repository
from gkgate.git.trees import EMPTY_TREE, Entry

Changes = dict[bytes, Entry | None]  # by path from the project root; None removes

_ABSENT = b"000000"
# The scratch index must stay one plain file, and wake nothing that watches the real one.
_SCRATCH_SETTINGS = (
    *("core.splitIndex=false", "core.fsmonitor=false", "core.untrackedCache=false", "core.safecrlf=false"),
    *("core.sparseCheckout=false", "index.sparse=false", "core.ignoreStat=false", "core.hooksPath=/dev/null"),
)


class WorktreeStatus(NamedTuple):
    head: str | None
    changes: Changes
    untracked: list[str]
    dirty_submodules: list[str]


def _entry(mode: bytes, oid: bytes) -> Entry | None:
    return None if mode == _ABSENT else (mode, bytes.fromhex(oid.decode()))


def worktree_status(
    repository: Repository, skip: tuple[str, ...], only_untracked: Collection[str] | None
) -> WorktreeStatus:
    """What `git add -A` would change in HEAD's tree. Files below a `skip` folder are not hashed."""
    prefix = os.fsencode(repository.prefix)
    skipped = tuple(prefix + os.fsencode(folder) + b"/" for folder in skip)
    head = None
    changes: Changes = {}
    to_hash: dict[bytes, bytes] = {}  # path, and its lines in the index
    untracked, dirty = [], []
    for line in git(repository.root, *STATUS).split(b"\0"):
        kind = line[:1]
        if line.startswith(b"# branch.oid ") and not line.endswith(b"(initial)"):
            head = line.split()[2].decode()
        elif kind == b"?":
            path = line[2:].rstrip(b"/")  # a nested repository is listed as a folder
            if only_untracked is None or os.fsdecode(path[len(prefix) :]) in only_untracked:
                untracked.append(path)
                to_hash.setdefault(path, b"")
        elif kind == b"1":
            _, state, submodule, _, mode, disk_mode, _, oid, path = line.split(b" ", 8)
            changes[path] = None if disk_mode == _ABSENT else _entry(mode, oid)
            if state[1:] not in b".D":
                to_hash[path] = b"%s %s\t%s\0" % (mode, oid, path) if mode != _ABSENT else b""
            if submodule[2:] != b"..":
                dirty.append(path)
        elif kind == b"u":
            fields = line.split(b" ", 10)
            mode, disk_mode, oid, path = fields[4], fields[6], fields[8], fields[10]
            changes[path] = None
            if disk_mode != _ABSENT:
                to_hash[path] = b"%s %s\t%s\0" % (mode, oid, path) if mode != _ABSENT else b""
    changes |= _hash_files(repository, {p: was for p, was in to_hash.items() if not p.startswith(skipped)})

    def relative(paths: list[bytes]) -> list[str]:
        return [os.fsdecode(path[len(prefix) :]) for path in paths if not path.startswith(skipped)]

    inside = {path[len(prefix) :]: entry for path, entry in changes.items() if path.startswith(prefix)}
    return WorktreeStatus(head, inside, relative(untracked), relative(dirty))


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

        if known := b"".join(files.values()):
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


def hidden_edits(repository: Repository) -> list[str]:
    """Edited files that git was told not to look at (assume-unchanged or skip-worktree)."""
    prefix = os.fsencode(repository.prefix)
    flagged: dict[bytes, bytes] = {}
    stored: Changes = {}
    missing = []
    listing = git(repository.root, "ls-files", "-v", "--stage", "-z")
    for line in re.findall(rb"\0([^HM\0][^\0]*)", b"\0" + listing):
        facts, _, path = line.partition(b"\t")
        tag, mode, oid, _ = facts.split()
        if os.path.lexists(repository.root / os.fsdecode(path)):
            flagged[prefix + path] = b"%s %s\t%s\0" % (mode, oid, prefix + path)
            stored[prefix + path] = _entry(mode, oid)
        elif tag == b"h":  # a missing skip-worktree file is just outside the sparse checkout
            missing.append(path)
    edited = [p[len(prefix) :] for p, entry in _hash_files(repository, flagged).items() if entry != stored[p]]
    return split_paths(b"\0".join(edited + missing))
