import click

from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.memory.cbm.ask import ask
from gkgate.memory.cbm.client import text_of
from gkgate.report.terminal import printable


@click.command("ask")
@click.argument("words", nargs=-1, required=True)
@click.option("--project", help="An indexed project.  [default: this one]")
@json_option
def command(words: tuple[str, ...], project: str | None, as_json: bool) -> None:
    """Ask who calls a symbol, where it is, or what is unused (CBM)."""
    question = " ".join(words)
    kind, search, symbols, structural = ask(find_root(), question, project)
    data = {
        "kind": kind,
        "question": question,
        "search": search,
        **({"structural": structural} if structural else {}),
    }
    parts = [text_of(structural) if structural else "No symbol fits the question."]
    if len(symbols) > 1:
        parts.append("\n  ".join(["Symbols that fit:", *symbols]))
    emit(as_json, data, printable("\n\n".join(parts), keep_lines=True))
