"""Git in gk's own worktrees, where nobody is there to answer a hook, an editor or a signing prompt."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import CompletedProcess

from gkgate.git.process import failure, split_paths, try_git

_UNATTENDED = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.safecrlf=false",
    "commit.gpgSign=false",
    "merge.verifySignatures=false",
    "merge.autoStash=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
)
_AUTHORS = ("commit-tree", "commit", "merge", "update-ref")


@cache
def _identity(cwd: Path) -> dict[str, str]:
    """The user's own where git knows it."""
    if not try_git(cwd, "var", "GIT_AUTHOR_IDENT").returncode:
        return {}
    fields = (("NAME", "gk"), ("EMAIL", "gk@localhost"))
    return {f"GIT_{who}_{field}": value for who in ("AUTHOR", "COMMITTER") for field, value in fields}


def attempt(cwd: Path, *args: str, stdin: bytes = b"") -> CompletedProcess[bytes]:
    env = {"GIT_LITERAL_PATHSPECS": "1"} | (_identity(cwd) if args[0] in _AUTHORS else {})
    options = (word for setting in _UNATTENDED for word in ("-c", setting))
    return try_git(cwd, *options, *args, stdin=stdin, env=env)


def call(cwd: Path, *args: str, stdin: bytes = b"") -> bytes:
    done = attempt(cwd, *args, stdin=stdin)
    if done.returncode:
        raise failure(done)
    return done.stdout


def line(cwd: Path, *args: str, stdin: bytes = b"") -> str:
    return os.fsdecode(call(cwd, *args, stdin=stdin)).removesuffix("\n")


def paths(cwd: Path, verb: str, *args: str) -> list[str]:
    return split_paths(call(cwd, verb, "-z", *args))


def on_paths(cwd: Path, args: Sequence[str], names: Sequence[str]) -> None:
    """For `add`, `checkout` and `reset`, with any number of names."""
    if names:
        listed = b"\0".join(map(os.fsencode, names))
        call(cwd, *args, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed)


def conflicted(top: Path) -> list[str]:
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in paths(top, "ls-files", "--unmerged")))


def commit_tree(top: Path, tree: str, parents: Sequence[str], message: str) -> str:
    """A commit on no branch."""
    text = message.replace("\0", "").encode(errors="replace")
    options = (word for parent in parents for word in ("-p", parent))
    return line(top, "commit-tree", tree, *options, stdin=text + b"\n")


def is_ancestor(cwd: Path, commit: str, descendant: str) -> bool:
    return not attempt(cwd, "merge-base", "--is-ancestor", commit, descendant).returncode


def branches(cwd: Path, *patterns: str) -> dict[str, str]:
    """The name and commit of each local branch that matches."""
    form = "--format=%(refname:lstrip=2) %(objectname)"
    listed = line(cwd, "for-each-ref", form, *(f"refs/heads/{pattern}" for pattern in patterns))
    return dict(entry.split(" ") for entry in listed.splitlines())


def git_folder(top: Path) -> Path:
    """Git's own folder for the checkout at `top`, without starting git."""
    link = top / ".git"
    if link.is_dir():
        return link
    return top / os.fsdecode(link.read_bytes().removeprefix(b"gitdir: ").rstrip(b"\r\n"))


def add_worktree(source: Path, top: Path, commit: str) -> None:
    """A detached worktree with no files yet. `source` is the top of another checkout."""
    call(source, "worktree", "add", "--quiet", "--no-checkout", "--detach", str(top), commit)
    # git-crypt looks for its keys in each worktree's own git folder.
    with suppress(OSError):
        (git_folder(top) / "git-crypt").symlink_to(
            os.path.relpath((git_folder(source) / "git-crypt").resolve(strict=True), git_folder(top))
        )


def remove_worktrees(repository: Path, *tops: Path) -> None:
    """Never `worktree prune`, which would also forget the user's worktrees on a disk that is unplugged."""
    with ThreadPoolExecutor() as pool:  # the files side by side; git's own records one at a time
        for top in tops:
            pool.submit(shutil.rmtree, top, ignore_errors=True)
    for top in tops:
        attempt(repository, "worktree", "remove", "--force", "--force", str(top))
