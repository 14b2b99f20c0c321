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
from gkgate.git.project import EVIDENCE_DIR, GRAPH_FILE, STATE_DIR
from gkgate.git.repository import open_repository
from gkgate.graph.load import check_graph, read_graph
from gkgate.hooks.git_config import settings
from gkgate.hooks.install import hook_problems
from gkgate.hosts import graphkit
from gkgate.hosts.catalog import HOSTS
from gkgate.hosts.host import Host
from gkgate.hosts.kit.formatters import MDFORMAT_HINT, mdformat_warning
from gkgate.hosts.kit.installer import install
from gkgate.hosts.kit.manifest import installed_hosts
from gkgate.run.active import active_run

_OLDEST_GIT = (2, 31)


class Diagnosis(NamedTuple):
    status: Literal["ok", "warning", "error"]
    message: str
    hint: str = ""


def diagnose(root: Path) -> Iterator[tuple[str, Diagnosis]]:
    hosts = installed_hosts(root)
    subjects = {
        "git": _git,
        "graph": _graph,
        "hooks": _hooks,
        "workflow": _workflows,
        "gk": _program,
        "GraphKit": _graphkit,
    } | {host.id: partial(_kit, host) for host in hosts}
    for subject, checks in subjects.items():
        try:
            yield from ((subject, check) for check in checks(root))
        except GkError as error:
            yield subject, Diagnosis("error", error.message, error.hint)
    if not hosts:
        yield "kit", Diagnosis("ok", "none is installed; the gate needs none")
    run = active_run(root)
    if run:
        yield "run", Diagnosis("ok", f"{run.id} is active")


def _git(root: Path) -> Iterator[Diagnosis]:
    version = git(root, "--version").decode().strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        yield Diagnosis("error", f"{version} is too old", "install git 2.31 or newer")
    elif git_line(root, "rev-parse", "--show-toplevel") is None:
        yield Diagnosis("warning", "this is no git repository, so no evidence can be fresh", "run `git init`")
    elif ignored(root, [f"{EVIDENCE_DIR}/any"]):
        hint = f"remove {STATE_DIR} from .gitignore; gk ignores its local files itself"
        yield Diagnosis("warning", "git ignores the evidence, so CI will not see it", hint)
    else:
        yield Diagnosis("ok", version)


def _hooks(root: Path) -> Iterator[Diagnosis]:
    repository = open_repository(root)
    if repository is None:
        return
    problems = hook_problems(repository)
    if not problems:
        yield Diagnosis("ok", "each commit and push reaches gk")
    elif "graph" not in settings(repository):  # hooks are optional, since CI gives the verdict
        yield Diagnosis("ok", "the hooks are not installed in this clone", "run `gk hooks install`")
    else:
        for problem in problems:
            yield Diagnosis("warning", problem.message, problem.hint)


def _workflows(root: Path) -> Iterator[Diagnosis]:
    """Without these events, a check stays green after its base changes or the label is taken off."""
    repository = open_repository(root)
    if not repository:
        return
    for file in sorted(repository.top.glob(".github/workflows/*.y*ml")):
        text = file.read_text(encoding="utf-8", errors="replace")
        missing = [
            event for event in ("edited", "labeled", "unlabeled") if not re.search(rf"\b{event}\b", text)
        ]
        if missing and "pull_request" in text and re.search(r"uses:.*/gkgate@", text):
            hint = "use `types: [opened, synchronize, reopened, edited, labeled, unlabeled]`"
            yield Diagnosis(
                "warning", f"{file.name} does not run when a pull request is {some(missing)}", hint
            )


def _graph(root: Path) -> Iterator[Diagnosis]:
    files = Disk(root)
    if not files.exists(GRAPH_FILE):
        yield Diagnosis("warning", f"there is no {GRAPH_FILE}", "create one with `gk setup`")
        return
    findings = check_graph(files, GRAPH_FILE, read_graph(files, GRAPH_FILE)).findings
    if findings:
        message = f"{GRAPH_FILE} has {counted(len(findings), 'finding')}"
        yield Diagnosis("error" if errors_in(findings) else "warning", message, "see `gk validate`")
    else:
        yield Diagnosis("ok", f"{GRAPH_FILE} is valid")


def _program(root: Path) -> Iterator[Diagnosis]:
    """GraphKit and GitKraken also install a `gk`."""
    hint = "hooks and skills run the first gk on PATH; put this one's folder first"
    program = shutil.which("gk")
    if program is None:
        yield Diagnosis("warning", "gk is not on PATH", hint)
        return
    try:
        said = subprocess.run([program, "--version"], input=b"", capture_output=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        said = b""
    if said.split() == [b"gk", __version__.encode()]:
        yield Diagnosis("ok", f"version {__version__} is on PATH")
    else:
        yield Diagnosis("warning", f"{program} is another program, or not version {__version__}", hint)


def _graphkit(root: Path) -> Iterator[Diagnosis]:
    local = graphkit.tracked_local_files(root)
    if local:
        # Consolidating records the dismissals that only those files hold.
        hint = f"git rm -r --cached {shlex.join(local)} && gk memory consolidate"
        yield Diagnosis("warning", "git tracks local files, which will conflict across branches", hint)
    for host in HOSTS.values():
        for path in graphkit.settings_with_old_hooks(root, host):
            hint = "remove the entries that end in .cjs; they stop nodes from writing their evidence"
            yield Diagnosis("warning", f"{path} still runs GraphKit's hooks", hint)
        old = graphkit.old_kit_files(root, host)
        if old:
            message = f"{host.title} still loads GraphKit's kit; save any edits of yours, then replace it"
            yield Diagnosis("warning", message, f"rm {shlex.join(old)} && gk kit install --target {host.id}")
    if any(graphkit.has_old_rules(root, host) for host in HOSTS.values()):
        hint = "`gk kit install --force` replaces that section, and resets kit files that you edited"
        yield Diagnosis("warning", "AGENTS.md holds GraphKit's rules between the graphkit markers", hint)


def _kit(host: Host, root: Path) -> Iterator[Diagnosis]:
    changes = install(root, host, dry_run=True)
    behind = [path for path, action in changes if action in ("added", "updated", "removed")]
    edited = [path for path, action in changes if action == "edited"]
    if behind:
        yield Diagnosis("warning", f"missing or out of date: {some(behind, 3)}", "run `gk kit install`")
    elif edited:
        yield Diagnosis("ok", f"the kit is up to date, with your edits to {some(edited, 3)}")
    else:
        yield Diagnosis("ok", "the kit is up to date")
    old = graphkit.old_kit_files(root, host)
    foreign = [path for path, action in changes if action == "foreign" and path not in old]
    if foreign:
        hint = "to get the kit's, move them away and run `gk kit install`"
        yield Diagnosis("warning", f"other files stand in for the kit's: {some(foreign, 3)}", hint)
    mdformat = mdformat_warning(root)
    if mdformat:
        yield Diagnosis("warning", mdformat, MDFORMAT_HINT)
    for path in graphkit.settings_files(host):
        if re.search(rb'"disableAllHooks"\s*:\s*true', Disk(root).read(path, 16 * MIB) or b""):
            yield Diagnosis("warning", f"{path} turns off all hooks", "remove disableAllHooks")
    if not shutil.which(host.program):
        yield Diagnosis("warning", f"{host.program} is not on PATH", "only `gk execute` needs it there")
