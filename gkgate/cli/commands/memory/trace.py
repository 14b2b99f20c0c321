from collections import Counter

import click

from gkgate.cli.commands.memory._shared import report_malformed
from gkgate.cli.output import emit, json_option
from gkgate.errors import counted
from gkgate.git.project import find_root
from gkgate.memory.decay import trace
from gkgate.report.terminal import printable, table


@click.command("trace")
@click.option("--dry-run", is_flag=True, help="Say what would fade, and record nothing.")
@json_option
def command(dry_run: bool, as_json: bool) -> None:
    """Record uses, and hide the notes that have faded."""
    notes, policy, malformed = trace(find_root(), dry_run)
    states = Counter(note.state for note in notes)
    counts = {state: states[state] for state in ("live", "expired", "superseded")}
    faded = [note for note in notes if note.action == "newly-expired"]
    verb = "would expire" if dry_run else "expired"
    lines = table([(verb, printable(note.id), f"{note.score:.3f}") for note in faded])
    lines.append(
        f"{counted(len(notes), 'note')}: " + ", ".join(f"{n} {state}" for state, n in counts.items())
    )
    if policy == "manual":
        lines.append("expire_policy is manual, so nothing fades.")
    elif faded and not dry_run:
        lines.append("`gk memory touch ID` brings a note back.")
    data = {
        "total": len(notes),
        **counts,
        "newly_expired": len(faded),
        "dry_run": dry_run,
        "expire_policy": policy,
    }
    data |= {"memories": [note._asdict() for note in notes]} | report_malformed(malformed, as_json)
    emit(as_json, data, "\n".join(lines))
