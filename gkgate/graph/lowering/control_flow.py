"""Routes and loop groups: which nodes sleep until they are routed to, and which run again."""

from gkgate.graph.lowering.nodes import Edges, PlanBuilder, opinion, support, waves
from gkgate.graph.model import LoopGroup, results_of
from gkgate.graph.plan import COMPLETED, DEFAULT, FAILED, PlanNode, Route, reachable


def find_sleepers(builder: PlanBuilder) -> None:
    """A node sleeps if a node that it depends on routes to it, or if only routes lead to it.

    Where routes form a ring that nothing leads into, the node that others depend on starts it, or else
    the first in the file.
    """
    nodes = builder.nodes
    followers = builder.followers()
    own = [
        (name, route["to"])
        for name in nodes
        for route in nodes[name]["routes"]
        if _is_own(builder, name, route)
    ]
    for name, target in own:
        nodes[target]["sleeps"] |= name in nodes[target]["depend_on"]
    targets = {route["to"] for node in nodes.values() for route in node["routes"]}
    # A top-level route back to the very beginning must not put the beginning to sleep.
    first = next(iter(nodes), None)
    if first and followers[first] and all(target != first for _, target in own):
        targets.discard(first)

    _find_joins(builder, followers, own)

    _put_roots_to_sleep(builder, followers, targets)


def _put_roots_to_sleep(builder: PlanBuilder, followers: Edges, targets: set[str]) -> None:
    """A node without dependencies sleeps if a run that starts elsewhere can be routed to it."""
    nodes = builder.nodes
    # Where some nodes declare a top-level route's result, the others cannot be counted on to give it.
    declared = {name: results_of(node) for name, node in builder.graph["nodes"].items()}
    reserved = {result for results in declared.values() for result in results} - {COMPLETED, FAILED}
    can_run: set[str] = set()
    unmet = {name: len(node["depend_on"]) for name, node in nodes.items()}

    def may_take(name: str, route: Route) -> bool:
        is_expected = route["result"] not in reserved or route["result"] in declared.get(name, ())
        return not unmet[route["to"]] and (is_expected or _is_own(builder, name, route))

    def start(pending: list[str]) -> None:
        while pending:
            name = pending.pop()
            if name in can_run:
                continue
            can_run.add(name)
            pending += (route["to"] for route in nodes[name]["routes"] if may_take(name, route))
            for later in followers[name]:
                unmet[later] -= 1
                if not unmet[later]:
                    pending.append(later)

    start([name for name in builder.roots() if name not in targets])
    routed_roots = [name for name in builder.roots() if name in targets]
    for name in sorted(routed_roots, key=lambda name: not followers[name]):
        nodes[name]["sleeps"] = name in can_run
        start([name])


def _find_joins(builder: PlanBuilder, followers: Edges, own: list[tuple[str, str]]) -> None:
    """A sleeper may also be where the other branches of its fork come together again."""
    nodes = builder.nodes
    for fork, name in own:
        others = [dep for dep in nodes[name]["depend_on"] if dep != fork]
        if others and fork in nodes[name]["depend_on"]:
            targets = {route["to"] for route in nodes[fork]["routes"]} - {name}
            branches = reachable(followers, (each for each in targets if fork in nodes[each]["depend_on"]))
            leads_here = {dep for dep in others if any(each["to"] == name for each in nodes[dep]["routes"])}
            joins = [dep for dep in others if dep in branches and dep not in leads_here]
            if joins:
                nodes[name]["joins"] = joins


def _is_own(builder: PlanBuilder, name: str, route: Route) -> bool:
    """As opposed to one of the top-level routes."""
    is_written = route["result"] in builder.graph["nodes"][name].get("routes", ())
    return is_written or builder.graph.get("routes", {}).get(route["result"]) != route["to"]


def order_routes(builder: PlanBuilder) -> None:
    """Let each sleeper wait for those that may yet wake it, and mark the routes that lead back."""
    nodes = builder.nodes
    followers = builder.followers()
    sources: dict[str, dict[str, None]] = {}
    for name, node in nodes.items():
        for route in node["routes"]:
            sources.setdefault(route["to"], {})[name] = None
    if not sources:
        return
    for target in (name for name in _as_met(builder, followers) if name in sources and nodes[name]["sleeps"]):
        known = set(nodes[target]["depend_on"])
        if not known.issuperset(sources[target]):
            known |= reachable(followers, [target])
        nodes[target]["wakers"] = [source for source in sources[target] if source not in known]
        for source in nodes[target]["wakers"]:
            followers[source].append(target)

    _mark_routes_back(builder.nodes, followers)


def _mark_routes_back(nodes: dict[str, PlanNode], followers: Edges) -> None:
    # Each routing node has one bit, and `reopened` holds the bits of all that run again after a node.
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


def _as_met(builder: PlanBuilder, followers: Edges) -> list[str]:
    """In the order that a run meets them, so that of two nodes routing to each other the later leads back."""
    met = [name for name in builder.roots() if not builder.nodes[name]["sleeps"]]
    seen = set(met)
    for name in met:
        leads_to = (*followers[name], *(route["to"] for route in builder.nodes[name]["routes"]))
        new = [later for later in dict.fromkeys(leads_to) if later not in seen]
        met += new
        seen.update(new)
    return met


def close_group(
    builder: PlanBuilder, followers: Edges, name: str, listed: list[str], rounds: int
) -> PlanNode:
    """Add the `loop` node, and keep `followers` true. Whatever followed a member waits for the last round."""
    members = list(listed)
    inside = set(listed)
    for member in members:  # grows by the steps that a topology added to the members
        for later in followers[member]:
            is_helper = later not in builder.graph["nodes"] and later not in inside
            if is_helper and inside.issuperset(builder.nodes[later]["depend_on"]):
                members.append(later)
                inside.add(later)
    routed_to = {route["to"] for each in members for route in builder.nodes[each]["routes"]}
    firsts = [each for each in members if inside.isdisjoint(builder.nodes[each]["depend_on"])]
    heads = [each for each in firsts if not (builder.nodes[each]["sleeps"] and each in routed_to)]
    loop = builder.add(name, "loop", members, heads=heads or firsts[:1])
    loop["rounds"] = rounds
    followers[name] = list(
        {later: None for each in members for later in followers[each] if later not in inside}
    )
    for later in followers[name]:
        builder.link(later, [name])
    for each in members:
        builder.nodes[each].setdefault("within", name)
        followers[each].append(name)
    return loop


def add_loop_groups(builder: PlanBuilder) -> None:
    followers = builder.followers()
    for number, group in enumerate(builder.graph["loops"], 1):
        listed = [each for each in group["nodes"] if each in builder.nodes]  # a curator is not among them
        if listed:
            loop = close_group(builder, followers, f"loop:{number}", listed, rounds=group["max_rounds"])
            _add_stop_conditions(builder, loop, group, builder.nodes[listed[-1]])


def _add_stop_conditions(builder: PlanBuilder, loop: PlanNode, group: LoopGroup, last: PlanNode) -> None:
    name = loop["id"]
    if "stop_when" in group:
        prompt = (
            f"Decide whether this condition holds now: {group['stop_when']}\n\nCheck it yourself where you "
            "can. Your result is met or not-met; if not, say what the next round must do."
        )
        loop["task"] = opinion(
            builder, name, "judge", prompt, last.get("task"), results=["met", "not-met"], needs_result=True
        )
    keys = list(dict.fromkeys(group.get("gate_evidence", ())))
    if keys:
        # Looking before the first round tells its evidence from what was there already.
        members = loop["depend_on"]
        start = f"{name}:start"
        before = {dep for each in members for dep in builder.nodes[each]["depend_on"]}.difference(members)
        look = support(builder, start, "evidence", keys=keys, need="presence")
        builder.add(start, "start", (), gate=look)["after"] = sorted(before)
        for each in members:
            builder.nodes[each]["after"].append(start)
        loop["gate"] = support(builder, name, "evidence", keys=keys, need="pass")
        loop["sources"] = [start]
