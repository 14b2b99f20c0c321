import click

from gkgate.cli.commands.evidence._shared import find_policy, graph_option
from gkgate.cli.output import emit, json_option
from gkgate.errors import counted
from gkgate.evidence.listing import list_records
from gkgate.git.snapshot import at_worktree
from gkgate.report.terminal import printable, table

_PER_KEY = 10


@click.command("list")
@click.option("--key", metavar="KEY", help="Only this key.")
@click.option(
    "--all", "everything", is_flag=True, help=f"Not just the newest {_PER_KEY} records of each key."
)
@graph_option
@json_option
def command(key: str | None, everything: bool, graph: str | None, as_json: bool) -> None:
    """List records, newest first, and say which match the working tree."""
    root, policy = find_policy(graph, key)
    rules = [policy.rule(key)] if key else list(policy.rules.values())
    rows, total = list_records(at_worktree(root), rules, None if everything else _PER_KEY)
    cells = [
        [
            printable(cell)
            for cell in (row.key, row.time[:19].replace("T", " "), row.outcome, row.standing, row.what)
        ]
        for row in rows
    ]
    lines = (
        table([["KEY", "TIME (UTC)", "OUTCOME", "STANDING", "EVIDENCE"], *cells])
        if rows
        else ["nothing is recorded"]
    )
    if total > len(rows):
        lines.append(f"{counted(total - len(rows), 'older record')} not shown: add --all")
    emit(as_json, {"records": [row._asdict() for row in rows], "total": total}, "\n".join(lines))
