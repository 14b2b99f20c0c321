"""Drives gk and git in throwaway repositories."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from click.testing import CliRunner

from gkgate.cli.main import run

PROJECT = Path(__file__).parent.parent
GK = str(Path(sys.executable).with_name("gk"))
OUTER_ENVIRONMENT = dict(os.environ)  # before the tests seal it off: installers need the user's settings
GIT_ENVIRONMENT = {
    "GIT_CONFIG_SYSTEM": str(PROJECT / "tests/gitconfig"),
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}
LONG_AGO = {"GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"}

GRAPH = """\
metadata:
  name: demo
topology: custom
nodes:
  verify:
    agent: qa-engineer
    objective: Check the change
    evidence: [{keys}]
evidence:
  required_keys: [{keys}]
{extra}"""


class Said(NamedTuple):
    code: int
    out: str
    err: str

    def __contains__(self, text):
        return text in self.out or text in self.err


class Repo:
    def __init__(self, path):
        self.path = Path(path).resolve()

    def gk(self, *args, code=0, cwd=".", stdin=None, **env):
        """Run gk in this process, which is quick, and check its exit status (None: any)."""
        with (
            contextlib.chdir(self.path / cwd),
            mock.patch.dict(os.environ, env),
            CliRunner().isolation(input=stdin) as (out, err, _),
        ):
            status = run([str(arg) for arg in args])
            sys.stdout.flush()
            sys.stderr.flush()
            said = Said(
                status, out.getvalue().decode(errors="replace"), err.getvalue().decode(errors="replace")
            )
        if "INTERNAL_ERROR" in said:
            log = (said.out + said.err).split("report it with ")[1].split(".log")[0] + ".log"
            raise AssertionError(Path(log).read_text())
        assert code in (None, status), f"gk {args} exited {status}:\n{said.out}{said.err}"
        return said

    def json(self, *args, code=0, **options):
        """The envelope's `data`, or its `error` for a failure."""
        reply = json.loads(self.gk(*args, "--json", code=code, **options).out)
        return reply["data"] if reply["status"] == "ok" else reply["error"]

    def run(self, *argv, cwd=".", stdin="", **env):
        """Run a real process, such as `GK`."""
        options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 120}
        return subprocess.run(argv, cwd=self.path / cwd, env=os.environ | env, input=stdin, **options)

    def git(self, *args, **options):
        done = self.run("git", *args, **options)
        assert done.returncode == 0, f"git {args}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def write(self, name, data):
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data.encode() if isinstance(data, str) else data)
        return target

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def graph(self, keys="tests", extra="  freshness: strict\n"):
        self.write("graph.yaml", GRAPH.format(keys=keys, extra=extra))

    def criterion(self, key, front):
        self.write(f"criteria/{key}.md", f"---\n{front}\n---\nWhat {key} must show.\n")

    def commit(self, message="work", **env):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message, **env)

    def add(self, key="tests", data=b"12 passed\n", *options):
        """Attach evidence, from standard input."""
        return self.gk("evidence", "add", "-", "--key", key, *options, stdin=data)

    def records(self, key="tests"):
        """The key's record files, oldest first."""
        return sorted((self.path / ".graphkit/evidence" / key).glob("*T*-*-*-*.json"))

    @contextlib.contextmanager
    def records_aside(self):
        """What is recorded meanwhile knows of no earlier record, as on a parallel branch."""
        held = {path: path.read_bytes() for path in self.records()}
        for path in held:
            path.unlink()
        yield
        for path, content in held.items():
            path.write_bytes(content)

    def ssh_key(self, name):
        """Make a key pair beside the repository; returns the public key."""
        if not shutil.which("ssh-keygen"):
            pytest.skip("needs ssh-keygen")
        self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", f"../{name}")
        return self.read(f"../{name}.pub").strip()

    def clone(self, *options):
        target = tempfile.mkdtemp(dir=self.path.parent)
        self.git("clone", "-q", *options, self.path.as_uri(), target)
        return Repo(target)

    def merges(self, *args, **options):
        said = self.gk("gate", *args, **options)
        assert "MERGE" in said.out, said
        return said

    def blocks(self, *args, naming="", **options):
        said = self.gk("gate", *args, code=1, **options)
        assert "BLOCK" in said.out, said
        assert naming in said.out, said.out
        return said


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def alive(pid):
    """A zombie that nobody has reaped counts as ended."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid).strip()], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def seeded(path, *init_options):
    path.mkdir(parents=True)
    repo = Repo(path)
    repo.git("init", "-q", "-b", "main", "--template=", *init_options)
    repo.graph()
    repo.write("src/app.py", "x = 1\n")
    repo.write("docs/guide.md", "# Guide\n")
    repo.write(".gitignore", "build/\n")
    repo.commit()
    return repo
