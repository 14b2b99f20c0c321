"""A graph file, with the files that its nodes run, as one plan."""

import hashlib
import posixpath

from gkgate.base.errors import GkError
from gkgate.base.files import Files
from gkgate.graph.checks import MAX_SUBGRAPH_DEPTH
from gkgate.graph.load import Loaded, load_graph
from gkgate.graph.lowering.draft import PlanBuilder, unplannable, waves
from gkgate.graph.lowering.groups import add_loop_groups
from gkgate.graph.lowering.nodes import add_evidence_duty, add_node, hooks, point_to_evidence
from gkgate.graph.lowering.routes import find_sleepers, order_routes
from gkgate.graph.lowering.topologies import add_curator, apply_topology, take_curators, want_items
from gkgate.graph.plan import FORMAT, Input, Plan, PlanNode

MAX_NODES = 100_000  # graphs that run graphs multiply


def graph_sha256(raw: bytes) -> str:
    """The same in every clone, whatever git does to line endings."""
    return hashlib.sha256(raw.replace(b"\r\n", b"\n")).hexdigest()


def load_plan(files: Files, path: str, thorough: bool = False) -> Plan:
    """The plan of a valid graph, or an error that lists every finding."""
    return plan_of(files, load_graph(files, path, thorough))


def plan_of(files: Files, loaded: Loaded) -> Plan:
    graph = loaded.graph
    plan: Plan = {
        "format": FORMAT,
        "name": graph["metadata"]["name"],
        "description": graph["metadata"].get("description", ""),
        "topology": graph["topology"],
        "sources": [],
        "inputs": [],
        "limits": graph["limits"],
        "setup": [],
        "required_keys": graph["evidence"]["required_keys"],
        "curators": [],
        "nodes": [],
    }
    if "host" in graph:
        plan["host"] = graph["host"]
    nodes = _lower(files, loaded, plan, "", ())
    by_id = {node["id"]: node for node in nodes}
    if len(by_id) < len(nodes):
        raise unplannable("a node's id is also that of a node inside a `graph` node", "rename one of them")
    wave = waves(by_id)
    plan["nodes"] = sorted(nodes, key=lambda node: wave[node["id"]])
    for node in plan["nodes"]:
        inherits = node["depend_on"] and all(by_id[dep]["optional"] for dep in node["depend_on"])
        node["optional"] = node["sleeps"] or bool(inherits)
    return plan


def draft_of(loaded: Loaded, plan: Plan | None = None, prefix: str = "") -> PlanBuilder:
    """One file's nodes, with its `graph` nodes not yet opened."""
    graph = loaded.graph
    draft = PlanBuilder(loaded, prefix, plan["curators"] if plan else [])
    for name, written in graph["nodes"].items():
        add_node(draft, name, written)
    curators = take_curators(draft, graph["topology"], graph["topology_config"])
    for name, node in draft.nodes.items():
        for each in (*node.get("sources", ()), *(route["to"] for route in node["routes"])):
            if each not in draft.nodes:
                message = f"'{name}' cannot route to or take briefs from the curator '{each}'"
                raise unplannable(message, "the curator runs between nodes; use another node")
        for source in node.get("sources", ()):
            want_items(draft, source, f"Give the briefs as items: '{name}' runs once for each.", "required")
    apply_topology(draft, graph["topology"], graph["topology_config"])
    waves(draft.nodes)
    find_sleepers(draft)
    add_loop_groups(draft)
    order_routes(draft)
    for curator, settings in curators:
        add_curator(draft, curator, settings)
    for name, node in draft.nodes.items():
        if "task" in node and node["task"]["kind"] == "agent":
            point_to_evidence(draft, node)
        if node["evidence"] and "task" in node:
            add_evidence_duty(draft, node)
        if node["kind"] == "each":
            node["fan_out_hooks"] = hooks(draft, name, "on_fanout_dispatch")
    if last := hooks(draft, "graph:end", "on_graph_complete"):
        draft.add("graph:end", "start", (), after=list(draft.nodes), hooks=last)
    waves(draft.nodes)
    return draft


def _lower(files: Files, loaded: Loaded, plan: Plan, prefix: str, callers: tuple[str, ...]) -> list[PlanNode]:
    file, graph = loaded.document.file, loaded.graph
    if all(source["file"] != file for source in plan["sources"]):
        plan["sources"].append({"file": file, "sha256": graph_sha256(loaded.document.raw)})
        plan["setup"] += (command for command in graph.get("setup", ()) if command not in plan["setup"])
        known = {each["name"] for each in plan["inputs"]}
        plan["inputs"] += (
            _input(name, rules) for name, rules in graph["inputs"].items() if name not in known
        )
    draft = draft_of(loaded, plan, prefix)
    opened = {name: node["graph"] for name, node in graph["nodes"].items() if "graph" in node}
    for name in opened:
        _split(draft, name)
    for node in draft.nodes.values():
        for route in node["routes"]:
            route["to"] = prefix + (f"{route['to']}:start" if route["to"] in opened else route["to"])
        if "heads" in node:
            node["heads"] = [f"{head}:start" if head in opened else head for head in node["heads"]]
        _rename(node, prefix)

    nodes, chain = list(draft.nodes.values()), (*callers, file)
    for name, path in opened.items():
        try:
            inner = _lower(files, _called(files, path, chain), plan, f"{prefix}{name}/", chain)
        except GkError as error:
            error.details["node"] = name
            raise
        for node in inner:
            node.setdefault("within", prefix + name)
            node["after" if node["depend_on"] else "depend_on"].append(f"{prefix}{name}:start")
        draft.nodes[name]["depend_on"] += [node["id"] for node in inner]
        nodes += inner
        if len(nodes) > MAX_NODES:
            raise unplannable(f"{file} has more than {MAX_NODES:,} nodes in all", "run fewer graphs from it")
    return nodes


def _input(name: str, rules: dict[str, object]) -> Input:
    made: Input = {"name": name, "type": str(rules["type"]), "required": bool(rules["required"])}
    if "default" in rules:
        made["default"] = rules["default"]
    return made


def _split(draft: PlanBuilder, name: str) -> None:
    """A `graph` node becomes a start, which waits and is routed to, and an end, which gives the result."""
    end = draft.nodes[name]
    moved = ("after", "wakers", "sleeps", "joins", "within")
    waiting = {key: value for key, value in end.items() if key in moved}
    start = draft.add(f"{name}:start", "start", end["depend_on"], **waiting)
    end["depend_on"], end["after"], end["wakers"], end["sleeps"] = [start["id"]], [], [], False
    end.pop("joins", None)


def _rename(node: PlanNode, prefix: str) -> None:
    node["id"] = prefix + node["id"]
    for field in ("depend_on", "after", "wakers", "joins", "sources", "heads"):
        if field in node:
            node[field] = [prefix + name for name in node[field]]
    if "within" in node:
        node["within"] = prefix + node["within"]


def _called(files: Files, written: str, callers: tuple[str, ...]) -> Loaded:
    path = posixpath.normpath(written)
    chain = " -> ".join((*callers, path))
    if path in callers:
        raise unplannable(f"a graph runs itself: {chain}", "repeat steps with `loops` or `routes` instead")
    if len(callers) > MAX_SUBGRAPH_DEPTH:
        message = f"graphs nest more than {MAX_SUBGRAPH_DEPTH} deep: {chain}"
        raise GkError("SUBGRAPH_TOO_DEEP", message, "move a level's nodes into its caller")
    return load_graph(files, path)
