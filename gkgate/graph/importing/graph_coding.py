"""Graph Coding GPT's diagram.graph.json: each block becomes a node that builds it, with its tests."""

import re
from itertools import groupby

from gkgate.base.errors import GkError, some
from gkgate.graph.importing.foreign import (
    ForeignObject,
    by_id,
    graph_named,
    record,
    records,
    text,
    unique_name,
)
from gkgate.graph.importing.graph_coding_blocks import block_of, build_order, relate

_FIELDS = {
    "actor": "Actor",
    "intent": "Intent",
    "behavior": "Behaviour",
    "inputs": "Inputs",
    "outputs": "Outputs",
    "notes": "Notes",
    "testHint": "What to test",
}
_QUALITY_SCRIPTS = {"lint": "lint", "typecheck": "typecheck", "e2eTests": "e2e"}


class _Harness:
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
    if remarks := [block["title"] for block in blocks.values() if block["shape"] == "note"]:
        notes.append(f"notes, which Graph Coding GPT does not build either: {some(remarks, 20)}")
    needs = relate(blocks, records(diagram.get("edges")), notes)
    if not needs:
        raise GkError("IMPORT_INVALID", "the diagram has no block to build")

    harness = _Harness(settings)
    nodes = _nodes(blocks, needs, harness)
    followed = {earlier for node in nodes.values() for earlier in node.get("depend_on", ())}
    nodes[unique_name("verify", nodes)] = {
        "run": " && ".join(map(harness.run, harness.scripts)),
        "depend_on": [each for each in nodes if each not in followed],
        "evidence": ["checks"],
    }
    notes += [
        "block positions and colours: gk lays graphs out itself",
        "block statuses and build progress: every block is built",
        "the harness's design and agent settings"
        if settings
        else "harness.json, which is not beside the diagram: npm is assumed",
    ]
    return graph_named(text(settings.get("projectName")) or name) | {
        "setup": [f"test ! -f package.json || {harness.manager} install"],
        "nodes": nodes,
        "evidence": {"required_keys": ["checks"], "freshness": "strict"},
    }


def _nodes(blocks: dict[str, ForeignObject], needs: dict[str, list[str]], harness: _Harness) -> ForeignObject:
    """The first block sets the project up. After it, blocks of one shape are built side by side."""
    first, *rest = build_order(blocks, needs)
    stages = [[first], *(list(same) for _, same in groupby(rest, lambda key: blocks[key]["shape"]))]
    names: dict[str, str] = {}
    nodes: ForeignObject = {}
    for before, stage in zip([[], *stages], stages, strict=False):
        for key in stage:
            names[key] = unique_name(blocks[key]["title"], nodes)
            earlier = [names[each] for each in dict.fromkeys([*needs[key], *before])]
            nodes[names[key]] = _node(key, blocks[key], earlier, harness)
    return nodes


def _node(key: str, block: ForeignObject, earlier: list[str], harness: _Harness) -> ForeignObject:
    # The folder that Graph Coding GPT uses, so that tests which it wrote still count.
    stem = re.sub(r"[^a-z0-9]+", "-", block["title"].lower()).strip("-")[:40] or "node"
    folder = f"tests/{stem}-{re.sub(r'[^A-Za-z0-9_-]', '-', key[:8]) or 'x'}"
    set_up = (
        f"Set the project up if it has no package.json, with the scripts dev, {', '.join(harness.scripts)}."
    )
    lines = [
        f'Build the {block["shape"]} block "{block["title"]}", with its tests in {folder}/.',
        "Use what earlier nodes built, and do not build it again." if earlier else set_up,
        *(
            [f"Stack: {'; '.join(f'{key}: {value}' for key, value in harness.stack.items())}"]
            if harness.stack
            else []
        ),
        *(f"{label}: {value}" for field, label in _FIELDS.items() if (value := text(block.get(field)))),
        *block["relations"],
    ]
    is_entry = block["shape"] == "startEnd"
    checks = [
        f"{harness.manager} install",
        f"test -d {folder} && {harness.run('test', '' if is_entry else folder)}",
    ]
    return {
        "agent": "data-engineer",
        **({"depend_on": earlier} if earlier else {}),
        "objective": "\n".join(lines),
        "check": checks + ([harness.run("typecheck")] if "typecheck" in harness.scripts else []),
        **({"smoke": {"command": harness.dev_server()}} if is_entry else {}),
    }
