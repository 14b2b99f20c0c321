import os

import click

from gkgate.cli.commands.evidence._shared import find_policy, graph_option
from gkgate.cli.output import emit, json_option
from gkgate.evidence.judge import judge
from gkgate.files import write_generated
from gkgate.git.project import local_dir
from gkgate.git.snapshot import at_worktree
from gkgate.graph.sessions import file_stem
from gkgate.report.evidence import exhibits, report_markdown
from gkgate.report.evidence_page import GENERATOR, report_page
from gkgate.report.terminal import printable


@click.command("report")
@click.option("--html", is_flag=True, help="Write one self-contained page to .graphkit/reports/.")
@graph_option
@json_option
def command(html: bool, graph: str | None, as_json: bool) -> None:
    """Show each required key's criterion with its evidence, as Markdown or HTML."""
    root, policy = find_policy(graph)
    snapshot = at_worktree(root)
    verdict = judge(policy, snapshot)
    shown = exhibits(verdict, snapshot)
    name = policy.loaded.graph["metadata"].get("name", root.name)
    if html:
        path = local_dir(root, "reports") / f"{file_stem(name)}-evidence.html"
        page = report_page(name, verdict, shown, os.path.relpath(root, path.parent))
        write_generated(path, page.encode(), GENERATOR)
        written = os.path.relpath(path)
        emit(as_json, {"written": written, "keys": len(shown)}, printable(f"wrote {written}"))
    else:
        text = report_markdown(name, verdict, shown)
        emit(as_json, {"markdown": text, "views": [exhibit.to_json() for exhibit in shown]}, text)
