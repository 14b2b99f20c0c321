import click

from gkgate.cli.commands.memory._shared import report_malformed
from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.memory.store import list_notes
from gkgate.report.terminal import printable, table


@click.command("list")
@click.option("--all", "everything", is_flag=True, help="Also hidden notes, patterns and suggestions.")
@json_option
def command(everything: bool, as_json: bool) -> None:
    """List the current notes, oldest first."""
    notes, malformed = list_notes(find_root())
    shown = [
        stored for stored in notes if everything or (stored.state == "live" and not stored.note.is_derived)
    ]
    rows = [
        [printable(note.id), *([state] if everything else []), printable(note.summary(60))]
        for note, state, *_ in shown
    ]
    lines = table(rows) or ['No notes. Keep one with `gk memory add "TEXT"`.']
    if len(shown) < len(notes):
        lines.append(click.style(f"{len(notes) - len(shown)} more with --all", dim=True))
    data = {"count": len(shown), "memories": [stored.to_json() for stored in shown]}
    emit(as_json, data | report_malformed(malformed, as_json), "\n".join(lines))
