import os
from pathlib import Path

import click

from gkgate.cli.output import emit, json_option
from gkgate.errors import GkError
from gkgate.files import create
from gkgate.git.project import find_root
from gkgate.graph.importing.convert import import_graph
from gkgate.report.terminal import printable


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--project", help="The Raddus project, by name or id.  [default: the selected one]")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A new file to write instead of printing."
)
@json_option
def command(file: Path, project: str | None, output: Path | None, as_json: bool) -> None:
    """Convert a Raddus Graph or Graph Coding GPT file.

    FILE is a state.json or a diagram.graph.json. What cannot be carried over is listed on standard error.
    """
    exists = GkError("FILE_EXISTS", f"{output} exists already", "name a new file")
    if output and os.path.lexists(output):  # before any graph that it runs is saved
        raise exists
    root = find_root()
    imported = import_graph(root, file, project)
    if output and not create(output.absolute(), imported.text.encode()):
        raise exists
    data: dict[str, object] = {
        "source": imported.source,
        "yaml": imported.text,
        "path": output and str(output.absolute()),
    }
    data |= {"called": imported.called, "not_carried_over": imported.left_out}
    emit(as_json, data, f"wrote {printable(str(output))}" if output else imported.text.rstrip("\n"))
    if not as_json:
        saved = [f"wrote {os.path.relpath(root / path)}, which a node runs" for path in imported.called]
        lines = (*saved, "not carried over:", *(f"  - {note}" for note in imported.left_out))
        click.echo("\n".join(map(printable, lines)), err=True)
