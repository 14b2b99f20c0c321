"""Each node of the graph by itself, and the part of its prompt that no run changes."""

import re
import shlex
from typing import Any, cast

from gkgate.graph.lowering.draft import PlanBuilder, unplannable
from gkgate.graph.model import Node, constraints_of, results_of
from gkgate.graph.plan import APPROVAL, COMPLETED, DEFAULT, FAILED, PlanNode, Purpose, Route, Task, TaskKind

_READ_ONLY = {"no_write": True}
_MOST_POINTERS = 50
_CONSTRAINTS = {
    "no_write": "Do not change any file.",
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


def support(draft: PlanBuilder, name: str, kind: TaskKind, **fields: Any) -> Task:
    """A task that gk does itself."""
    where = {"graph_file": draft.file} if "keys" in fields else {}
    task = {"node": draft.prefix + name, "kind": kind, "purpose": "support", "prompt": ""}
    return cast(Task, task | where | fields)


def hooks(draft: PlanBuilder, name: str, event: str) -> list[Task]:
    commands = (text.replace("{node}", shlex.quote(name)) for text in draft.graph["hooks"][event])
    return [support(draft, name, "hook", command=command) for command in commands]


def opinion(
    draft: PlanBuilder, name: str, purpose: Purpose, prompt: str, like: Task | None, **fields: Any
) -> Task:
    """A question for an agent that changes nothing, bound as `like` is."""
    bound = {key: value for key, value in (like or {}).items() if key in ("agent", "model", "host")}
    task = {"node": draft.prefix + name, "kind": "agent", "purpose": purpose, "constraints": _READ_ONLY}
    return cast(Task, task | bound | {"prompt": f"{prompt} Do not change any file."} | fields)


def ask_for(node: PlanNode, title: str, text: str, **fields: Any) -> None:
    """Give an agent node a part in a topology."""
    if "task" not in node or (node["task"]["kind"] != "agent" and "items" not in fields):
        raise unplannable(f"the topology needs an agent at '{node['id']}'", "give that node an `agent`")
    node["task"] = cast(Task, node["task"] | fields)
    node["task"]["prompt"] += section(title, [text])


def add_node(draft: PlanBuilder, name: str, node: Node) -> None:
    routes = draft.graph.get("routes", {})
    routes = {result: to for result, to in routes.items() if to != name} | node.get("routes", {})
    loop = node.get("loop")
    added = draft.add(
        name,
        "graph" if "graph" in node else "once",
        node["depend_on"],
        routes=[Route(result=result, to=to, back=False) for result, to in routes.items()],
        rounds=loop["max_rounds"] if loop and loop["enabled"] else 1,
        retries=node.get("retries", 3),
        evidence=node["evidence"],
        hooks=hooks(draft, name, "on_node_complete"),
    )
    if "graph" in node:
        return
    task = added["task"] = _task(draft, name, node, routes)
    if advisor := node.get("advisor"):
        prompt = f"The node '{name}' keeps failing at the task below. Say why, and what it should do instead."
        asked = opinion(draft, name, "advisor", prompt, task, model=advisor["model"])
        added["advisor"] = {
            "task": asked,
            "after_failed_rounds": advisor["after_failed_rounds"],
            "max_calls": advisor["max_calls"],
        }
    if fan_out := node.get("fan_out"):
        added["kind"], added["sources"] = "each", [fan_out["briefs_from"]]
        added["template"] = fan_out["template"]
    if node.get("role") == "eval-gate":
        _eval_gate(draft, added, node["eval"])


def _task(draft: PlanBuilder, name: str, node: Node, routes: dict[str, str]) -> Task:
    constraints = constraints_of(node)
    declared = results_of(node)
    results = [result for result in declared | routes if result not in (COMPLETED, DEFAULT, FAILED)]
    chooses = bool(declared.keys() - {APPROVAL, FAILED}) and DEFAULT not in routes
    task: dict[str, Any] = {"node": draft.prefix + name, "purpose": "work", "results": results}
    task["needs_result"] = chooses and COMPLETED not in declared | routes
    task |= {key: value for key, value in node.items() if key in ("host", "timeout", "check", "smoke")}
    if "run" in node:
        return cast(Task, task | {"kind": "command", "command": node["run"], "prompt": ""})
    task |= {key: value for key, value in node.items() if key in ("agent", "model", "tools", "skills")}
    prompt = _prompt(draft, name, node, constraints, {result: declared.get(result, "") for result in results})
    return cast(Task, task | {"kind": "agent", "constraints": constraints, "prompt": prompt})


def _prompt(
    draft: PlanBuilder, name: str, node: Node, constraints: dict[str, Any], results: dict[str, str]
) -> str:
    objective = node.get("objective", "").strip() or "Do what your role calls for at this step."
    loop = node.get("loop")
    goal = loop.get("stop_when", loop.get("exit_condition")) if loop and loop["enabled"] else None
    if APPROVAL in results:
        results[APPROVAL] = results[APPROVAL] or "you need a person's decision; make your reply the question"
    limits = [
        f"- {_constraint(key, value)}"
        for key, value in constraints.items()
        if value is not False and not key.startswith("x-")
    ]
    return (
        f"# {name}, a step of {draft.graph['metadata']['name']}\n\n{objective}"
        + section("Stop condition", [f"Report success only if this holds: {goal}"] if goal else [])
        + section("Read first", [f"- {ref['path']}: {ref['purpose']}" for ref in node["refs"]])
        + section("Skills to load", [f"- {skill}" for skill in node["skills"]])
        + section("Constraints", limits)
        + section("Commands that must pass afterwards", [f"- {command}" for command in node.get("check", ())])
        + section("Results", [f"- {each}: {why}".removesuffix(": ") for each, why in results.items()])
    )


def _constraint(key: str, value: Any) -> str:
    shown = ", ".join(map(str, value)) if isinstance(value, list) else value
    return _CONSTRAINTS[key].format(shown) if key in _CONSTRAINTS else f"{key}: {shown}"


def _eval_gate(draft: PlanBuilder, node: PlanNode, settings: dict[str, Any]) -> None:
    name, mode, judges = node["id"], settings["mode"], settings["llm_as_judge"]
    keys = [key for dep in node["depend_on"] for key in draft.graph["nodes"][dep]["evidence"]]
    if keys and mode != "memory":
        need = "content" if settings["rubric"] == "strict" else "presence"
        node["gate"] = support(draft, name, "evidence", keys=list(dict.fromkeys(keys)), need=need)
    rubric = [text for each, text in _RUBRICS.items() if mode in (each, "both")]
    rubric += [_ABSTENTION] if mode != "work_product" and settings["abstention_weighted"] else []
    rubric.append(f"Be {settings['rubric']}. If the work does not pass, report a failure and say why.")
    node["task"]["prompt"] += section("Evaluation", rubric)
    if judges["enabled"]:
        prompt = "Try to refute the evaluation below. Your result is refuted if you can, else survived."
        votes = {"model": judges["model"], "results": ["refuted", "survived"], "needs_result": True}
        agents = [{"agent": agent} for agent in judges["refuters"]] or [{}] * judges["survive_threshold"]
        refuters = [opinion(draft, name, "refuter", prompt, node["task"], **votes, **each) for each in agents]
        first = (judges["seed"] - 1) % len(refuters)
        node["refuters"] = refuters[first:] + refuters[:first]
        node["threshold"] = min(judges["survive_threshold"], len(refuters))


def add_evidence_duty(draft: PlanBuilder, node: PlanNode) -> None:
    """Say who records the node's evidence: the agent if it can and is alone, else gk."""
    task, keys = node["task"], node["evidence"]
    if task["kind"] == "command":
        task["keys"], task["graph_file"] = keys, draft.file
        return
    by_gk = node["kind"] in ("each", "bracket") or not _can_record(task)
    if by_gk:
        node["record"] = support(draft, node["id"], "record", keys=keys)
    else:
        task["keys"], task["graph_file"] = keys, draft.file
    form = "JSON" if draft.graph["evidence"]["format"] == "json" else "Markdown"
    lines = []
    for key in keys:
        criterion = draft.criteria.get(key)
        command = criterion.data.get("command") if criterion else None
        options = shlex.join(["--key", key, "--node", task["node"], "--graph", draft.file])
        if by_gk:
            how = f"gk runs `{command}` when you finish" if command else "your reply is recorded as it is"
        elif command:
            task.setdefault("proofs", []).append(key)
            how = f"after your last change, run `gk evidence run {options}`"
        else:
            how = f"write a {form} file in .graphkit/tmp/ and run `gk evidence add FILE {options}`"
        lines.append(f"- {key}: {how}. {criterion.body[:2000] if criterion else ''}".rstrip())
    task["prompt"] += section("Evidence", lines)


def point_to_evidence(draft: PlanBuilder, node: PlanNode) -> None:
    """A node's real result may be the file that it recorded, while its reply only says so."""
    is_blind = node["kind"] == "bracket" or node.get("unsplit") == "item"  # it judges what it is shown
    folder = node["evidence_dir"]
    lines = [
        f"- {key}, from {dep}: {folder}/{key}.md, or else the newest record in {folder}/{key}/"
        for dep in (() if is_blind else node["depend_on"])
        for key in draft.nodes[dep]["evidence"]
    ]
    node["task"]["prompt"] += section("Evidence of earlier steps", lines[:_MOST_POINTERS])


def _can_record(task: Task) -> bool:
    constraints = task["constraints"]
    lists = [tools for tools in (task["tools"], constraints.get("tools_allowlist")) if tools]
    has_shell = all(re.search(r"\b(?:bash|shell)\b(?!\()", str(tools), re.IGNORECASE) for tools in lists)
    return has_shell and not constraints.get("no_write") and not constraints.get("no_exec")
