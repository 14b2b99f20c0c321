import click

from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.memory.store import expire
from gkgate.report.terminal import printable


@click.command("expire")
@click.argument("note_id", metavar="ID")
@json_option
def command(note_id: str, as_json: bool) -> None:
    """Hide a note that is no longer true. Its file stays."""
    stored = expire(find_root(), note_id)
    data = {"id": note_id, "file": stored.note.file, "state": stored.state}
    emit(as_json, data, f"{printable(note_id)}: {stored.state}")
