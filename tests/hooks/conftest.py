import os
import shlex
import shutil

import pytest

from gkgate.git.repository import open_repository
from gkgate.hooks.git_config import has_config_hooks


@pytest.fixture(autouse=True)
def _git_without_config_hooks(repo, tmp_path, monkeypatch):
    """Most of these tests are about hook files, so a git that is too new passes for an older one."""
    if has_config_hooks(open_repository(repo.path)):
        real = shlex.quote(shutil.which("git"))
        script = f'#!/bin/sh\n[ "$1" = --version ] && exec echo git version 2.39.5\nexec {real} "$@"\n'
        repo.write("../old-git/git", script).chmod(0o755)
        with_gk, rest = os.environ["PATH"].split(os.pathsep, 1)
        monkeypatch.setenv("PATH", os.pathsep.join([with_gk, str(tmp_path / "old-git"), rest]))
