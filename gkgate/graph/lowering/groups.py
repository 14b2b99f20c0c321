"""Loop groups: a `loop` node after the members decides whether they run again."""

from typing import Any

from gkgate.graph.lowering.draft import Edges, PlanBuilder
from gkgate.graph.lowering.nodes import opinion, support
from gkgate.graph.model import LoopGroup
from gkgate.graph.plan import PlanNode


def close_group(
    draft: PlanBuilder, followers: Edges, name: str, listed: list[str], **fields: Any
) -> PlanNode:
    """Add the `loop` node, and keep `followers` true. Whatever followed a member waits for the last round."""
    members, inside = list(listed), set(listed)
    for member in members:  # grows by the steps that a topology added to the members
        for later in followers[member]:
            is_helper = later not in draft.graph["nodes"] and later not in inside
            if is_helper and inside.issuperset(draft.nodes[later]["depend_on"]):
                members.append(later)
                inside.add(later)
    routed_to = {route["to"] for each in members for route in draft.nodes[each]["routes"]}
    firsts = [each for each in members if inside.isdisjoint(draft.nodes[each]["depend_on"])]
    heads = [each for each in firsts if not (draft.nodes[each]["sleeps"] and each in routed_to)]
    loop = draft.add(name, "loop", members, heads=heads or firsts[:1], **fields)
    followers[name] = list(
        {later: None for each in members for later in followers[each] if later not in inside}
    )
    for later in followers[name]:
        draft.link(later, [name])
    for each in members:
        draft.nodes[each].setdefault("within", name)
        followers[each].append(name)
    return loop


def add_loop_groups(draft: PlanBuilder) -> None:
    followers = draft.followers()
    for number, group in enumerate(draft.graph["loops"], 1):
        if listed := [each for each in group["nodes"] if each in draft.nodes]:  # a curator has left the graph
            loop = close_group(draft, followers, f"loop:{number}", listed, rounds=group["max_rounds"])
            _add_ladder(draft, loop, group, draft.nodes[listed[-1]])


def _add_ladder(draft: PlanBuilder, loop: PlanNode, group: LoopGroup, last: PlanNode) -> None:
    name = loop["id"]
    if "stop_when" in group:
        prompt = (
            f"Decide whether this condition holds now: {group['stop_when']}\n\nCheck it yourself where you "
            "can. Your result is met or not-met; if not, say what the next round must do."
        )
        answers = {"results": ["met", "not-met"], "needs_result": True}
        loop["task"] = opinion(draft, name, "judge", prompt, last.get("task"), **answers)
    if keys := list(dict.fromkeys(group.get("gate_evidence", ()))):
        # Looking before the first round tells its evidence from what was there already.
        members, start = loop["depend_on"], f"{name}:start"
        before = {dep for each in members for dep in draft.nodes[each]["depend_on"]}.difference(members)
        look = support(draft, start, "evidence", keys=keys, need="presence")
        draft.add(start, "start", (), after=sorted(before), gate=look)
        for each in members:
            draft.nodes[each]["after"].append(start)
        loop["gate"], loop["sources"] = support(draft, name, "evidence", keys=keys, need="pass"), [start]
