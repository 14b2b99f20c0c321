"""The run's branch, and the side branches that keep work which is not merged into it."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from gkgate.base.errors import GkError, some
from gkgate.execute.execution import Execution
from gkgate.execute.slim import SlimCommits
from gkgate.git import worktrees
from gkgate.git.process import failure, git_line

_MERGE = ("merge", "--quiet", "--ff", "--commit", "--no-squash", "--no-edit", "--no-stat", "--no-log")
_MARKER = re.compile(rb"^>{7} [0-9a-f]{40}", re.MULTILINE)


def with_markers(top: Path, names: Sequence[str]) -> list[str]:
    """Those files that hold the markers of a conflict in one of gk's merges."""
    files = ((name, top / name) for name in names)
    return [name for name, file in files if file.is_file() and _MARKER.search(file.read_bytes())]


def side_branches(execution: Execution, repository: Path) -> dict[str, str]:
    """Each one's name and commit."""
    return worktrees.branches(repository, f"{execution.branch}.*")


class RunBranch:
    """Not thread-safe: callers hold a lock around whatever moves it."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.top = top = execution.top
        self._ref = f"refs/heads/{execution.branch}"
        self._merging = execution.folder / "merging"
        self._undo_cut_merge()
        self._kept = worktrees.branches(top, execution.branch, f"{execution.branch}.*")
        self.tip = self._kept.pop(execution.branch, "")
        head = git_line(top, "branch", "--show-current")
        self.slim = SlimCommits(top, execution.facts["start"], is_detached=not head)
        if not self.tip and not head:  # it is new, or gk was killed before it made the branch
            self.tip = execution.facts["start"]
            worktrees.call(top, "update-ref", "--create-reflog", self._ref, self.tip)
            if not self.slim.is_on:
                worktrees.call(top, "symbolic-ref", "HEAD", self._ref)
        elif self.slim.is_on:
            self._catch_up()
        elif head != execution.branch:
            hint = f"run `git switch {execution.branch}` there"
            raise GkError("WRONG_BRANCH", f"{top} is not on its branch", hint)

    def _undo_cut_merge(self) -> None:
        """Only one of ours. A merge that waits for the user is theirs to end."""
        top = self.top
        if self._merging.exists():
            (worktrees.git_folder(top) / "index.lock").unlink(missing_ok=True)
            worktrees.call(top, "reset", "--quiet", "--hard")
            worktrees.on_paths(top, ["add"], self._half_written())
            worktrees.call(top, "reset", "--quiet", "--hard")
            self._merging.unlink()

    def _half_written(self) -> list[str]:
        incoming = worktrees.attempt(self.top, "ls-tree", "-rz", "--name-only", self._merging.read_text())
        names = set(incoming.stdout.decode(errors="surrogateescape").split("\0"))
        return sorted(
            names.intersection(worktrees.paths(self.top, "ls-files", "--others", "--exclude-standard"))
        )

    def _catch_up(self) -> None:
        """A worktree on a slim commit does not hold the branch, so somebody may have moved that elsewhere."""
        if self.slim.anchor == self.tip:
            return
        if worktrees.line(self.top, "rev-parse", "HEAD") != self.slim.of(self.slim.anchor):
            message = f"both {self.execution.branch} and the worktree {self.top} have new commits"
            hint = f"there, run `git switch {self.execution.branch}` and cherry-pick what you need"
            raise GkError("WRONG_BRANCH", message, hint)
        worktrees.call(self.top, "checkout", "--quiet", "--detach", self.slim.of(self.tip))

    def _move_to(self, commit: str) -> None:
        """The worktree's files and index are those of `commit` already."""
        updates = f"update {self._ref} {commit}\n"
        if self.slim.is_on:
            updates += f"update HEAD {self.slim.of(commit)}\n"
        worktrees.call(self.top, "update-ref", "--stdin", stdin=updates.encode())
        self.tip = commit

    def commit(self, message: str, without: Sequence[str] = (), replacing: str | None = None) -> bool:
        """Commit whatever differs in the worktree, and say whether anything did.

        With `replacing`, the parent of the tip, the new commit takes the tip's place.
        """
        worktrees.call(self.top, "add", "--all")
        worktrees.on_paths(self.top, ["reset", "--quiet"], without)
        return self._commit_index(message, replacing)

    def _commit_index(self, message: str, replacing: str | None = None) -> bool:
        tree = worktrees.line(self.top, "write-tree")
        merged = self._merged_in_worktree()
        if not merged and tree == worktrees.line(self.top, "rev-parse", f"{self.slim.of(self.tip)}^{{tree}}"):
            return False
        self._move_to(self.slim.commit(tree, [replacing or self.tip, *merged], message, made_on=self.tip))
        return True

    def _merged_in_worktree(self) -> list[str]:
        """The commits that were merged on top of a slim commit, and that the branch therefore lacks."""
        if not self.slim.is_on:
            return []
        merges = ("--first-parent", "--merges", "--parents", "HEAD", f"^{self.tip}")
        listed = worktrees.line(self.top, "rev-list", *merges)
        return [parent for line in listed.splitlines() for parent in line.split()[2:]]

    def take_in_edits(self, without: Sequence[str]) -> bool:
        """Commit what a person has done in the worktree, such as resolving a conflict."""
        if self.is_merging:
            unresolved = worktrees.conflicted(self.top)
            if unresolved:
                hint = "resolve them and `git add` the files, or run `git merge --abort` there"
                raise GkError("MERGE_UNFINISHED", f"{some(unresolved)} in {self.top} still conflict", hint)
            self.conclude_merge()
        has_edits = self.commit("Keep the changes made between runs", without)
        self._settle_base()
        return has_edits

    @property
    def is_merging(self) -> bool:
        return (worktrees.git_folder(self.top) / "MERGE_HEAD").exists()

    def conclude_merge(self) -> None:
        staged = worktrees.paths(self.top, "diff-index", "--cached", "--name-only", "HEAD")
        marked = with_markers(self.top, staged)
        if marked:
            message = f"conflict markers are left in {some(marked)} in {self.top}"
            raise GkError("MERGE_UNFINISHED", message, "resolve them and `git add` the files")
        worktrees.call(self.top, "commit", "--quiet", "--no-edit", "--cleanup=strip")
        self._follow_merge(worktrees.line(self.top, "show", "--no-patch", "--format=%s"))
        self._settle_base()

    def abort_merge(self) -> None:
        worktrees.call(self.top, "merge", "--abort")

    def _variant_of(self, commit: str, staging: list[str], names: list[str]) -> str:
        """`commit`, or a child of it if the git command `staging` changes any of these files in it."""
        top = self.top
        held = self.slim.of(commit)
        worktrees.call(top, "read-tree", held)
        try:
            worktrees.on_paths(top, staging, names)
            if not worktrees.attempt(top, "diff-index", "--cached", "--quiet", held).returncode:
                return commit
            return self.slim.commit(
                worktrees.line(top, "write-tree"), [commit], "Set the files that the run goes by"
            )
        finally:
            worktrees.call(top, "reset", "--quiet")
            worktrees.attempt(top, "update-index", "-q", "--refresh")

    def restart(self, start: str, names: list[str]) -> str:
        """Commit these files on `start`, and merge that. Returns the new start, which has no later work."""
        top = self.top
        start = self._variant_of(start, ["add"], names)
        worktrees.on_paths(top, ["add"], names)
        if self.holds(start):
            self._commit_index("Take the graph from the checkout")
        else:
            tree = worktrees.line(top, "write-tree")
            self._move_to(self.slim.commit(tree, [self.tip, start], "Merge the changed graph"))
        return start

    def merge_base(self, commit: str, name: str, leave_conflicts: bool = False) -> list[str]:
        """Merge the branch `name`, which is at `commit`, and judge against that from now on.

        A graph that the user gave the run without committing it stays part of what it is judged against.
        """
        start = self.execution.facts["start"]
        fork = git_line(self.top, "merge-base", start, commit)
        if fork and fork != start:
            only_ours = set(self._changed(fork, start)).difference(self._changed(fork, commit))
            commit = self._variant_of(commit, ["reset", "--quiet", start], sorted(only_ours))
        self.execution.save(incoming=commit)
        conflicts = self.merge(commit, f"{name} into {self.execution.branch}", leave_conflicts)
        self._settle_base()
        return conflicts

    def _settle_base(self) -> None:
        incoming = self.execution.facts["incoming"]
        if incoming and self.holds(incoming):
            self.execution.save(start=incoming, incoming="")

    def _changed(self, old: str, new: str, *paths: str) -> list[str]:
        return worktrees.paths(self.top, "diff-tree", "-r", "--name-only", old, new, "--", *paths)

    def differing(self, old: str, new: str, files: list[str]) -> list[str]:
        """Those of the project's `files` that differ between two commits."""
        return self._changed(old, new, *(self.execution.facts["prefix"] + path for path in files))

    def holds(self, commit: str) -> bool:
        return worktrees.is_ancestor(self.top, commit, self.tip)

    def merge(self, commit: str, title: str, leave_conflicts: bool = False) -> list[str]:
        """The files that conflict; then nothing is merged."""
        self._merging.write_text(commit)
        done = worktrees.attempt(self.top, *_MERGE, "-m", f"Merge {title}", commit)
        files = worktrees.conflicted(self.top) if done.returncode else []
        if files and not leave_conflicts:
            self.abort_merge()
        if not done.returncode:
            self._follow_merge(f"Merge {title}")
        if done.returncode >= 0:  # not ended by a signal
            self._merging.unlink()
        if done.returncode and not files:
            raise failure(done)
        return files

    def merge_work(self, base: str, commit: str, job: str) -> list[str]:
        """Like `merge`, for one commit on `base`."""
        if not self.slim.is_on or base != self.tip:
            return self.merge(commit, f"the work of {job}")
        self._merging.write_text(commit)
        worktrees.call(self.top, "checkout", "--quiet", "--detach", self.slim.of(commit))
        self._move_to(commit)
        self._merging.unlink()
        return []

    def _follow_merge(self, message: str) -> None:
        """Git has committed a merge in the worktree."""
        if not self.slim.is_on:
            self.tip = worktrees.line(self.top, "rev-parse", "HEAD")
            return
        tree = worktrees.line(self.top, "rev-parse", "HEAD^{tree}")
        self._move_to(self.slim.commit(tree, [self.tip, *self._merged_in_worktree()], message))

    def changed_since(self, base: str, commit: str, files: list[str]) -> bool:
        """Whether `commit` is newer than `base` and touches one of `files`."""
        return bool(
            worktrees.line(self.top, "log", "--format=%H", f"{commit}^!", f"^{base}", "--", *files[:500])
        )

    def side_name(self, job: str) -> str:
        words = "-".join(re.findall("[a-z0-9]+", job.lower()))[:40]
        if words == job:
            unique = ""
        else:
            unique = "_" + hashlib.sha256(job.encode(errors="replace")).hexdigest()[:6]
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
