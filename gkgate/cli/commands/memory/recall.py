import click

from gkgate.cli.commands.memory._shared import report_malformed
from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.memory.ranking import NEIGHBOURS
from gkgate.memory.recall import Hit, recall
from gkgate.memory.settings import setting
from gkgate.report.terminal import printable


@click.command("recall")
@click.argument("words", nargs=-1)
@click.option(
    "--limit",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help="At most N notes.  [default: recall_topk, or 5]",
)
@click.option("--changed", is_flag=True, help="Only notes on files that the current change touches.")
@click.option(
    "--base", metavar="REV", help="With --changed: where the change began.  [default: the default branch]"
)
@click.option("--explain", is_flag=True, help="Show how each score came about.")
@json_option
def command(
    words: tuple[str, ...], limit: int | None, changed: bool, base: str | None, explain: bool, as_json: bool
) -> None:
    """Find the notes that best fit a question or some words."""
    query = " ".join(words)
    if base and not changed:
        raise click.UsageError("--base goes with --changed.")
    if not (query.strip() or changed):
        raise click.MissingParameter(param_hint="'WORDS...'", param_type="argument")
    root = find_root()
    limit = limit or setting(root, "recall_topk")
    hits, malformed = recall(root, query, limit, changed, base)
    data = {
        "query": query,
        "top_k": len(hits),
        "results": [hit.to_json(explain) for hit in hits],
        "linked": sum(hit.linked_from is not None for hit in hits),
        "recall_topk": limit,
    }
    text = "\n".join(_hit_text(hit, explain) for hit in hits) or "No note fits."
    emit(as_json, data | report_malformed(malformed, as_json), text)


def _hit_text(hit: Hit, explain: bool) -> str:
    head = click.style(printable(hit.id), bold=True)
    if hit.linked_from:
        head += click.style(f"  linked with {printable(hit.linked_from)}", dim=True)
    elif list(hit.why.parts) == [NEIGHBOURS]:
        head += click.style("  written next to a match", dim=True)
    if hit.stale:
        head += click.style(f"  stale: {printable(', '.join(hit.changed_paths))} changed", fg="yellow")
    lines = [head, f"  {printable(hit.note.summary(400))}"]
    if explain:
        parts = " + ".join(f"{name} {value:.2f}" for name, value in hit.why.parts.items())
        factors = "".join(f" * {name} {value:.2f}" for name, value in hit.why.factors.items())
        lines.append(click.style(printable(f"  score {hit.why.score:.2f} = [{parts}]{factors}"), dim=True))
    return "\n".join(lines)
