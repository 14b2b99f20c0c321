"""The rules that a graph must keep beyond its schema. Each reports findings and changes nothing."""

import posixpath
from collections.abc import Collection, Iterator
from graphlib import CycleError
from itertools import islice
from typing import Any

from gkgate.base.errors import GkError, closest, did_you_mean
from gkgate.formats.findings import KeyPath, Problem
from gkgate.formats.schema import load_schema
from gkgate.git.project import RUNS_DIR, STATE_DIR
from gkgate.graph.model import (
    Criterion,
    Graph,
    LoopGroup,
    Node,
    declared_keys,
    dependencies,
    inline_criteria,
    is_review,
    results_of,
    wave_numbers,
)
from gkgate.graph.plan import APPROVAL, COMPLETED, DEFAULT, FAILED
from gkgate.graph.roles import ROLES, TEAMS, holders, is_subgraph, named_nodes

CRITERIA_DIR = "criteria"
MAX_KEY_BYTES = 200
_NODE_KINDS = {"agent", "run", "graph"}
MAX_SUBGRAPH_DEPTH = 3


def is_key(key: str) -> bool:
    """Whether `key` can name a folder on every system, and no file of git's."""
    one_name = key.isprintable() and "/" not in key and "\\" not in key and len(key.encode()) <= MAX_KEY_BYTES
    return one_name and key == key.strip() and key.strip(".") != "" and not key.lower().startswith(".git")


def leaves_project(path: str) -> bool:
    parts = posixpath.normpath(path.replace("\\", "/")).split("/")
    return parts[0] in ("", "..", "~") or parts[0].endswith(":") or "\0" in path


def check_evidence(graph: Graph, criteria_files: Collection[str]) -> Iterator[Problem]:
    required = graph["evidence"].get("required_keys", [])
    yield from _key_names(("evidence", "required_keys"), required)
    for name, node in graph["nodes"].items():
        if node["evidence"]:
            yield from _key_names(("nodes", name, "evidence"), node["evidence"])

    produced = {key for node in graph["nodes"].values() for key in node["evidence"]}
    calls_others = any("graph" in node for node in graph["nodes"].values())  # which may produce any key
    knows_producers = graph["nodes"] and not calls_others
    for index, key in enumerate(required):
        if knows_producers and key not in produced and is_key(key):
            hint = "add it to a node's `evidence`, unless a person or a command provides it"
            path = ("evidence", "required_keys", index)
            yield Problem(
                "evidence-keys", path, f"no node produces the required key '{key}'", hint, "warning"
            )

    unlisted = set(declared_keys(graph))
    for index, key in enumerate(graph["evidence"]["report_keys"]):
        if key not in unlisted:
            hint = did_you_mean(key, unlisted, "list only required or produced keys")
            yield Problem("report-keys", ("evidence", "report_keys", index), f"there is no key '{key}'", hint)
    if inline_criteria(graph):
        yield from _inline_criteria(graph, criteria_files)
    else:
        yield from _listed_criteria(graph, criteria_files)
    yield from _outputs(graph)


def _listed_criteria(graph: Graph, criteria_files: Collection[str]) -> Iterator[Problem]:
    unlisted = set(declared_keys(graph))
    for index, key in enumerate(graph["evidence"]["criteria"]):
        path = ("evidence", "criteria", index)
        if key not in unlisted:
            message = f"the criterion '{key}' is listed twice, or is for a key that the graph does not have"
            yield Problem("criteria-keys", path, message, "list each required or produced key at most once")
        elif f"{key}.md" not in criteria_files:
            message = f"{CRITERIA_DIR}/{key}.md does not exist"
            yield Problem("criteria-file", path, message, "create it, or take the key out of this list")
        unlisted.discard(key)


def _inline_criteria(graph: Graph, criteria_files: Collection[str]) -> Iterator[Problem]:
    declared = set(declared_keys(graph))
    for key, criterion in inline_criteria(graph).items():
        path = ("evidence", "criteria", key)
        if key not in declared:
            message = f"the criterion '{key}' is for a key that the graph does not have"
            hint = did_you_mean(key, declared, "add the key to evidence.required_keys")
            yield Problem("criteria-keys", path, message, hint, on_key=True)
        if f"{key}.md" in criteria_files:
            message = f"'{key}' is defined both here and in {CRITERIA_DIR}/{key}.md"
            yield Problem("criteria-file", path, message, "keep one of the two", on_key=True)
        for problem in check_criterion(key, criterion):
            yield problem._replace(path=(*path, *problem.path))


def _key_names(path: KeyPath, keys: list[str]) -> Iterator[Problem]:
    for index, key in enumerate(keys):
        if not is_key(key):
            hint = f"a key names a folder: no slashes, not only dots, at most {MAX_KEY_BYTES} bytes"
            yield Problem("evidence-key-path", (*path, index), f"'{key}' cannot be an evidence key", hint)


def _outputs(graph: Graph) -> Iterator[Problem]:
    folder, report = graph["outputs"]["evidence_dir"], graph["outputs"]["report"]
    for field, path in (("evidence_dir", folder), ("report", report)):
        if leaves_project(path) or ".git" in path.lower().split("/"):
            hint = "use a relative path that stays inside it and out of .git"
            yield Problem("output-path", ("outputs", field), f"'{path}' is not in the project", hint)
    plain = posixpath.normpath(folder)
    taken = f"{plain}/".startswith((f"{RUNS_DIR}/", f"{STATE_DIR}/memory/"))
    if taken or plain in (".", CRITERIA_DIR, STATE_DIR) or "\\" in folder:
        hint = "give evidence a folder of its own, written with /, such as .graphkit/evidence"
        yield Problem("output-path", ("outputs", "evidence_dir"), f"'{folder}' cannot hold evidence", hint)


def check_criterion(key: str, criterion: Criterion) -> Iterator[Problem]:
    if criterion.get("id", key) != key:
        message = f"the id '{criterion['id']}' differs from the key"
        yield Problem("criteria-file", ("id",), message, f"write id: {key}, or remove the line")
    if "\0" in criterion.get("command", ""):
        yield Problem("schema", ("command",), "'command' holds a NUL character", "remove it")
    report = criterion.get("report")
    if report and leaves_project(report):
        hint = "give a relative path or glob that stays inside it, such as build/junit.xml"
        yield Problem("criteria-paths", ("report",), f"'{report}' is not in the project", hint)
    yield from _patterns("paths", criterion["paths"])
    yield from _patterns("harness", criterion.get("harness", []))
    yield from _field_conflicts(criterion)


def _patterns(field: str, patterns: list[str]) -> Iterator[Problem]:
    if not patterns:
        return
    from gkgate.git.scope import Pattern  # with hashlib, about a twentieth of `gk validate`'s time

    for index, text in enumerate(patterns):
        try:
            Pattern(text)
        except GkError as error:
            yield Problem("criteria-paths", (field, index), error.message, error.hint)
    if patterns[0].startswith("!") and not all(text.startswith("!") for text in patterns):
        message = "this exclusion has no effect: a list with a positive pattern starts from no files"
        hint = 'put "*" first to start from the whole project'
        yield Problem("criteria-paths", (field, 0), message, hint, "warning")


def _field_conflicts(criterion: Criterion) -> Iterator[Problem]:
    if "command" not in criterion:
        for field in ("run_by", "each", "harness", "report", "new_tests"):
            if field in criterion:
                hint = f"add `command`, or remove `{field}`"
                yield Problem("criteria-fields", (field,), f"`{field}` needs a command", hint, on_key=True)
        return
    if is_review(criterion) and criterion.get("run_by") == "ci":
        message = "CI cannot give a review, and `signers` or `kind: review` makes this key one"
        hint = "remove `run_by`, or give the command a key of its own"
        yield Problem("criteria-fields", ("run_by",), message, hint)
    if "each" not in criterion:
        return
    if is_review(criterion) or criterion.get("run_by") == "author":
        message = "`each` is only for commands that CI runs"
        hint = "remove `each`, or remove `signers`, `kind: review` and `run_by: author`"
        yield Problem("criteria-fields", ("each",), message, hint, on_key=True)
    for index, text in enumerate(criterion["paths"]):
        if not text.startswith("!"):
            message = "with `each`, a package is its own scope, and `paths` may only exclude"
            yield Problem("criteria-paths", ("paths", index), message, "remove it, or start it with !")


def unknown_node(rule: str, path: KeyPath, name: str, nodes: Collection[str]) -> Problem:
    likely = islice(nodes, 500)  # comparing with every name would make a huge graph quadratic
    hint = did_you_mean(name, likely, "add that node under `nodes`, or name one that is there")
    return Problem(rule, path, f"there is no node '{name}'", hint)


def check_order(graph: Graph) -> Iterator[Problem]:
    nodes = graph["nodes"]
    if not graph["loops"] and _is_in_running_order(nodes):
        return
    for name, node in nodes.items():
        for index, dep in enumerate(node["depend_on"]):
            if dep not in nodes:
                yield unknown_node("unknown-dependency", ("nodes", name, "depend_on", index), dep, nodes)
    edges = dependencies(nodes)
    try:
        waves = wave_numbers(edges)
    except CycleError:
        waves = {}
        yield from _cycles(nodes, edges)
    yield from _fan_out_sources(nodes, edges, waves)
    grouped: set[str] = set()
    for index, group in enumerate(graph["loops"]):
        yield from _loop_group(("loops", index), group, nodes, waves, grouped)


def _is_in_running_order(nodes: dict[str, Node]) -> bool:
    """The usual case, which needs no sorting: each node follows its dependencies, and none fans out."""
    earlier: set[str] = set()
    for name, node in nodes.items():
        if "fan_out" in node or not earlier.issuperset(node["depend_on"]):
            return False
        earlier.add(name)
    return True


def _cycles(nodes: dict[str, Node], edges: dict[str, list[str]]) -> Iterator[Problem]:
    import networkx  # slow to import, and only needed for cycles

    network: networkx.DiGraph[str] = networkx.DiGraph(edges)
    place = {name: index for index, name in enumerate(nodes)}
    for tangle in networkx.strongly_connected_components(network):
        first = min(tangle, key=place.__getitem__)
        dep = next((dep for dep in edges[first] if dep in tangle), None)
        if dep:
            cycle = [first, *networkx.shortest_path(network, dep, first)]
            shown = cycle if len(cycle) <= 40 else [*cycle[:20], "...", *cycle[-20:]]
            yield Problem(
                "cycle",
                ("nodes", first, "depend_on", nodes[first]["depend_on"].index(dep)),
                f"dependency cycle: {' -> '.join(shown)}",
                "remove one of these dependencies; to repeat steps, put them in `loops`",
            )


def _fan_out_sources(
    nodes: dict[str, Node], edges: dict[str, list[str]], waves: dict[str, int]
) -> Iterator[Problem]:
    sources = {name: node["fan_out"].get("briefs_from") for name, node in nodes.items() if "fan_out" in node}
    if not sources:
        return
    # Each source has one bit, and `upstream` holds the bits of all sources that come before a node.
    bits = {source: 1 << index for index, source in enumerate(set(sources.values()))}
    upstream = dict.fromkeys(waves, 0)
    for name in waves:
        for dep in edges[name]:
            upstream[name] |= upstream[dep] | bits.get(dep, 0)
    for name, source in sources.items():
        path = ("nodes", name, "fan_out", "briefs_from")
        if source and source not in nodes:
            yield unknown_node("fan-out-source", path, source, nodes)
        elif source and waves and not upstream[name] & bits[source]:
            message = f"'{name}' takes briefs from '{source}' but does not depend on it"
            yield Problem("fan-out-source", path, message, f"add '{source}' to its depend_on")


def _loop_group(
    path: KeyPath, group: LoopGroup, nodes: dict[str, Node], waves: dict[str, int], grouped: set[str]
) -> Iterator[Problem]:
    if "stop_when" not in group and "gate_evidence" not in group:
        message = "this loop group has no stop condition"
        yield Problem("loop_stop_condition", path, message, "add stop_when, gate_evidence or both")
    members: dict[str, int] = {}  # each with its place in the list
    for index, name in enumerate(group.get("nodes", ())):
        if name not in nodes:
            yield unknown_node("loop_node_exists", (*path, "nodes", index), name, nodes)
        elif name in grouped:
            message = f"'{name}' is already in a loop group"
            yield Problem(
                "loop_no_overlap", (*path, "nodes", index), message, "list a node in one group, once"
            )
        if name in nodes:
            members[name] = index
            grouped.add(name)

    produced = {key for name in members for key in nodes[name]["evidence"]}
    for index, key in enumerate(group.get("gate_evidence", ())):
        if members and key not in produced:
            hint = did_you_mean(key, produced, "add it to the `evidence` of a node in the group")
            message = f"no node in this loop group produces '{key}'"
            yield Problem("loop_gate_evidence_declared", (*path, "gate_evidence", index), message, hint)

    yield from _loop_gaps(path, members, nodes, waves)


def _loop_gaps(
    path: KeyPath, members: dict[str, int], nodes: dict[str, Node], waves: dict[str, int]
) -> Iterator[Problem]:
    first_wave = min((waves[name] for name in members if waves), default=0)
    for name, index in members.items():
        for dep in nodes[name]["depend_on"]:
            if dep not in members and waves.get(dep, -1) >= first_wave:
                message = (
                    f"'{name}' depends on '{dep}', which is outside the group and does not run before it"
                )
                yield Problem(
                    "loop_contiguous", (*path, "nodes", index), message, f"add '{dep}' to the group"
                )


def check_nodes(graph: Graph) -> Iterator[Problem]:
    if not graph["nodes"] and graph["topology"] != "custom" and not graph["evidence"].get("required_keys"):
        message = f"a {graph['topology']} graph has no nodes and requires no evidence"
        yield Problem("zero-nodes", ("topology",), message, "add `nodes` or `evidence.required_keys`")
    yield from _commands(
        ("hooks",),
        *(command for each in graph["hooks"].values() if isinstance(each, list) for command in each),
    )
    yield from _commands(("setup",), *graph.get("setup", ()))
    for name, node in graph["nodes"].items():
        yield from _check_node(("nodes", name), name, node)


def _check_node(path: KeyPath, name: str, node: Node) -> Iterator[Problem]:
    if not name.strip() or not name.isprintable():
        yield Problem("node-id", path, "a node id must be visible text on one line", "rename it", on_key=True)
    if len(node.keys() & _NODE_KINDS) > 1:
        yield Problem("node-kind", path, f"'{name}' has more than one of agent, run and graph", "keep one")
    if "run" in node or "graph" in node:
        yield from _not_an_agent(path, name, node)
    if "run" in node or "check" in node:
        yield from _commands(path, node.get("run", ""), *node.get("check", ()))
    if "agent" in node and not node.get("objective", "").strip():
        hint = "say what the agent must achieve; without it, it has only its own instructions"
        yield Problem("objective", path, f"'{name}' has no objective", hint, "warning")
    if "loop" in node or "advisor" in node:
        yield from _node_loop(path, name, node)
    if node.get("role") == "eval-gate":
        yield from _eval_gate(path, name, node)
    if node["constraints"]:
        yield from _misspelt_constraints((*path, "constraints"), node)


def _node_loop(path: KeyPath, name: str, node: Node) -> Iterator[Problem]:
    loop = node.get("loop")
    if loop and "exit_condition" in loop:
        where = (*path, "loop", "exit_condition")
        message = "exit_condition is an older name for stop_when"
        yield Problem("unsupported-field", where, message, "rename it", "warning", on_key=True)
    elif loop and loop["enabled"] and "stop_when" not in loop:
        message = f"the loop of '{name}' has no stop condition"
        yield Problem("loop-exit", (*path, "loop"), message, "add stop_when")
    if "advisor" in node and not (loop and loop["enabled"]):
        message = f"'{name}' has an advisor but does not loop"
        yield Problem(
            "advisor-loop", (*path, "advisor"), message, "add loop: {enabled: true, stop_when: ...}"
        )


def _eval_gate(path: KeyPath, name: str, node: Node) -> Iterator[Problem]:
    if "eval" not in node:
        message = f"the eval gate '{name}' has no `eval`"
        yield Problem("eval-gate-config", (*path, "eval"), message, "add eval: {mode: work_product}")
    if not node["depend_on"]:
        message = f"the eval gate '{name}' has nothing to evaluate"
        hint = "list the nodes that it scores in depend_on"
        yield Problem("eval-gate-depend_on", (*path, "depend_on"), message, hint)


def _not_an_agent(path: KeyPath, name: str, node: Node) -> Iterator[Problem]:
    kind = "graph" if "graph" in node else "run"
    only_for_agents = ["fan_out", "advisor", "eval"]
    if kind == "graph":
        only_for_agents += ["loop", "check", "smoke"]
    for field in only_for_agents:
        if field in node:
            message = f"'{name}' is a `{kind}` node, which cannot have `{field}`"
            yield Problem("node-kind", (*path, field), message, "move it to an agent's node", on_key=True)
    if kind == "graph" and leaves_project(node["graph"]):
        hint = "give the path from the project root"
        yield Problem("subgraph-file", (*path, "graph"), f"{node['graph']} is outside the project", hint)


def _commands(path: KeyPath, *commands: object) -> Iterator[Problem]:
    if any("\0" in str(command) for command in commands):
        yield Problem("schema", path, "a command here holds a NUL character", "remove it")


def _misspelt_constraints(path: KeyPath, node: Node) -> Iterator[Problem]:
    """Free constraints are allowed, but `no_wrte` would silently let an agent write."""
    known = load_schema("graph").rules["$defs"]["constraints"]["properties"]
    written = node["constraints"]
    if isinstance(written, dict):
        maps = {path: written}
    else:
        maps = {(*path, i): m for i, m in enumerate(written)}
    for where, constraints in maps.items():
        for key in constraints:
            if key in known or key.startswith("x-"):
                continue
            match = closest(key, known, 0.85)
            if match:
                hint = f"did you mean '{match}'?"
                yield Problem(
                    "unknown-field", (*where, key), f"unknown constraint '{key}'", hint, on_key=True
                )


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
        else:
            match = closest(result, (FAILED, DEFAULT), 0.75)
            if match:
                message = f"'{result}' is taken only if the node gives that very result"
                hint = f"did you mean '{match}'?"
                yield Problem("route-result", where, message, hint, "warning", on_key=True)


def check_topology(graph: Graph) -> Iterator[Problem]:
    yield from _check_config(graph, graph["topology"], graph["topology_config"], ("topology_config",))


def _check_config(graph: Graph, topology: str, config: dict[str, Any], path: KeyPath) -> Iterator[Problem]:
    if len(path) - 1 > MAX_SUBGRAPH_DEPTH:
        message = f"subgraphs nest more than {MAX_SUBGRAPH_DEPTH} deep"
        yield Problem("subgraph-depth", path, message, "move a level into its own graph file")
        return
    if graph["nodes"]:
        yield from _role_holders(graph, topology, config, path)
    if topology in TEAMS:
        yield from _left_out(graph, topology, config)
    if topology == "memory-augmented":
        yield from _check_memory(graph, config, path)

    known = load_schema("graph").rules["$defs"]["topology_config"]["properties"]
    for key, value in config.items():
        if key.startswith("x-"):
            continue
        if is_subgraph(key, value):
            yield from _check_config(graph, value["template"], value, (*path, key))
            continue
        if key in known:
            continue
        match = closest(key, known, 0.8)
        if match:
            hint = f"did you mean '{match}'?"
            yield Problem("unknown-field", (*path, key), f"unknown field '{key}'", hint, on_key=True)
        else:  # GraphKit's own files keep notes here
            hint = "remove it, or start its name with x-"
            yield Problem(
                "topology-setting", (*path, key), f"no topology reads '{key}'", hint, "warning", True
            )


def _role_holders(graph: Graph, topology: str, config: dict[str, Any], path: KeyPath) -> Iterator[Problem]:
    nodes = graph["nodes"]
    for where, name in named_nodes(topology, config, path):
        may_be_agent = where[-2:-1] == ("refuters",)  # `check_project` looks for that agent
        if name in nodes or may_be_agent:
            continue
        problem = unknown_node("topology-node", where, name, nodes)
        if where[-1] in ("synthesizer", "adjudicator"):
            # GraphKit's files may name an agent here, or describe the role. Neither is a mistaken id.
            is_agent = any(node.get("agent") == name for node in nodes.values())
            if is_agent or " " in name or where[-1] in nodes:
                problem = problem._replace(severity="warning")
        yield problem


def _left_out(graph: Graph, topology: str, config: dict[str, Any]) -> Iterator[Problem]:
    """Nodes that are named or linked like a member of the topology's list, but are not in it."""
    nodes = graph["nodes"]
    team, comparer = TEAMS[topology]
    members = holders(team, config, nodes)
    if not members:
        return
    likely = [name for name in nodes if name.startswith(team.usual)]
    if comparer:
        for name in holders(comparer, config, nodes):
            likely += nodes[name]["depend_on"]
    # What a member builds on, or what follows from a member, is no rival of it.
    settled = {name for role in ROLES[topology] for name in holders(role, config, nodes)}
    settled.update(dep for name in members for dep in nodes[name]["depend_on"])
    for name in dict.fromkeys(likely):
        if name in nodes and name not in settled and set(members).isdisjoint(nodes[name]["depend_on"]):
            message = f"'{name}' is not one of the {team.setting}, so it takes no part as a {team.usual}"
            hint = f"list it with the others under `{team.setting}` in topology_config"
            yield Problem("topology-roles", ("nodes", name), message, hint, "warning", on_key=True)


def agent_refuters(
    graph: Graph, topology: str, config: dict[str, Any], path: KeyPath
) -> Iterator[tuple[KeyPath, str]]:
    """The `refuters` in `config` and its subgraphs that are no nodes, and so must be agents."""
    if topology == "adversarial-verification":
        for index, name in enumerate(config.get("refuters", ())):
            if graph["nodes"] and name not in graph["nodes"]:
                yield (*path, "refuters", index), name
    for key, inner in config.items():
        if is_subgraph(key, inner):
            yield from agent_refuters(graph, inner["template"], inner, (*path, key))


def _check_memory(graph: Graph, config: dict[str, Any], path: KeyPath) -> Iterator[Problem]:
    if "template" not in config.get("inner", {}):
        message = "a memory-augmented graph must name the topology that it wraps"
        hint = "add inner: {template: diamond} to topology_config"
        yield Problem("memory-inner", (*path, "inner", "template"), message, hint)
    memory = memory_settings(config)
    if memory["curator_node"] not in graph["nodes"]:
        where = (*path, "memory", "curator_node")
        yield unknown_node("memory-curator-node", where, memory["curator_node"], graph["nodes"])
    if memory["cadence"] == "every" and "every" not in memory:
        message = "cadence `every` needs a number"
        yield Problem("memory-cadence", (*path, "memory", "every"), message, "add every: 3, for example")


def memory_settings(config: dict[str, Any]) -> dict[str, Any]:
    """`topology_config.memory`, with defaults also where the graph has no such block."""
    schema = load_schema("graph")
    settings = dict(config.get("memory", {}))
    schema.fill_defaults(settings, schema.rules["$defs"]["topology_config"]["properties"]["memory"])
    return settings
