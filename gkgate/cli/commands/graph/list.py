from pathlib import Path
from typing import Any

import click

from gkgate.cli.output import emit, json_option, warn
from gkgate.clock import iso
from gkgate.errors import GkError
from gkgate.files import Disk
from gkgate.git.project import find_root
from gkgate.graph.document import Document
from gkgate.graph.load import read_graph
from gkgate.graph.schema import load_schema
from gkgate.graph.sessions import Session, active_session, sessions
from gkgate.report.diagram.model import visible
from gkgate.report.terminal import table

_NONE = "no session graphs; make one with `gk template materialize NAME`"


@click.command("list")
@json_option
def command(as_json: bool) -> None:
    """List the session graphs; * marks the active one."""
    root = find_root()
    try:
        active = active_session(root)
    except GkError as error:  # this list is how the user finds another
        warn(f"{error.message}; {error.hint}")
        active = None
    entries = {session: _entry(root, session) for session in sessions(root)}
    rows = [
        [
            f"{'*' if session == active else ' '} {session.id}",
            visible(entry["name"]),
            visible(entry.get("task", "")),
        ]
        for session, entry in entries.items()
    ]
    data = {"sessions": list(entries.values()), "active": active and active.id}
    emit(as_json, data, "\n".join(table(rows)) or _NONE)


def _entry(root: Path, session: Session) -> dict[str, Any]:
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
