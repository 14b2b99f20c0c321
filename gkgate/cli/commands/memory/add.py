import math
import sys

import click

from gkgate.cli.output import emit, json_option
from gkgate.errors import GkError
from gkgate.files import too_large
from gkgate.git.project import find_root
from gkgate.memory.capture import add_note
from gkgate.memory.code import project_path
from gkgate.memory.notes import MAX_NOTE_BYTES
from gkgate.report.terminal import printable


@click.command("add")
@click.argument("text", nargs=-1, required=True)
@click.option("--tag", "tags", multiple=True, help="What the note is about. Repeat for more.")
@click.option(
    "--path", "paths", multiple=True, type=click.Path(), help="A file, folder or glob that it describes."
)
@click.option("--source", help="Where the text is from. It supersedes earlier text from this source.")
@click.option("--supersedes", multiple=True, metavar="ID", help="A note that this one corrects.")
@click.option("--type", "note_type", help="What sort of note it is.  [default: knowledge]")
@click.option("--salience", type=click.FloatRange(0, 1), help="How much it matters.  [default: 0.5]")
@json_option
def command(
    text: tuple[str, ...],
    tags: tuple[str, ...],
    paths: tuple[str, ...],
    source: str | None,
    supersedes: tuple[str, ...],
    note_type: str | None,
    salience: float | None,
    as_json: bool,
) -> None:
    """Keep one fact as a note. TEXT - reads standard input.

    Adding the same text again changes nothing, unless its code has changed: then it confirms the note.
    """
    if salience is not None and math.isnan(salience):
        raise click.BadParameter("nan is not a number", param_hint="--salience")
    root = find_root()
    body = _standard_input() if text == ("-",) else " ".join(text)
    named = [project_path(root, path) for path in paths]
    note, created, superseded = add_note(root, body, source, tags, named, supersedes, note_type, salience)
    lines = [
        f"{'added' if created else 'already known:'} {note.id}",
        *(f"supersedes {old}" for old in superseded),
    ]
    data = {"id": note.id, "file": note.file, "created": created, "superseded": superseded}
    emit(as_json, data, "\n".join(map(printable, lines)))


def _standard_input() -> str:
    raw = sys.stdin.buffer.read(MAX_NOTE_BYTES + 1)
    if len(raw) > MAX_NOTE_BYTES:
        raise too_large("the note", MAX_NOTE_BYTES)
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise GkError("MEMORY_MALFORMED", "standard input is not UTF-8 text") from None
