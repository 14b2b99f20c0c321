"""Projects, virtualenvs and commands for the tests of checkouts."""

import os
import sys
import venv

from gkgate.checkout.own_code import environment_for
from tests.support import Repo

SHOW = "python -c 'import calc; print(calc.WHERE)'"


def commit(repo, files):
    for name, content in files.items():
        repo.write(name, content)
    repo.git("add", "-A")
    repo.git("commit", "-qm", "work")


def worktree(repo, path):
    repo.git("worktree", "add", "-q", "--detach", str(path))
    return Repo(path)


def virtualenv(path):
    """Makes one, and returns its site-packages."""
    venv.create(path, symlinks=True)
    return path / f"lib/python3.{sys.version_info.minor}/site-packages"


def on_path(folder):
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def output(checkout, command, env):
    done = checkout.run("bash", "-c", command, **env)
    return (done.stdout + done.stderr).strip()


def run_own(checkout, command, **env):
    added = environment_for(checkout.path, checkout.path, command, os.environ | env)
    return output(checkout, command, env | added)
