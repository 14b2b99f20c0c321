"""A repository with a scripted agent: each node's part is a few lines of shell."""

import json
import os
import subprocess
import sys
from pathlib import Path

from gkgate.execute.execution import find_execution
from gkgate.formats.yaml_writer import to_yaml
from tests.support import GK, Repo

# $N counts the node's calls. `await NAME` waits until another script has run `mark NAME`.
AGENT = """\
HERE=$(dirname "$0")
NAME=$(echo "$GK_NODE" | tr / _)
N=1
while ! mkdir "$HERE/$NAME.$N" 2>/dev/null; do N=$((N + 1)); done
PROMPT=$HERE/$NAME.$N/prompt
cat > "$PROMPT"
say() { echo "$1" >> "$GK_STATUS_FILE"; }
mark() { echo $$ > "$HERE/$1.tmp"; mv "$HERE/$1.tmp" "$HERE/$1.mark"; }
await() { while [ ! -e "$HERE/$1.mark" ]; do sleep 0.02; done; }
merged() { until git cat-file -e "gk/$GK_RUN:$1" 2>/dev/null; do sleep 0.02; done; }
if [ -e "$HERE/$NAME.sh" ]; then . "$HERE/$NAME.sh"; else echo "$GK_NODE is done"; fi
"""
READS = {"constraints": {"no_write": True}}


class Stage:
    def __init__(self, repo, folder):
        self.repo, self.folder = repo, folder
        folder.mkdir()
        (folder / "agent.sh").write_text(AGENT)
        self.host = ("--host", "command", "--command", f"sh {folder}/agent.sh")
        self.processes = []

    def graph(self, nodes, keys=(), commit=True, **fields):
        """A node's `does` is its script."""
        written = {}
        for name, node in nodes.items():
            if "does" in node:
                self.script(name, node["does"])
            worker = {} if "run" in node else {"agent": "qa-engineer", "objective": f"Do {name}."}
            written[name] = worker | {key: value for key, value in node.items() if key != "does"}
        evidence = {"required_keys": list(keys), "freshness": "strict"} | fields.pop("evidence", {})
        graph = {"metadata": {"name": "demo"}, "topology": "custom", "nodes": written}
        fields["limits"] = {"timeout": 40} | fields.get("limits", {})  # a script that waits in vain must end
        self.repo.write("graph.yaml", to_yaml(graph | ({"evidence": evidence} if keys else {}) | fields))
        if commit:
            self.repo.commit()

    def script(self, name, text):
        (self.folder / f"{name}.sh").write_text(f"{text}\n")

    def execute(self, *args, code=0, **options):
        """The run's facts, however it ended."""
        return self._facts(self.repo.json("execute", *self.host, *args, code=code, **options))

    def resume(self, *args, code=0):
        return self._facts(self.repo.json("execute", "--resume", self.execution.id, *args, code=code))

    @staticmethod
    def _facts(reply):
        return reply["details"] if "status" in reply.get("details", {}) else reply

    def start(self, *args):
        """A real gk in the background, in a process group of its own as in a terminal."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        argv = [GK, "execute", "--json", *(args or self.host)]
        self.processes.append(subprocess.Popen(argv, cwd=self.repo.path, start_new_session=True, **pipes))
        return self.processes[-1]

    def end_processes(self):
        for process in self.processes:
            process.kill()
            process.communicate()

    @property
    def execution(self):
        return find_execution(self.repo.path, None)

    def prompts(self, name):
        return [path.read_text() for path in sorted(self.folder.glob(f"{name}.[0-9]*/prompt"))]

    def mark(self, name):
        """The id of the process that made the mark, if one has."""
        path = self.folder / f"{name}.mark"
        return path.exists() and int(path.read_text())

    def clone(self):
        return self.repo.clone("--branch", self.execution.branch)

    def files(self):
        """The code on the run's branch."""
        names = self.repo.git("ls-tree", "-r", "--name-only", self.execution.branch).split("\n")
        return {name for name in names if not name.startswith(".graphkit/")}

    def show(self, path, branch=None):
        return self.repo.git("show", f"{branch or self.execution.branch}:{path}")

    @property
    def worktree(self):
        return Repo(self.execution.root)


def status(**fields):
    return f"say '{json.dumps(fields)}'"


def attach(key):
    return f"echo looked at it | gk evidence add - --key {key} >&2"


def serve_forge(repo, tmp_path, monkeypatch):
    """A bare remote, and the stand-in for gh on PATH."""
    repo.git("clone", "-q", "--bare", ".", "../remote.git")
    repo.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    gh = f'#!/bin/sh\nexec {sys.executable} -IS {Path(__file__).with_name("gh.py")} "$@"\n'
    repo.write("../bin/gh", gh).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("FORGE", str(tmp_path / "remote.git"))
    return Repo(tmp_path / "remote.git")
