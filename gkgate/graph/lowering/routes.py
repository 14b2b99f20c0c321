"""Which nodes sleep until they are routed to, and which routes lead back."""

from gkgate.graph.lowering.draft import Draft, reachable
from gkgate.graph.plan import COMPLETED, DEFAULT


def find_sleepers(draft: Draft) -> None:
    """A node sleeps if a node that it depends on routes to it, or if only routes lead to it.

    Where routes form a ring that nothing leads into, the node that others depend on starts it, or else
    the first in the file.
    """
    nodes, followers = draft.nodes, draft.followers()
    written = {name: [*node.get("routes", {}).values()] for name, node in draft.graph["nodes"].items()}
    first = next(iter(nodes), None)
    targets = {route["to"] for node in nodes.values() for route in node["routes"]}
    # A top-level route back to the very beginning must not put the beginning to sleep.
    if first and followers[first] and not any(first in each for each in written.values()):
        targets.discard(first)
    for name, node in nodes.items():
        for route in node["routes"]:
            is_own = (
                route["to"] in written.get(name, ())
                or draft.graph.get("routes", {}).get(route["result"]) != route["to"]
            )
            if is_own and name in nodes[route["to"]]["depend_on"]:
                nodes[route["to"]]["sleeps"] = True

    roots = [name for name in draft.roots() if name in targets]
    can_run: set[str] = set()
    unmet = {name: len(node["depend_on"]) for name, node in nodes.items()}

    def start(pending: list[str]) -> None:
        while pending:
            if (name := pending.pop()) not in can_run:
                can_run.add(name)
                pending += (route["to"] for route in nodes[name]["routes"] if not unmet[route["to"]])
                for later in followers[name]:
                    unmet[later] -= name in nodes[later]["depend_on"]
                    pending += [] if unmet[later] else [later]

    start([name for name in draft.roots() if name not in targets])
    for name in sorted(roots, key=lambda name: not followers[name]):
        nodes[name]["sleeps"] = name in can_run
        start([name])


def order_routes(draft: Draft) -> None:
    """Mark the routes that lead back, and let each sleeper wait for those that may yet wake it."""
    nodes, followers = draft.nodes, draft.followers()
    sources: dict[str, list[str]] = {}
    for name, node in nodes.items():
        for route in node["routes"]:
            sources.setdefault(route["to"], []).append(name)

    # In the order that a run meets them, so that of two nodes routing to each other the later leads back.
    met = [name for name in draft.roots() if not nodes[name]["sleeps"]]
    seen = set(met)
    for name in met:
        leads_to = (*followers[name], *(route["to"] for route in nodes[name]["routes"]))
        met += (new := [later for later in dict.fromkeys(leads_to) if later not in seen])
        seen.update(new)
    for target in (name for name in met if name in sources and nodes[name]["sleeps"]):
        later = reachable(followers, [target])
        for source in dict.fromkeys(sources[target]):
            if source not in later and source not in nodes[target]["depend_on"]:
                nodes[target]["wakers"].append(source)
                followers[source].append(target)

    for target, names in sources.items():
        returns = [
            route["to"] for route in nodes[target]["routes"] if route["result"] in (COMPLETED, DEFAULT)
        ]
        again = reachable(followers, [target, *returns])
        for name in names:
            for route in nodes[name]["routes"]:
                route["back"] = route["back"] or (route["to"] == target and name in again)
