"""`gk doctor`: what in this set-up would make gk or a kit misbehave. Changes nothing and starts no host."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from gkgate import __version__
from gkgate.base.errors import GkError, counted, some
from gkgate.base.files import MIB, Disk
from gkgate.formats.findings import errors_in
from gkgate.git.process import git, git_line, ignored
from gkgate.git.project import GRAPH_FILE, STATE_DIR
from gkgate.graph.load import check_graph, read_graph
from gkgate.hosts import leftovers
from gkgate.hosts.catalog import HOSTS, Host
from gkgate.hosts.kit.install import install
from gkgate.hosts.kit.manifest import installed_hosts
from gkgate.run.active import active_run

_OLDEST_GIT = (2, 31)


class Check(NamedTuple):
    status: Literal["ok", "warning", "error"]
    message: str
    hint: str = ""


def diagnose(root: Path) -> Iterator[tuple[str, Check]]:
    hosts = installed_hosts(root)
    subjects = {"git": _git, "graph": _graph, "gk": _program, "GraphKit": _graphkit} | {
        host.id: partial(_kit, host) for host in hosts
    }
    for subject, checks in subjects.items():
        try:
            yield from ((subject, check) for check in checks(root))
        except GkError as error:
            yield subject, Check("error", error.message, error.hint)
    if not hosts:
        yield "kit", Check("ok", "none is installed; the gate needs none")
    if run := active_run(root):
        yield "run", Check("ok", f"{run.id} is active")


def _git(root: Path) -> Iterator[Check]:
    version = git(root, "--version").decode().strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        yield Check("error", f"{version} is too old", "install git 2.31 or newer")
    elif git_line(root, "rev-parse", "--show-toplevel") is None:
        yield Check("warning", "this is no git repository, so no evidence can be fresh", "run `git init`")
    elif ignored(root, [f"{STATE_DIR}/evidence/any"]):
        hint = f"remove {STATE_DIR} from .gitignore; gk ignores its local files itself"
        yield Check("warning", "git ignores the evidence, so CI will not see it", hint)
    else:
        yield Check("ok", version)


def _graph(root: Path) -> Iterator[Check]:
    files = Disk(root)
    if not files.exists(GRAPH_FILE):
        yield Check(
            "warning", f"there is no {GRAPH_FILE}", 'create one with `gk setup --command "YOUR TESTS"`'
        )
        return
    findings = check_graph(files, GRAPH_FILE, read_graph(files, GRAPH_FILE)).findings
    if findings:
        message = f"{GRAPH_FILE} has {counted(len(findings), 'finding')}"
        yield Check("error" if errors_in(findings) else "warning", message, "see `gk validate`")
    else:
        yield Check("ok", f"{GRAPH_FILE} is valid")


def _program(root: Path) -> Iterator[Check]:
    """GraphKit and GitKraken also install a `gk`."""
    hint = "hooks and skills run the first gk on PATH; put this one's folder first"
    program = shutil.which("gk")
    if program is None:
        yield Check("warning", "gk is not on PATH", hint)
        return
    try:
        said = subprocess.run([program, "--version"], input=b"", capture_output=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        said = b""
    if said.split() == [b"gk", __version__.encode()]:
        yield Check("ok", f"version {__version__} is on PATH")
    else:
        yield Check("warning", f"{program} is another program, or not version {__version__}", hint)


def _graphkit(root: Path) -> Iterator[Check]:
    if local := leftovers.tracked_local_files(root):
        hint = f"git rm -r --cached {shlex.join(local)} && gk memory consolidate"  # which keeps dismissals
        yield Check("warning", "git tracks local files, which will conflict across branches", hint)
    for host in HOSTS.values():
        for path in leftovers.settings_with_old_hooks(root, host):
            hint = "remove the entries that end in .cjs; they stop nodes from writing their evidence"
            yield Check("warning", f"{path} still runs GraphKit's hooks", hint)
        if old := leftovers.old_kit_files(root, host):
            message = f"{host.title} still loads GraphKit's kit; save any edits of yours, then replace it"
            yield Check("warning", message, f"rm {shlex.join(old)} && gk kit install --target {host.id}")
    if any(leftovers.has_old_rules(root, host) for host in HOSTS.values()):
        hint = "`gk kit install --force` replaces that section, and resets kit files that you edited"
        yield Check("warning", "AGENTS.md holds GraphKit's rules between the graphkit markers", hint)


def _kit(host: Host, root: Path) -> Iterator[Check]:
    changes = install(root, host, dry_run=True)
    if behind := [path for path, action in changes if action in ("added", "updated", "removed")]:
        yield Check("warning", f"missing or out of date: {some(behind, 3)}", "run `gk kit install`")
    else:
        edited = [path for path, action in changes if action == "edited"]
        yield Check(
            "ok", "the kit is up to date" + (f", with your edits to {some(edited, 3)}" if edited else "")
        )
    old = leftovers.old_kit_files(root, host)
    if foreign := [path for path, action in changes if action == "foreign" and path not in old]:
        hint = "to get the kit's, move them away and run `gk kit install`"
        yield Check("warning", f"other files stand in for the kit's: {some(foreign, 3)}", hint)
    for path in leftovers.settings_files(host):
        if re.search(rb'"disableAllHooks"\s*:\s*true', Disk(root).read(path, 16 * MIB) or b""):
            yield Check("warning", f"{path} turns off all hooks", "remove disableAllHooks")
    if not shutil.which(host.program):
        yield Check("warning", f"{host.program} is not on PATH", "only `gk execute` needs it there")
