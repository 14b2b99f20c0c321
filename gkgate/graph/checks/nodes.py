"""What each node must get right by itself."""

from collections.abc import Iterator

from gkgate.errors import closest
from gkgate.graph.checks.evidence import leaves_project
from gkgate.graph.findings import KeyPath, Problem
from gkgate.graph.model import Graph, Node
from gkgate.graph.schema import load_schema


def check_nodes(graph: Graph) -> Iterator[Problem]:
    if not graph["nodes"] and graph["topology"] != "custom" and not graph["evidence"].get("required_keys"):
        message = f"a {graph['topology']} graph has no nodes and requires no evidence"
        yield Problem("zero-nodes", ("topology",), message, "add `nodes` or `evidence.required_keys`")
    yield from _commands(
        ("hooks",),
        *(command for each in graph["hooks"].values() if isinstance(each, list) for command in each),
    )
    yield from _commands(("setup",), *graph.get("setup", ()))
    for name, node in graph["nodes"].items():
        yield from _check_node(("nodes", name), name, node)


def _check_node(path: KeyPath, name: str, node: Node) -> Iterator[Problem]:
    if not name.strip() or not name.isprintable():
        yield Problem("node-id", path, "a node id must be visible text on one line", "rename it", on_key=True)
    if ("agent" in node) + ("run" in node) + ("graph" in node) > 1:
        yield Problem("node-kind", path, f"'{name}' has more than one of agent, run and graph", "keep one")
    if "run" in node or "graph" in node:
        yield from _not_an_agent(path, name, node)
    if "run" in node or "check" in node:
        yield from _commands(path, node.get("run", ""), *node.get("check", ()))
    if "agent" in node and not node.get("objective", "").strip():
        hint = "say what the agent must achieve; without it, it has only its own instructions"
        yield Problem("objective", path, f"'{name}' has no objective", hint, "warning")

    loop = node.get("loop")
    if loop and "exit_condition" in loop:
        where = (*path, "loop", "exit_condition")
        message = "exit_condition is an older name for stop_when"
        yield Problem("unsupported-field", where, message, "rename it", "warning", on_key=True)
    elif loop and loop["enabled"] and "stop_when" not in loop:
        message = f"the loop of '{name}' has no stop condition"
        yield Problem("loop-exit", (*path, "loop"), message, "add stop_when")
    if "advisor" in node and not (loop and loop["enabled"]):
        message = f"'{name}' has an advisor but does not loop"
        yield Problem(
            "advisor-loop", (*path, "advisor"), message, "add loop: {enabled: true, stop_when: ...}"
        )

    if node.get("role") == "eval-gate":
        if "eval" not in node:
            message = f"the eval gate '{name}' has no `eval`"
            yield Problem("eval-gate-config", (*path, "eval"), message, "add eval: {mode: work_product}")
        if not node["depend_on"]:
            message = f"the eval gate '{name}' has nothing to evaluate"
            hint = "list the nodes that it scores in depend_on"
            yield Problem("eval-gate-depend_on", (*path, "depend_on"), message, hint)
    if node["constraints"]:
        yield from _misspelt_constraints((*path, "constraints"), node)


def _not_an_agent(path: KeyPath, name: str, node: Node) -> Iterator[Problem]:
    kind = "graph" if "graph" in node else "run"
    for field in ("fan_out", "advisor", "eval", *(("loop", "check", "smoke") if kind == "graph" else ())):
        if field in node:
            message = f"'{name}' is a `{kind}` node, which cannot have `{field}`"
            yield Problem("node-kind", (*path, field), message, "move it to an agent's node", on_key=True)
    if kind == "graph" and leaves_project(node["graph"]):
        hint = "give the path from the project root"
        yield Problem("subgraph-file", (*path, "graph"), f"{node['graph']} is outside the project", hint)


def _commands(path: KeyPath, *commands: object) -> Iterator[Problem]:
    if any("\0" in str(command) for command in commands):
        yield Problem("schema", path, "a command here holds a NUL character", "remove it")


def _misspelt_constraints(path: KeyPath, node: Node) -> Iterator[Problem]:
    """Free constraints are allowed, but `no_wrte` would silently let an agent write."""
    known = load_schema("graph").rules["$defs"]["constraints"]["properties"]
    written = node["constraints"]
    maps = {path: written} if isinstance(written, dict) else {(*path, i): m for i, m in enumerate(written)}
    for where, constraints in maps.items():
        for key in constraints:
            if key not in known and not key.startswith("x-") and (match := closest(key, known, 0.85)):
                hint = f"did you mean '{match}'?"
                yield Problem(
                    "unknown-field", (*where, key), f"unknown constraint '{key}'", hint, on_key=True
                )
