import click

from gkgate.cli.commands.memory._shared import report_malformed
from gkgate.cli.output import emit, json_option, warn
from gkgate.errors import counted, some
from gkgate.git.project import find_root
from gkgate.memory.consolidate import consolidate


@click.command("consolidate")
@json_option
def command(as_json: bool) -> None:
    """Derive patterns, suggestions and links from ended runs."""
    done = consolidate(find_root())
    if done.left_alone:
        warn(
            f"not rebuilt, because git tracks them or gk did not write them: {some(done.left_alone)}; "
            "untrack GraphKit's with `git rm -r --cached`, and move your own"
        )
    found = ", ".join(counted(getattr(done, f"{noun}s"), noun) for noun in ("pattern", "suggestion", "link"))
    text = f"{counted(done.runs, 'run')}: {found}" + (f"; {done.pruned} pruned" if done.pruned else "")
    if done.suggestions:
        text += "\n`gk suggest` ranks the suggestions."
    emit(as_json, done._asdict() | report_malformed(done.malformed, as_json), text)
