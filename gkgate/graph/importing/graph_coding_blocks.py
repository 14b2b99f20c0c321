"""The blocks of a Graph Coding GPT diagram, and the order in which that tool builds them."""

import heapq
import re
from graphlib import CycleError, TopologicalSorter

from gkgate.base.errors import GkError
from gkgate.graph.importing.foreign import ForeignObject, record, text

_BUILD_ORDER = ("state", "database", "service", "api", "process", "input", "screen", "startEnd")
_OLD_SHAPES = {"queue": "service", "auth": "service", "external": "service", "event": "api", "group": "note"}
# An edge whose text has one of these words builds its target first.
_NEEDS = re.compile(
    r"\b(use|import|depend|implement|call|create|update|validate|wrap)s?\b"
    "|사용|가져|의존|구현|호출|생성|업데이트|갱신|검증|감싸|래핑",
    re.IGNORECASE | re.ASCII,
)


def block_of(node: ForeignObject) -> ForeignObject:
    data = record(node.get("data")) or node  # the app's JSON tab shows the same fields flat
    shape = _OLD_SHAPES.get(text(data.get("shape")), text(data.get("shape")))
    x = record(node.get("position")).get("x")
    return data | {
        "shape": shape if shape in (*_BUILD_ORDER, "note") else "process",
        "title": text(data.get("title")) or text(node.get("id")),
        "x": x if isinstance(x, int | float) else 0,
        "relations": [],
    }


def relate(
    blocks: dict[str, ForeignObject], edges: list[ForeignObject], notes: list[str]
) -> dict[str, list[str]]:
    """For each block to build, those that it needs first. Every edge also becomes a line of its source."""
    needs: dict[str, list[str]] = {key: [] for key, block in blocks.items() if block["shape"] != "note"}
    for edge in edges:
        source, target = text(edge.get("source")), text(edge.get("target"))
        data = record(edge.get("data")) or edge
        relation, remark = text(data.get("relation")) or text(edge.get("label")), text(data.get("notes"))
        if source not in blocks or target not in blocks:
            notes.append(f"the edge from '{source}' to '{target}': one of its ends is gone")
        elif source in needs and target in needs:
            line = f"Relation to {blocks[target]['title']}: {relation or 'connects'}"
            blocks[source]["relations"].append(f"{line} ({remark})" if remark else line)
            if _NEEDS.search(f"{relation} {text(edge.get('label'))} {remark}") and source != target:
                needs[source].append(target)
    return needs


def build_order(blocks: dict[str, ForeignObject], needs: dict[str, list[str]]) -> list[str]:
    """Of the blocks that are ready: by shape, then from left to right."""
    rank = {
        key: (_BUILD_ORDER.index(blocks[key]["shape"]), blocks[key]["x"], at, key)
        for at, key in enumerate(needs)
    }
    sorter = TopologicalSorter(needs)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = " -> ".join(blocks[key]["title"] for key in reversed(error.args[1][:40]))
        raise GkError(
            "IMPORT_INVALID", f"the blocks need each other: {cycle}", "remove one of these edges"
        ) from None
    ready, order = sorted(rank[key] for key in sorter.get_ready()), []
    while ready:
        order.append(heapq.heappop(ready)[-1])
        sorter.done(order[-1])
        for key in sorter.get_ready():
            heapq.heappush(ready, rank[key])
    return order
