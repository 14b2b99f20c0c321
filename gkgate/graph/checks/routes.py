"""Results and routes."""

from collections.abc import Collection, Iterator

from gkgate.errors import closest, did_you_mean
from gkgate.graph.checks.order import unknown_node
from gkgate.graph.findings import KeyPath, Problem
from gkgate.graph.model import Graph, results_of
from gkgate.graph.plan import APPROVAL, COMPLETED, DEFAULT, FAILED


def check_routes(graph: Graph) -> Iterator[Problem]:
    yield from _routes(graph, ("routes",), graph.get("routes", {}), ())
    for name, node in graph["nodes"].items():
        if "results" in node or "routes" in node:
            declared = results_of(node)
            yield from _routes(graph, ("nodes", name, "routes"), node.get("routes", {}), declared)
            if DEFAULT in declared:
                hint = "remove it: `default` is the route for every other result"
                yield Problem("route-result", ("nodes", name, "results"), "no result can be 'default'", hint)


def _routes(
    graph: Graph, path: KeyPath, routes: dict[str, str], declared: Collection[str]
) -> Iterator[Problem]:
    special = (COMPLETED, FAILED, DEFAULT)
    for result, target in routes.items():
        where = (*path, result)
        if target not in graph["nodes"]:
            yield unknown_node("route-target", where, target, graph["nodes"])
        if result == APPROVAL:
            hint = "remove the route: the run pauses, and the same node goes on with the answer"
            yield Problem("route-result", where, f"{APPROVAL} cannot be routed", hint, on_key=True)
        elif result in declared or result in special:
            continue
        elif declared:
            hint = did_you_mean(result, [*declared, *special], "add it to `results`")
            yield Problem(
                "route-result", where, f"'{result}' is not one of the node's results", hint, on_key=True
            )
        elif match := closest(result, (FAILED, DEFAULT), 0.75):
            message = f"'{result}' is taken only if the node gives that very result"
            yield Problem("route-result", where, message, f"did you mean '{match}'?", "warning", on_key=True)
