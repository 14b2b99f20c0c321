import os
from pathlib import Path

import click

from gkgate.cli.commands._agents import host_options
from gkgate.cli.output import emit, json_option, warn
from gkgate.errors import GkError
from gkgate.files import create
from gkgate.git.project import GRAPH_FILE, find_root
from gkgate.report.terminal import printable


@click.command("draft")
@click.argument("brief")
@host_options
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A new file to write.  [default: graph.yaml if there is none, else a session graph]",
)
@json_option
def command(brief: str, host: str | None, program: str | None, output: Path | None, as_json: bool) -> None:
    """Have an agent write a valid graph from a sentence.

    BRIEF says what the graph should get done. The graph is saved, not run, and replaces no file.
    """
    from gkgate.cli.live import live, stopping
    from gkgate.execute.authoring import draft
    from gkgate.execute.execution import Choice
    from gkgate.graph.sessions import save_session

    if output and os.path.lexists(output):  # before any token is spent
        raise GkError("FILE_EXISTS", f"{output} exists already", "name a new file")
    root = find_root()
    with stopping() as stop, live() as progress:
        drafted = draft(root, brief, Choice(host, program), stop, progress)
    path = output.absolute() if output else root / GRAPH_FILE
    if not create(path, drafted.text.encode(errors="replace")):
        path = root / save_session(root, brief, drafted.text).path
    shown = os.path.relpath(path)
    for finding in drafted.warnings:
        warn(f"{shown}:{finding.line}: {finding.message}")
    data = {"path": str(path), "yaml": drafted.text, "summary": drafted.summary, "rounds": drafted.rounds}
    lines = [
        drafted.summary,
        f"wrote {shown}\nread it, since its commands will run; then: gk execute {shown}",
    ]
    emit(as_json, data, printable("\n\n".join(filter(None, lines)), keep_lines=True))
