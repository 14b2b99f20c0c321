"""The run's branch, and the side branches that keep work which is not merged into it."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.execute.execution import Execution
from gkgate.git import worktrees
from gkgate.git.process import failure, git_line


def commit_all(top: Path, message: str) -> str:
    """Commit whatever differs in a worktree, if anything does. Returns its head."""
    worktrees.call(top, "add", "--all")
    return _commit_staged(top, message)


def _commit_staged(top: Path, message: str) -> str:
    head = worktrees.line(top, "rev-parse", "HEAD")
    if worktrees.attempt(top, "diff-index", "--cached", "--quiet", head).returncode:
        head = worktrees.commit_index(top, [head], message)
        worktrees.call(top, "update-ref", "HEAD", head)
    return head


def side_branches(execution: Execution, repository: Path) -> dict[str, str]:
    """Each one's name and commit."""
    form = "--format=%(refname:lstrip=2) %(objectname)"
    listed = worktrees.line(repository, "for-each-ref", form, f"refs/heads/{execution.branch}.*")
    return dict(entry.split(" ") for entry in listed.splitlines())


class Branch:
    """Not thread-safe: callers hold a lock around `merge`."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.top = execution.top
        self._merging = execution.folder / "merging"
        self._mend()
        self.tip = worktrees.line(self.top, "rev-parse", "HEAD")
        self._kept = side_branches(execution, self.top)

    def _mend(self) -> None:
        """Undo a merge of ours that was cut short. One that the user has begun is theirs to end."""
        top = self.top
        name = self.execution.branch
        if self._merging.exists():
            Path(top, worktrees.line(top, "rev-parse", "--git-path", "index.lock")).unlink(missing_ok=True)
            worktrees.call(top, "reset", "--quiet", "--hard")
            worktrees.on_paths(top, ["add"], self._half_written())
            worktrees.call(top, "reset", "--quiet", "--hard")
            self._merging.unlink()
        if git_line(top, "rev-parse", "--quiet", "--verify", "MERGE_HEAD") or worktrees.conflicted(top):
            raise GkError("MERGE_UNFINISHED", f"a merge is under way in {top}", "commit or abort it there")
        if git_line(top, "branch", "--show-current") != name:
            raise GkError("WRONG_BRANCH", f"{top} is not on its branch", f"run `git switch {name}` there")

    def _half_written(self) -> list[str]:
        incoming = worktrees.attempt(self.top, "ls-tree", "-rz", "--name-only", self._merging.read_text())
        names = set(incoming.stdout.decode(errors="surrogateescape").split("\0"))
        return sorted(
            names.intersection(worktrees.paths(self.top, "ls-files", "--others", "--exclude-standard"))
        )

    def commit(self, message: str, without: Sequence[str] = ()) -> None:
        worktrees.call(self.top, "add", "--all")
        worktrees.on_paths(self.top, ["reset", "--quiet"], without)
        self.tip = _commit_staged(self.top, message)

    def restart(self, start: str, names: list[str]) -> str:
        """Commit these files on `start`, and merge that. Returns the new start, which has no later work."""
        top = self.top
        worktrees.call(top, "read-tree", start)
        try:
            worktrees.on_paths(top, ["add"], names)
            start = worktrees.commit_index(top, [start], "Change the files that the run goes by")
        finally:
            worktrees.call(top, "reset", "--quiet")
        worktrees.on_paths(top, ["add"], names)
        self.tip = worktrees.commit_index(top, [self.tip, start], "Merge the changed graph")
        worktrees.call(top, "update-ref", "HEAD", self.tip)
        return start

    def merge(self, commit: str, title: str) -> list[str]:
        """The files that conflict; then nothing is merged."""
        self._merging.write_text(commit)
        options = ("--quiet", "--ff", "--commit", "--no-squash", "--no-edit", "--no-stat", "--no-log")
        done = worktrees.attempt(self.top, "merge", *options, "-m", f"Merge {title}", commit)
        files = worktrees.conflicted(self.top) if done.returncode else []
        if files:
            worktrees.call(self.top, "merge", "--abort")
        if done.returncode >= 0:  # not ended by a signal
            self._merging.unlink()
        if done.returncode and not files:
            raise failure(done)
        self.tip = worktrees.line(self.top, "rev-parse", "HEAD")
        return files

    def changed_since(self, base: str, commit: str, files: list[str]) -> bool:
        """Whether `commit` is newer than `base` and touches one of `files`."""
        return bool(
            worktrees.line(self.top, "log", "--format=%H", f"{commit}^!", f"^{base}", "--", *files[:500])
        )

    def side_name(self, job: str) -> str:
        words = "-".join(re.findall("[a-z0-9]+", job.lower()))[:40]
        unique = "" if words == job else "_" + hashlib.sha256(job.encode(errors="replace")).hexdigest()[:6]
        return f"{self.execution.branch}.{words}{unique}".replace(".lock", ".lock_")

    def kept(self, job: str) -> str | None:
        return self._kept.get(self.side_name(job))

    def keep(self, job: str, commit: str) -> str:
        name = self.side_name(job)
        worktrees.call(self.top, "update-ref", "--create-reflog", f"refs/heads/{name}", commit)
        self._kept[name] = commit
        return name

    def drop(self, job: str) -> None:
        name = self.side_name(job)
        if self._kept.pop(name, None):
            worktrees.call(self.top, "update-ref", "-d", f"refs/heads/{name}")

    @property
    def unmerged(self) -> list[str]:
        return sorted(self._kept)
