"""Graph Coding GPT's diagram.graph.json: each block becomes a node that builds it, with its tests."""

import heapq
import re
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

from gkgate.base.errors import GkError, some
from gkgate.graph.importing.foreign import (
    ForeignObject,
    NodeIds,
    by_id,
    graph_named,
    record,
    records,
    text,
)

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
    if shape not in (*_BUILD_ORDER, "note"):
        shape = "process"
    x = record(node.get("position")).get("x")
    return data | {
        "shape": shape,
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
        relation = text(data.get("relation")) or text(edge.get("label"))
        remark = text(data.get("notes"))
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
    ready = sorted(rank[key] for key in sorter.get_ready())
    order = []
    while ready:
        order.append(heapq.heappop(ready)[-1])
        sorter.done(order[-1])
        for key in sorter.get_ready():
            heapq.heappush(ready, rank[key])
    return order


_FIELDS = {
    "actor": "Actor",
    "intent": "Intent",
    "behavior": "Behaviour",
    "inputs": "Inputs",
    "outputs": "Outputs",
    "notes": "Notes",
    "testHint": "What to test",
}
_MAX_STAGE_LINKS = 100  # past this, one node between two stages stands for all the links between them
_QUALITY_SCRIPTS = {"lint": "lint", "typecheck": "typecheck", "e2eTests": "e2e"}


class _Toolchain:
    """What harness.json says about building the project."""

    def __init__(self, written: ForeignObject) -> None:
        self.stack = {
            text(key): text(value) for key, value in record(written.get("stack")).items() if text(value)
        }
        named = self.stack.get("packageManager", "").lower()
        self.manager = next((each for each in ("pnpm", "yarn", "bun") if each in named), "npm")
        quality = record(written.get("quality"))
        self.scripts = [
            "test",
            "build",
            *(script for key, script in _QUALITY_SCRIPTS.items() if quality.get(key) is True),
        ]

    def run(self, script: str, arguments: str = "") -> str:
        separator = " -- " if self.manager == "npm" else " "
        return f"{self.manager} run {script}" + (separator + arguments if arguments else "")

    def dev_server(self) -> str:
        is_next = "next" in self.stack.get("frontend", "").lower()
        return self.run("dev", "-H 127.0.0.1 -p $PORT" if is_next else "--host 127.0.0.1 --port $PORT")


def convert(diagram: ForeignObject, settings: ForeignObject, name: str, notes: list[str]) -> ForeignObject:
    """`settings` is the harness.json beside the diagram, if any. Adds to `notes` what is left out."""
    blocks = {key: block_of(node) for key, node in by_id(diagram.get("nodes")).items()}
    remarks = [block["title"] for block in blocks.values() if block["shape"] == "note"]
    if remarks:
        notes.append(f"notes, which Graph Coding GPT does not build either: {some(remarks, 20)}")
    needs = relate(blocks, records(diagram.get("edges")), notes)
    if not needs:
        raise GkError("IMPORT_INVALID", "the diagram has no block to build")

    tools = _Toolchain(settings)
    ids = NodeIds()
    nodes = _nodes(blocks, needs, tools, ids)
    followed = {earlier for node in nodes.values() for earlier in node.get("depend_on", ())}
    nodes[ids.new("verify")] = {
        "run": " && ".join(map(tools.run, tools.scripts)),
        "depend_on": [each for each in nodes if each not in followed],
        "evidence": ["checks"],
    }
    notes += [
        "block positions and colours: gk lays graphs out itself",
        "block statuses and build progress: every block is built",
    ]
    if settings:
        notes.append("the harness's design and agent settings")
    else:
        notes.append("harness.json, which is not beside the diagram: npm is assumed")
    return graph_named(text(settings.get("projectName")) or name) | {
        "setup": [f"test ! -f package.json || {tools.manager} install"],
        "nodes": nodes,
        "evidence": {"required_keys": ["checks"], "freshness": "strict"},
    }


def _nodes(
    blocks: dict[str, ForeignObject], needs: dict[str, list[str]], tools: _Toolchain, ids: NodeIds
) -> ForeignObject:
    """The first block sets the project up. After it, blocks of one shape are built side by side."""
    first, *rest = build_order(blocks, needs)
    stages = [[first], *(list(same) for _, same in groupby(rest, lambda key: blocks[key]["shape"]))]
    names: dict[str, str] = {}
    nodes: ForeignObject = {}
    before: list[str] = []
    for stage in stages:
        if len(before) * len(stage) > _MAX_STAGE_LINKS and min(len(before), len(stage)) > 1:
            barrier = ids.new(f"before {blocks[stage[0]]['shape']}")
            nodes[barrier] = {"run": "true", "depend_on": before}
            before = [barrier]
        for key in stage:
            names[key] = ids.new(blocks[key]["title"])
            earlier = list(dict.fromkeys([*(names[each] for each in needs[key]), *before]))
            nodes[names[key]] = _node(key, blocks[key], earlier, tools)
        before = [names[key] for key in stage]
    return nodes


def _node(key: str, block: ForeignObject, earlier: list[str], tools: _Toolchain) -> ForeignObject:
    # The folder that Graph Coding GPT uses, so that tests which it wrote still count.
    stem = re.sub(r"[^a-z0-9]+", "-", block["title"].lower()).strip("-")[:40] or "node"
    folder = f"tests/{stem}-{re.sub(r'[^A-Za-z0-9_-]', '-', key[:8]) or 'x'}"
    set_up = (
        f"Set the project up if it has no package.json, with the scripts dev, {', '.join(tools.scripts)}."
    )
    lines = [
        f'Build the {block["shape"]} block "{block["title"]}", with its tests in {folder}/.',
        "Use what earlier nodes built, and do not build it again." if earlier else set_up,
    ]
    if tools.stack:
        lines.append("Stack: " + "; ".join(f"{part}: {choice}" for part, choice in tools.stack.items()))
    lines += [f"{label}: {text(block[field])}" for field, label in _FIELDS.items() if text(block.get(field))]

    is_entry = block["shape"] == "startEnd"
    node: ForeignObject = {"agent": "software-engineer"}
    if earlier:
        node["depend_on"] = earlier
    node["objective"] = "\n".join(lines + block["relations"])
    tests = tools.run("test", "" if is_entry else folder)
    node["check"] = [f"{tools.manager} install", f"test -d {folder} && {tests}"]
    if "typecheck" in tools.scripts:
        node["check"].append(tools.run("typecheck"))
    if is_entry:
        node["smoke"] = {"command": tools.dev_server()}
    return node
