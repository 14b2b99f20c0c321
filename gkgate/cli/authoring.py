"""`gk draft` and `gk review`."""

import os
from pathlib import Path

import click

from gkgate.authoring import apply_proposal, draft, review
from gkgate.base.errors import GkError
from gkgate.base.files import create
from gkgate.cli.agent_options import host_options
from gkgate.cli.live import live, stopping
from gkgate.cli.output import emit, json_option, warn
from gkgate.execute.execution import Choice
from gkgate.git.project import GRAPH_FILE, find_root
from gkgate.graph.sessions import resolve_graph, save_session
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
def draft_command(
    brief: str, host: str | None, program: str | None, output: Path | None, as_json: bool
) -> None:
    """Have an agent write a valid graph from a sentence.

    BRIEF says what the graph should get done. The graph is saved, not run, and replaces no file.
    """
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


_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("review")
@click.argument("file", required=False, type=click.Path())
@host_options
@click.option("--focus", default="", metavar="TEXT", help="What to look at, or what to change.")
@click.option("-y", "--yes", is_flag=True, help="Apply the changes without asking.")
@json_option
def review_command(
    file: str | None, host: str | None, program: str | None, focus: str, yes: bool, as_json: bool
) -> None:
    """Have an agent propose changes to a graph, as a diff.

    They are applied only if you confirm. FILE defaults to the active session graph, else graph.yaml.
    """
    root, path = resolve_graph(file)
    with stopping() as stop, live() as progress:
        proposal = review(root, path, Choice(host, program), focus, stop, progress)
    if not as_json:
        lines = proposal.diff.split("\n")
        diff = "\n".join(click.style(printable(line), fg=_COLOURS.get(line[:1])) for line in lines if line)
        emit(False, None, "\n\n".join(filter(None, [printable(proposal.summary, keep_lines=True), diff])))
    is_applied = bool(proposal.diff) and (yes or (not as_json and _is_confirmed()))
    if is_applied:
        apply_proposal(root, proposal)
    data = {"path": path, "summary": proposal.summary, "diff": proposal.diff, "applied": is_applied}
    if is_applied:
        said = f"changed {path}"
    elif proposal.diff:
        said = "nothing was changed"
    else:
        said = "no change is proposed"
    emit(as_json, data | {"yaml": proposal.after}, printable(said))


def _is_confirmed() -> bool:
    try:
        return click.confirm("Apply these changes?", err=True)
    except click.Abort:  # nobody is there to answer
        click.echo(err=True)
        return False
