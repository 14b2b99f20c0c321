"""The commands that draw a graph: `gk visualize`, and `gk graph ascii`, `svg`, `mermaid` and `excalidraw`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import click

from gkgate.base.errors import GkError
from gkgate.base.files import Disk, Files, write_generated
from gkgate.cli.output import emit, json_option, warn
from gkgate.evidence.gate import open_gate, terms_for
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import policy_of
from gkgate.evidence.verdict import KeyVerdict
from gkgate.execute.execution import Execution, shown_run
from gkgate.formats.document import MAX_BYTES
from gkgate.formats.findings import raise_errors
from gkgate.git.project import RUNS_DIR, find_root, local_dir
from gkgate.git.snapshot import at_worktree
from gkgate.graph.load import Loaded, check_graph, read_graph
from gkgate.graph.lowering.build import graph_sha256
from gkgate.graph.sessions import file_stem, resolve_graph
from gkgate.report.diagram.cards import diagram_of, with_verdict
from gkgate.report.diagram.elements import SIGNATURE, Diagram
from gkgate.report.diagram.placement import lay_out
from gkgate.report.diagram.run_state import latest_run, with_run
from gkgate.report.terminal import printable
from gkgate.run.active import active_run
from gkgate.run.ledger import SNAPSHOT
from gkgate.run.run import Run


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
    execution = run = None
    if run_id:
        execution, run = shown_run(find_root(), run_id)
    if run and graph is None:  # on the graph that it ran; GraphKit's runs kept none
        root, path = run.root, run.graph_file
        ran = Disk(root).read(f"{RUNS_DIR}/{run.id}/{SNAPSHOT}", MAX_BYTES)
    else:
        root, path = resolve_graph(graph)
        ran = None
    files = Disk(root)
    loaded = check_graph(files, path, ran or read_graph(files, path), thorough=False)
    raise_errors(loaded.findings)
    diagram = diagram_of(loaded)
    if plain:
        return root, diagram
    is_judged = run is not None
    with _optional("the run"):
        run = run or latest_run(root, loaded)
        if run:
            diagram = with_run(diagram, run)
            active = active_run(root)
            is_judged = is_judged or bool(active and active.id == run.id)
            if run.meta["graph_sha256"] != graph_sha256(loaded.document.raw):
                warn(f"{path} is not the graph that run {run.id} started with; nodes are matched by id")
    with _optional("evidence"):
        if run and is_judged:
            diagram = _with_run_verdict(diagram, loaded, run, execution)
        else:
            diagram = _with_gate_verdict(diagram, loaded, root)
    return root, diagram


def _with_run_verdict(diagram: Diagram, loaded: Loaded, run: Run, execution: Execution | None) -> Diagram:
    # Most diagrams show no run, and these are slow to import.
    from gkgate.execute.final_gate import run_verdict
    from gkgate.run.run_verdict import judge_run

    if execution and run.ended:
        answer = run_verdict(execution)
    else:
        answer = judge_run(run)
    others = _unrequired_keys(loaded, at_worktree(run.root))
    return with_verdict(diagram, answer.gate, others, is_objected_to=bool(answer.objections))


def _with_gate_verdict(diagram: Diagram, loaded: Loaded, root: Path) -> Diagram:
    """As `gk gate` gives it. Beside an earlier run that failed, MERGE would read as that run's."""
    snapshot = at_worktree(root)
    verdict = open_gate(snapshot, loaded.document.file, terms_for(snapshot, None, True, None)).verdict()
    diagram = with_verdict(diagram, verdict, _unrequired_keys(loaded, snapshot))
    if verdict.merge and diagram.run and diagram.run.tone != "good":
        return diagram._replace(verdict=None)
    return diagram


def _unrequired_keys(loaded: Loaded, snapshot: Files) -> list[KeyVerdict]:
    policy = policy_of(loaded)
    keys = [key for key in policy.rules if key not in policy.required]
    if not keys:
        return []
    return judge(policy.only(keys), snapshot).keys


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
