"""A full disk, a read-only checkout and kill -9, at each write of each command that writes."""

import errno
import itertools
import os
import shutil
from contextlib import ExitStack
from unittest import mock

import pytest

from tests.support import Repo

USERS_FILES = {
    ".git/hooks/pre-commit": "#!/bin/sh\n# mine\n",
    "AGENTS.md": "# Mine\n",
    ".pre-commit-config.yaml": "repos: []  # mine\n",
}
# What comes first, and the command that is cut short.
CASES = {
    "add": ([], "evidence add docs/guide.md --key tests"),
    "run": ([], "evidence run --key tests true"),
    "setup": ([], "setup --command true"),
    "report": ([], "evidence report --html"),
    "start": ([], "run start"),
    "node": (["run start"], "run node verify --status fail"),
    "end": (["run start"], "run end --status blocked"),
    "note": ([], "memory add Retries-need-jitter"),
    "trace": (["memory add Retries-need-jitter", "memory recall jitter"], "memory trace"),
    "template": ([], "template materialize audit-pr --param task=x --use"),
    "kit": ([], "kit install --target codex"),
}
_WRITES = ("fsync", "replace", "link", "mkdir", "rename")
_MOST = 14  # the kit goes on to write dozens of files in the same way


def failing_at(step, fault):
    """Patches that call `fault` in place of the write numbered `step`."""
    counter, stack = itertools.count(), ExitStack()
    for name in _WRITES:
        real = getattr(os, name)

        def write(*args, real=real, name=name, **options):
            is_new = name != "mkdir" or not os.path.exists(args[0])
            if is_new and next(counter) == step:
                fault()
            return real(*args, **options)

        stack.enter_context(mock.patch(f"os.{name}", write))
    return stack


def refused(number):
    def cut_short(repo, command, step):
        hit = mock.Mock(side_effect=OSError(number, os.strerror(number)))
        with failing_at(step, hit):
            said = repo.gk(*command, code=None)  # fails the test on an internal error
        assert said.code == 0 or os.strerror(number) in said, said
        return hit.called

    return cut_short


def killed(repo, command, step):
    if (child := os.fork()) == 0:
        try:
            with failing_at(step, lambda: os.kill(os.getpid(), 9)):
                repo.gk(*command, code=None)
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    "cut_short", [refused(errno.ENOSPC), refused(errno.EROFS), killed], ids=["full", "read-only", "killed"]
)
@pytest.mark.parametrize("case", CASES)
def test_a_write_that_is_cut_short_loses_nothing_and_wedges_nothing(repo, case, cut_short):
    first, command = CASES[case]
    for name, text in USERS_FILES.items():
        repo.write(name, text)
    for line in first:
        repo.gk(*line.split())
    for step in range(_MOST):
        copy = Repo(shutil.copytree(repo.path, repo.path.with_name(f"copy{step}")))
        if not cut_short(copy, command.split(), step):
            assert step > 0
            break
        verdict = copy.gk("gate", code=None)
        assert "corrupt" not in verdict
        assert verdict.code == 1 or copy.records()
        again = copy.gk(*command.split(), code=None)
        assert again.code == 0 or "RUN_ACTIVE" in again or "NO_ACTIVE_RUN" in again, again  # it had finished
        copy.gk("status")
        kept = "".join(path.read_text() for name in USERS_FILES for path in copy.path.glob(f"{name}*"))
        assert kept.lower().count("# mine") == len(USERS_FILES)
        assert ".tmp" not in copy.git("status", "--porcelain", "-uall", ".graphkit")
