"""The order that `depend_on` gives."""

from graphlib import TopologicalSorter

from gkgate.graph.model import Node


def dependencies(nodes: dict[str, Node]) -> dict[str, list[str]]:
    return {name: [dep for dep in node["depend_on"] if dep in nodes] for name, node in nodes.items()}


def wave_numbers(edges: dict[str, list[str]]) -> dict[str, int]:
    """Each node's wave, from 0, with dependencies first. Raises `graphlib.CycleError`."""
    waves: dict[str, int] = {}
    for name in TopologicalSorter(edges).static_order():
        waves[name] = max((waves[dep] + 1 for dep in edges[name]), default=0)
    return waves
