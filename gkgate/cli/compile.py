"""`gk compile`."""

import os
from pathlib import Path

import click

from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.graph.sessions import resolve_graph
from gkgate.hosts.workflow import check, compiled, project_scripts, write
from gkgate.report.terminal import printable


@click.command("compile")
@click.argument("file", required=False, type=click.Path())
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Default: .claude/workflows/NAME.workflow.js.",
)
@click.option("--check", "only_check", is_flag=True, help="Write nothing; fail if a script is out of date.")
@json_option
def compile_command(file: str | None, output: Path | None, only_check: bool, as_json: bool) -> None:
    """Compile a graph to a script for Claude Code's Workflow tool.

    With --check alone, every script that gk has compiled in the project is compared with its own graph.
    """
    if only_check and not file and not output:
        scripts = project_scripts(find_root())
    else:
        scripts = [compiled(*resolve_graph(file), output)]
    names = [os.path.relpath(script.path) for script in scripts]
    if only_check:
        check(scripts)
        if names:
            text = f"up to date: {', '.join(names)}"
        else:
            text = "the project has no compiled workflow"
        return emit(as_json, {"checked": names}, printable(text))
    write(scripts[0])
    data = {"compiled": str(scripts[0].path), "topology": scripts[0].topology}
    return emit(as_json, data, printable(f"compiled {names[0]}"))
