"""`topology_config` and its subgraphs."""

from collections.abc import Iterator
from typing import Any

from gkgate.errors import closest
from gkgate.graph.checks.order import unknown_node
from gkgate.graph.findings import KeyPath, Problem
from gkgate.graph.model import Graph
from gkgate.graph.schema import load_schema

MAX_SUBGRAPH_DEPTH = 3

NODE_SETTINGS = {
    "diamond": ("scouter", "worker_batch"),
    "classify-and-act": ("classifier", "fallback"),
    "adversarial-verification": ("producer", "refuters"),
    "loop-until-done": ("scouter", "worker_batch"),
    "generate-and-filter": ("generators", "scorer"),
    "tournament": ("candidates", "judge"),
}


def check_topology(graph: Graph) -> Iterator[Problem]:
    yield from _check_config(graph, graph["topology"], graph["topology_config"], ("topology_config",))


def _check_config(graph: Graph, topology: str, config: dict[str, Any], path: KeyPath) -> Iterator[Problem]:
    if len(path) - 1 > MAX_SUBGRAPH_DEPTH:
        message = f"subgraphs nest more than {MAX_SUBGRAPH_DEPTH} deep"
        yield Problem("subgraph-depth", path, message, "move a level into its own graph file")
        return
    for where, name in _named_nodes(topology, config, path):
        if graph["nodes"] and name not in graph["nodes"]:
            yield unknown_node("topology-node", where, name, graph["nodes"])
    if topology == "memory-augmented":
        yield from _check_memory(graph, config, path)

    known = load_schema("graph").rules["$defs"]["topology_config"]["properties"]
    for key, value in config.items():
        if key.startswith("x-"):
            continue
        if is_subgraph(key, value):
            yield from _check_config(graph, value["template"], value, (*path, key))
        elif key not in known and (match := closest(key, known, 0.8)):
            hint = f"did you mean '{match}'?"
            yield Problem("unknown-field", (*path, key), f"unknown field '{key}'", hint, on_key=True)
        elif key not in known:  # GraphKit's own files keep notes here
            hint = "remove it, or start its name with x-"
            yield Problem(
                "topology-setting", (*path, key), f"no topology reads '{key}'", hint, "warning", True
            )


def is_subgraph(key: str, value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("template"), str) and not key.startswith("x-")


def _named_nodes(topology: str, config: dict[str, Any], path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    for key in NODE_SETTINGS.get(topology, ()):
        value = config.get(key, [])
        if isinstance(value, str):
            yield (*path, key), value
        elif isinstance(value, list):
            yield from (((*path, key, index), str(name)) for index, name in enumerate(value))
    for index, route in enumerate(config.get("routes", ()) if topology == "classify-and-act" else ()):
        if "handler" in route:
            yield (*path, "routes", index, "handler"), route["handler"]


def _check_memory(graph: Graph, config: dict[str, Any], path: KeyPath) -> Iterator[Problem]:
    if "template" not in config.get("inner", {}):
        message = "a memory-augmented graph must name the topology that it wraps"
        hint = "add inner: {template: diamond} to topology_config"
        yield Problem("memory-inner", (*path, "inner", "template"), message, hint)
    memory = memory_settings(config)
    if memory["curator_node"] not in graph["nodes"]:
        where = (*path, "memory", "curator_node")
        yield unknown_node("memory-curator-node", where, memory["curator_node"], graph["nodes"])
    if memory["cadence"] == "every" and "every" not in memory:
        message = "cadence `every` needs a number"
        yield Problem("memory-cadence", (*path, "memory", "every"), message, "add every: 3, for example")


def memory_settings(config: dict[str, Any]) -> dict[str, Any]:
    """`topology_config.memory`, with defaults also where the graph has no such block."""
    schema = load_schema("graph")
    settings = dict(config.get("memory", {}))
    schema.fill_defaults(settings, schema.rules["$defs"]["topology_config"]["properties"]["memory"])
    return settings
