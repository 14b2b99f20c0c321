"""`gk ui`."""

import click

from gkgate.base.errors import GkError
from gkgate.cli.output import emit, json_option


@click.command("ui")
@click.argument("graph", required=False, type=click.Path())
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: a free one.")
@click.option("--no-open", is_flag=True, help="Only print the address; do not open a browser.")
@json_option
def ui_command(graph: str | None, port: int, no_open: bool, as_json: bool) -> None:
    """Edit a graph, follow runs and read the verdict in a browser.

    GRAPH is a file or a session id; without it, the active graph. Serves on 127.0.0.1 until Ctrl-C.
    """
    import webbrowser
    from importlib.util import find_spec
    from threading import Thread

    if not (find_spec("starlette") and find_spec("uvicorn")):
        hint = 'in a clone of gkgate, run: pip install ".[ui]"'
        raise GkError("EXTRA_MISSING", "gk ui needs Starlette and uvicorn, which are in the extra `ui`", hint)

    from gkgate.cli.signals import interruptible
    from gkgate.graph.sessions import resolve_graph
    from gkgate.ui.canvas import Canvas
    from gkgate.ui.server import Server

    server = Server(Canvas(*resolve_graph(graph)), port)
    warning = "Whoever has this address can run commands as you. Ctrl-C ends the server; runs go on."
    with interruptible():
        emit(as_json, {"url": server.url, "port": server.port}, f"{server.url}\n{warning}")
        if not no_open:  # some browsers do not return until they are closed
            Thread(target=webbrowser.open, args=(server.one_time_url(),), daemon=True).start()
        server.serve()
