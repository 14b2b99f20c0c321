"""The worktrees in which attempts work, one at a time. They are reused, since a checkout is costly."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Lock
from typing import NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.base.processes import run_command
from gkgate.execute.branch import RunBranch, with_markers
from gkgate.execute.daemons import end_daemons, mark_of
from gkgate.execute.execution import Execution, OnProgress
from gkgate.execute.local_files import Excludes, FileTimes, SharedFiles, copy_files, with_environment
from gkgate.execute.slim import SlimCommits
from gkgate.git import worktrees
from gkgate.git.process import failure
from gkgate.masking import Masker
from gkgate.run.inputs import input_variables, masker_for
from gkgate.run.run import Run

SUBMODULE, SYMLINK = "160000", "120000"
_MAX_WITNESSED = 2000


class FileChange(NamedTuple):
    path: str  # from the top of the repository
    change: str  # A, M, D or T
    mode: str

    @property
    def is_new_repository(self) -> bool:
        return self.change == "A" and self.mode == SUBMODULE


class Work(NamedTuple):
    """What differs from `base`, as one commit on it. Without changes, `commit` is `base`."""

    base: str
    commit: str
    changes: list[FileChange]


class PooledWorktree:
    def __init__(self, top: Path, prefix: str, shared: SharedFiles, slim: SlimCommits) -> None:
        self.slim = slim
        self.top = top
        self.prefix = prefix
        self.root = top / prefix
        self.shared = shared
        self.job = ""  # the last one done here
        self.set_up_for = ""  # the commit for which `setup` last ran here, or "?" if that failed
        self._not_code = tuple(f"{prefix}{folder}/" for folder in shared.not_code)
        self._claim = top.with_suffix(".json")

    def _reattach(self) -> None:
        """An agent may delete or replace `.git`. Git would then act on another repository, such as ~."""
        link = self.top / ".git"
        if link.is_dir():
            shutil.rmtree(link)
        if not link.exists():
            registry = (self.top.with_name("run") / ".git").read_bytes().rpartition(b"/")[0]
            link.write_bytes(b"%s/%s\n" % (registry, self.top.name.encode()))

    def check_out(self, commit: str, ignored_too: bool = False) -> None:
        self._reattach()
        worktrees.call(self.top, "checkout", "--quiet", "--force", "--detach", self.slim.of(commit))
        self.clean(ignored_too)

    def clean(self, ignored_too: bool = False) -> None:
        self._reattach()
        options = self.shared.clean_options(self.prefix)
        worktrees.call(self.top, "clean", "-qffdx" if ignored_too else "-qffd", *options)
        if ignored_too:
            self.set_up_for = ""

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
        return list(dict.fromkeys([*files, *with_markers(self.top, changed)]))

    def snapshot(self, base: str, message_for: Callable[[list[FileChange]], str]) -> Work:
        """Commits or branches that an agent made for itself count for nothing: only the files do."""
        self._reattach()
        added = worktrees.attempt(self.top, "add", "--all")
        held = self.slim.of(base)
        changes = self._staged(held)
        if added.returncode or any(each.is_new_repository for each in changes):
            self._absorb_repositories(held)
            changes = self._staged(held)
        if not changes:
            return Work(base, base, [])
        commit = self.slim.commit(worktrees.line(self.top, "write-tree"), [base], message_for(changes))
        worktrees.call(self.top, "update-ref", "--no-deref", "HEAD", self.slim.of(commit))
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
        new = [each.path for each in self._staged(base) if each.is_new_repository]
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

    def claim(self, job: str, base: str, commit: str | None = None) -> None:
        """Write down whose unsaved work is here, in case gk is killed."""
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
                subject = f"Keep the unfinished work of {claim['job']}"
                commit = self.snapshot(claim["base"], lambda changes: subject).commit
            except GkError as error:
                message = f"the work of {claim['job']} in {self.top} cannot be saved: {error.message}"
                raise GkError("WORK_UNSAVED", message, "mend or delete that folder") from None
        if commit and commit != claim["base"]:
            return (claim["job"], commit)
        return None


class WorktreePool:
    def __init__(self, execution: Execution, branch: RunBranch, run: Run, progress: OnProgress) -> None:
        self.execution = execution
        self.branch = branch
        self.run = run
        self.progress = progress
        self.prefix = execution.facts["prefix"]
        self.shared = SharedFiles(run.plan)
        self.masker = masker_for(execution.checkout, run.inputs)  # only there are the ignored env files
        self.excludes = Excludes(execution.folder / "excludes", execution.checkout)
        self.excludes.add(self.prefix + path for path in execution.facts["local"])
        self._idle: list[PooledWorktree] = []
        self._lock = Lock()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Meanwhile `os.environ` is the run's. Before and after, no pooled worktree and no daemon is left."""
        about = {"GK_GRAPH": self.run.graph_file, "GK_BASE": self.execution.facts["start"]}
        with with_environment(self.excludes.variables() | mark_of(self.execution) | about):
            self.clear()
            try:
                yield
            finally:
                self.clear()

    def take(self, job: str) -> PooledWorktree:
        """The worktree that the job had before, if that is free: what it installed is still there."""
        with self._lock:  # git fails to add a worktree while another is half made
            if self._idle:
                self._idle.sort(key=lambda each: each.job == job)
                worktree = self._idle.pop()
            else:
                top = self.execution.folder / f"work-{os.urandom(3).hex()}"
                worktrees.add_worktree(self.execution.top, top, self.branch.tip)
                worktree = PooledWorktree(top, self.prefix, self.shared, self.branch.slim)
        worktree.job = job
        return worktree

    def give_back(self, worktree: PooledWorktree) -> None:
        worktree.release()
        with self._lock:
            self._idle.append(worktree)

    def take_in(self, worktree: PooledWorktree, before: FileTimes) -> FileTimes:
        return self.shared.take_in(worktree.root, self.run.root, before, self._masked_file)

    def _masked_file(self, path: str, data: bytes) -> bytes | None:
        try:
            masked, found = self.masker.for_committing(data)
        except GkError as error:
            self.progress("warning", path, f"left out: {error.message}")
            return None
        if found:
            self.progress("warning", path, f"masked in it: {some(found)}")
        return masked

    def witness(self, passes: list[str]) -> None:
        """Remember these results as gk's own, made in a bare worktree."""
        if passes:
            with self._lock:
                self.execution.save(witnessed=[*self.execution.facts["witnessed"], *passes][-_MAX_WITNESSED:])

    def save_work(self, worktree: PooledWorktree) -> None:
        unsaved = worktree.unsaved()
        if unsaved:
            self.branch.keep(*unsaved)
        worktree.release()

    def clear(self) -> None:
        """Remove every worktree but the run's, also those of a gk that was killed. Their work is kept."""
        self._idle.clear()
        end_daemons(self.execution)
        tops = self.execution.pooled_tops()
        for top in tops:
            self.save_work(PooledWorktree(top, self.prefix, self.shared, self.branch.slim))
        worktrees.remove_worktrees(self.execution.top, *tops)

    def prepare(self, worktree: PooledWorktree, commit: str, stop: Event, afresh: bool = False) -> None:
        worktree.check_out(commit, ignored_too=afresh)
        self._copy_settings(worktree)
        self.set_up(worktree, commit, stop)

    def strip(self, worktree: PooledWorktree) -> None:
        """Leave only what a clone would have, and the user's settings."""
        worktree.clean(ignored_too=True)
        self._copy_settings(worktree)

    def _copy_settings(self, worktree: PooledWorktree) -> None:
        local = self.execution.facts["local"]
        missing = (path for path in local if not os.path.lexists(worktree.root / path))
        copy_files(self.execution.checkout, worktree.root, missing)

    def set_up(self, worktree: PooledWorktree, commit: str, stop: Event) -> None:
        """Again whenever the code has changed: so may its dependencies, or a copy that was installed."""
        if not self.run.plan["setup"] or worktree.set_up_for == commit:
            return
        is_repeat = bool(worktree.set_up_for)
        fault = self._run_setup(worktree, stop)
        if fault and is_repeat and not stop.is_set():  # such as a `mkdir` that works only once
            self.strip(worktree)
            fault = self._run_setup(worktree, stop)
        worktree.set_up_for = "?" if fault else commit
        left = worktree.untracked()
        if left:
            self.excludes.add(left)
            self.progress("warning", "setup", f"it left {some(left)}, which gk keeps out of the commits")
        worktree.revert()
        if fault:
            raise GkError("SETUP_FAILED", fault)

    def _run_setup(self, worktree: PooledWorktree, stop: Event) -> str:
        env = {"GK_RUN": self.execution.id, **input_variables(self.run.inputs)}
        for command in self.run.plan["setup"]:
            self.progress("setup", worktree.job, command)
            ran = run_command(command, worktree.root, self.run.timeout, env=env, stop=stop)
            if not ran.passed:
                how = "timed out" if ran.timed_out else f"exited {ran.exit}"
                said = ran.output.masked(Masker(worktree.root).mask)
                return f"The setup command `{command}` {how}.\n\n{said}"
        return ""
