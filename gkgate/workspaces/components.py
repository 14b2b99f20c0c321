"""Cycles in a dependency graph. networkx has this too, but importing it takes longer than the gate may."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

Vertex = TypeVar("Vertex", bound=Hashable)


def components(edges: Mapping[Vertex, Iterable[Vertex]]) -> Iterator[list[Vertex]]:
    """The strongly connected components, each after all that it leads to (Tarjan's algorithm)."""
    lowest: dict[Vertex, int] = {}  # the lowest place on the stack that each vertex reaches
    finished = len(edges)  # higher than any place
    stack: list[Vertex] = []
    for start in edges:
        if start in lowest:
            continue
        lowest[start] = 0
        stack.append(start)
        path = [(start, 0, iter(edges[start]))]
        while path:
            vertex, place, targets = path[-1]
            for target in targets:
                if target not in lowest:
                    lowest[target] = len(stack)
                    path.append((target, len(stack), iter(edges[target])))
                    stack.append(target)
                    break
                if lowest[target] < lowest[vertex]:
                    lowest[vertex] = lowest[target]
            else:
                path.pop()
                if lowest[vertex] < place:
                    parent = path[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[vertex])
                    continue
                component = stack[place:]
                del stack[place:]
                lowest.update(dict.fromkeys(component, finished))
                yield component
