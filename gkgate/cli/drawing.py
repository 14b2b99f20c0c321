"""The commands that draw a graph: `gk visualize`, and `gk graph ascii`, `svg`, `mermaid` and `excalidraw`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import click

from gkgate.base.errors import GkError
from gkgate.base.files import Disk, write_generated
from gkgate.cli.output import emit, json_option, warn
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import policy_of
from gkgate.execute.execution import shown_run
from gkgate.formats.document import MAX_BYTES
from gkgate.formats.findings import raise_errors
from gkgate.git.project import find_root, local_dir
from gkgate.git.snapshot import at_worktree
from gkgate.graph.load import check_graph, read_graph
from gkgate.graph.lowering.build import graph_sha256
from gkgate.graph.sessions import file_stem, resolve_graph
from gkgate.report.diagram.cards import diagram_of, with_verdict
from gkgate.report.diagram.elements import SIGNATURE, Diagram
from gkgate.report.diagram.placement import lay_out
from gkgate.report.diagram.run_state import latest_run, with_run
from gkgate.report.terminal import printable
from gkgate.run.active import RUNS_DIR
from gkgate.run.ledger import SNAPSHOT


def drawing_command(name: str, summary: str, renderer: str, key: str, suffix: str = "") -> click.Command:
    """With a `suffix` the command writes a file, else it prints. `key` holds the path or text in its JSON.

    `renderer` is a module of `gkgate.report.diagram` with a function `to_RENDERER`. Only the one in use is
    imported, since all of them together would slow each command's start.
    """

    @click.command(name, help=f"{summary}\n\nGRAPH is a file or a session id; without it, the active graph.")
    @click.argument("graph", required=False, type=click.Path())
    @click.option("--run", "run_id", metavar="ID", help="The run to show.  [default: the graph's latest]")
    @click.option("--plain", is_flag=True, help="Leave out run state and evidence.")
    @json_option
    def command(
        graph: str | None, run_id: str | None, plain: bool, as_json: bool, output: str | None = None
    ) -> None:
        root, diagram = _diagram(graph, run_id, plain)
        render = getattr(import_module(f"gkgate.report.diagram.{renderer}"), f"to_{renderer}")
        text = render(diagram, lay_out(diagram))
        if not suffix or output == "-":
            emit(as_json, {key: click.unstyle(text)}, text.rstrip())
            return
        if run_id and graph is None:
            root = find_root()  # not the worktree of a `gk execute` run
        path = Path(output).absolute() if output else local_dir(root, "diagrams")
        if not output or output.endswith("/"):
            path /= file_stem(diagram.name) + suffix
        write_generated(path, text.encode(), SIGNATURE)
        emit(as_json, {key: str(path)}, f"wrote {printable(os.path.relpath(path))}")

    if suffix:
        meaning = f"The file to write, or - to print.  [default: .graphkit/diagrams/NAME{suffix}]"
        click.option("-o", "--output", type=click.Path(allow_dash=True), help=meaning)(command)
    return command


def _diagram(graph: str | None, run_id: str | None, plain: bool) -> tuple[Path, Diagram]:
    run = shown_run(find_root(), run_id)[1] if run_id else None
    root, path = (run.root, run.graph_file) if run and graph is None else resolve_graph(graph)
    files = Disk(root)
    # A named run is drawn on the graph that it ran. GraphKit's runs kept none.
    ran = files.read(f"{RUNS_DIR}/{run.id}/{SNAPSHOT}", MAX_BYTES) if run and graph is None else None
    loaded = check_graph(files, path, ran or read_graph(files, path), thorough=False)
    raise_errors(loaded.findings)
    diagram = diagram_of(loaded)
    if plain:
        return root, diagram
    with _optional("evidence"):
        policy = policy_of(loaded)
        every_key = policy.only(policy.rules)
        diagram = with_verdict(diagram, judge(every_key, at_worktree(root)))
    with _optional("the run"):
        if run := run or latest_run(root, loaded):
            diagram = with_run(diagram, run)
            if run.meta["graph_sha256"] != graph_sha256(loaded.document.raw):
                warn(f"{path} is not the graph that run {run.id} started with; nodes are matched by id")
    return root, diagram


@contextmanager
def _optional(part: str) -> Iterator[None]:
    """The graph's shape is worth drawing even so."""
    try:
        yield
    except GkError as error:
        warn(f"{part} is not shown: {error.message}")


ascii_command = drawing_command("ascii", "Draw a graph in the terminal.", "text", "ascii")
svg_command = drawing_command("svg", "Draw a graph as an SVG image.", "svg", "svg", ".svg")
mermaid_command = drawing_command("mermaid", "Print a graph as a Mermaid flowchart.", "mermaid", "mermaid")
excalidraw_command = drawing_command(
    "excalidraw", "Draw a graph as a scene to edit in Excalidraw.", "excalidraw", "excalidraw", ".excalidraw"
)
visualize_command = drawing_command(
    "visualize", "Draw a graph as one HTML page with pan, zoom and search.", "page", "html", ".html"
)
