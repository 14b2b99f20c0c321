"""Projects, virtualenvs and commands for the tests of checkouts."""

import hashlib
import os
import sys
import venv
from pathlib import Path

from gkgate.checkout.own_code import environment_for
from gkgate.checkout.scratch import scratch_checkout
from gkgate.git.repository import open_repository
from gkgate.git.snapshot import Worktree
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


def scratch_of(repo, files=None):
    """A scratch checkout of the working tree, with `files` put in or (None) taken out."""
    repository = open_repository(repo.path)
    blobs, changes = {}, {}
    for name, text in (files or {}).items():
        changes[name.encode()] = None
        if text is not None:
            oid = hashlib.sha1(b"blob %d\0%s" % (len(text.encode()), text.encode())).digest()
            blobs[oid] = text.encode()
            changes[name.encode()] = (b"100644", oid)
    return scratch_checkout(repository, repository.trees.changed(Worktree(repository).tree, changes), blobs)


def run_in(scratch, command, **env):
    return output(Repo(scratch.root), command, env | scratch.env(command, scratch.root, os.environ | env))


def files_of(folder):
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths if not path.is_symlink()}
