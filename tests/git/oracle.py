"""Fingerprints as plain git computes them."""

import shutil
import tempfile
from pathlib import Path

from gkgate.git.snapshot import take_snapshot


def by_git(repo, patterns=(), add=True):
    """`git add -A` and `write-tree` on a copy of the index, without the files that are out of scope."""
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        real = repo.path / repo.git("rev-parse", "--git-path", "index")
        if real.exists():
            shutil.copy2(real, index["GIT_INDEX_FILE"])
        if add:
            repo.git("add", "-A", **index)

        def listed(*options):
            return set(repo.run("git", "ls-files", "-z", "-c", *options, **index).stdout.split("\0")[:-1])

        files = listed() if patterns else set()
        kept = set() if any(not pattern.startswith("!") for pattern in patterns) else set(files)
        for pattern in patterns:
            matched = listed("-i", f"--exclude={pattern.removeprefix('!')}")
            kept = kept - matched if pattern.startswith("!") else kept | matched
        dropped = "".join(f"{path}\0" for path in (files - kept) | listed(".graphkit"))
        if dropped:
            repo.git("update-index", "--force-remove", "-z", "--stdin", stdin=dropped, **index)
        return repo.git("write-tree", **index)


def by_gk(repo, patterns=(), **view):
    return take_snapshot(Path(repo.path), **view).fingerprint(tuple(patterns)).hex()
