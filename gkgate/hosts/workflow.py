"""A graph as a script for Claude Code's Workflow tool: its plan as data, and kits/workflow/."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gkgate.base.errors import GkError, some
from gkgate.base.files import bundled
from gkgate.graph.plan import APPROVAL, Plan, Task
from gkgate.graph.project_checks import agent_slug
from gkgate.hosts.agents import agent_files, read_definition
from gkgate.hosts.catalog import HOSTS
from gkgate.hosts.limits import DELEGATING, RUNNING, WRITING, limits_of
from gkgate.hosts.models import model_for
from gkgate.run.inputs import as_input

HEADER = "// Written by gk compile, format 1. Do not edit: compile again. Source: "

_CLAUDE = HOSTS["claude"]
_RUNTIME = ("outcome", "asking", "over_items", "closing", "programs", "scheduler", "driver")
_TOOLS = ("Read", "Glob", "Grep", "WebFetch", "WebSearch", *WRITING, *RUNNING, *DELEGATING)
_HELPER_TIER = "haiku"  # it only runs one command


def workflow_name(plan: Plan) -> str:
    return re.sub(r"[\W_]+", "-", plan["name"].lower()).strip("-")[:60] or "graph"


def compile_plan(root: Path, plan: Plan) -> str:
    """The script. It depends on nothing but the project's files, so every clone gets the same bytes."""
    if obstacles := list(dict.fromkeys(_obstacles(plan))):
        message = f"a workflow cannot {some(obstacles, 5)}"
        raise GkError("COMPILE_ERROR", message, "run this graph with the gk:execute skill or `gk execute`")
    names = {agent_slug(path.stem): path for path in agent_files(_CLAUDE, root / _CLAUDE.folder)}
    plan = json.loads(json.dumps(plan))
    for task in _tasks(plan):
        _bind(root, task, names)  # type: ignore[arg-type]
    inputs = [
        each
        | ({"default": as_input(each["type"], each["default"])} if each.get("default") is not None else {})
        for each in plan["inputs"]
    ]
    settings = {"inputs": inputs, "limits": plan["limits"], "helper": _model(root, _HELPER_TIER)}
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


def _tasks(plan: Plan) -> Iterator[Task]:
    """Those that an agent may be asked for."""
    for node in plan["nodes"]:
        yield from [node["task"]] if "task" in node else []
        yield from [node["advisor"]["task"]] if "advisor" in node else []
        yield from node.get("refuters", ())
    yield from (curator["task"] for curator in plan["curators"])


def _obstacles(plan: Plan) -> Iterator[str]:
    if "budget_usd" in plan["limits"]:
        yield "keep to limits.budget_usd"
    for task in _tasks(plan):
        name, is_agents = f"'{task['node']}'", task["kind"] == "agent"
        if APPROVAL in task.get("results", ()):
            yield f"pause for the approval that {name} may ask for"
        if is_agents and task.get("host", "claude") != "claude":
            yield f"run {name} in {task['host']}"
        if is_agents and "timeout" in task:
            yield f"stop {name} at its timeout"
        if "smoke" in task:
            yield f"run the smoke check of {name}"


def _model(root: Path, tier: str | None) -> dict[str, Any]:
    return {"model": model} if (model := model_for(root, _CLAUDE, tier)) else {}


def _bind(root: Path, task: dict[str, Any], agents: dict[str, Path]) -> None:
    """Replace the task's agent, tier and limits with the options of `agent()`."""
    options = task["options"] = _model(root, task.pop("model", None))
    if agent := task.pop("agent", None):
        # The tool wants the exact `name` in the agent's file.
        options["agentType"] = (
            read_definition(path).name if (path := agents.get(agent_slug(agent))) else agent_slug(agent)
        )
    limits = limits_of(task.pop("tools", ()), task.pop("constraints", {}))
    if refused := [tool for tool in _TOOLS if not limits.allows(tool)]:
        options["disallowedTools"] = refused  # the tool ignores an option `tools`
