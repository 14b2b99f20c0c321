"""`gk graph waves`: the order of a graph's own nodes, in GraphKit's shape."""

from typing import Any

from gkgate.graph.checks import memory_settings
from gkgate.graph.load import Loaded
from gkgate.graph.lowering.build import lower_file
from gkgate.graph.lowering.nodes import waves
from gkgate.graph.model import Graph, constraints_of, results_of
from gkgate.graph.plan import PlanNode, waits_for


def outline(loaded: Loaded) -> dict[str, Any]:
    graph = loaded.graph
    planned = lower_file(loaded).nodes
    memory = None
    if graph["topology"] == "memory-augmented":
        memory = memory_settings(graph["topology_config"])
    own = [
        name for name in graph["nodes"] if name in planned and not (memory and name == memory["curator_node"])
    ]
    steps, is_own = dict.fromkeys(planned, 0), set(own)  # how many of its own nodes lead up to each
    for name in waves(planned):
        steps[name] = max((steps[each] for each in waits_for(planned[name])), default=0) + (name in is_own)
    levels: list[list[dict[str, Any]]] = [[] for _ in range(max(steps.values(), default=0))]
    for name in own:
        levels[steps[name] - 1].append(_node(graph, name, planned[name]))

    listed: list[dict[str, Any]] = []
    uncurated = 0
    for nodes in levels:
        listed.append({"wave": len(listed), "parallel": len(nodes) > 1, "nodes": nodes})
        uncurated += len(nodes)
        every = memory["every"] if memory and memory["cadence"] == "every" else 1
        if memory and uncurated >= every:
            uncurated %= every
            curator = _node(graph, memory["curator_node"], None)
            curator["skills"] = list(dict.fromkeys([*curator["skills"], "gk-recall"]))
            listed.append({"wave": len(listed), "parallel": False, "curator": True, "nodes": [curator]})
    return {
        "graph": graph["metadata"]["name"],
        "topology": graph["topology"],
        "total_waves": len(listed),
        "total_nodes": len(graph["nodes"]),
        "waves": listed,
        "loops": graph["loops"],
        "limits": graph["limits"],
        "evidence_required": graph["evidence"]["required_keys"],
        "on_graph_complete": graph["hooks"]["on_graph_complete"],
    } | ({"memory": {key: value for key, value in memory.items() if key != "project"}} if memory else {})


def _node(graph: Graph, name: str, planned: PlanNode | None) -> dict[str, Any]:
    node = graph["nodes"][name]
    unset = dict.fromkeys(("agent", "model", "role", "loop", "advisor", "fan_out", "eval"))
    return {
        "id": name,
        **unset,
        **node,
        "objective": node.get("objective", "").strip(),
        "constraints": constraints_of(node),
        "hooks": graph["hooks"]["on_node_complete"],
        "results": list(results_of(node)),
        "routes": {route["result"]: route["to"] for route in planned["routes"]} if planned else {},
        "sleeps": bool(planned and planned["sleeps"]),
        "per_item": bool(planned and planned["kind"] == "each"),
    }
