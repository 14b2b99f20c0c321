"""What a diagram shows: a graph's cards and links as its plan will run them, and the gate's verdict."""

from collections.abc import Iterator, Sequence

from gkgate.base.errors import GkError, counted
from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.formats.findings import errors_in
from gkgate.graph.load import Loaded
from gkgate.graph.lowering.build import lower_file
from gkgate.graph.model import Graph, Node
from gkgate.graph.plan import PlanNode
from gkgate.report.diagram.elements import Badge, Card, CardKey, Diagram, Link

_PARTS = {"each": "once per item", "bracket": "once per pair", "rank": "ranks the items"}


def diagram_of(loaded: Loaded) -> Diagram:
    """Also for a graph with errors, as long as its YAML could be read: that one is drawn as it is written."""
    graph = loaded.graph
    planned = _planned(loaded)
    required = dict.fromkeys(graph["evidence"].get("required_keys", ()))
    notes: dict[str, list[str]] = {name: [] for name in graph["nodes"]}
    for name, note in (*_graph_notes(graph), *_plan_notes(graph, planned)):
        notes.get(name, []).append(note)
    cards = {
        name: Card(
            name,
            node.get("model", "default") if "agent" in node else "no model",
            _worker_of(node),
            node.get("objective") or node.get("run", ""),
            tuple(notes[name]),
            tuple(CardKey(key, key in required) for key in dict.fromkeys(node["evidence"])),
        )
        for name, node in graph["nodes"].items()
    }
    links = _merged(_planned_links(graph, planned) if planned else _written_links(graph), cards)
    keys = tuple(CardKey(key, True) for key in required)
    return Diagram(graph["metadata"].get("name", "graph"), graph["topology"], cards, links, keys)


def _worker_of(node: Node) -> str:
    if node.get("agent"):
        return node["agent"]
    if "run" in node:
        return f"$ {node['run']}"
    return f"graph {node.get('graph', '?')}"


def _planned(loaded: Loaded) -> dict[str, PlanNode]:
    try:
        return {} if errors_in(loaded.findings) else lower_file(loaded).nodes
    except GkError:
        return {}


def _written_links(graph: Graph) -> Iterator[Link]:
    for name, node in graph["nodes"].items():
        yield from (Link(earlier, name) for earlier in node["depend_on"])
        yield from (Link(name, to, "route", result) for result, to in node.get("routes", {}).items())


def _planned_links(graph: Graph, planned: dict[str, PlanNode]) -> Iterator[Link]:
    """The steps that gk adds, such as a tally or a loop's verdict, have no card: links pass through them."""
    ends = {name: [name] for name in graph["nodes"]}

    def ends_of(name: str) -> list[str]:
        if name not in ends:
            members = planned[name]["depend_on"]
            followed = {earlier for member in members for earlier in planned[member]["depend_on"]}
            ends[name] = list(dict.fromkeys(end for m in members if m not in followed for end in ends_of(m)))
        return ends[name]

    for name, node in planned.items():
        if node["kind"] == "loop":
            # One arrow closes the loop; the notes on the cards say which are in it.
            yield Link(ends_of(name)[-1], node["heads"][0], "loop", f"≤{node['rounds']} rounds")
        if name not in graph["nodes"]:
            continue
        yield from (Link(end, name) for earlier in node["depend_on"] for end in ends_of(earlier))
        for route in node["routes"]:
            own = graph["nodes"][name].get("routes", {})
            if route["result"] in own or graph.get("routes", {}).get(route["result"]) != route["to"]:
                yield Link(name, route["to"], "route", route["result"])
        yield from (Link(waker, name, "unseen") for waker in node["wakers"])


def _merged(links: Iterator[Link], cards: dict[str, Card]) -> list[Link]:
    """One link for each pair of cards, with all its labels."""
    by_pair: dict[tuple[str, str], list[Link]] = {}
    for link in links:
        if link.source in cards and link.target in cards and link.source != link.target:
            by_pair.setdefault((link.source, link.target), []).append(link)
    rank = ("route", "after", "loop", "unseen").index
    return [
        min(same, key=lambda link: rank(link.kind))._replace(
            label=", ".join(dict.fromkeys(link.label for link in same if link.label))
        )
        for same in by_pair.values()
    ]


def _graph_notes(graph: Graph) -> Iterator[tuple[str, str]]:
    for result, to in graph.get("routes", {}).items():
        yield to, f"on any {result}"
    for name, node in graph["nodes"].items():
        yield from ((name, note) for note in _node_notes(name, node))


def _node_notes(name: str, node: Node) -> Iterator[str]:
    if "loop" in node and node["loop"]["enabled"]:
        yield f"↻ ≤{node['loop']['max_rounds']} rounds"
    if "advisor" in node:
        yield f"advisor {node['advisor']['model']}"
    if node.get("role") == "eval-gate":
        yield "eval gate"
    checks = len(node.get("check", ()))
    if "smoke" in node:
        checks += 1
    if checks:
        yield counted(checks, "check")
    yield from (f"↻ on {result}" for result, to in node.get("routes", {}).items() if to == name)


def _plan_notes(graph: Graph, planned: dict[str, PlanNode]) -> Iterator[tuple[str, str]]:
    if not planned:
        return
    loops = [node for node in planned.values() if node["kind"] == "loop"]
    for number, loop in enumerate(loops, 1):
        members = [name for name in loop["depend_on"] if name in graph["nodes"]]
        # Two members are plain from the arrow between them.
        if len(members) != 2 or len(loop["heads"]) != 1:
            yield from ((name, f"in loop {number}, ≤{loop['rounds']}") for name in members)
    for name in graph["nodes"]:
        if name not in planned:
            yield name, "between nodes"  # a curator
        elif planned[name]["kind"] in _PARTS:
            yield name, _PARTS[planned[name]["kind"]]


def with_verdict(
    diagram: Diagram, verdict: Verdict, others: Sequence[KeyVerdict] = (), is_objected_to: bool = False
) -> Diagram:
    """`others` are keys that the graph does not require. A run may be objected to though its keys pass."""
    # Of a key's packages, and of the change's rule and its base's, the one that blocks is shown.
    judged = {each.key: each for each in others}
    for each in sorted(verdict.keys, key=lambda each: (each.blocks, each.level != "skip")):
        judged[each.rule.declared_key] = each

    def shown(keys: tuple[CardKey, ...]) -> tuple[CardKey, ...]:
        return tuple(
            key._replace(status=_key_status(judged[key.name], key.required)) if key.name in judged else key
            for key in keys
        )

    badge = None
    if is_objected_to or not verdict.merge:
        badge = Badge("BLOCK", "bad")
    elif diagram.required:
        badge = Badge("MERGE", "good")
    return diagram._replace(
        cards={name: card._replace(keys=shown(card.keys)) for name, card in diagram.cards.items()},
        required=shown(diagram.required),
        verdict=badge,
    )


def _key_status(each: KeyVerdict, required: bool) -> Badge:
    word = each.freshness if each.state == "ok" else each.state
    if each.level == "block" and required:
        return Badge(word, "bad", "" if word == "missing" else each.reason)
    if word in ("missing", "skipped"):
        return Badge(word, "idle")
    return Badge(word, "good" if each.level == "pass" else "warn", each.reason)
