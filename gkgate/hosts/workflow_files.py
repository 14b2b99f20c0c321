"""Where compiled workflows lie, and whether they still match their graphs."""

import json
import os
import shlex
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError, counted
from gkgate.base.files import MIB, Disk, inside, read_file, write_atomic
from gkgate.git.process import split_paths, try_git
from gkgate.git.project import locate_graph
from gkgate.graph.lowering.build import load_plan
from gkgate.hosts.workflow import HEADER, compile_plan, workflow_name

WORKFLOWS_DIR = ".claude/workflows"
SUFFIX = ".workflow.js"
_MAX_BYTES = 256 * MIB
_MARK = HEADER.partition(",")[0]  # whatever the format


class Compiled(NamedTuple):
    path: Path
    graph: Path
    text: str
    topology: str


def compiled(root: Path, graph_file: str, output: Path | None = None) -> Compiled:
    plan = load_plan(Disk(root), graph_file, thorough=True)
    path = output.resolve() if output else inside(root, f"{WORKFLOWS_DIR}/{workflow_name(plan)}{SUFFIX}")
    return Compiled(path, root / graph_file, compile_plan(root, plan), plan["topology"])


def write(script: Compiled) -> None:
    before = _read(script.path)
    if before and not before.startswith(_MARK):
        message = f"{os.path.relpath(script.path)} exists, and gk did not write it"
        raise GkError("COMPILE_ERROR", message, "delete it, or choose another place with --output")
    if before != script.text:
        write_atomic(script.path, script.text.encode())


def project_scripts(root: Path) -> list[Compiled]:
    """What each script that gk wrote in this project, or in a project below it, should hold now."""
    listed = try_git(root, "ls-files", "-z", "--", f"*{SUFFIX}").stdout
    paths = {*(root / name for name in split_paths(listed)), *(root / WORKFLOWS_DIR).glob(f"*{SUFFIX}")}
    scripts = []
    for path in sorted(paths):
        first_line = _read(path).partition("\n")[0]
        if first_line.startswith(_MARK):
            project = locate_graph(str(path))[0]
            scripts.append(compiled(project, _source(project, path, first_line), path))
    return scripts


def check(scripts: list[Compiled]) -> None:
    if stale := [script for script in scripts if _read(script.path) != script.text]:
        names = [os.path.relpath(script.path) for script in stale]
        commands = [
            shlex.join(["gk", "compile", os.path.relpath(script.graph), "--output", name])
            for script, name in zip(stale, names, strict=True)
        ]
        message = f"{counted(len(stale), 'workflow')} absent or out of date: {', '.join(names)}"
        raise GkError("WORKFLOW_STALE", message, "\n".join(commands), {"stale": names})


def _read(path: Path) -> str:
    raw = read_file(path, _MAX_BYTES, os.path.relpath(path)) or b""
    return raw.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _source(project: Path, path: Path, first_line: str) -> str:
    try:
        source = str(json.loads(first_line.partition(" Source: ")[2]))
    except ValueError:
        source = ""
    if not source or not Disk(project).exists(source):
        message = f"{os.path.relpath(path)} was compiled from {source or 'a graph'}, which is not there"
        raise GkError("WORKFLOW_STALE", message, "restore the graph, or delete the script")
    return source
