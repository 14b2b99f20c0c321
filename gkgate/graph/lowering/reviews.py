"""Which nodes review, which of their results reject, and what evidence each node is shown."""

import re
from collections.abc import Callable

from gkgate.base.errors import did_you_mean
from gkgate.graph.lowering.nodes import PlanBuilder, section, unplannable, waves
from gkgate.graph.model import results_of
from gkgate.graph.plan import APPROVAL, APPROVING, COMPLETED, DEFAULT, FAILED, REJECTING, PlanNode, may_write

_OFFERED = {
    "approved": "nothing must be mended before this work merges",
    "rejected": "something must be; say what, and how to see it",
}
_REVIEW_KEY = re.compile(r"(.*[-_])?review", re.IGNORECASE)
_MOST_POINTERS = 50


def mark_reviews(builder: PlanBuilder, node: PlanNode) -> None:
    """Call it once the routes are in order."""
    written = builder.graph["nodes"].get(node["id"])
    if not written or "task" not in node or node.get("labels"):
        return
    criteria = [builder.criteria[key].data for key in node["evidence"] if key in builder.criteria]
    has_review_key = any(each["kind"] == "review" and "command" not in each for each in criteria)
    results = [each for each in results_of(written) if each not in (APPROVAL, FAILED)]
    if "approves" in written:
        rejections = _all_but(node, results, written["approves"])
    else:
        rejections = _likely_rejections(builder, node, results)
    if rejections:
        node["rejections"] = rejections
    says_so = "approves" in written or any(REJECTING.fullmatch(each) for each in rejections)
    only_judges = bool(rejections) and not may_write(node)
    if node["task"]["kind"] == "agent" and (has_review_key or says_so or only_judges):
        node["reviews"] = True
        if rejections:
            node["task"]["gives_verdict"] = True


def _all_but(node: PlanNode, results: list[str], approves: list[str]) -> list[str]:
    for each in approves:
        if each not in results:
            message = f"'{node['id']}' approves with '{each}', which is not one of its results"
            raise unplannable(message, did_you_mean(each, results, "add it to `results`"))
    return [each for each in results if each not in approves]


def _likely_rejections(builder: PlanBuilder, node: PlanNode, results: list[str]) -> list[str]:
    """Where evidence depends on it, a result that may mean either is taken as a rejection."""
    routes = {route["result"]: route for route in node["routes"] if route["result"] != FAILED}
    rejections = [
        each
        for each in dict.fromkeys([*results, *routes])
        if REJECTING.fullmatch(each) or (each in routes and routes[each]["back"] and each != DEFAULT)
    ]
    rejections = [each for each in rejections if each != COMPLETED]
    others = [each for each in results if each not in rejections]
    has_choice = len(others) > 1 and DEFAULT not in routes
    if not has_choice or node["kind"] != "once" or not _attached_keys(builder, node):
        return rejections
    doubtful = [each for each in others if each not in routes and not APPROVING.fullmatch(each)]
    if doubtful:
        builder.doubtful_results[node["id"]] = doubtful
    return rejections + doubtful


def _attached_keys(builder: PlanBuilder, node: PlanNode) -> list[str]:
    """Those whose evidence is a file. A command's run leaves none that an agent could read."""
    if "task" in node and node["task"]["kind"] == "command":
        return []
    criteria = builder.criteria
    return [key for key in node["evidence"] if key not in criteria or "command" not in criteria[key].data]


def point_to_evidence(builder: PlanBuilder) -> None:
    """Tell each agent where the evidence of all the steps before it is, such as the design and the plan."""
    nodes = builder.nodes
    known: dict[str, dict[str, str]] = {}  # by node: the keys before it, each with the node that made it
    for name in waves(nodes):
        node = nodes[name]
        keys: dict[str, str] = {}
        for earlier in node["depend_on"]:
            keys |= {key: maker for key, maker in known[earlier].items() if not nodes[maker]["sleeps"]}
            keys |= dict.fromkeys(_attached_keys(builder, nodes[earlier]), earlier)
        known[name] = dict(list(keys.items())[-_MOST_POINTERS:])
    # A node that only routes lead to is shown what all of their sources had.
    routed: dict[str, dict[str, str]] = {}
    for name, node in nodes.items():
        for target in (route["to"] for route in node["routes"] if not nodes[route["to"]]["depend_on"]):
            had = routed.get(target, known[name])
            routed[target] = {key: maker for key, maker in had.items() if key in known[name]}
    for name, node in nodes.items():
        sees_only_its_item = node["kind"] == "bracket" or node.get("unsplit") == "item"
        if "task" in node and node["task"]["kind"] == "agent" and not sees_only_its_item:
            folder = node["evidence_dir"]
            keys = known[name]
            if node["sleeps"]:
                keys = routed.get(name, keys)
            lines = [
                f"- {key}, from {maker}: {folder}/{key}.md, or else the newest record in {folder}/{key}/"
                for key, maker in keys.items()
            ]
            node["task"]["prompt"] += section("Evidence of earlier steps", lines)


def mark_judges(builder: PlanBuilder) -> None:
    """Tell the nodes that judge the work from those that prepare it, by where they stand among the writers.

    A failure to design or plan says nothing about the code, so it must not be recorded as a rejection.
    """
    nodes = builder.nodes
    order = list(waves(nodes))
    after_a_writer = _following(nodes, order, may_write)
    after_work = after_a_writer | _following(nodes, order, _has_reviewing_agent)
    before_a_writer: set[str] = set()
    for name in reversed(order):
        if name in before_a_writer or may_write(nodes[name]):
            before_a_writer.update(nodes[name]["depend_on"])
    for name, node in nodes.items():
        if not node["evidence"] or "task" not in node:
            continue
        if name in before_a_writer and name not in after_a_writer and not node.get("reviews"):
            node["prepares"] = True
        elif _needs_a_way_to_reject(builder, node, name in after_work):
            _offer_verdicts(node)


def _following(
    nodes: dict[str, PlanNode], order: list[str], is_meant: Callable[[PlanNode], bool]
) -> set[str]:
    """The nodes that come after one that `is_meant`, however far."""
    found: set[str] = set()
    for name in order:
        if any(each in found or is_meant(nodes[each]) for each in nodes[name]["depend_on"]):
            found.add(name)
    return found


def _has_reviewing_agent(node: PlanNode) -> bool:
    return "task" in node and "review" in node["task"].get("agent", "")


def _needs_a_way_to_reject(builder: PlanBuilder, node: PlanNode, follows_work: bool) -> bool:
    """Such a node would otherwise approve by succeeding, whatever it found. GraphKit's all do."""
    task = node["task"]
    votes = node.get("unsplit") == "item"
    has_other_part = votes or node.get("labels") or "items" in task or node["kind"] not in ("once", "each")
    keys = _attached_keys(builder, node)
    if "rejections" in node or has_other_part or not keys:
        return False
    if node.get("reviews") or any(map(_REVIEW_KEY.fullmatch, keys)):
        return True
    is_required = any(key in builder.graph["evidence"]["required_keys"] for key in keys)
    return is_required and (_has_reviewing_agent(node) or (follows_work and not may_write(node)))


def _offer_verdicts(node: PlanNode) -> None:
    task = node["task"]
    if set(task["results"]) - {APPROVAL}:
        offered = ["rejected"]
    else:
        offered = list(_OFFERED)
    task["results"] = [*task["results"], *offered]
    task["gives_verdict"] = True
    task["prompt"] += section("Your verdict", [f"- {each}: {_OFFERED[each]}" for each in offered])
