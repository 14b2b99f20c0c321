"""Dependencies, cycles, fan-out sources and loop groups."""

from collections.abc import Collection, Iterator
from graphlib import CycleError
from itertools import islice

from gkgate.errors import did_you_mean
from gkgate.graph.findings import KeyPath, Problem
from gkgate.graph.model import Graph, LoopGroup, Node
from gkgate.graph.waves import dependencies, wave_numbers


def unknown_node(rule: str, path: KeyPath, name: str, nodes: Collection[str]) -> Problem:
    likely = islice(nodes, 500)  # comparing with every name would make a huge graph quadratic
    hint = did_you_mean(name, likely, "add that node under `nodes`, or name one that is there")
    return Problem(rule, path, f"there is no node '{name}'", hint)


def check_order(graph: Graph) -> Iterator[Problem]:
    nodes = graph["nodes"]
    for name, node in nodes.items():
        for index, dep in enumerate(node["depend_on"]):
            if dep not in nodes:
                yield unknown_node("unknown-dependency", ("nodes", name, "depend_on", index), dep, nodes)
    edges = dependencies(nodes)
    try:
        waves = wave_numbers(edges)
    except CycleError:
        waves = {}
        yield from _cycles(nodes, edges)
    yield from _fan_out_sources(nodes, edges, waves)
    grouped: set[str] = set()
    for index, group in enumerate(graph["loops"]):
        yield from _loop_group(("loops", index), group, nodes, waves, grouped)


def _cycles(nodes: dict[str, Node], edges: dict[str, list[str]]) -> Iterator[Problem]:
    import networkx

    network: networkx.DiGraph[str] = networkx.DiGraph(edges)
    place = {name: index for index, name in enumerate(nodes)}
    for tangle in networkx.strongly_connected_components(network):
        first = min(tangle, key=place.__getitem__)
        if dep := next((dep for dep in edges[first] if dep in tangle), None):
            cycle = [first, *networkx.shortest_path(network, dep, first)]
            shown = cycle if len(cycle) <= 40 else [*cycle[:20], "...", *cycle[-20:]]
            yield Problem(
                "cycle",
                ("nodes", first, "depend_on", nodes[first]["depend_on"].index(dep)),
                f"dependency cycle: {' -> '.join(shown)}",
                "remove one of these dependencies; to repeat steps, put them in `loops`",
            )


def _fan_out_sources(
    nodes: dict[str, Node], edges: dict[str, list[str]], waves: dict[str, int]
) -> Iterator[Problem]:
    sources = {name: node["fan_out"].get("briefs_from") for name, node in nodes.items() if "fan_out" in node}
    # One bit per source carries reachability through the graph in a single pass.
    bits = {source: 1 << index for index, source in enumerate(set(sources.values()))}
    upstream = dict.fromkeys(waves, 0)
    for name in waves if sources else ():
        for dep in edges[name]:
            upstream[name] |= upstream[dep] | bits.get(dep, 0)
    for name, source in sources.items():
        path = ("nodes", name, "fan_out", "briefs_from")
        if source and source not in nodes:
            yield unknown_node("fan-out-source", path, source, nodes)
        elif source and waves and not upstream[name] & bits[source]:
            message = f"'{name}' takes briefs from '{source}' but does not depend on it"
            yield Problem("fan-out-source", path, message, f"add '{source}' to its depend_on")


def _loop_group(
    path: KeyPath, group: LoopGroup, nodes: dict[str, Node], waves: dict[str, int], grouped: set[str]
) -> Iterator[Problem]:
    if "stop_when" not in group and "gate_evidence" not in group:
        message = "this loop group has no stop condition"
        yield Problem("loop_stop_condition", path, message, "add stop_when, gate_evidence or both")
    members: dict[str, int] = {}
    for index, name in enumerate(group.get("nodes", ())):
        if name not in nodes:
            yield unknown_node("loop_node_exists", (*path, "nodes", index), name, nodes)
        elif name in grouped:
            message = f"'{name}' is already in a loop group"
            yield Problem(
                "loop_no_overlap", (*path, "nodes", index), message, "list a node in one group, once"
            )
        if name in nodes:
            members[name] = index
            grouped.add(name)

    produced = {key for name in members for key in nodes[name]["evidence"]}
    for index, key in enumerate(group.get("gate_evidence", ()) if members else ()):
        if key not in produced:
            hint = did_you_mean(key, produced, "add it to the `evidence` of a node in the group")
            message = f"no node in this loop group produces '{key}'"
            yield Problem("loop_gate_evidence_declared", (*path, "gate_evidence", index), message, hint)

    first_wave = min((waves[name] for name in members if waves), default=0)
    for name, index in members.items():
        for dep in nodes[name]["depend_on"]:
            if dep not in members and waves.get(dep, -1) >= first_wave:
                message = (
                    f"'{name}' depends on '{dep}', which is outside the group and does not run before it"
                )
                yield Problem(
                    "loop_contiguous", (*path, "nodes", index), message, f"add '{dep}' to the group"
                )
