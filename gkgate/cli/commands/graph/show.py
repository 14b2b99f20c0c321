import click

from gkgate.cli.output import emit, json_option
from gkgate.errors import GkError
from gkgate.files import Disk
from gkgate.git.project import find_root
from gkgate.graph.load import load_graph, read_graph
from gkgate.graph.sessions import active_session, find_session
from gkgate.report.terminal import printable


@click.command("show")
@click.argument("session_id", metavar="[ID]", required=False)
@json_option
def command(session_id: str | None, as_json: bool) -> None:
    """Print a session graph; without ID, the active one."""
    root = find_root()
    session = active_session(root) if session_id is None else find_session(root, session_id)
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
