"""`gk evidence list`, `prune` and `report`."""

import os
import sys

import click

from gkgate.base.errors import counted
from gkgate.base.files import write_generated
from gkgate.cli.evidence import find_policy, graph_option
from gkgate.cli.output import emit, json_option
from gkgate.evidence.gate import open_gate, terms_for
from gkgate.evidence.listing import list_records
from gkgate.evidence.prune import HELD_DAYS, prune
from gkgate.git.project import local_dir
from gkgate.git.snapshot import at_worktree
from gkgate.graph.sessions import file_stem
from gkgate.report.evidence_page import GENERATOR, report_page
from gkgate.report.evidence_report import about, exhibits, report_markdown
from gkgate.report.terminal import printable, table

_PER_KEY = 10


@click.command("list")
@click.option("--key", metavar="KEY", help="Only this key.")
@click.option(
    "--all", "everything", is_flag=True, help=f"Not just the newest {_PER_KEY} records of each key."
)
@graph_option
@json_option
def list_command(key: str | None, everything: bool, graph: str | None, as_json: bool) -> None:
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
    lines = ["nothing is recorded"]
    if rows:
        lines = table([["KEY", "TIME (UTC)", "OUTCOME", "STANDING", "EVIDENCE"], *cells])
    if total > len(rows):
        lines.append(f"{counted(total - len(rows), 'older record')} not shown: add --all")
    emit(as_json, {"records": [row._asdict() for row in rows], "total": total}, "\n".join(lines))


@click.command("prune")
@click.option("--dry-run", is_flag=True, help="List the files and delete nothing.")
@graph_option
@json_option
def prune_command(dry_run: bool, graph: str | None, as_json: bool) -> None:
    """Delete old runs, and old records that no longer bear on the verdict.

    Only what the default branch has held for 30 days goes. Commit the deletions on their own.
    """
    root, policy = find_policy(graph)
    pruned = prune(root, policy, dry_run)
    records = f"{counted(pruned.records, 'record')} and {counted(pruned.runs, 'run')}"
    if not pruned.files:
        text = (
            f"nothing to prune: no run or unused record has been on the default branch for {HELD_DAYS} days"
        )
    elif dry_run:
        if not as_json:  # line by line, because a year's list is megabytes long
            sys.stdout.writelines(f"{printable(file)}\n" for file in pruned.files)
        text = f"would prune {records}"
    else:
        text = f"pruned {records}; commit that as a change of its own"
    emit(
        as_json,
        {"pruned": pruned.records, "runs": pruned.runs, "files": pruned.files, "dry_run": dry_run},
        text,
    )


@click.command("report")
@click.option("--html", is_flag=True, help="Write one self-contained page to .graphkit/reports/.")
@graph_option
@json_option
def report_command(html: bool, graph: str | None, as_json: bool) -> None:
    """Show each required key's criterion with its evidence, as Markdown or HTML."""
    root, policy = find_policy(graph)
    snapshot = at_worktree(root)
    verdict = open_gate(snapshot, policy.file, terms_for(snapshot, None, True, None)).verdict()
    shown = exhibits(verdict, snapshot)
    name = policy.loaded.graph["metadata"].get("name", root.name)
    if html:
        path = local_dir(root, "reports") / f"{file_stem(name)}-evidence.html"
        page = report_page(name, verdict, shown, os.path.relpath(root, path.parent), about(root, snapshot))
        write_generated(path, page.encode(), GENERATOR)
        written = os.path.relpath(path)
        emit(as_json, {"written": written, "keys": len(shown)}, printable(f"wrote {written}"))
    else:
        text = report_markdown(name, verdict, shown, about(root, snapshot))
        emit(as_json, {"markdown": text, "views": [exhibit.to_json() for exhibit in shown]}, text)
