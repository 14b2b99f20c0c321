"""Each topology as a few changes to the plain graph.

A role goes to the node that the config names, else to the one with GraphKit's name for it, else to the
one in that place of the graph. A function returns False if the graph lacks a role; it then runs as written.
"""

import copy
from collections.abc import Callable

from gkgate.graph.checks import memory_settings
from gkgate.graph.lowering.control_flow import close_group
from gkgate.graph.lowering.nodes import PlanBuilder, ask_for, opinion
from gkgate.graph.plan import DEFAULT, ItemDemand, NodeKind, PlanNode, Route, Unsplit, reachable
from gkgate.graph.roles import Config, is_subgraph


def apply_topology(builder: PlanBuilder, topology: str, config: Config) -> None:
    """Subgraphs come first: they name their nodes, and the topology around them takes the rest."""
    for key, inner in config.items():
        if is_subgraph(key, inner):
            apply_topology(builder, inner["template"], inner)
    if topology in _TOPOLOGIES and not _TOPOLOGIES[topology](builder, config):
        builder.topologies_without_roles.append(topology)


def _role(builder: PlanBuilder, config: Config, key: str, usual: str) -> str | None:
    names = (name for name in (config.get(key), usual) if isinstance(name, str))
    return next((name for name in names if name in builder.nodes), None)


def _roles(builder: PlanBuilder, config: Config, key: str, prefix: str) -> list[str]:
    named = config.get(key) or (name for name in builder.nodes if name.startswith(prefix))
    return [name for name in dict.fromkeys(named) if name in builder.nodes]


def _first_fork(builder: PlanBuilder) -> str | None:
    """The first node with several dependents, else the first with any."""
    followers = builder.followers()
    return next((name for least in (2, 1) for name in followers if len(followers[name]) >= least), None)


def _common_dependent(builder: PlanBuilder, names: list[str]) -> str | None:
    """The first node that depends on all of `names`."""
    wanted = set(names)
    return next(
        (name for name, node in builder.nodes.items() if names and wanted <= {*node["depend_on"]}), None
    )


def _first_join(builder: PlanBuilder) -> list[str]:
    """The dependencies of the first node that has several, else of the first that has any."""
    lists = [node["depend_on"] for node in builder.nodes.values()]
    return next((list(names) for least in (2, 1) for names in lists if len(names) >= least), [])


def _outside_dependency(builder: PlanBuilder, names: list[str]) -> str | None:
    return next((dep for name in names for dep in builder.nodes[name]["depend_on"] if dep not in names), None)


def _is_agent_without_role(node: PlanNode) -> bool:
    return node["kind"] == "once" and node["task"]["kind"] == "agent"


def want_items(builder: PlanBuilder, name: str, text: str, items: ItemDemand = "optional") -> None:
    if "task" in builder.nodes[name] and builder.nodes[name]["task"].get("items") != "required":
        ask_for(builder.nodes[name], "Items", text, items=items)


def _take_from(
    builder: PlanBuilder, name: str, kind: NodeKind, sources: list[str], unsplit: Unsplit = "item"
) -> PlanNode:
    node = builder.nodes[name]
    builder.link(name, sources)
    node["kind"] = kind
    node["sources"] = sources
    node["unsplit"] = unsplit
    return node


def _scout_and_worker(builder: PlanBuilder, config: Config) -> tuple[str, str] | None:
    scout = _role(builder, config, "scouter", "scouter")
    worker = _role(builder, config, "worker_batch", "worker")
    followers = builder.followers()
    if worker and not scout:
        scout = _outside_dependency(builder, [worker])
    if not scout:
        scout = next((root for root in builder.roots() if followers[root]), None)
    if scout and not worker and len(followers[scout]) == 1:
        worker = followers[scout][0]
    if scout and worker and _is_agent_without_role(builder.nodes[worker]):
        return scout, worker
    return None


def _diamond(builder: PlanBuilder, config: Config) -> bool:
    """A diamond drawn with several workers already fans out, so only a lone worker is multiplied."""
    roles = _scout_and_worker(builder, config)
    if roles:
        scout, worker = roles
        want_items(builder, scout, f"If the work splits up, give items: '{worker}' runs once for each.")
        if builder.nodes[worker].get("sources") != [scout]:  # with `fan_out`, no items mean no work
            _take_from(builder, worker, "each", [scout], "once")
        last = _role(builder, config, "synthesizer", "synthesizer")
        if last and last not in roles:
            builder.link(last, [worker])
    return True


def _classify(builder: PlanBuilder, config: Config) -> bool:
    handlers = [(route["condition"], route["handler"]) for route in config.get("routes", ())]
    name = _classifier(builder, config, [handler for _, handler in handlers])
    if not name:
        return False
    node = builder.nodes[name]
    fallback = _role(builder, config, "fallback", "fallback")
    if not handlers and not builder.graph["nodes"][name].get("routes"):
        handlers = [(handler, handler) for handler in builder.followers()[name] if handler != fallback]
    labels = [label for label, _ in handlers]
    if fallback:
        handlers.append((DEFAULT, fallback))
    for label, handler in reversed(handlers):
        builder.link(handler, [name])
        node["routes"].insert(0, Route(result=label, to=handler, back=False))
    node["labels"] = True
    if labels and "task" in node:
        node["task"]["results"] = list(dict.fromkeys([*labels, *node["task"]["results"]]))
        node["task"]["needs_result"] = False
    if labels and _is_agent_without_role(node):
        ask_for(node, "Classification", f"Your result is one of {', '.join(labels)}, or other if none fits.")
        node["task"]["results"].append("other")
    return bool(node["routes"])


def _classifier(builder: PlanBuilder, config: Config, handlers: list[str]) -> str | None:
    if not all(handler in builder.nodes for handler in handlers):
        return None
    name = _role(builder, config, "classifier", "classifier")
    name = name or _outside_dependency(builder, handlers) or _first_fork(builder)
    if handlers and not name:
        return next(iter(builder.roots()), None)
    return name


def _adversarial(builder: PlanBuilder, config: Config) -> bool:
    refuters = _roles(builder, config, "refuters", "refuter")
    agents = [name for name in config.get("refuters", ()) if name not in builder.graph["nodes"]]
    if agents:
        return _verify_by_agents(builder, config, refuters, agents)
    producer = (
        _role(builder, config, "producer", "producer")
        or _outside_dependency(builder, refuters)
        or _first_fork(builder)
    )
    followers = builder.followers()
    refuters = refuters or (followers[producer] if producer else [])
    if not producer or not refuters:
        return False
    later = [name for refuter in refuters for name in followers[refuter]]
    _add_vote(builder, config, [producer], refuters, later)
    return True


def _verify_by_agents(builder: PlanBuilder, config: Config, nodes: list[str], agents: list[str]) -> bool:
    """Each agent gets a step of its own, between those that make claims and all that follow them."""
    producers = _producers(builder, config, nodes)
    if not producers:
        return False
    followers = builder.followers()
    later = [name for earlier in (*producers, *nodes) for name in followers[earlier]]
    refuters = list(nodes)
    for number, agent in enumerate(agents, 1):
        name = f"{producers[0]}:refuter-{number}"
        prompt = (
            f"# {name}, a step of {builder.graph['metadata']['name']}\n\nCheck one claim of an earlier step."
        )
        like = builder.nodes[producers[0]].get("task")
        task = opinion(builder, name, "work", prompt, like, agent=agent, tools=[], skills=[])
        task.pop("model", None)  # the producer's tier says nothing about this agent
        builder.add(name, "once", (), task=task)
        refuters.append(name)
    _add_vote(builder, config, producers, refuters, later)
    return True


def _producers(builder: PlanBuilder, config: Config, refuters: list[str]) -> list[str]:
    """The nodes whose claims are checked. Unless one is named, those that the last node sums up."""
    named = _role(builder, config, "producer", "producer") or _outside_dependency(builder, refuters)
    named = named or _role(builder, builder.graph["topology_config"], "worker_batch", "worker")
    if named:
        return [named]
    followers = builder.followers()
    ends = [name for name in builder.nodes if not followers[name] and name not in refuters]
    if not ends:
        return []
    return list(builder.nodes[ends[-1]]["depend_on"]) or ends[-1:]


def _add_vote(
    builder: PlanBuilder, config: Config, producers: list[str], refuters: list[str], later: list[str]
) -> None:
    """The refuters vote on each claim, and the nodes in `later` get only the claims that survive."""
    for name in producers:
        want_items(builder, name, "Give each claim as an item that can be checked by itself.")
    for name in refuters:
        text = "Try to refute the item below. Your result is refuted if you can, else survived."
        ask_for(builder.nodes[name], "Vote", text, results=["refuted", "survived"], needs_result=True)
        _take_from(builder, name, "each", producers)
    threshold = min(config.get("survive_threshold", 2), len(refuters))
    tally = builder.add(f"{producers[0]}:tally", "tally", refuters, sources=refuters, threshold=threshold)
    adjudicator = _role(builder, config, "adjudicator", "adjudicator")
    if adjudicator:
        later = [*later, adjudicator]
    for name in later:
        if name not in producers and name not in refuters:
            builder.link(name, [tally["id"]])


def _until_done(builder: PlanBuilder, config: Config) -> bool:
    roles = _scout_and_worker(builder, config)
    if not roles:
        return False
    scout, worker = roles
    want_items(builder, scout, "Give each piece of work that remains as an item, and none once all is done.")
    _take_from(builder, worker, "each", [scout], "nothing")["remembers"] = True
    followers = builder.followers()
    earlier = {name: node["depend_on"] for name, node in builder.nodes.items()}
    between = reachable(followers, [scout]) & reachable(earlier, [worker])
    members = [name for name in builder.nodes if name in between]
    rounds = builder.graph["limits"].get("max_iterations", 10)
    loop = close_group(builder, followers, f"{worker}:loop", members, rounds)
    loop["sources"] = [worker]
    loop["threshold"] = config.get("dry_threshold", 2)
    return True


def _generate(builder: PlanBuilder, config: Config) -> bool:
    scorer = _role(builder, config, "scorer", "scorer")
    generators = _roles(builder, config, "generators", "generator")
    generators = generators or (list(builder.nodes[scorer]["depend_on"]) if scorer else _first_join(builder))
    generators = generators or [name for name in builder.roots() if name != scorer]
    scorer = scorer or _common_dependent(builder, generators) or next(iter(generators), None)
    if not scorer or not generators:
        return False
    if scorer in generators:
        scorer = _add_ranking_step(builder, scorer, generators)
    fields = config.get("dedup_keys", [])
    for name in generators:
        want_items(builder, name, "Give each candidate as an item.")
        if "task" in builder.nodes[name]:
            builder.nodes[name]["task"]["item_fields"] = fields
    ranking = f"Rank the candidates below.{_rubric_sentence(config.get('rubric'))}"
    text = f"{ranking} Give them as items, best first, each with its number as id."
    ask_for(builder.nodes[scorer], "Ranking", text)
    builder.nodes[scorer]["task"]["items"] = "required"
    node = _take_from(builder, scorer, "rank", generators)
    node["dedup_keys"] = fields
    node["keep"] = config.get("keep_top", 3)
    return True


def _add_ranking_step(builder: PlanBuilder, scorer: str, generators: list[str]) -> str:
    """A scorer that also generates ranks in a step of its own, after all have generated."""
    followers = builder.followers()
    step = builder.add(f"{scorer}:rank", "once", ())
    if "task" in builder.nodes[scorer]:
        step["task"] = copy.deepcopy(builder.nodes[scorer]["task"])
        step["task"]["node"] = builder.prefix + step["id"]
        step["task"]["prompt"] = f"# {step['id']}"
    for name in {later for generator in generators for later in followers[generator]} - {*generators}:
        builder.link(name, [step["id"]])
    return step["id"]


def _rubric_sentence(rubric: object) -> str:
    if isinstance(rubric, list):
        rubric = "; ".join(map(str, rubric))
    return f" Score them on: {rubric}." if rubric else ""


def _tournament(builder: PlanBuilder, config: Config) -> bool:
    judge = _role(builder, config, "judge", "judge")
    candidates = _roles(builder, config, "candidates", "candidate")
    candidates = candidates or (list(builder.nodes[judge]["depend_on"]) if judge else _first_join(builder))
    judge = judge or _common_dependent(builder, candidates)
    if not judge or not candidates:
        return False
    text = "Compare the two attempts below. Your result is A or B, whichever is better; say why."
    ask_for(builder.nodes[judge], "Match", text, results=["A", "B"], needs_result=True)
    _take_from(builder, judge, "bracket", candidates)
    return True


def take_curators(builder: PlanBuilder, topology: str, config: Config) -> list[tuple[PlanNode, Config]]:
    """Take each curator out of the graph, before roles are found: it runs between the other nodes."""
    taken = []
    settings = memory_settings(config)
    if topology == "memory-augmented" and settings["curator_node"] in builder.nodes:
        curator = builder.nodes.pop(settings["curator_node"])
        taken.append((curator, settings))
        for name, node in builder.nodes.items():
            if curator["id"] in node["depend_on"]:
                node["depend_on"].remove(curator["id"])
                builder.link(name, curator["depend_on"])
    for key, inner in config.items():
        if is_subgraph(key, inner):
            taken += take_curators(builder, inner["template"], inner)
    return taken


def add_curator(builder: PlanBuilder, curator: PlanNode, settings: Config) -> None:
    silent = settings["null_intervention_allowed"]
    text = "End your reply with the line `INJECTION: ` and one reminder from memory for the next step"
    if silent:
        text += ", or `INJECTION: null` if it needs none"
    text += "."
    if settings["expire_policy"] == "manual":
        text += " Expire no note."
    ask_for(curator, "Curation", text, results=[], needs_result=False)
    task = curator["task"]
    task["purpose"] = "curator"
    every = settings["every"] if settings["cadence"] == "every" else 1
    task["recall"] = {"query": "", "limit": settings["recall_topk"]}
    for node in builder.nodes.values():
        if node["kind"] != "loop" and "task" in node and node["task"]["kind"] == "agent":
            node.setdefault("curator", len(builder.curators))
    builder.curators.append({"task": copy.deepcopy(task), "every": every, "may_be_silent": silent})
    if curator["evidence"]:  # recorded in one last call, when there is nothing left to make it stale
        curator["depend_on"] = [name for name, later in builder.followers().items() if not later]
        curator["routes"] = []
        builder.nodes[curator["id"]] = curator


_TOPOLOGIES: dict[str, Callable[[PlanBuilder, Config], bool]] = {
    "diamond": _diamond,
    "classify-and-act": _classify,
    "adversarial-verification": _adversarial,
    "loop-until-done": _until_done,
    "generate-and-filter": _generate,
    "tournament": _tournament,
}
