"""Loop groups: a `loop` node after the members decides whether they run again."""

from typing import Any

from gkgate.graph.lowering.draft import Draft, reachable
from gkgate.graph.lowering.nodes import opinion, support
from gkgate.graph.model import LoopGroup
from gkgate.graph.plan import PlanNode, waits_for


def close_group(draft: Draft, name: str, listed: list[str], **fields: Any) -> PlanNode:
    """Add the `loop` node. Whatever followed a member now waits for the last round."""
    followers = draft.followers()
    earlier = {each: waits_for(node) for each, node in draft.nodes.items()}
    inside = reachable(followers, listed) & reachable(earlier, listed)
    for each, node in draft.nodes.items():  # the steps that a topology added to these nodes
        if each not in draft.graph["nodes"] and node["depend_on"] and inside.issuperset(node["depend_on"]):
            inside.add(each)
    members = [each for each in draft.nodes if each in inside]
    heads = [
        each
        for each in members
        if inside.isdisjoint(earlier[each])
        and not (draft.nodes[each]["sleeps"] and _is_routed_to(draft, each, members))
    ]
    for each in members:
        draft.nodes[each].setdefault("within", name)
        for later in followers[each]:
            if later not in inside:
                draft.link(later, [name])
    return draft.add(name, "loop", members, heads=heads or members[:1], **fields)


def _is_routed_to(draft: Draft, name: str, sources: list[str]) -> bool:
    return any(route["to"] == name for source in sources for route in draft.nodes[source]["routes"])


def add_loop_group(draft: Draft, number: int, group: LoopGroup) -> None:
    name = f"loop:{number}"
    listed = [each for each in group["nodes"] if each in draft.nodes]  # a curator has left the graph
    if not listed:
        return
    loop = close_group(draft, name, listed, rounds=group["max_rounds"])
    if "stop_when" in group:
        prompt = (
            f"Decide whether this condition holds now: {group['stop_when']}\n\nCheck it yourself where you "
            "can. Your result is met or not-met; if not, say what the next round must do."
        )
        like = draft.nodes[listed[-1]].get("task")
        loop["task"] = opinion(
            draft, name, "judge", prompt, like, results=["met", "not-met"], needs_result=True
        )
    if keys := group.get("gate_evidence"):
        # Looking before the first round tells its evidence from what was there already.
        members, start = loop["depend_on"], f"{name}:start"
        before = {
            dep: None for each in members for dep in draft.nodes[each]["depend_on"] if dep not in members
        }
        look = support(draft, start, "evidence", keys=keys, need="presence")
        draft.add(start, "start", (), after=list(before), gate=look)
        for each in members:
            draft.nodes[each]["after"].append(start)
        loop["gate"], loop["sources"] = support(draft, name, "evidence", keys=keys, need="pass"), [start]
