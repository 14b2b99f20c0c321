"""Which wave each card is drawn in."""

from collections.abc import Collection, Iterable
from graphlib import CycleError

from gkgate.graph.model import wave_numbers
from gkgate.report.diagram.model import Diagram, Link


def columns_of(diagram: Diagram) -> dict[str, int]:
    """Each card comes after all that lead to it. A link that closes a cycle is left pointing back."""
    links = [link for link in diagram.links if link.kind != "loop"]
    try:
        return _waves(diagram.cards, links)
    except CycleError:
        return _waves(diagram.cards, _without_returns(diagram.cards, links))


def _waves(names: Collection[str], links: Iterable[Link]) -> dict[str, int]:
    before: dict[str, list[str]] = {name: [] for name in names}
    for link in links:
        before[link.target].append(link.source)
    return wave_numbers(before)


def _without_returns(names: Collection[str], links: list[Link]) -> list[Link]:
    import networkx

    whole: networkx.DiGraph[str] = networkx.DiGraph((link.source, link.target) for link in links)
    tangles = networkx.strongly_connected_components(whole)
    tangle_of = {name: index for index, tangle in enumerate(tangles) for name in tangle}
    starts = [name for name in whole if not whole.in_degree(name)] or [next(n for n in names if n in whole)]
    depth = {name: index for index, layer in enumerate(networkx.bfs_layers(whole, starts)) for name in layer}

    kept: list[Link] = []
    forward = networkx.create_empty_copy(whole)
    # Dependencies claim their direction first, then routes in the order that a run would meet them.
    for link in sorted(links, key=lambda link: (link.kind == "route", depth.get(link.source, len(depth)))):
        if tangle_of[link.source] != tangle_of[link.target]:
            kept.append(link)
        elif not networkx.has_path(forward, link.target, link.source):
            forward.add_edge(link.source, link.target)
            kept.append(link)
    return kept
