"""A plan in the making, and what each node of the graph becomes in it by itself, prompts included."""

import posixpath
import re
import shlex
from collections.abc import Iterable
from graphlib import CycleError
from typing import Any, Unpack, cast

from gkgate.base.errors import GkError
from gkgate.graph.model import EvalSettings, JudgeSettings, Node, constraints_of, results_of, wave_numbers
from gkgate.graph.plan import (
    APPROVAL,
    COMPLETED,
    DEFAULT,
    FAILED,
    Curator,
    DispatchPurpose,
    NodeDetails,
    NodeKind,
    PlanNode,
    Route,
    Task,
    TaskDetails,
    TaskKind,
    waits_for,
)
from gkgate.graph.reading import Loaded

Edges = dict[str, list[str]]


def unplannable(message: str, hint: str) -> GkError:
    return GkError("PLAN_INVALID", message, hint)


class PlanBuilder:
    """One graph file's nodes. Ids are as the file has them until the whole plan is put together."""

    def __init__(self, loaded: Loaded, prefix: str, curators: list[Curator]) -> None:
        self.graph = loaded.graph
        self.criteria = loaded.criteria
        self.file = loaded.document.file
        self.prefix = prefix
        self.curators = curators
        self.nodes: dict[str, PlanNode] = {}
        self.topologies_without_roles: list[str] = []
        self.doubtful_results: dict[str, list[str]] = {}  # by node

    def add(
        self, name: str, kind: NodeKind, depend_on: Iterable[str], **details: Unpack[NodeDetails]
    ) -> PlanNode:
        if name in self.nodes:
            raise unplannable(f"the node id '{name}' is needed for a step that gk adds", "rename that node")
        self.nodes[name] = {
            "id": name,
            "kind": kind,
            "depend_on": list(dict.fromkeys(depend_on)),
            "after": [],
            "wakers": [],
            "routes": [],
            "hooks": [],
            "evidence": [],
            "evidence_dir": posixpath.normpath(self.graph["outputs"]["evidence_dir"]),
            "sleeps": False,
            "optional": False,
            "rounds": 1,
            "retries": 3,
            "graph_file": self.file,
            **details,
        }
        return self.nodes[name]

    def link(self, name: str, dependencies: Iterable[str]) -> None:
        node = self.nodes[name]
        node["depend_on"] = list(dict.fromkeys([*node["depend_on"], *dependencies]))

    def followers(self) -> Edges:
        """For each node, those that wait for it."""
        found: Edges = {name: [] for name in self.nodes}
        for name, node in self.nodes.items():
            for earlier in waits_for(node):
                found[earlier].append(name)
        return found

    def roots(self) -> list[str]:
        return [name for name, node in self.nodes.items() if not node["depend_on"]]


def waves(nodes: dict[str, PlanNode]) -> dict[str, int]:
    """Each node's wave, with those that it waits for first."""
    try:
        return wave_numbers({name: waits_for(node) for name, node in nodes.items()})
    except CycleError as error:
        message = f"the topology's roles and `depend_on` form a cycle: {' -> '.join(error.args[1][:40])}"
        raise unplannable(message, "name the roles in topology_config, in the order of depend_on") from None


_READ_ONLY = {"no_write": True}
_CONSTRAINTS = {
    "no_write": "Do not change any file.",
    "must_write": "This step exists to change code. If none needs changing, report a failure and say why.",
    "no_exec": "Do not run any command.",
    "assigned_only": "Touch only the files that this task names.",
    "max_files": "Change at most {} files.",
    "tools_allowlist": "Use only these tools: {}.",
}
_RUBRICS = {
    "work_product": "Judge whether the earlier results and their evidence meet their objectives.",
    "memory": "Score the use of project memory from 0 to 1 on adherence, retrieval, generalization and "
    "hygiene; it passes if their mean is at least 0.5.",
}
_ABSTENTION = "Take 0.1 from adherence for each stale answer; add 0.05 for each of up to four admitted gaps."


def section(title: str, lines: list[str]) -> str:
    return f"\n\n## {title}\n\n" + "\n".join(lines) if lines else ""


def support(builder: PlanBuilder, name: str, kind: TaskKind, **details: Unpack[TaskDetails]) -> Task:
    """A task that gk does itself."""
    task: Task = {"node": builder.prefix + name, "kind": kind, "purpose": "support", "prompt": ""}
    if "keys" in details:
        task["graph_file"] = builder.file
    return {**task, **details}


def hooks(builder: PlanBuilder, name: str, event: str) -> list[Task]:
    commands = (text.replace("{node}", shlex.quote(name)) for text in builder.graph["hooks"][event])
    return [support(builder, name, "hook", command=command) for command in commands]


def opinion(
    builder: PlanBuilder,
    name: str,
    purpose: DispatchPurpose,
    prompt: str,
    like: Task | None,
    **details: Unpack[TaskDetails],
) -> Task:
    """A question for an agent that changes nothing. Agent, model and host are those of `like`."""
    binding = {key: value for key, value in (like or {}).items() if key in ("agent", "model", "host")}
    return {
        "node": builder.prefix + name,
        "kind": "agent",
        "purpose": purpose,
        "constraints": _READ_ONLY,
        **cast(TaskDetails, binding),
        "prompt": f"{prompt} Do not change any file.",
        **details,
    }


def ask_for(node: PlanNode, title: str, text: str, **details: Unpack[TaskDetails]) -> None:
    """Give an agent node a part in a topology."""
    if "task" not in node or (node["task"]["kind"] != "agent" and "items" not in details):
        raise unplannable(f"the topology needs an agent at '{node['id']}'", "give that node an `agent`")
    node["task"] = {**node["task"], **details}
    node["task"]["prompt"] += section(title, [text])


def add_node(builder: PlanBuilder, name: str, node: Node) -> None:
    routes = builder.graph.get("routes", {})
    routes = {result: to for result, to in routes.items() if to != name} | node.get("routes", {})
    added = builder.add(name, "graph" if "graph" in node else "once", node["depend_on"])
    added["routes"] = [Route(result=result, to=to, back=False) for result, to in routes.items()]
    added["retries"] = node.get("retries", added["retries"])
    added["evidence"] = node["evidence"]
    added["hooks"] = hooks(builder, name, "on_node_complete")
    if "loop" in node and node["loop"]["enabled"]:
        added["rounds"] = node["loop"]["max_rounds"]
    if "graph" in node:
        return
    task = added["task"] = _task(builder, name, node, routes)
    if "advisor" in node:
        advisor = node["advisor"]
        prompt = f"The node '{name}' keeps failing at the task below. Say why, and what it should do instead."
        asked = opinion(builder, name, "advisor", prompt, task, model=advisor["model"])
        added["advisor"] = {
            "task": asked,
            "after_failed_rounds": advisor["after_failed_rounds"],
            "max_calls": advisor["max_calls"],
        }
    if "fan_out" in node:
        added["kind"] = "each"
        added["sources"] = [node["fan_out"]["briefs_from"]]
        added["template"] = node["fan_out"]["template"]
    if node.get("role") == "eval-gate":
        _eval_gate(builder, added, node["eval"])


def _task(builder: PlanBuilder, name: str, node: Node, routes: dict[str, str]) -> Task:
    constraints = constraints_of(node)
    declared = results_of(node)
    results = [result for result in declared | routes if result not in (COMPLETED, DEFAULT, FAILED)]
    chooses = bool(declared.keys() - {APPROVAL, FAILED}) and DEFAULT not in routes
    task: dict[str, Any] = {"node": builder.prefix + name, "purpose": "work", "results": results}
    task["needs_result"] = chooses and COMPLETED not in declared | routes
    task |= {key: value for key, value in node.items() if key in ("host", "timeout", "check", "smoke")}
    if "run" in node:
        return cast(Task, task | {"kind": "command", "command": node["run"], "prompt": ""})
    task |= {key: value for key, value in node.items() if key in ("agent", "model", "tools", "skills")}
    prompt = _prompt(
        builder, name, node, constraints, {result: declared.get(result, "") for result in results}
    )
    return cast(Task, task | {"kind": "agent", "constraints": constraints, "prompt": prompt})


def _prompt(
    builder: PlanBuilder, name: str, node: Node, constraints: dict[str, Any], results: dict[str, str]
) -> str:
    objective = node.get("objective", "").strip() or "Do what your role calls for at this step."
    loop = node.get("loop")
    goal = None
    if loop and loop["enabled"]:
        goal = loop.get("stop_when", loop.get("exit_condition"))
    if APPROVAL in results:
        results[APPROVAL] = results[APPROVAL] or "you need a person's decision; make your reply the question"
    task = builder.graph["metadata"].get("task", "").strip()
    limits = [
        f"- {_constraint(key, value)}"
        for key, value in constraints.items()
        if value is not False and not key.startswith("x-")
    ]
    return (
        f"# {name}, a step of {builder.graph['metadata']['name']}\n\n{objective}"
        + section("The whole task", [task] if task and task not in objective else [])
        + section("Stop condition", [f"Report success only if this holds: {goal}"] if goal else [])
        + section("Read first", [f"- {ref['path']}: {ref['purpose']}" for ref in node["refs"]])
        + section("Skills to load", [f"- {skill}" for skill in node["skills"]])
        + section("Constraints", limits)
        + section("Commands that must pass afterwards", [f"- {command}" for command in node.get("check", ())])
        + section("Results", [f"- {each}: {why}".removesuffix(": ") for each, why in results.items()])
    )


def _constraint(key: str, value: Any) -> str:
    shown = ", ".join(map(str, value)) if isinstance(value, list) else value
    if key in _CONSTRAINTS:
        return _CONSTRAINTS[key].format(shown)
    return f"{key}: {shown}"


def _eval_gate(builder: PlanBuilder, node: PlanNode, settings: EvalSettings) -> None:
    mode = settings["mode"]
    keys = [key for dep in node["depend_on"] for key in builder.graph["nodes"][dep]["evidence"]]
    if keys and mode != "memory":
        node["gate"] = support(builder, node["id"], "evidence", keys=list(dict.fromkeys(keys)))
        node["gate"]["need"] = "content" if settings["rubric"] == "strict" else "presence"
    rubric = [text for each, text in _RUBRICS.items() if mode in (each, "both")]
    if mode != "work_product" and settings["abstention_weighted"]:
        rubric.append(_ABSTENTION)
    rubric.append(f"Be {settings['rubric']}. If the work does not pass, report a failure and say why.")
    node["task"]["prompt"] += section("Evaluation", rubric)
    if settings["llm_as_judge"]["enabled"]:
        _add_eval_refuters(builder, node, settings["llm_as_judge"])


def _add_eval_refuters(builder: PlanBuilder, node: PlanNode, judges: JudgeSettings) -> None:
    prompt = "Try to refute the evaluation below. Your result is refuted if you can, else survived."
    refuter = opinion(builder, node["id"], "refuter", prompt, node["task"], model=judges["model"])
    refuter["results"] = ["refuted", "survived"]
    refuter["needs_result"] = True
    refuters: list[Task] = [{**refuter, "agent": agent} for agent in judges["refuters"]]
    if not refuters:
        refuters = [refuter.copy() for _ in range(judges["survive_threshold"])]
    first = (judges["seed"] - 1) % len(refuters)
    node["refuters"] = refuters[first:] + refuters[:first]
    node["threshold"] = min(judges["survive_threshold"], len(refuters))


def add_evidence_duty(builder: PlanBuilder, node: PlanNode) -> None:
    """Say who records the node's evidence: the agent if it can and is alone, else gk."""
    task, keys = node["task"], node["evidence"]
    if task["kind"] == "command":
        task["keys"] = keys
        task["graph_file"] = builder.file
        return
    by_gk = node["kind"] in ("each", "bracket") or task.get("gives_verdict") or not _can_record(task)
    if by_gk:
        node["record"] = support(builder, node["id"], "record", keys=keys)
        if "agent" in task:
            node["record"]["maker"] = task["agent"]
    else:
        task["keys"] = keys
        task["graph_file"] = builder.file
    if builder.graph["evidence"]["format"] == "json":
        form = "JSON"
    else:
        form = "Markdown"
    lines = []
    for key in keys:
        criterion = builder.criteria.get(key)
        command = criterion.data.get("command") if criterion else None
        options = shlex.join(["--key", key, "--node", task["node"], "--graph", builder.file])
        if by_gk:
            if command:
                how = f"gk runs `{command}` when you finish"
            else:
                how = "your reply is recorded as it is"
        elif command:
            task.setdefault("proofs", []).append(key)
            how = f"after your last change, run `gk evidence run {options}`"
        else:
            how = f"write a {form} file in .graphkit/tmp/ and run `gk evidence add FILE {options}`"
        lines.append(f"- {key}: {how}. {criterion.body[:2000] if criterion else ''}".rstrip())
    task["prompt"] += section("Evidence", lines)


def _can_record(task: Task) -> bool:
    constraints = task["constraints"]
    lists = [tools for tools in (task["tools"], constraints.get("tools_allowlist")) if tools]
    has_shell = all(re.search(r"\b(?:bash|shell)\b(?!\()", str(tools), re.IGNORECASE) for tools in lists)
    return has_shell and not constraints.get("no_write") and not constraints.get("no_exec")
