import click

from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.memory.code import Code
from gkgate.memory.store import get_note, linked_ids
from gkgate.report.terminal import printable, table

_SHOWN = (
    *("id", "file", "title", "type", "state", "superseded_by", "supersedes", "source", "tags", "paths"),
    *("changed_paths", "links", "salience", "created_at", "valid_to", "use_count", "last_used_at"),
)


@click.command("show")
@click.argument("note_id", metavar="ID")
@json_option
def command(note_id: str, as_json: bool) -> None:
    """Print one note, hidden or not."""
    root = find_root()
    stored = get_note(root, note_id)
    changed = Code(root).changed_under(stored.note)
    data = stored.to_json() | {
        "stale": bool(changed),
        "changed_paths": changed,
        "links": linked_ids(root, note_id),
    }
    rows = [
        (key.replace("_", " "), printable(", ".join(value) if isinstance(value, list) else str(value)))
        for key in _SHOWN
        if (value := data.get(key)) not in (None, [])
    ]
    emit(as_json, data, "\n".join([*table(rows), "", printable(stored.note.body, keep_lines=True)]))
