import click

from gkgate.cli.commands.evidence._shared import find_policy, graph_option
from gkgate.cli.output import emit, json_option
from gkgate.errors import counted
from gkgate.evidence.prune import HELD_DAYS, prune
from gkgate.report.terminal import printable


@click.command("prune")
@click.option("--dry-run", is_flag=True, help="List the files and delete nothing.")
@graph_option
@json_option
def command(dry_run: bool, graph: str | None, as_json: bool) -> None:
    """Delete old records that no longer bear on the verdict.

    Only what the default branch has held for 30 days goes. Commit the deletions on their own.
    """
    root, policy = find_policy(graph)
    pruned = prune(root, policy, dry_run)
    records = counted(pruned.records, "record")
    if not pruned.records:
        text = f"nothing to prune: no unused record has been on the default branch for {HELD_DAYS} days"
    elif dry_run:
        text = "\n".join([*map(printable, pruned.files), f"would prune {records}"])
    else:
        text = f"pruned {records}; commit that as a change of its own"
    emit(as_json, {"pruned": pruned.records, "files": pruned.files, "dry_run": dry_run}, text)
