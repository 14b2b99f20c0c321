"""Each topology as a few changes to the plain graph.

A role goes to the node that the config names, else to the one with GraphKit's name for it, else to the
one in that place of the graph. A function returns False if the graph lacks a role; it then runs as written.
"""

import copy
from collections.abc import Callable
from typing import Any

from gkgate.graph.checks import is_subgraph, memory_settings
from gkgate.graph.lowering.draft import PlanBuilder, reachable
from gkgate.graph.lowering.groups import close_group
from gkgate.graph.lowering.nodes import ask_for
from gkgate.graph.plan import DEFAULT, PlanNode, Route

Config = dict[str, Any]


def apply_topology(draft: PlanBuilder, topology: str, config: Config) -> None:
    """Subgraphs come first: they name their nodes, and the topology around them takes the rest."""
    for key, inner in config.items():
        if is_subgraph(key, inner):
            apply_topology(draft, inner["template"], inner)
    if topology in _TOPOLOGIES and not _TOPOLOGIES[topology](draft, config):
        draft.plain.append(topology)


def _role(draft: PlanBuilder, config: Config, key: str, usual: str) -> str | None:
    names = (name for name in (config.get(key), usual) if isinstance(name, str))
    return next((name for name in names if name in draft.nodes), None)


def _roles(draft: PlanBuilder, config: Config, key: str, prefix: str) -> list[str]:
    named = config.get(key) or (name for name in draft.nodes if name.startswith(prefix))
    return [name for name in dict.fromkeys(named) if name in draft.nodes]


def _fork(draft: PlanBuilder) -> str | None:
    """The first node with several dependents, else the first with any."""
    followers = draft.followers()
    return next((name for least in (2, 1) for name in followers if len(followers[name]) >= least), None)


def _shared(draft: PlanBuilder, names: list[str]) -> str | None:
    """The first node that depends on all of `names`."""
    wanted = set(names)
    return next(
        (name for name, node in draft.nodes.items() if names and wanted <= {*node["depend_on"]}), None
    )


def _join(draft: PlanBuilder) -> list[str]:
    """The dependencies of the first node that has several, else of the first that has any."""
    lists = [node["depend_on"] for node in draft.nodes.values()]
    return next((list(names) for least in (2, 1) for names in lists if len(names) >= least), [])


def _dependency(draft: PlanBuilder, names: list[str]) -> str | None:
    return next((dep for name in names for dep in draft.nodes[name]["depend_on"] if dep not in names), None)


def _is_free_agent(node: PlanNode) -> bool:
    return node["kind"] == "once" and node["task"]["kind"] == "agent"


def want_items(draft: PlanBuilder, name: str, text: str, items: str = "optional") -> None:
    if "task" in draft.nodes[name] and draft.nodes[name]["task"].get("items") != "required":
        ask_for(draft.nodes[name], "Items", text, items=items)


def _take_from(
    draft: PlanBuilder, name: str, kind: Any, sources: list[str], unsplit: Any = "item"
) -> PlanNode:
    node = draft.nodes[name]
    draft.link(name, sources)
    node["kind"], node["sources"], node["unsplit"] = kind, sources, unsplit
    return node


def _scout_and_worker(draft: PlanBuilder, config: Config) -> tuple[str, str] | None:
    scout, worker = _role(draft, config, "scouter", "scouter"), _role(draft, config, "worker_batch", "worker")
    followers = draft.followers()
    scout = (
        scout or (worker and _dependency(draft, [worker])) or next(filter(followers.get, draft.roots()), None)
    )
    if scout and not worker and len(followers[scout]) == 1:
        worker = followers[scout][0]
    return (scout, worker) if scout and worker and _is_free_agent(draft.nodes[worker]) else None


def _diamond(draft: PlanBuilder, config: Config) -> bool:
    """A diamond drawn with several workers already fans out, so only a lone worker is multiplied."""
    if roles := _scout_and_worker(draft, config):
        scout, worker = roles
        want_items(draft, scout, f"If the work splits up, give items: '{worker}' runs once for each.")
        _take_from(draft, worker, "each", [scout], "once")
        last = _role(draft, config, "synthesizer", "synthesizer")
        if last and last not in roles:
            draft.link(last, [worker])
    return True


def _classify(draft: PlanBuilder, config: Config) -> bool:
    pairs = [(route["condition"], route["handler"]) for route in config.get("routes", ())]
    if not all(handler in draft.nodes for _, handler in pairs):
        return False
    name = _role(draft, config, "classifier", "classifier") or _dependency(draft, [to for _, to in pairs])
    name = name or _fork(draft) or next((root for root in draft.roots() if pairs), None)
    if not name:
        return False
    node, fallback = draft.nodes[name], _role(draft, config, "fallback", "fallback")
    if not pairs and not draft.graph["nodes"][name].get("routes"):
        pairs = [(handler, handler) for handler in draft.followers()[name] if handler != fallback]
    labels = [label for label, _ in pairs]
    for label, handler in reversed([*pairs, *([(DEFAULT, fallback)] if fallback else [])]):
        draft.link(handler, [name])
        node["routes"].insert(0, Route(result=label, to=handler, back=False))
    node["labels"] = True
    if labels and "task" in node:
        node["task"]["results"] = list(dict.fromkeys([*labels, *node["task"]["results"]]))
        node["task"]["needs_result"] = False
    if labels and _is_free_agent(node):
        ask_for(node, "Classification", f"Your result is one of {', '.join(labels)}, or other if none fits.")
        node["task"]["results"].append("other")
    return bool(node["routes"])


def _adversarial(draft: PlanBuilder, config: Config) -> bool:
    refuters = _roles(draft, config, "refuters", "refuter")
    producer = _role(draft, config, "producer", "producer") or _dependency(draft, refuters) or _fork(draft)
    followers = draft.followers()
    refuters = refuters or (followers[producer] if producer else [])
    if not producer or not refuters:
        return False
    want_items(draft, producer, "Give each claim as an item that can be checked by itself.")
    for name in refuters:
        text = "Try to refute the item below. Your result is refuted if you can, else survived."
        ask_for(draft.nodes[name], "Vote", text, results=["refuted", "survived"], needs_result=True)
        _take_from(draft, name, "each", [producer])
    threshold = min(config.get("survive_threshold", 2), len(refuters))
    tally = draft.add(f"{producer}:tally", "tally", refuters, sources=refuters, threshold=threshold)
    adjudicator = _role(draft, config, "adjudicator", "adjudicator")
    later = [name for refuter in refuters for name in followers[refuter]]
    for name in [*later, *([adjudicator] if adjudicator else [])]:
        if name != producer and name not in refuters:
            draft.link(name, [tally["id"]])
    return True


def _until_done(draft: PlanBuilder, config: Config) -> bool:
    roles = _scout_and_worker(draft, config)
    if not roles:
        return False
    scout, worker = roles
    want_items(draft, scout, "Give each piece of work that remains as an item, and none once all is done.")
    _take_from(draft, worker, "each", [scout], "nothing")["remembers"] = True
    rounds = draft.graph["limits"].get("max_iterations", 10)
    fields = {"rounds": rounds, "sources": [worker], "threshold": config.get("dry_threshold", 2)}
    followers, earlier = draft.followers(), {name: node["depend_on"] for name, node in draft.nodes.items()}
    between = reachable(followers, [scout]) & reachable(earlier, [worker])
    close_group(
        draft, followers, f"{worker}:loop", [name for name in draft.nodes if name in between], **fields
    )
    return True


def _generate(draft: PlanBuilder, config: Config) -> bool:
    scorer = _role(draft, config, "scorer", "scorer")
    generators = _roles(draft, config, "generators", "generator")
    generators = generators or (list(draft.nodes[scorer]["depend_on"]) if scorer else _join(draft))
    generators = generators or [name for name in draft.roots() if name != scorer]
    scorer = scorer or _shared(draft, generators) or next(iter(generators), None)
    if not scorer or not generators:
        return False
    if scorer in generators:  # it scores in a step of its own, after all have generated
        followers = draft.followers()
        later = {later for name in generators for later in followers[name]} - {*generators}
        task = copy.deepcopy(draft.nodes[scorer].get("task"))
        scorer = draft.add(f"{scorer}:rank", "once", (), **({"task": task} if task else {}))["id"]
        if task:
            task["node"], task["prompt"] = draft.prefix + scorer, f"# {scorer}"
        for name in later:
            draft.link(name, [scorer])
    fields = config.get("dedup_keys", [])
    for name in generators:
        want_items(draft, name, "Give each candidate as an item.")
        if "task" in draft.nodes[name]:
            draft.nodes[name]["task"]["item_fields"] = fields
    rubric = config.get("rubric")
    rubric = f" Score them on: {'; '.join(map(str, rubric)) if isinstance(rubric, list) else rubric}." * bool(
        rubric
    )
    text = f"Rank the candidates below.{rubric} Give them as items, best first, each with its number as id."
    ask_for(draft.nodes[scorer], "Ranking", text, kind="agent")
    draft.nodes[scorer]["task"]["items"] = "required"
    node = _take_from(draft, scorer, "rank", generators)
    node["dedup_keys"], node["keep"] = fields, config.get("keep_top", 3)
    return True


def _tournament(draft: PlanBuilder, config: Config) -> bool:
    judge = _role(draft, config, "judge", "judge")
    candidates = _roles(draft, config, "candidates", "candidate")
    candidates = candidates or (list(draft.nodes[judge]["depend_on"]) if judge else _join(draft))
    judge = judge or _shared(draft, candidates)
    if not judge or not candidates:
        return False
    text = "Compare the two attempts below. Your result is A or B, whichever is better; say why."
    ask_for(draft.nodes[judge], "Match", text, results=["A", "B"], needs_result=True)
    _take_from(draft, judge, "bracket", candidates)
    return True


def take_curators(draft: PlanBuilder, topology: str, config: Config) -> list[tuple[PlanNode, Config]]:
    """Take each curator out of the graph, before roles are found: it runs between the other nodes."""
    taken = []
    settings = memory_settings(config)
    if topology == "memory-augmented" and (curator := draft.nodes.pop(settings["curator_node"], None)):
        taken.append((curator, settings))
        for name, node in draft.nodes.items():
            if curator["id"] in node["depend_on"]:
                node["depend_on"].remove(curator["id"])
                draft.link(name, curator["depend_on"])
    for key, inner in config.items():
        if is_subgraph(key, inner):
            taken += take_curators(draft, inner["template"], inner)
    return taken


def add_curator(draft: PlanBuilder, curator: PlanNode, settings: Config) -> None:
    silent = settings["null_intervention_allowed"]
    text = "End your reply with the line `INJECTION: ` and one reminder from memory for the next step"
    text += ", or `INJECTION: null` if it needs none." if silent else "."
    text += " Expire no note." if settings["expire_policy"] == "manual" else ""
    ask_for(curator, "Curation", text, purpose="curator", results=[], needs_result=False)
    task, every = curator["task"], settings["every"] if settings["cadence"] == "every" else 1
    task["recall"] = {"query": "", "limit": settings["recall_topk"]}
    for node in draft.nodes.values():
        if node["kind"] != "loop" and "task" in node and node["task"]["kind"] == "agent":
            node.setdefault("curator", len(draft.curators))
    draft.curators.append({"task": copy.deepcopy(task), "every": every, "may_be_silent": silent})
    if curator["evidence"]:  # recorded in one last call, when there is nothing left to make it stale
        curator["depend_on"] = [name for name, later in draft.followers().items() if not later]
        curator["routes"] = []
        draft.nodes[curator["id"]] = curator


_TOPOLOGIES: dict[str, Callable[[PlanBuilder, Config], bool]] = {
    "diamond": _diamond,
    "classify-and-act": _classify,
    "adversarial-verification": _adversarial,
    "loop-until-done": _until_done,
    "generate-and-filter": _generate,
    "tournament": _tournament,
}
