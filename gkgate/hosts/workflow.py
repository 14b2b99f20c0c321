"""The compiler: a graph as a script for Claude Code's Workflow tool, and the files of such scripts.

A script is the graph's plan as data, followed by kits/workflow/.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.errors import GkError, counted, some
from gkgate.base.files import MIB, Disk, bundled, inside, read_file, write_atomic
from gkgate.git.process import split_paths, try_git
from gkgate.git.project import locate_graph
from gkgate.graph.lowering.build import load_plan
from gkgate.graph.plan import APPROVAL, Plan, Task, tasks_of
from gkgate.graph.project_checks import agent_slug
from gkgate.hosts.agents import agent_files, read_definition
from gkgate.hosts.catalog import HOSTS
from gkgate.hosts.limits import DELEGATING, RUNNING, WRITING, limits_of
from gkgate.hosts.models import model_for
from gkgate.run.inputs import as_input

HEADER = "// Written by gk compile, format 1. Do not edit: compile again. Source: "
WORKFLOWS_DIR = ".claude/workflows"
SUFFIX = ".workflow.js"
_MAX_BYTES = 256 * MIB
_MARK = HEADER.partition(",")[0]  # whatever the format
_CLAUDE = HOSTS["claude"]
_RUNTIME = ("outcome", "asking", "over_items", "closing", "programs", "scheduler", "driver")
_TOOLS = ("Read", "Glob", "Grep", "WebFetch", "WebSearch", *WRITING, *RUNNING, *DELEGATING)
_HELPER_TIER = "haiku"  # it only runs one command


def workflow_name(plan: Plan) -> str:
    return re.sub(r"[\W_]+", "-", plan["name"].lower()).strip("-")[:60] or "graph"


def compile_plan(root: Path, plan: Plan) -> str:
    """The script. It depends on nothing but the project's files, so every clone gets the same bytes."""
    obstacles = list(dict.fromkeys(_obstacles(plan)))
    if obstacles:
        message = f"a workflow cannot {some(obstacles, 5)}"
        raise GkError("COMPILE_ERROR", message, "run this graph with the gk:execute skill or `gk execute`")
    names = {agent_slug(path.stem): path for path in agent_files(_CLAUDE, root / _CLAUDE.folder)}
    plan = json.loads(json.dumps(plan))  # a copy to change
    for task in _work_tasks(plan):
        _bind(root, task, names)  # type: ignore[arg-type]
    for declared in plan["inputs"]:
        if declared.get("default") is not None:
            declared["default"] = as_input(declared["type"], declared["default"])
    settings = {"inputs": plan["inputs"], "limits": plan["limits"], "helper": _model(root, _HELPER_TIER)}
    meta = {
        "name": workflow_name(plan),
        "description": plan["description"].strip() or f"The gk graph {plan['name']}",
    }
    lines = [
        f"{HEADER}{json.dumps(plan['sources'][0]['file'])}",
        f"export const meta = {json.dumps(meta)};\n",
        "const PLAN = {",
        *(f"  {key}: {json.dumps(value)}," for key, value in settings.items()),
        f"  curators: {json.dumps(plan['curators'])},",
        "  nodes: [",
        *(f"    {json.dumps(node)}," for node in plan["nodes"]),
        "  ],\n};\n",
        *(bundled(f"kits/workflow/{name}.js").read_text(encoding="utf-8") for name in _RUNTIME),
        "return await runWorkflow(PLAN, args);\n",
    ]
    return "\n".join(lines)


def _work_tasks(plan: Plan) -> list[Task]:
    """Without gk's own steps, such as hooks and gates."""
    return [task for task in tasks_of(plan) if task["purpose"] != "support"]


def _obstacles(plan: Plan) -> Iterator[str]:
    if "budget_usd" in plan["limits"]:
        yield "keep to limits.budget_usd"
    for task in _work_tasks(plan):
        name = f"'{task['node']}'"
        is_agents = task["kind"] == "agent"
        if APPROVAL in task.get("results", ()):
            yield f"pause for the approval that {name} may ask for"
        if is_agents and task.get("host", "claude") != "claude":
            yield f"run {name} in {task['host']}"
        if is_agents and "timeout" in task:
            yield f"stop {name} at its timeout"
        if "smoke" in task:
            yield f"run the smoke check of {name}"


def _model(root: Path, tier: str | None) -> dict[str, Any]:
    model = model_for(root, _CLAUDE, tier)
    return {"model": model} if model else {}


def _bind(root: Path, task: dict[str, Any], agents: dict[str, Path]) -> None:
    """Replace the task's agent, tier and limits with the options of `agent()`."""
    options = task["options"] = _model(root, task.pop("model", None))
    agent = task.pop("agent", None)
    if agent:
        path = agents.get(agent_slug(agent))
        # The tool wants the exact `name` in the agent's file.
        options["agentType"] = read_definition(path).name if path else agent_slug(agent)
    limits = limits_of(task.pop("tools", ()), task.pop("constraints", {}))
    refused = [tool for tool in _TOOLS if not limits.allows(tool)]
    if refused:
        options["disallowedTools"] = refused  # the tool ignores an option `tools`


class Compiled(NamedTuple):
    path: Path
    graph: Path
    text: str
    topology: str


def compiled(root: Path, graph_file: str, output: Path | None = None) -> Compiled:
    plan = load_plan(Disk(root), graph_file, thorough=True)
    if output:
        path = output.resolve()
    else:
        path = inside(root, f"{WORKFLOWS_DIR}/{workflow_name(plan)}{SUFFIX}")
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
    stale = []
    commands = []
    for script in scripts:
        if _read(script.path) != script.text:
            name = os.path.relpath(script.path)
            stale.append(name)
            commands.append(shlex.join(["gk", "compile", os.path.relpath(script.graph), "--output", name]))
    if stale:
        message = f"{counted(len(stale), 'workflow')} absent or out of date: {', '.join(stale)}"
        raise GkError("WORKFLOW_STALE", message, "\n".join(commands), {"stale": stale})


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
