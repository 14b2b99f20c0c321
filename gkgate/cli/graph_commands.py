"""The `gk graph` commands that import, list, choose and outline the project's graphs."""

import os
from pathlib import Path
from typing import Any

import click

from gkgate.base.clock import iso
from gkgate.base.errors import GkError
from gkgate.base.files import Disk, create
from gkgate.cli.output import emit, json_option, warn
from gkgate.formats.document import Document
from gkgate.formats.schema import load_schema
from gkgate.git.project import GRAPH_FILE, find_root
from gkgate.graph.load import load_graph, read_graph
from gkgate.graph.sessions import Session, active_session, find_session, resolve_graph, sessions, switch
from gkgate.report.diagram.elements import visible
from gkgate.report.terminal import printable, table


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--project", help="The Raddus project, by name or id.  [default: the selected one]")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A new file to write instead of printing."
)
@json_option
def import_command(file: Path, project: str | None, output: Path | None, as_json: bool) -> None:
    """Convert a Raddus Graph or Graph Coding GPT file.

    FILE is a state.json or a diagram.graph.json. What cannot be carried over is listed on standard error.
    """
    from gkgate.graph.importing.convert import import_graph  # would slow the start of the other commands

    exists = GkError("FILE_EXISTS", f"{output} exists already", "name a new file")
    if output and os.path.lexists(output):  # before any graph that it runs is saved
        raise exists
    root = find_root()
    imported = import_graph(root, file, project)
    if output and not create(output.absolute(), imported.text.encode()):
        raise exists
    data = {
        "source": imported.source,
        "yaml": imported.text,
        "path": output and str(output.absolute()),
        "called": imported.called,
        "not_carried_over": imported.left_out,
    }
    emit(as_json, data, f"wrote {printable(str(output))}" if output else imported.text.rstrip("\n"))
    if not as_json:
        saved = [f"wrote {os.path.relpath(root / path)}, which a node runs" for path in imported.called]
        lines = (*saved, "not carried over:", *(f"  - {note}" for note in imported.left_out))
        click.echo("\n".join(map(printable, lines)), err=True)


@click.command("list")
@json_option
def list_command(as_json: bool) -> None:
    """List the session graphs; * marks the active one."""
    root = find_root()
    try:
        active = active_session(root)
    except GkError as error:  # this list is how the user finds another
        warn(f"{error.message}; {error.hint}")
        active = None
    entries = {session: _session_entry(root, session) for session in sessions(root)}
    rows = [
        [
            f"{'*' if session == active else ' '} {session.id}",
            visible(entry["name"]),
            visible(entry.get("task", "")),
        ]
        for session, entry in entries.items()
    ]
    data = {"sessions": list(entries.values()), "active": active and active.id}
    emit(
        as_json,
        data,
        "\n".join(table(rows)) or "no session graphs; make one with `gk template materialize NAME`",
    )


def _session_entry(root: Path, session: Session) -> dict[str, Any]:
    try:
        graph = Document(session.path, read_graph(Disk(root), session.path), load_schema("graph")).data
    except GkError:
        graph = None
    metadata = graph["metadata"] if graph else {}
    return {
        "id": session.id,
        "path": str(root / session.path),
        "name": metadata.get("name", "(unreadable)"),
        **({"task": metadata["task"]} if "task" in metadata else {}),
        "createdAt": iso((root / session.path).lstat().st_mtime),
    }


@click.command("show")
@click.argument("session_id", metavar="[ID]", required=False)
@json_option
def show_command(session_id: str | None, as_json: bool) -> None:
    """Print a session graph; without ID, the active one."""
    root = find_root()
    if session_id is None:
        session = active_session(root)
    else:
        session = find_session(root, session_id)
    if session is None:
        raise GkError("NO_ACTIVE_GRAPH", "no session graph is active", "give an id from `gk graph list`")
    files = Disk(root)
    graph = load_graph(files, session.path).graph if as_json else None
    text = read_graph(files, session.path).decode("utf-8-sig", "replace")
    emit(
        as_json,
        {"id": session.id, "path": str(root / session.path), "graph": graph},
        printable(text, keep_lines=True),
    )


@click.command("switch")
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--clear", is_flag=True, help=f"Return to {GRAPH_FILE}.")
@json_option
def switch_command(session_id: str | None, clear: bool, as_json: bool) -> None:
    """Choose the graph that commands use when they are given none.

    The choice is local. The gate and the git hooks ignore it.
    """
    if session_id is None and not clear:
        raise click.MissingParameter(
            "Give one from `gk graph list`, or --clear.", param_hint="ID", param_type="argument"
        )
    if session_id is not None and clear:
        raise click.UsageError("Give an ID or --clear, not both.")
    root = find_root()
    session = None if session_id is None else find_session(root, session_id)
    switch(root, session)
    active = session.id if session else None
    emit(as_json, {"active": active}, f"active graph: {active or GRAPH_FILE}")


@click.command("waves")
@click.argument("file", required=False, type=click.Path())
@json_option
def waves_command(file: str | None, as_json: bool) -> None:
    """Show which nodes can run side by side, with their loops and constraints."""
    from gkgate.graph.outline import outline  # would slow the start of the other commands

    root, path = resolve_graph(file)
    data = outline(load_graph(Disk(root), path, thorough=True))
    emit(as_json, data, "" if as_json else _waves_text(data))


def _waves_text(data: dict[str, Any]) -> str:
    rows = [
        [printable(cell) for cell in ("" if place else f"wave {wave['wave']}", *_wave_cells(node))]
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


def _wave_cells(node: dict[str, Any]) -> tuple[str, str, str, str]:
    notes = []
    if node["sleeps"]:
        notes.append("only if routed to")
    if node["per_item"]:
        notes.append("per item")
    if node["loop"] and node["loop"]["enabled"]:
        notes.append(f"up to {node['loop']['max_rounds']} rounds")
    notes += [key for key, value in node["constraints"].items() if value is not False]
    notes += [f"{result} -> {target}" for result, target in node["routes"].items()]
    if node["agent"]:
        worker = node["agent"]
    elif "graph" in node:
        worker = f"graph {node['graph']}"
    else:
        worker = f"$ {node['run'][:40]}"
    return node["id"], worker, node["model"] or "", ", ".join(notes)
