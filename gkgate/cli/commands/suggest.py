import click

from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.memory.suggestions import Suggestion, dismiss, suggestions
from gkgate.report.terminal import printable


@click.command("suggest")
@click.option("--all", "everything", is_flag=True, help="Also accepted and dismissed suggestions.")
@click.option("--dismiss", "unwanted", metavar="ID", help="Never make this suggestion again.")
@json_option
def command(everything: bool, unwanted: str | None, as_json: bool) -> None:
    """Rank what past runs suggest doing."""
    root = find_root()
    if unwanted is not None:
        dismiss(root, unwanted)
        emit(as_json, {"dismissed": unwanted}, f"dismissed {printable(unwanted)}")
        return
    shown = [found for found in suggestions(root) if everything or found.status == "proposed"]
    data = {"count": len(shown), "suggestions": [found._asdict() for found in shown]}
    emit(
        as_json,
        data,
        "\n".join(map(_text, shown)) or "No suggestions. They come from what repeats across runs.",
    )


def _text(found: Suggestion) -> str:
    facts = [
        found.action,
        f"salience {found.salience:.1f}",
        *([] if found.status == "proposed" else [found.status]),
    ]
    head = f"{click.style(printable(found.id), bold=True)}  {printable(', '.join(facts))}"
    return f"{head}\n  {printable(found.rationale)}"
