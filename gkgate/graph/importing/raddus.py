"""Raddus Graph's state.json: agent cards become nodes, and expression cards become routes."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from gkgate.base.errors import GkError, counted, did_you_mean, some
from gkgate.graph.checks import MAX_SUBGRAPH_DEPTH
from gkgate.graph.importing.foreign import (
    ForeignObject,
    NodeIds,
    by_id,
    graph_named,
    record,
    records,
    text,
)
from gkgate.graph.plan import APPROVAL, COMPLETED, DEFAULT, FAILED

_STEPS = ("agent", "graph")
# The types of card that each type of edge may join.
_EDGES = {
    "runs": (("play",), _STEPS),
    "evaluates": ((*_STEPS, "any"), ("expression",)),
    "routes": (("expression",), (*_STEPS, "play")),
}


def result_id(value: Any) -> str:
    name = re.sub(r"[^a-z0-9_-]+", "-", text(value).lower()).strip("-")
    return DEFAULT if name in ("unknown", "fallback") else name


class Board:
    """The cards of one Raddus project, and where each result leads from them."""

    def __init__(self, project: ForeignObject, note: Callable[[str], None]) -> None:
        graph = record(project.get("graph"))
        self.cards = {
            key: card | {"type": text(card.get("type"))} for key, card in by_id(graph.get("nodes")).items()
        }
        self.note = note
        self.any_card = next((key for key, card in self.cards.items() if card["type"] == "any"), "")
        self._edges = self._valid_edges(graph)
        self.routes: dict[str, dict[str, str]] = defaultdict(dict)  # by card, then by result
        for source, card in self.cards.items():
            if card["type"] in (*_STEPS, "any"):
                self._find_routes(source)
        self.entry: str | None = None
        self.prompt = ""
        self._find_start(record(project.get("lastPlaySelection")))

    def _find_start(self, last_selection: ForeignObject) -> None:
        plays = [key for key, card in self.cards.items() if card["type"] == "play" and self._edges[key]]
        if not plays:
            return
        play = text(last_selection.get("playNodeId"))
        if play in plays:
            launch = self.cards[play] | last_selection
        else:
            play = plays[0]
            launch = self.cards[play]
        self.entry = self._edges[play][0][0]
        self.prompt = text(launch.get("prompt")) or text(self.cards[play].get("prompt"))
        if len(plays) > 1:
            self.note(f"{counted(len(plays) - 1, 'other play card')}: a graph has one start")
        repository = text(launch.get("repository"))
        if repository:
            self.note(
                f"the play card's repository, {repository}, and branch: gk works in the current checkout"
            )

    def walk(
        self, build: Callable[[ForeignObject], ForeignObject | None], label: Callable[[ForeignObject], str]
    ) -> dict[str, ForeignObject]:
        """What `build` makes of each card that a run can reach, the first one first."""
        met = [] if self.entry is None else [self.entry]
        seen = set(met)
        built = {}
        for card in met:
            node = build(self.cards[card])
            if node:
                built[card] = node
                targets = (*self.routes[card].values(), *self.routes[self.any_card].values())
                new = [to for to in dict.fromkeys(targets) if to not in seen]
                met += new
                seen.update(new)
        stray = [
            label(card) for key, card in self.cards.items() if card["type"] in _STEPS and key not in seen
        ]
        if stray:
            self.note(f"cards that the play card never reaches: {some(stray, 20)}")
        return built

    def _valid_edges(self, graph: ForeignObject) -> dict[str, list[tuple[str, str]]]:
        """By source: the target, and the edge's result."""
        edges: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for edge in records(graph.get("edges")):
            source, target = text(edge.get("source")), text(edge.get("target"))
            sources, targets = _EDGES.get(text(edge.get("type")), ((), ()))
            if (
                self.cards.get(source, {}).get("type") in sources
                and self.cards.get(target, {}).get("type") in targets
            ):
                edges[source].append((target, result_id(edge.get("resultId"))))
            else:
                self.note(f"the edge from '{source}' to '{target}', which Raddus ignores too")
        return edges

    def _find_routes(self, source: str) -> None:
        for expression, _ in self._edges[source]:
            for target, written in self._edges[expression]:
                result = written or result_id(self.cards[expression].get("resultId")) or DEFAULT
                if self.cards[target]["type"] == "play":
                    self.note(f"a fresh clone on '{result}': the route starts over in the same run")
                    target = next((first for first, _ in self._edges[target]), "")
                if (
                    target in self.cards
                    and result != APPROVAL
                    and self.routes[source].setdefault(result, target) != target
                ):
                    self.note(f"a second route for '{result}' from one card: the first wins")


# A Raddus agent is only a name and a prompt, and a gk node needs an agent that a host has.
_AGENTS = {
    "review|audit|critic": "code-reviewer",
    "test|qa|verif": "qa-engineer",
    "plan|architect|design": "software-architect",
    "doc": "document-generator",
    "": "software-engineer",
}


class Raddus:
    """`save` stores the graph of a project that another one runs, and returns its path."""

    def __init__(self, state: ForeignObject, save: Callable[[ForeignObject], str]) -> None:
        # Files from before projects have only the top-level graph, agents and results.
        shared = {key: state.get(key) for key in ("agents", "results")}
        projects = by_id(state.get("projects")) or {"": {"name": "raddus", "graph": state.get("graph")}}
        self.projects = {key: shared | project for key, project in projects.items()}
        self.state = state
        self.save = save
        self.notes: list[str] = []
        self._paths: dict[tuple[str, int], str] = {}  # by project and depth
        self._converted: set[str] = set()

    def convert(self, wanted: str | None) -> ForeignObject:
        chosen = self._choose(wanted)
        graph = self._graph(chosen, ())
        if graph is None:
            message = f"no play card of the project '{self._name(chosen)}' starts an agent"
            raise GkError(
                "IMPORT_INVALID", message, "connect one in Raddus, or choose another with --project"
            )
        others = [self._name(key) for key in self.projects if key not in self._converted]
        if others:
            self.notes.append(f"other projects: {some(others)}; import each with --project")
        sessions = records(self.state.get("sessions"))
        if sessions:
            self.notes.append(f"the history of {counted(len(sessions), 'session')}")
        self.notes += [
            "card positions: gk lays graphs out itself",
            "ending quietly after a failure: a failure that has no route fails the run",
            "evidence: Raddus has none, so add evidence.required_keys before you rely on the gate",
        ]
        return graph

    def _name(self, key: str) -> str:
        return text(self.projects[key].get("name")) or "Untitled Project"

    def _choose(self, wanted: str | None) -> str:
        if wanted is None:
            selected = text(self.state.get("selectedProjectId"))
            if selected in self.projects:
                return selected
            return next(iter(self.projects))
        for key in self.projects:
            if wanted.casefold() in (key.casefold(), self._name(key).casefold()):
                return key
        names = [self._name(key) for key in self.projects]
        hint = did_you_mean(wanted, names, f"choose from {some(names, 12)}")
        raise GkError("IMPORT_INVALID", f"the file has no project '{wanted}'", hint)

    def _graph(self, key: str, callers: tuple[str, ...]) -> ForeignObject | None:
        project, title = self.projects[key], self._name(key)
        self._converted.add(key)
        agents = by_id(project.get("agents"))

        def note(message: str) -> None:
            self.notes.append(f"{title}: {message}" if callers else message)

        def label(card: ForeignObject) -> str:
            known, field = (agents, "agentId") if card["type"] == "agent" else (self.projects, "graphId")
            return text(known.get(text(card.get(field)), {}).get("name")) or text(card.get("id"))

        def build(card: ForeignObject) -> ForeignObject | None:
            if card["type"] == "agent":
                return _agent_node(agents.get(text(card.get("agentId"))), label(card), note)
            path = self._path(text(card.get("graphId")), (*callers, key))
            if path:
                return {"graph": path}
            note(f"the graph card '{label(card)}': its project is gone, empty, runs itself or nests too deep")
            return None

        board = Board(project, note)
        built = board.walk(build, label)
        if not built:
            return None
        ids = NodeIds()
        names: dict[str, str] = {}
        nodes: ForeignObject = {}
        for card, node in built.items():
            names[card] = ids.new(label(board.cards[card]))
            nodes[names[card]] = node
        results = {
            result_id(each.get("id")): text(each.get("description"))
            for each in records(project.get("results"))
        }
        graph = graph_named(title) | {"nodes": nodes}
        _add_routes(graph, board, names, results, is_called=bool(callers))
        _share_host(graph)
        if "routes" in graph and any("graph" in node for node in built.values()):
            note("the Any card's limit to agents: top-level routes also apply to graph nodes")
        if not callers:
            task = {"default": board.prompt} if board.prompt else {"required": True}
            graph["inputs"] = {"task": {"type": "string", **task}}
        return graph

    def _path(self, key: str, callers: tuple[str, ...]) -> str:
        if key not in self.projects or key in callers or len(callers) > MAX_SUBGRAPH_DEPTH:
            return ""
        if (key, len(callers)) not in self._paths:
            graph = self._graph(key, callers)
            self._paths[key, len(callers)] = self.save(graph) if graph else ""
        return self._paths[key, len(callers)]


def _agent_node(spec: ForeignObject | None, name: str, note: Callable[[str], None]) -> ForeignObject | None:
    if spec is None:
        note(f"the agent card '{name}': its agent was deleted")
        return None
    node = {
        "agent": next(agent for words, agent in _AGENTS.items() if re.search(rf"\b({words})", name.lower()))
    }
    model = text(spec.get("model"))
    if model:
        node["host"] = "claude" if model.startswith("claude") else "codex"
        tier = re.search("opus|sonnet|haiku|fable", model)
        if tier:
            node["model"] = tier[0]
            runs_on = f"the {tier[0]} tier"
        else:
            runs_on = f"the model that {node['host']} has for {node['agent']}"
        effort = text(spec.get("modelReasoningEffort"))
        exact = f"{model} at {effort} effort" if effort else model
        note(f"{name}'s exact model, {exact}: it runs on {runs_on}")
    return node | {"objective": text(spec.get("systemPrompt")) or f"Work on the task as {name}."}


def _add_routes(
    graph: ForeignObject, board: Board, names: dict[str, str], results: dict[str, str], is_called: bool
) -> None:
    def routes_of(card: str, inherited: ForeignObject) -> dict[str, str]:
        routes = {result: names[to] for result, to in board.routes[card].items() if to in names}
        # In Raddus `default` also takes a failure that nothing else does.
        if DEFAULT in routes and FAILED not in routes and FAILED not in inherited:
            routes[FAILED] = routes[DEFAULT]
        return routes

    shared = routes_of(board.any_card, {})
    if shared:
        graph["routes"] = shared
    for card, name in names.items():
        node = graph["nodes"][name]
        own = routes_of(card, board.routes[board.any_card] if "agent" in node else {})
        offered = [*own, *shared]
        if is_called:  # its last result is routed by its caller, so its agents may give any
            offered += results
        meanings = {
            each: results.get(each, "")
            for each in offered
            if each and each not in (COMPLETED, FAILED, DEFAULT)
        }
        if "agent" in node:
            node["results"] = _results_of_agent(meanings)
        if own:
            node["routes"] = own


def _results_of_agent(meanings: dict[str, str]) -> dict[str, str] | list[str]:
    if not meanings:
        return [APPROVAL]
    return meanings | {COMPLETED: "none of the other results applies", APPROVAL: "a person must decide"}


def _share_host(graph: ForeignObject) -> None:
    """One host for all goes at the top, where `--host` can override it."""
    hosts = {node.get("host") for node in graph["nodes"].values() if "agent" in node}
    if len(hosts) == 1 and None not in hosts:
        graph["host"] = hosts.pop()
        for node in graph["nodes"].values():
            node.pop("host", None)
