"""A worktree in which one dispatch at a time does its work. It is reused, since a checkout is costly."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.execute.shared import Shared
from gkgate.git import worktrees
from gkgate.git.process import failure

SUBMODULE, SYMLINK = "160000", "120000"
_MARKER = re.compile(rb"^>{7} [0-9a-f]{40}", re.MULTILINE)


class FileChange(NamedTuple):
    path: str  # from the top of the repository
    change: str  # A, M, D or T
    mode: str


class Work(NamedTuple):
    """What differs from `base`, as one commit on it. Without changes, `commit` is `base`."""

    base: str
    commit: str
    changes: list[FileChange]


class Workspace:
    def __init__(self, top: Path, prefix: str, shared: Shared) -> None:
        self.top, self.prefix, self.root, self.shared = top, prefix, top / prefix, shared
        self.job = ""  # the last one done here
        self.set_up_for = ""  # a commit
        self._not_code = tuple(f"{prefix}{folder}/" for folder in shared.not_code)
        self._claim = top.with_suffix(".json")

    def _reattach(self) -> None:
        """An agent may delete or replace `.git`. Git would then act on another repository, such as ~."""
        link = self.top / ".git"
        if link.is_dir():
            shutil.rmtree(link)
        if not link.exists():
            worktrees = (self.top.with_name("run") / ".git").read_bytes().rpartition(b"/")[0]
            link.write_bytes(b"%s/%s\n" % (worktrees, self.top.name.encode()))

    def check_out(self, commit: str, ignored_too: bool = False) -> None:
        self._reattach()
        worktrees.call(self.top, "checkout", "--quiet", "--force", "--detach", commit)
        self.clean(ignored_too)

    def clean(self, ignored_too: bool = False) -> None:
        self._reattach()
        options = self.shared.clean_options(self.prefix)
        worktrees.call(self.top, "clean", "-qffdx" if ignored_too else "-qffd", *options)
        self.set_up_for = "" if ignored_too else self.set_up_for

    def edited(self) -> list[str]:
        """The tracked code that differs from the index."""
        names = worktrees.paths(self.top, "diff", "--name-only", "--no-renames", "--ignore-submodules=all")
        return [name for name in names if not name.startswith(self._not_code)]

    def revert(self) -> None:
        worktrees.on_paths(self.top, ["checkout", "--quiet"], self.edited())

    def restore(self, commit: str) -> list[str]:
        """Lay earlier work over the checkout, uncommitted. Returns the files left with conflict markers."""
        done = worktrees.attempt(self.top, "merge", "--quiet", "--squash", "--ff", commit)
        files = worktrees.conflicted(self.top) if done.returncode else []
        if done.returncode and not files:
            raise failure(done)
        # An earlier attempt may have left markers, which are then part of the work.
        changed = worktrees.paths(self.top, "diff-index", "--cached", "--name-only", "HEAD")
        return list(dict.fromkeys([*files, *self.with_markers(changed)]))

    def with_markers(self, names: list[str]) -> list[str]:
        """Those that hold the markers of a conflict from `restore`."""
        files = ((name, self.top / name) for name in names)
        return [name for name, file in files if file.is_file() and _MARKER.search(file.read_bytes())]

    def snapshot(self, base: str, message: str) -> Work:
        """Commits or branches that an agent made for itself count for nothing: only the files do."""
        self._reattach()
        added = worktrees.attempt(self.top, "add", "--all")
        changes = self._staged(base)
        if added.returncode or any(each[1:] == ("A", SUBMODULE) for each in changes):
            self._absorb_repositories(base)
            changes = self._staged(base)
        if not changes:
            return Work(base, base, [])
        commit = worktrees.commit_index(self.top, [base], message)
        worktrees.call(self.top, "update-ref", "--no-deref", "HEAD", commit)
        return Work(base, commit, changes)

    def _staged(self, base: str) -> list[FileChange]:
        fields = worktrees.paths(self.top, "diff-index", "--cached", "--no-renames", base)
        pairs = zip(fields[::2], fields[1::2], strict=True)
        changes = [FileChange(path, about.split()[4], about.split()[1]) for about, path in pairs]
        not_code = self._not_code
        shared = [folder for folder in not_code if any(each.path.startswith(folder) for each in changes)]
        worktrees.on_paths(self.top, ["reset", "--quiet", base], shared)
        return [each for each in changes if not each.path.startswith(not_code)]

    def _absorb_repositories(self, base: str) -> None:
        """Project generators run `git init` in a new folder, whose files git would then leave out."""
        new = [each.path for each in self._staged(base) if each[1:] == ("A", SUBMODULE)]
        worktrees.on_paths(self.top, ["reset", "--quiet", base], new)
        for path in worktrees.paths(self.top, "ls-files", "--others", "--exclude-standard"):
            if path.endswith("/") and (self.top / path / ".git").is_dir():  # a submodule's is a file
                shutil.rmtree(self.top / path / ".git")
        worktrees.call(self.top, "add", "--all")

    def untracked(self) -> list[str]:
        """A new folder counts as one."""
        names = worktrees.paths(
            self.top, "ls-files", "--others", "--exclude-standard", "--directory", "--no-empty-directory"
        )
        ours = self._not_code
        return [
            name for name in names if not any(name.startswith(one) or one.startswith(name) for one in ours)
        ]

    # A claim says whose unsaved work is here, in case gk is killed.

    def claim(self, job: str, base: str, commit: str | None = None) -> None:
        self._claim.write_text(json.dumps({"job": job, "base": base, "commit": commit}))

    def release(self) -> None:
        self._claim.unlink(missing_ok=True)

    def unsaved(self) -> tuple[str, str] | None:
        """The job that was cut short here, with a commit of its work."""
        try:
            claim = json.loads(self._claim.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        commit = claim["commit"]
        if not commit and self.top.is_dir():
            self._reattach()
            with suppress(FileNotFoundError):
                os.unlink(self.top / worktrees.line(self.top, "rev-parse", "--git-path", "index.lock"))
            try:
                commit = self.snapshot(claim["base"], f"{claim['job']}: unfinished").commit
            except GkError as error:
                message = f"the work of {claim['job']} in {self.top} cannot be saved: {error.message}"
                raise GkError("WORK_UNSAVED", message, "mend or delete that folder") from None
        return (claim["job"], commit) if commit and commit != claim["base"] else None
