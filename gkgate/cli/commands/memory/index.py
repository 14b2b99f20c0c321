import click

from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.memory.cbm.tools import index_memory
from gkgate.memory.settings import setting
from gkgate.report.terminal import printable


@click.command("index")
@click.option("--project", help="The notes' name in CBM.  [default: the graph's memory.project]")
@json_option
def command(project: str | None, as_json: bool) -> None:
    """Index the notes with codebase-memory-mcp (CBM). Recall does not need it."""
    root = find_root()
    project = project or setting(root, "project")
    result, watermark = index_memory(root, project)
    data = {"project": project, "indexed": result, "watermark": watermark}
    emit(as_json, data, f"indexed the notes as {printable(project)}")
