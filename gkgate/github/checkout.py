"""The runner's checkout, which is shallow: fetching single commits, and switching to the judged one."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.git import process
from gkgate.git.process import git, git_line, try_git
from gkgate.git.project import top_of
from gkgate.git.repository import Repository, open_repository

_DEEPENINGS = (32, 256, 2048)
_MERGER = {f"GIT_{who}_{what}": "gk" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


@contextmanager
def open_checkout(root: Path, server: str, token: str, scratch: Path) -> Iterator["Checkout"]:
    """Meanwhile gk's own calls of git have the job's login, and the project's commands do not."""
    with process.with_variables(_login(server, token)), process.with_variables(_trust(top_of(root), scratch)):
        repository = open_repository(root)
        if repository is None:
            hint = "run actions/checkout before this step; without git 2.18 or newer it only downloads files"
            raise GkError("NOT_A_REPOSITORY", "the workspace holds no git repository", hint)
        yield Checkout(repository)


def _login(server: str, token: str) -> dict[str, str]:
    """`persist-credentials: false` leaves git without one, even to fetch what a partial clone lacks."""
    if not token:
        return {}
    header = "AUTHORIZATION: basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
    key = f"http.{server}/.extraheader"
    # How every version of git passes on `-c`. The empty value drops the header of actions/checkout.
    given = os.environ.get("GIT_CONFIG_PARAMETERS", "")
    return {"GIT_CONFIG_PARAMETERS": f"{given} '{key}=' '{key}={header}'".strip()}


def _trust(top: Path, scratch: Path) -> dict[str, str]:
    """In a container the checkout has another owner, and actions/checkout trusts it for its own step only."""
    if b"safe.directory" not in try_git(top, "rev-parse", "--git-dir").stderr:
        return {}
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)  # for the project's commands
    setting = {f"GIT_CONFIG_KEY_{count}": "safe.directory", f"GIT_CONFIG_VALUE_{count}": str(top)}
    os.environ.update(setting, GIT_CONFIG_COUNT=str(count + 1))
    # Before 2.38, git reads this setting only from the user's own file.
    file = scratch / ".gitconfig"
    own_file = os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig")
    git(scratch, "config", "--file", str(file), "include.path", own_file)
    git(scratch, "config", "--file", str(file), "safe.directory", str(top))
    return {"HOME": str(scratch), "GIT_CONFIG_GLOBAL": str(file)}


class Checkout:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._complaint = ""

    def _fetch(self, depth: int, *what: str) -> None:
        top = self.repository.top
        flags = ["--no-tags", "--no-recurse-submodules"]
        if (self.repository.common / "shallow").exists():
            flags.append(f"--depth={depth}")
        done = try_git(top, "fetch", "-q", *flags, "origin", *what)
        self._complaint = done.stderr.decode(errors="replace").strip()

    def find(self, sha: str | None) -> str | None:
        """The commit, fetched if need be; None if the remote lacks it too."""
        if not sha or not re.fullmatch("[0-9a-f]{40}", sha) or not sha.strip("0"):
            return None
        if not self.repository.has(bytes.fromhex(sha)):
            self._fetch(1, sha)
        if self.repository.is_commit(sha):
            return sha
        return self.repository.find_commit(sha)

    def need(self, sha: str | None) -> str:
        commit = self.find(sha)
        if commit is None:
            hint = "the job needs `permissions: contents: read`"
            raise GkError("FETCH_FAILED", f"cannot fetch the commit {sha}: {self._complaint}", hint)
        return commit

    def tip(self, branch: str) -> str:
        ref = f"refs/remotes/origin/{branch}"
        if not self.repository.find_commit(ref):
            self._fetch(1, f"+refs/heads/{branch}:{ref}")
        commit = self.repository.find_commit(ref)
        if commit is None:
            raise GkError("FETCH_FAILED", f"cannot fetch the branch {branch}: {self._complaint}")
        return commit

    def fork_point(self, base: str, head: str) -> str:
        """The merge base, within reach; else the base, so that everything that differs counts."""
        for depth in _DEEPENINGS:
            found = self.repository.merge_base(base, head)
            if found and self._has_all_between(found, head):
                return found
            self._fetch(depth, base, head)
        return self.repository.merge_base(base, head) or base

    def _has_all_between(self, start: str, end: str) -> bool:
        """A branch that has merged its base lately reaches it before all of its own commits are fetched."""
        cut = self.repository.common / "shallow"
        commits = git_line(self.repository.top, "rev-list", end, f"^{start}") or ""
        return not cut.exists() or set(commits.split()).isdisjoint(cut.read_text().split())

    def merge(self, base: str, head: str) -> str:
        """Where GitHub's own test merge is not to be had, or is one with a former base."""
        if self.fork_point(base, head) == base and self.repository.merge_base(base, head):
            return head
        top = self.repository.top
        merged = try_git(top, "merge-tree", "--write-tree", base, head)
        if merged.returncode:
            hint = "resolve its conflicts; if it has none, push again or use git 2.38 or newer"
            raise GkError("NO_MERGE_COMMIT", "there is no test merge of this pull request", hint)
        tree = merged.stdout.split()[0].decode()
        return (
            git(top, "commit-tree", tree, "-p", base, "-p", head, "-m", "Merge", env=_MERGER).decode().strip()
        )

    @contextmanager
    def switched_to(self, commit: str) -> Iterator[None]:
        """In place, so that commands find what earlier steps installed; later steps find it as it was."""
        before = self.repository.commit("HEAD")
        if before == commit:
            yield
            return
        branch = git_line(self.repository.top, "symbolic-ref", "-q", "--short", "HEAD")
        try:
            self._switch("--detach", commit)
        except GkError as error:
            hint = "earlier steps must leave tracked files as they are: install from a frozen lock file"
            raise GkError(
                "CHECKOUT_FAILED", f"cannot switch to the judged commit: {error.message}", hint
            ) from None
        try:
            yield
        finally:
            if branch:
                self._switch("--merge", branch)
            else:
                self._switch("--merge", "--detach", before)

    def _switch(self, *target: str) -> None:
        top = self.repository.top
        no_hooks = ("-c", "core.hooksPath=/dev/null")
        git(top, *no_hooks, "checkout", "-q", *target, "--")
        if (top / ".gitmodules").exists():  # only those that the workflow checked out
            git(top, *no_hooks, "submodule", "update", "-q", "--recursive")
