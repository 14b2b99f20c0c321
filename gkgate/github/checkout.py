"""The runner's checkout, which is shallow: fetching single commits, and switching to the judged one."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.git.process import git, git_line, try_git
from gkgate.git.repository import Repository

_DEEPENINGS = (32, 256, 2048)


def trust_folder(top: Path) -> None:
    """In a container the checkout has another owner, and actions/checkout's exception ends with its step."""
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    setting = {f"GIT_CONFIG_KEY_{count}": "safe.directory", f"GIT_CONFIG_VALUE_{count}": str(top)}
    os.environ.update(setting, GIT_CONFIG_COUNT=str(count + 1))


class Checkout:
    def __init__(self, repository: Repository, server: str, token: str) -> None:
        self.repository = repository
        self._complaint = ""
        # `persist-credentials: false` leaves git without a login. The empty value drops checkout's own.
        header = "AUTHORIZATION: basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
        key = f"http.{server}/.extraheader"
        self._login = {"GK_RESET": "", "GK_LOGIN": header}
        self._options = (f"--config-env={key}=GK_RESET", f"--config-env={key}=GK_LOGIN") if token else ()

    def _fetch(self, depth: int, *what: str) -> None:
        top = self.repository.top
        shallow = git_line(top, "rev-parse", "--is-shallow-repository") == "true"
        flags = ("--no-tags", "--no-recurse-submodules", *([f"--depth={depth}"] if shallow else []))
        done = try_git(top, *self._options, "fetch", "-q", *flags, "origin", *what, env=self._login)
        self._complaint = done.stderr.decode(errors="replace").strip()

    def find(self, sha: str | None) -> str | None:
        """The commit, fetched if need be; None if the remote lacks it too."""
        if not sha or not re.fullmatch("[0-9a-f]{40}", sha) or not sha.strip("0"):
            return None
        if not self.repository.has(bytes.fromhex(sha)):
            self._fetch(1, sha)
        return self.repository.find_commit(sha)

    def need(self, sha: str | None) -> str:
        if commit := self.find(sha):
            return commit
        hint = "the job needs `permissions: contents: read`"
        raise GkError("FETCH_FAILED", f"cannot fetch the commit {sha}: {self._complaint}", hint)

    def tip(self, branch: str) -> str:
        ref = f"refs/remotes/origin/{branch}"
        if not self.repository.find_commit(ref):
            self._fetch(1, f"+refs/heads/{branch}:{ref}")
        if commit := self.repository.find_commit(ref):
            return commit
        raise GkError("FETCH_FAILED", f"cannot fetch the branch {branch}: {self._complaint}")

    def fork_point(self, base: str, head: str) -> str:
        """The merge base, within reach; else the base, so that everything that differs counts."""
        for depth in _DEEPENINGS:
            if found := self.repository.merge_base(base, head):
                return found
            self._fetch(depth, base, head)
        return self.repository.merge_base(base, head) or base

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
            self._switch("--merge", *([branch] if branch else ["--detach", before]))

    def _switch(self, *target: str) -> None:
        top, quiet = self.repository.top, (*self._options, "-c", "core.hooksPath=/dev/null")
        git(top, *quiet, "checkout", "-q", *target, "--", env=self._login)
        if (top / ".gitmodules").exists():  # only those that the workflow checked out
            git(top, *quiet, "submodule", "update", "-q", "--recursive", env=self._login)
