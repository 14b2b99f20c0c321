"""One repository: where it is, what its revisions are, and its objects."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gkgate.base.errors import GkError
from gkgate.git.process import LOCATE, failure, git, git_line, try_git
from gkgate.git.trees import EMPTY_BLOB, EMPTY_TREE, TREE, Trees, blob_id

if TYPE_CHECKING:
    import pygit2


class Repository:
    """The repository around a project. `root` is the project's folder, `prefix` its path from `top`."""

    def __init__(self, root: Path, top: Path, prefix: str, common: Path) -> None:
        self.root = root
        self.top = top
        self.prefix = prefix
        self.common = common  # git's own folder, which all worktrees share
        self.objects = common / "objects"
        self.local = common / "gkgate"  # gk's local state: no branch switch can expose it to `git add -A`
        self.trees = Trees(self.read)
        self.blobs: dict[bytes, bytes] = {}  # made in memory, by id
        self.unstored: dict[bytes, bytes] = {}  # files of the working tree that git has only hashed, by id

    @cached_property
    def _database(self) -> "pygit2.Odb":
        import pygit2

        # Only the object database: pygit2.Repository cannot open reftable or foreign-owned repositories.
        return pygit2.Odb(str(self.objects))

    @cached_property
    def identity(self) -> tuple[str, str]:
        """The name and address that git would put on a commit; empty if it knows none."""
        found = re.match(r"(.*) <(.*)> ", git_line(self.top, "var", "GIT_AUTHOR_IDENT") or "")
        return (found[1], found[2]) if found else ("", "")

    def has(self, oid: bytes) -> bool:
        return self._database.exists(oid.hex())

    def read(self, oid: bytes) -> bytes:
        if oid == EMPTY_BLOB:
            return b""
        try:
            content: bytes = self._database.read(oid.hex())[1]
        except KeyError:
            if oid in self.blobs:
                return self.blobs[oid]
            return self._read_unstored(oid) or self._fetch(oid)
        return content

    def _read_unstored(self, oid: bytes) -> bytes | None:
        if oid not in self.unstored:
            return None
        path = self.root / os.fsdecode(self.unstored[oid])
        if path.is_symlink():
            content = os.fsencode(os.readlink(path))
        else:
            content = path.read_bytes()
        if blob_id(content) == oid:
            return content
        git(self.top, "hash-object", "-w", "--", str(path))  # git filters the file, or converts its line ends
        return None

    def _fetch(self, oid: bytes) -> bytes:
        """Through git, which fetches what a partial clone left out."""
        answer = git(self.top, "cat-file", "--batch", stdin=oid.hex().encode() + b"\n")
        header, _, content = answer.partition(b"\n")
        if header.endswith(b" missing"):
            message = f"this clone lacks the git object {oid.hex()}"
            raise GkError("GIT_FAILED", message, "run `git fetch`, or `git fsck` if it is damaged")
        return content[:-1]

    def add_blob(self, content: bytes) -> bytes:
        oid = blob_id(content)
        self.blobs[oid] = content
        return oid

    def size(self, oid: bytes) -> int:
        """An object's size without inflating it; 0 for one that a partial clone has yet to fetch."""
        try:
            return int(self._database.read_header(oid.hex())[1])
        except KeyError:
            return 0

    def keep(self, tree: bytes) -> None:
        """Store a rebuilt tree until git's next clean-up, so that a later verdict can name what changed."""
        import pygit2

        if tree in self.trees.built and not self.has(tree):
            for mode, _, oid in self.trees.rows(tree):
                if mode == TREE:
                    self.keep(oid)
            with suppress(OSError, pygit2.GitError):  # only messages depend on it
                self._database.write(pygit2.enums.ObjectType.TREE, self.trees.built[tree])

    def keep_with_files(self, tree: bytes) -> None:
        """Also store the working tree's files that git has only hashed."""
        import pygit2

        for oid in list(self.unstored):
            if not self.has(oid):
                self._database.write(pygit2.enums.ObjectType.BLOB, self.read(oid))
        self.keep(tree)

    def merge_trees(self, start: bytes, one: bytes, other: bytes) -> bytes | None:
        """Both trees' changes to `start` together. None if they conflict, or git's folder is read-only."""
        import pygit2

        objects = pygit2.Repository()
        objects.set_odb(self._database)
        try:
            for tree in (start, one, other):
                self.keep_with_files(tree)
            merged = objects.merge_trees(start.hex(), one.hex(), other.hex())
            return None if merged.conflicts else merged.write_tree(objects).raw
        except (OSError, KeyError, pygit2.GitError):  # KeyError: a partial clone lacks a file
            return None

    def is_commit(self, oid: str) -> bool:
        """Without starting git."""
        is_id = re.fullmatch("[0-9a-f]{40}", oid) is not None
        return is_id and self.has(bytes.fromhex(oid)) and self.read(bytes.fromhex(oid)).startswith(b"tree ")

    def find_commit(self, revision: str) -> str | None:
        # Two steps where needed, because ":/text" would swallow the suffix.
        if revision.startswith(":/"):
            revision = git_line(self.top, "rev-parse", "-q", "--verify", revision) or ""
        if revision.startswith("-"):
            return None
        return git_line(self.top, "rev-parse", "-q", "--verify", f"{revision}^{{commit}}")

    def commit(self, revision: str) -> str:
        commit = self.find_commit(revision)
        if commit:
            return commit
        hint = "check its spelling; in a shallow clone, fetch it first"
        raise GkError("BAD_REVISION", f"'{revision}' is not a commit in this repository", hint)

    def project_tree(self, commit: str | None) -> bytes:
        """The project's folder in `commit`; empty before the first commit."""
        return self.trees.subtree(self.whole_tree(commit), self.prefix)

    def whole_tree(self, commit: str | None) -> bytes:
        if commit is None:
            return EMPTY_TREE
        first_line = self.read(bytes.fromhex(commit)).partition(b"\n")[0]
        return bytes.fromhex(first_line.removeprefix(b"tree ").decode())

    def parents(self, commit: str) -> list[str]:
        """Read from the commit itself, because git hides the parents of a shallow clone's commits."""
        header = self.read(bytes.fromhex(commit)).partition(b"\n\n")[0]
        return [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]

    def merge_base(self, one: str, *others: str) -> str | None:
        return git_line(self.top, "merge-base", one, *others)

    def default_branch(self, remote: str = "origin") -> str | None:
        """The remote's default branch as this clone knows it, else the local main or master."""
        candidates = [
            *(f"refs/remotes/{remote}/{name}" for name in ("HEAD", "main", "master")),
            *(f"refs/heads/{name}" for name in ("main", "master", "trunk")),
        ]
        for ref in candidates:
            if self.find_commit(ref):
                return git_line(self.top, "rev-parse", "--abbrev-ref", ref)
        return None


def open_repository(root: Path) -> Repository | None:
    """The repository that holds `root`, or None outside git."""
    done = try_git(root, *LOCATE)
    if done.returncode:
        if b"not a git repository (or any" in done.stderr:
            return None
        raise failure(done)
    object_format, has_work_tree, up, rest = os.fsdecode(done.stdout).split("\n", 3)
    if object_format != "sha1":
        raise GkError("GIT_UNSUPPORTED", f"gk cannot read repositories in the {object_format} object format")
    # The prefix comes from git, because on macOS git spells an accented name otherwise than the disk does.
    # It may hold a newline, so it is cut by its number of folders.
    found = re.fullmatch(rf"((?:[^/]+/){{{up.count('../')}}})\n(.+)\n", rest, re.DOTALL)
    if has_work_tree != "true" or found is None:
        raise GkError("GIT_UNSUPPORTED", "gk needs a work tree, and this is a bare repository or .git folder")
    return Repository(root, (root / up).resolve(), found[1], (root / found[2]).resolve())


def require_repository(root: Path, purpose: str) -> Repository:
    repository = open_repository(root)
    if repository:
        return repository
    raise GkError("NOT_A_REPOSITORY", f"{purpose} needs a git repository", "run `git init` first")
