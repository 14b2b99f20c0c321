"""A clone with a remote, in which gk's hooks and other tools' can be seen to run."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support import Repo

EVENTS = ("pre-commit", "pre-push")
WITHOUT_GK = os.pathsep.join(
    folder for folder in os.environ["PATH"].split(os.pathsep) if not (Path(folder) / "gk").exists()
)
# These tests are about who gets called. test_install.py and tests/git have hooks that start the real gk.
_RECORDER = """\
#!/bin/sh
echo "gk $2 $(cut -d' ' -f3)" >> "$(dirname "$0")/ran"
test ! -f "$(dirname "$0")/veto"
"""


def note(name, event):
    return f"sh -c 'echo {name} {event} >> ../ran'"


class Clone(Repo):
    def __init__(self, repo):
        super().__init__(repo.path)
        self.git("init", "-q", "--bare", "../remote.git")
        self.git("remote", "add", "origin", (self.path.parent / "remote.git").as_uri())
        self.git("push", "-q", "origin", "main")
        self.write("../recorder", _RECORDER).chmod(0o755)

    def do(self, *argv):
        done = self.run(*argv)
        assert done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"

    def install_gk(self):
        said = self.gk("hooks", "install")
        self.record_gk()
        return said

    def record_gk(self):
        self.git("config", "gk.program", str(self.path.parent / "recorder"))
        self.git("config", "gk.graph", "graph.yaml")

    def hook(self, path, name="mine"):
        event = Path(path).name.partition(".")[0]
        self.write(path, f"#!/bin/sh\n{note(name, event)}\n").chmod(0o755)

    def use_lfs(self):
        """As with `git lfs install` for the user, long ago: the filter is set, and no hook yet."""
        if not shutil.which("git-lfs"):
            pytest.skip("needs git-lfs")
        self.git("lfs", "install", "--local", "--skip-repo")
        self.write(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")

    def use_pre_commit(self, name="pre-commit"):
        hooks = [
            {"id": event, "name": event, "entry": note(name, event), "language": "system", "stages": [event]}
            | {"always_run": True, "pass_filenames": False}
            for event in EVENTS
        ]
        config = {"default_install_hook_types": EVENTS, "repos": [{"repo": "local", "hooks": hooks}]}
        self.write(".pre-commit-config.yaml", json.dumps(config))

    def commit_and_push(self):
        """What ran, sorted. Fails if an LFS object stays behind."""
        self.write("../ran", "")
        self.write("data.bin", os.urandom(20))
        self.commit()
        self.git("push", "origin", "main")
        if (self.path / ".gitattributes").exists():
            oid = self.git("show", "HEAD:data.bin").split("sha256:")[1].split()[0]
            assert list((self.path.parent / "remote.git/lfs/objects").rglob(oid))
        return sorted(line.strip() for line in self.read("../ran").splitlines())


def once_each(*names):
    """What `commit_and_push` gives when gk and the named tools all run once."""
    others = [f"{name} {event}" for name in names for event in EVENTS]
    return sorted(["gk commit", "gk push refs/heads/main", *others])
