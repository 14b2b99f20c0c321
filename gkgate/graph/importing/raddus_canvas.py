"""The cards of one Raddus project, and where each result leads from them."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from gkgate.base.errors import counted, some
from gkgate.graph.importing.foreign import ForeignObject, by_id, record, records, text
from gkgate.graph.plan import APPROVAL, DEFAULT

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


class Canvas:
    def __init__(self, project: ForeignObject, note: Callable[[str], None]) -> None:
        graph, last = record(project.get("graph")), record(project.get("lastPlaySelection"))
        self.cards = {
            key: card | {"type": text(card.get("type"))} for key, card in by_id(graph.get("nodes")).items()
        }
        self.note = note
        self.any_card = next((key for key, card in self.cards.items() if card["type"] == "any"), "")
        self._edges = self._valid_edges(graph)
        self.routes: dict[str, dict[str, str]] = defaultdict(dict)  # by card, then by result
        for source in self.cards:
            self._find_routes(source)

        plays = [key for key, card in self.cards.items() if card["type"] == "play" and self._edges[key]]
        last_used = text(last.get("playNodeId"))
        play = last_used if last_used in plays else next(iter(plays), None)
        launch = {} if play is None else self.cards[play] | (last if play == last_used else {})
        self.entry = None if play is None else self._edges[play][0][0]
        self.prompt = text(launch.get("prompt")) or text(self.cards.get(play or "", {}).get("prompt"))
        if len(plays) > 1:
            note(f"{counted(len(plays) - 1, 'other play card')}: a graph has one start")
        if repository := text(launch.get("repository")):
            note(f"the play card's repository, {repository}, and branch: gk works in the current checkout")

    def walk(
        self, build: Callable[[ForeignObject], ForeignObject | None], label: Callable[[ForeignObject], str]
    ) -> dict[str, ForeignObject]:
        """What `build` makes of each card that a run can reach, the first one first."""
        met = [] if self.entry is None else [self.entry]
        seen, built = set(met), {}
        for card in met:
            if node := build(self.cards[card]):
                built[card] = node
                targets = (*self.routes[card].values(), *self.routes[self.any_card].values())
                met += (new := [to for to in dict.fromkeys(targets) if to not in seen])
                seen.update(new)
        if stray := [
            label(card) for key, card in self.cards.items() if card["type"] in _STEPS and key not in seen
        ]:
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
        for expression, _ in self._edges[source] if self.cards[source]["type"] in (*_STEPS, "any") else ():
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
