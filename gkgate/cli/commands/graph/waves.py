from typing import Any

import click

from gkgate.cli.output import emit, json_option
from gkgate.files import Disk
from gkgate.graph.load import load_graph
from gkgate.graph.lowering.outline import outline
from gkgate.graph.sessions import resolve_graph
from gkgate.report.terminal import printable, table


@click.command("waves")
@click.argument("file", required=False, type=click.Path())
@json_option
def command(file: str | None, as_json: bool) -> None:
    """Show which nodes can run side by side, with their loops and constraints."""
    root, path = resolve_graph(file)
    data = outline(load_graph(Disk(root), path, thorough=True))
    emit(as_json, data, "" if as_json else _text(data))


def _text(data: dict[str, Any]) -> str:
    rows = [
        [printable(cell) for cell in ("" if place else f"wave {wave['wave']}", *_cells(node))]
        for wave in data["waves"]
        for place, node in enumerate(wave["nodes"])
    ]
    lines = table(rows) or ["the graph has no nodes"]
    for loop in data["loops"]:
        ends = [*(f"evidence {key}" for key in loop.get("gate_evidence", ())), loop.get("stop_when")]
        until = ", else ".join(filter(None, ends))
        lines.append(
            printable(f"loop: {', '.join(loop['nodes'])}; until {until}; at most {loop['max_rounds']} rounds")
        )
    return "\n".join(lines)


def _cells(node: dict[str, Any]) -> tuple[str, str, str, str]:
    loop = node["loop"]
    notes = [
        "only if routed to" if node["sleeps"] else "",
        "per item" if node["per_item"] else "",
        f"up to {loop['max_rounds']} rounds" if loop and loop["enabled"] else "",
        *(key for key, value in node["constraints"].items() if value is not False),
        *(f"{result} -> {target}" for result, target in node["routes"].items()),
    ]
    worker = node["agent"] or (f"graph {node['graph']}" if "graph" in node else f"$ {node['run'][:40]}")
    return node["id"], worker, node["model"] or "", ", ".join(filter(None, notes))
