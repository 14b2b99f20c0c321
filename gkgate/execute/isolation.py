"""Whether an attempt's work stands by itself, or leans on files that only this machine has."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gkgate.base.environment import home
from gkgate.base.files import MIB
from gkgate.execute.pool import SYMLINK, PooledWorktree, Work
from gkgate.git import worktrees

MAX_FAULTS = 40
_MAX_BYTES = 2 * MIB

_HOMES = ("/home/", "/Users/", "/root/", "/Volumes/")
_SCRATCH = ("/tmp/", "/var/tmp/", "/var/folders/", "/private/", "/mnt/", "/media/")
_PATH = re.compile(r"(?:(?<=file://)|(?<![\w./:~}$)\]*-])|(?<=:)(?!//))/[\w.@+-]+(?:/[\w.@+-]+)+")
_READS = re.compile(r"\b(?:import|require|include|source|open|load|read\w*|sys\.path)\b", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(?:#(?![!a-z])|//|/\*|\* |--\s|;|<!--)")
# Prose speaks of paths without using them, and a container's paths are not this machine's.
_EXEMPT = re.compile(r"\.(?:md|mdx|rst|adoc|log|snap)$|(?:^|/)(?:docs?/|(?:Docker|Container)file)")
# Bazel and Nix link their results from here.
_BUILD_CACHES = re.compile(r"/nix/store/|/_bazel_")


def faults(
    worktree: PooledWorktree, work: Work, began: float, private: Sequence[Path], asked: str
) -> list[str]:
    """`private` are the checkout and gk's own folder. A path that the text `asked` names is allowed."""
    found = [*_ignored_links(worktree, began)]
    for path, change, mode in work.changes:
        if len(found) >= MAX_FAULTS:
            break
        file = worktree.top / path
        if mode == SYMLINK and (os.path.isabs(os.readlink(file)) or _leaves(file, worktree.top)):
            found.append(f"{path} is a symlink to {os.readlink(file)}, which a clone will not have")
        elif change != "D" and mode.startswith("100") and not _EXEMPT.search(path):
            found += _absolute_paths(worktree, work, path, private, asked)
    return found[:MAX_FAULTS]


def _leaves(link: Path, top: Path) -> bool:
    return not Path(os.path.realpath(link)).is_relative_to(top)


def _ignored_links(worktree: PooledWorktree, began: float) -> Iterator[str]:
    """Such as another project's node_modules. They are removed, or the next job here would use them."""
    options = ("--others", "--ignored", "--exclude-standard", "--directory")
    for path in worktrees.paths(worktree.top, "ls-files", *options):
        link = worktree.top / path
        if link.is_symlink() and link.lstat().st_ctime >= began and _leaves(link, worktree.top):
            target = os.readlink(link)
            if not _BUILD_CACHES.search(target):
                link.unlink()
                yield f"{path} was a symlink to {target}, outside the workspace, and has been removed"


def _absolute_paths(
    worktree: PooledWorktree, work: Work, path: str, private: Sequence[Path], asked: str
) -> Iterator[str]:
    text = _text_of(worktree.top / path)
    roots = (*_HOMES, *_SCRATCH, *(f"{folder}/" for folder in (*private, home()) if folder.name))
    if not any(root[:-1] in text for root in roots):
        return
    before = worktrees.attempt(worktree.top, "cat-file", "blob", f"{work.base}:{path}").stdout
    old = set(_PATH.findall(before.decode(errors="replace")))
    for number, line in enumerate(text.split("\n"), 1):
        if _COMMENT.match(line):
            continue
        own = [str(folder) for folder in private if re.search(rf"{re.escape(str(folder))}(?![\w.-])", line)]
        if own and os.fsencode(own[0]) not in before and own[0] not in asked:
            yield f"{path}:{number} holds the absolute path of a checkout; make it relative"
            continue
        for name in _PATH.findall(line):
            if name.startswith(roots) and name not in old and name not in asked and _is_used(name, line):
                yield f"{path}:{number} uses {name}, which is outside the workspace"
                break


def _text_of(file: Path) -> str:
    """Empty for a file that is large or binary."""
    if file.stat().st_size > _MAX_BYTES:
        return ""
    data = file.read_bytes()
    return "" if b"\0" in data else data.decode(errors="replace")


def _is_used(path: str, line: str) -> bool:
    """A path that does not exist is taken for an example, unless the line reads it from a home folder."""
    return os.path.lexists(path) or (path.startswith(_HOMES) and bool(_READS.search(line)))
