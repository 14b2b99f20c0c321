import click

from gkgate.cli.output import emit, json_option
from gkgate.git.project import GRAPH_FILE, find_root
from gkgate.graph.sessions import find_session, switch


@click.command("switch")
@click.argument("session_id", metavar="[ID]", required=False)
@click.option("--clear", is_flag=True, help=f"Return to {GRAPH_FILE}.")
@json_option
def command(session_id: str | None, clear: bool, as_json: bool) -> None:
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
