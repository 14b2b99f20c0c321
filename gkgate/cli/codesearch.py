"""The `gk graph` commands that search code."""

import click

from gkgate.cli.output import emit, json_option
from gkgate.codesearch.cbm import ToolResult, index_code, query, search, text_of, trace
from gkgate.codesearch.questions import ask
from gkgate.git.project import find_root
from gkgate.report.terminal import printable


def emit_result(as_json: bool, result: ToolResult) -> None:
    emit(as_json, result, printable(text_of(result), keep_lines=True))


@click.command("index")
@click.argument("mode", required=False, type=click.Choice(["fast", "moderate", "full"]))
@json_option
def index_command(mode: str | None, as_json: bool) -> None:
    """Index the project's code with codebase-memory-mcp (CBM)."""
    emit_result(as_json, index_code(find_root(), mode))


@click.command("search")
@click.argument("pattern")
@click.argument("project", required=False)
@json_option
def search_command(pattern: str, project: str | None, as_json: bool) -> None:
    """Find symbols whose name matches a regular expression (CBM)."""
    emit_result(as_json, search(find_root(), pattern, project))


@click.command("query")
@click.argument("cypher")
@click.argument("project", required=False)
@json_option
def query_command(cypher: str, project: str | None, as_json: bool) -> None:
    """Run a Cypher query on the code graph (CBM)."""
    emit_result(as_json, query(find_root(), cypher, project))


@click.command("trace")
@click.argument("function")
@click.argument("project", required=False)
@json_option
def trace_command(function: str, project: str | None, as_json: bool) -> None:
    """Show a function's callers and callees (CBM)."""
    emit_result(as_json, trace(find_root(), function, project))


@click.command("ask")
@click.argument("words", nargs=-1, required=True)
@click.option("--project", help="An indexed project.  [default: this one]")
@json_option
def ask_command(words: tuple[str, ...], project: str | None, as_json: bool) -> None:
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
