import click

from gkgate.cli.output import emit, json_option
from gkgate.errors import counted
from gkgate.git.project import find_root
from gkgate.memory.store import touch
from gkgate.report.terminal import printable


@click.command("touch")
@click.argument("note_id", metavar="ID")
@json_option
def command(note_id: str, as_json: bool) -> None:
    """Reinforce a note, or bring back an expired one."""
    stored = touch(find_root(), note_id)
    data = {key: stored.to_json()[key] for key in ("id", "file", "use_count", "last_used_at", "state")}
    emit(as_json, data, f"{printable(note_id)}: {stored.state}, used {counted(stored.use_count, 'time')}")
