"""A graph file, with the files that its nodes run, as one plan."""

import hashlib
import posixpath
from collections.abc import Collection, Iterator

from gkgate.base.errors import GkError, some
from gkgate.base.files import Files
from gkgate.formats.findings import Problem, errors_in, raise_errors
from gkgate.graph.checks import MAX_SUBGRAPH_DEPTH
from gkgate.graph.lowering.control_flow import add_loop_groups, find_sleepers, order_routes
from gkgate.graph.lowering.nodes import (
    PlanBuilder,
    add_evidence_duty,
    add_node,
    hooks,
    unplannable,
    waves,
)
from gkgate.graph.lowering.reviews import mark_judges, mark_reviews, point_to_evidence
from gkgate.graph.lowering.topologies import add_curator, apply_topology, take_curators, want_items
from gkgate.graph.plan import FORMAT, Input, Plan, PlanNode
from gkgate.graph.project_checks import check_project
from gkgate.graph.reading import Loaded, parse_graph, read_graph

MAX_NODES = 100_000  # graphs that run graphs multiply


def graph_sha256(raw: bytes) -> str:
    """The same in every clone, whatever git does to line endings."""
    return hashlib.sha256(raw.replace(b"\r\n", b"\n")).hexdigest()


def load_plan(files: Files, path: str, thorough: bool = False) -> Plan:
    """The plan of a valid graph, or an error that lists every finding."""
    return plan_of(files, _load(files, path, thorough))


def _load(files: Files, path: str, thorough: bool = False) -> Loaded:
    loaded = parse_graph(files, path, read_graph(files, path), with_warnings=thorough)
    if thorough and loaded.document.data is not None:
        loaded.document.report(check_plan(loaded, files))
        loaded.document.report(check_project(loaded.graph, files))
    raise_errors(loaded.findings)
    return loaded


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
    if "task" in graph["metadata"]:
        plan["task"] = graph["metadata"]["task"]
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


def lower_file(loaded: Loaded, plan: Plan | None = None, prefix: str = "") -> PlanBuilder:
    """One file's nodes, with its `graph` nodes not yet opened."""
    graph = loaded.graph
    builder = PlanBuilder(loaded, prefix, plan["curators"] if plan else [])
    for name, written in graph["nodes"].items():
        add_node(builder, name, written)
    curators = take_curators(builder, graph["topology"], graph["topology_config"])
    _connect_fan_outs(builder)
    apply_topology(builder, graph["topology"], graph["topology_config"])
    waves(builder.nodes)  # refuses a cycle
    find_sleepers(builder)
    add_loop_groups(builder)
    order_routes(builder)
    for curator, settings in curators:
        add_curator(builder, curator, settings)
    _add_evidence_and_hooks(builder)
    waves(builder.nodes)
    return builder


def _connect_fan_outs(builder: PlanBuilder) -> None:
    for name, node in builder.nodes.items():
        for each in (*node.get("sources", ()), *(route["to"] for route in node["routes"])):
            if each not in builder.nodes:
                message = f"'{name}' cannot route to or take briefs from the curator '{each}'"
                raise unplannable(message, "the curator runs between nodes; use another node")
        for source in node.get("sources", ()):
            want_items(builder, source, f"Give the briefs as items: '{name}' runs once for each.", "required")


def _add_evidence_and_hooks(builder: PlanBuilder) -> None:
    has_evidence = any(node["evidence"] for node in builder.nodes.values())
    if has_evidence:
        point_to_evidence(builder)
    for node in builder.nodes.values():
        if node["evidence"] or ("task" in node and node["task"].get("results")):
            mark_reviews(builder, node)
    if has_evidence:
        mark_judges(builder)
    for name, node in builder.nodes.items():
        if node["evidence"] and "task" in node:
            add_evidence_duty(builder, node)
        if node["kind"] == "each":
            node["fan_out_hooks"] = hooks(builder, name, "on_fanout_dispatch")
    last_hooks = hooks(builder, "graph:end", "on_graph_complete")
    if last_hooks:
        everything = list(builder.nodes)
        end = builder.add("graph:end", "start", ())
        end["after"] = everything
        end["hooks"] = last_hooks


def _lower(files: Files, loaded: Loaded, plan: Plan, prefix: str, callers: tuple[str, ...]) -> list[PlanNode]:
    """The nodes of one file and of all that it runs. `callers` are the files that led here."""
    file = loaded.document.file
    if all(source["file"] != file for source in plan["sources"]):
        _add_source(plan, loaded)
    builder = lower_file(loaded, plan, prefix)
    opened = {name: node["graph"] for name, node in loaded.graph["nodes"].items() if "graph" in node}
    for name in opened:
        _split(builder, name)
    for node in builder.nodes.values():
        _rename(node, prefix, opened)

    nodes = list(builder.nodes.values())
    chain = (*callers, file)
    for name, path in opened.items():
        try:
            inner = _lower(files, _called(files, path, chain), plan, f"{prefix}{name}/", chain)
        except GkError as error:
            error.details["node"] = name
            raise
        for node in inner:
            node.setdefault("within", prefix + name)
            node["after" if node["depend_on"] else "depend_on"].append(f"{prefix}{name}:start")
        builder.nodes[name]["depend_on"] += [node["id"] for node in inner]
        nodes += inner
        if len(nodes) > MAX_NODES:
            raise unplannable(f"{file} has more than {MAX_NODES:,} nodes in all", "run fewer graphs from it")
    return nodes


def _add_source(plan: Plan, loaded: Loaded) -> None:
    graph = loaded.graph
    plan["sources"].append({"file": loaded.document.file, "sha256": graph_sha256(loaded.document.raw)})
    for command in graph.get("setup", ()):
        if command not in plan["setup"]:
            plan["setup"].append(command)
    known = {each["name"] for each in plan["inputs"]}
    plan["inputs"] += [_input(name, rules) for name, rules in graph["inputs"].items() if name not in known]


def _input(name: str, rules: dict[str, object]) -> Input:
    made: Input = {"name": name, "type": str(rules["type"]), "required": bool(rules["required"])}
    if "default" in rules:
        made["default"] = rules["default"]
    return made


def _split(builder: PlanBuilder, name: str) -> None:
    """A `graph` node becomes a start, which waits and is routed to, and an end, which gives the result."""
    end = builder.nodes[name]
    start = builder.add(f"{name}:start", "start", end["depend_on"])
    start["after"] = end["after"]
    start["wakers"] = end["wakers"]
    start["sleeps"] = end["sleeps"]
    if "joins" in end:
        start["joins"] = end.pop("joins")
    if "within" in end:
        start["within"] = end["within"]
    end.update({"depend_on": [start["id"]], "after": [], "wakers": [], "sleeps": False})


def _rename(node: PlanNode, prefix: str, opened: Collection[str]) -> None:
    """Give ids their prefix, and send whatever enters a `graph` node to its start."""

    def entrance(name: str) -> str:
        return f"{name}:start" if name in opened else name

    for route in node["routes"]:
        route["to"] = prefix + entrance(route["to"])
    if "heads" in node:
        node["heads"] = [entrance(head) for head in node["heads"]]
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
    return _load(files, path)


def check_plan(loaded: Loaded, files: Files) -> Iterator[Problem]:
    """What keeps a graph without other errors from being run."""
    if errors_in(loaded.findings) or not loaded.graph["nodes"]:
        return
    try:
        builder = lower_file(loaded)
        for name, results in builder.doubtful_results.items():
            message = f"{some(results)} may or may not approve the work, and so counts as a rejection"
            hint = "list the results that approve under `approves`"
            yield Problem("route-result", ("nodes", name, "results"), message, hint, "warning")
        for topology in builder.topologies_without_roles:
            message = f"the roles of {topology} are not found, so the nodes only follow depend_on"
            hint = f"name them in topology_config; `gk graph inspect {topology}` lists them"
            yield Problem("topology-roles", ("topology",), message, hint, "warning")
        if any("graph" in node for node in loaded.graph["nodes"].values()):
            plan_of(files, loaded)
    except GkError as error:
        if "node" not in error.details:
            yield Problem("plan", ("topology",), error.message, error.hint)
            return
        inner = [
            f"{each['file']}:{each['line']}: {each['message']}" for each in error.details.get("findings", ())
        ]
        hint = inner[0] if inner else error.hint
        if error.code == "GRAPH_FILE_NOT_FOUND":
            hint = "give the path from the project root"
        yield Problem("subgraph-file", ("nodes", error.details["node"], "graph"), error.message, hint)
