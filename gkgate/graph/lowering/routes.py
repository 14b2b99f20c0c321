"""Which nodes sleep until they are routed to, and which routes lead back."""

from gkgate.graph.lowering.draft import Edges, PlanBuilder, reachable, waves
from gkgate.graph.model import results_of
from gkgate.graph.plan import COMPLETED, DEFAULT, FAILED, Route


def find_sleepers(draft: PlanBuilder) -> None:
    """A node sleeps if a node that it depends on routes to it, or if only routes lead to it.

    Where routes form a ring that nothing leads into, the node that others depend on starts it, or else
    the first in the file.
    """
    nodes, followers = draft.nodes, draft.followers()
    own = [
        (name, route["to"])
        for name in nodes
        for route in nodes[name]["routes"]
        if _is_own(draft, name, route)
    ]
    for name, target in own:
        nodes[target]["sleeps"] |= name in nodes[target]["depend_on"]
    targets = {route["to"] for node in nodes.values() for route in node["routes"]}
    # A top-level route back to the very beginning must not put the beginning to sleep.
    if (first := next(iter(nodes), None)) and followers[first] and all(target != first for _, target in own):
        targets.discard(first)

    _find_joins(draft, followers, own)

    # Where some nodes declare a top-level route's result, the others cannot be counted on to give it.
    declared = {name: results_of(node) for name, node in draft.graph["nodes"].items()}
    reserved = {result for results in declared.values() for result in results} - {COMPLETED, FAILED}

    def may_take(name: str, route: Route) -> bool:
        is_expected = route["result"] not in reserved or route["result"] in declared.get(name, ())
        return not unmet[route["to"]] and (is_expected or _is_own(draft, name, route))

    can_run: set[str] = set()
    unmet = {name: len(node["depend_on"]) for name, node in nodes.items()}

    def start(pending: list[str]) -> None:
        while pending:
            if (name := pending.pop()) not in can_run:
                can_run.add(name)
                pending += (route["to"] for route in nodes[name]["routes"] if may_take(name, route))
                for later in followers[name]:
                    unmet[later] -= 1
                    pending += [] if unmet[later] else [later]

    start([name for name in draft.roots() if name not in targets])
    for name in sorted(
        (name for name in draft.roots() if name in targets), key=lambda name: not followers[name]
    ):
        nodes[name]["sleeps"] = name in can_run
        start([name])


def _find_joins(draft: PlanBuilder, followers: Edges, own: list[tuple[str, str]]) -> None:
    """A sleeper may also be where the other branches of its fork come together again."""
    nodes = draft.nodes
    for fork, name in own:
        others = [dep for dep in nodes[name]["depend_on"] if dep != fork]
        if others and fork in nodes[name]["depend_on"]:
            targets = {route["to"] for route in nodes[fork]["routes"]} - {name}
            branches = reachable(followers, (each for each in targets if fork in nodes[each]["depend_on"]))
            leads_here = {dep for dep in others if any(each["to"] == name for each in nodes[dep]["routes"])}
            if joins := [dep for dep in others if dep in branches and dep not in leads_here]:
                nodes[name]["joins"] = joins


def _is_own(draft: PlanBuilder, name: str, route: Route) -> bool:
    """As opposed to one of the top-level routes."""
    is_written = route["result"] in draft.graph["nodes"][name].get("routes", ())
    return is_written or draft.graph.get("routes", {}).get(route["result"]) != route["to"]


def order_routes(draft: PlanBuilder) -> None:
    """Let each sleeper wait for those that may yet wake it, and mark the routes that lead back."""
    nodes, followers = draft.nodes, draft.followers()
    sources: dict[str, dict[str, None]] = {}
    for name, node in nodes.items():
        for route in node["routes"]:
            sources.setdefault(route["to"], {})[name] = None
    if not sources:
        return
    for target in (name for name in _as_met(draft, followers) if name in sources and nodes[name]["sleeps"]):
        known = reachable(followers, [target]).union(nodes[target]["depend_on"])
        nodes[target]["wakers"] = [source for source in sources[target] if source not in known]
        for source in nodes[target]["wakers"]:
            followers[source].append(target)

    # One bit per routing node carries reachability through the graph in a single pass.
    bits = {name: 1 << place for place, name in enumerate(name for name in nodes if nodes[name]["routes"])}
    reopened: dict[str, int] = {}
    for name in reversed(waves(nodes)):
        reopened[name] = bits.get(name, 0)
        for later in followers[name]:
            reopened[name] |= reopened[later]
    for name in bits:
        for route in nodes[name]["routes"]:
            then = [
                each["to"] for each in nodes[route["to"]]["routes"] if each["result"] in (COMPLETED, DEFAULT)
            ]
            route["back"] = any(reopened[each] & bits[name] for each in (route["to"], *then))


def _as_met(draft: PlanBuilder, followers: Edges) -> list[str]:
    """In the order that a run meets them, so that of two nodes routing to each other the later leads back."""
    met = [name for name in draft.roots() if not draft.nodes[name]["sleeps"]]
    seen = set(met)
    for name in met:
        leads_to = (*followers[name], *(route["to"] for route in draft.nodes[name]["routes"]))
        met += (new := [later for later in dict.fromkeys(leads_to) if later not in seen])
        seen.update(new)
    return met
