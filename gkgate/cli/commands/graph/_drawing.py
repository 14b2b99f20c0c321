"""What the commands that draw a graph have in common."""

import os
from collections.abc import Callable
from pathlib import Path

import click

from gkgate.cli.output import emit, json_option, warn
from gkgate.errors import GkError
from gkgate.files import Disk
from gkgate.graph.load import load_graph
from gkgate.graph.sessions import resolve_graph
from gkgate.report.diagram.build import diagram_of
from gkgate.report.diagram.layout import Layout, lay_out
from gkgate.report.diagram.model import Diagram
from gkgate.report.diagram.saving import default_path, save
from gkgate.report.diagram.state import judge_all, with_verdict
from gkgate.report.terminal import printable

Render = Callable[[Diagram, Layout], str]


def drawing_command(name: str, summary: str, render: Render, key: str, suffix: str = "") -> click.Command:
    """With a `suffix` the command writes a file, else it prints. `key` holds the path or text in its JSON."""

    @click.command(name, help=f"{summary}\n\nGRAPH is a file or a session id; without it, the active graph.")
    @click.argument("graph", required=False, type=click.Path())
    @click.option("--plain", is_flag=True, help="Leave out run state and evidence.")
    @json_option
    def command(graph: str | None, plain: bool, as_json: bool, output: str | None = None) -> None:
        root, diagram = _diagram(graph, plain)
        text = render(diagram, lay_out(diagram))
        if not suffix or output == "-":
            emit(as_json, {key: click.unstyle(text)}, text.rstrip())
            return
        path = Path(output).absolute() if output else default_path(root, diagram.name, suffix)
        save(path, text)
        emit(as_json, {key: str(path)}, f"wrote {printable(output or os.path.relpath(path))}")

    if suffix:
        meaning = f"The file to write, or - to print.  [default: .graphkit/diagrams/NAME{suffix}]"
        click.option("-o", "--output", type=click.Path(allow_dash=True), help=meaning)(command)
    return command


def _diagram(graph: str | None, plain: bool) -> tuple[Path, Diagram]:
    root, path = resolve_graph(graph)
    loaded = load_graph(Disk(root), path)
    diagram = diagram_of(loaded)
    if not plain:
        try:
            diagram = with_verdict(diagram, judge_all(root, loaded))
        except GkError as error:  # the shape is still worth drawing
            warn(f"evidence is not shown: {error.message}")
    return root, diagram
