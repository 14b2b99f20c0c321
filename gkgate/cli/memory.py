"""`gk memory` and `gk suggest`.

Agents wait for `recall`, so the other commands import for themselves what it does not need.
"""

import math
import sys
from collections import Counter
from typing import Any

import click

from gkgate.base.errors import GkError, counted, some
from gkgate.base.files import too_large
from gkgate.cli.groups import Group
from gkgate.cli.output import emit, json_option, warn
from gkgate.git.project import find_root
from gkgate.memory.index import Malformed
from gkgate.memory.notes import MAX_NOTE_BYTES
from gkgate.memory.recall import Hit, recall
from gkgate.memory.settings import setting
from gkgate.report.terminal import printable, table

memory_group = Group("memory", help="Keep, recall and consolidate the project's notes.")

_NAMED = 10  # malformed files that get a warning of their own


def report_malformed(malformed: list[Malformed], as_json: bool) -> dict[str, Any]:
    """Warns people, and gives the keys that tell programs."""
    if malformed and not as_json:
        rest = ""
        if len(malformed) > _NAMED:
            rest = f", the first {_NAMED} named here and all by --json"
        warn(f"skipped {counted(len(malformed), 'malformed file')}{rest}")
        for file, reason in malformed[:_NAMED]:
            warn(f"{file}: {reason}")
    return {"malformed": len(malformed), "malformed_files": [file._asdict() for file in malformed]}


@memory_group.command("add")
@click.argument("text", nargs=-1, required=True)
@click.option("--tag", "tags", multiple=True, help="What the note is about. Repeat for more.")
@click.option(
    "--path", "paths", multiple=True, type=click.Path(), help="A file, folder or glob that it describes."
)
@click.option("--source", help="Where the text is from.")
@click.option("--replace", is_flag=True, help="With --source: supersede the earlier notes from that source.")
@click.option("--supersedes", multiple=True, metavar="ID", help="A note that this one corrects.")
@click.option("--type", "note_type", help="What sort of note it is.  [default: knowledge]")
@click.option("--salience", type=click.FloatRange(0, 1), help="How much it matters.  [default: 0.5]")
@click.option("--fades/--stays", default=None, help="Whether it is hidden once unused.  [default: stays]")
@json_option
def add_command(
    text: tuple[str, ...],
    tags: tuple[str, ...],
    paths: tuple[str, ...],
    source: str | None,
    replace: bool,
    supersedes: tuple[str, ...],
    note_type: str | None,
    salience: float | None,
    fades: bool | None,
    as_json: bool,
) -> None:
    """Keep one fact as a note. TEXT - reads standard input.

    Adding the same text again changes nothing, unless its code has changed: then it confirms the note.
    """
    from gkgate.memory.adding import add_note
    from gkgate.memory.code import project_path

    if salience is not None and math.isnan(salience):
        raise click.BadParameter("nan is not a number", param_hint="--salience")
    if replace and not source:
        raise click.UsageError("--replace goes with --source.")
    root = find_root()
    body = _standard_input() if text == ("-",) else " ".join(text)
    named = [project_path(root, path) for path in paths]
    note, created, superseded, masked = add_note(
        root, body, source, tags, named, supersedes, note_type, salience, fades, replace
    )
    lines = [
        f"{'added' if created else 'already known:'} {note.id}",
        *(f"supersedes {old}" for old in superseded),
    ]
    data = {"id": note.id, "file": note.file, "created": created, "superseded": superseded, "masked": masked}
    if masked and not as_json:
        warn(f"masked in the note: {some(masked)}; read it with `gk memory show {note.id}`")
    emit(as_json, data, "\n".join(map(printable, lines)))


def _standard_input() -> str:
    raw = sys.stdin.buffer.read(MAX_NOTE_BYTES + 1)
    if len(raw) > MAX_NOTE_BYTES:
        raise too_large("the note", MAX_NOTE_BYTES)
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise GkError("MEMORY_MALFORMED", "standard input is not UTF-8 text") from None


@memory_group.command("consolidate")
@json_option
def consolidate_command(as_json: bool) -> None:
    """Derive patterns, suggestions and links from ended runs."""
    from gkgate.memory.consolidate import consolidate

    done = consolidate(find_root())
    if done.left_alone:
        warn(
            f"not rebuilt, because git tracks them or gk did not write them: {some(done.left_alone)}; "
            "untrack GraphKit's with `git rm -r --cached`, and move your own"
        )
    found = [
        counted(done.patterns, "pattern"),
        counted(done.suggestions, "suggestion"),
        counted(done.links, "link"),
    ]
    text = f"{counted(done.runs, 'run')}: {', '.join(found)}"
    if done.pruned:
        text += f"; {done.pruned} pruned"
    if done.suggestions:
        text += "\n`gk suggest` ranks the suggestions."
    emit(as_json, done._asdict() | report_malformed(done.malformed, as_json), text)


@memory_group.command("expire")
@click.argument("note_id", metavar="ID")
@json_option
def expire_command(note_id: str, as_json: bool) -> None:
    """Hide a note that is no longer true. Its file stays."""
    from gkgate.memory.notebook import expire

    stored = expire(find_root(), note_id)
    data = {"id": note_id, "file": stored.note.file, "state": stored.state}
    emit(as_json, data, f"{printable(note_id)}: {stored.state}")


@memory_group.command("index")
@click.option("--project", help="The notes' name in CBM.  [default: the graph's memory.project]")
@json_option
def index_command(project: str | None, as_json: bool) -> None:
    """Index the notes with codebase-memory-mcp (CBM). Recall does not need it."""
    from gkgate.codesearch.cbm import index_memory

    root = find_root()
    project = project or setting(root, "project")
    result, watermark = index_memory(root, project)
    data = {"project": project, "indexed": result, "watermark": watermark}
    emit(as_json, data, f"indexed the notes as {printable(project)}")


@memory_group.command("list")
@click.option("--all", "everything", is_flag=True, help="Also hidden notes, patterns and suggestions.")
@json_option
def list_command(everything: bool, as_json: bool) -> None:
    """List the current notes, oldest first."""
    from gkgate.memory.notebook import list_notes

    notes, malformed = list_notes(find_root())
    if everything:
        shown = notes
        rows = [[printable(one.note.id), one.state, printable(one.note.summary(60))] for one in shown]
    else:
        shown = [one for one in notes if one.state == "live" and not one.note.is_derived]
        rows = [[printable(one.note.id), printable(one.note.summary(60))] for one in shown]
    lines = table(rows) or ['No notes. Keep one with `gk memory add "TEXT"`.']
    if len(shown) < len(notes):
        lines.append(click.style(f"{len(notes) - len(shown)} more with --all", dim=True))
    data = {"count": len(shown), "memories": [stored.to_json() for stored in shown]}
    emit(as_json, data | report_malformed(malformed, as_json), "\n".join(lines))


@memory_group.command("recall")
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
def recall_command(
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
    if hit.stale:
        head += click.style(f"  stale: {printable(', '.join(hit.changed_paths))} changed", fg="yellow")
    lines = [head, f"  {printable(hit.note.summary(400))}"]
    if explain:
        parts = " + ".join(f"{name} {value:.2f}" for name, value in hit.why.parts.items())
        factors = "".join(f" * {name} {value:.2f}" for name, value in hit.why.factors.items())
        lines.append(click.style(printable(f"  score {hit.why.score:.2f} = [{parts}]{factors}"), dim=True))
    return "\n".join(lines)


_SHOWN = (
    *("id", "file", "title", "type", "state", "superseded_by", "supersedes", "source", "tags", "paths"),
    *("changed_paths", "links", "salience", "created_at", "valid_to", "use_count", "last_used_at"),
)


@memory_group.command("show")
@click.argument("note_id", metavar="ID")
@json_option
def show_command(note_id: str, as_json: bool) -> None:
    """Print one note, hidden or not."""
    from gkgate.memory.code import WorkingCode
    from gkgate.memory.notebook import get_note, linked_ids

    root = find_root()
    stored = get_note(root, note_id)
    changed = WorkingCode(root).changed_under(stored.note)
    data = stored.to_json() | {
        "stale": bool(changed),
        "changed_paths": changed,
        "links": linked_ids(root, note_id),
    }
    rows = []
    for key in _SHOWN:
        value = data.get(key)
        if value not in (None, []):
            text = ", ".join(value) if isinstance(value, list) else str(value)
            rows.append((key.replace("_", " "), printable(text)))
    emit(as_json, data, "\n".join([*table(rows), "", printable(stored.note.body, keep_lines=True)]))


@memory_group.command("touch")
@click.argument("note_id", metavar="ID")
@json_option
def touch_command(note_id: str, as_json: bool) -> None:
    """Reinforce a note, or bring back an expired one."""
    from gkgate.memory.notebook import touch

    stored = touch(find_root(), note_id)
    data = {key: stored.to_json()[key] for key in ("id", "file", "use_count", "last_used_at", "state")}
    emit(as_json, data, f"{printable(note_id)}: {stored.state}, used {counted(stored.use_count, 'time')}")


@memory_group.command("trace")
@click.option("--dry-run", is_flag=True, help="Say what would fade, and record nothing.")
@json_option
def trace_command(dry_run: bool, as_json: bool) -> None:
    """Record uses, and hide the notes that have faded."""
    from gkgate.memory.decay import trace

    notes, policy, malformed = trace(find_root(), dry_run)
    states = Counter(note.state for note in notes)
    counts = {state: states[state] for state in ("live", "expired", "superseded")}
    faded = [note for note in notes if note.action == "newly-expired"]
    verb = "would expire" if dry_run else "expired"
    lines = table([(verb, printable(note.id), f"{note.score:.3f}") for note in faded])
    lines.append(
        f"{counted(len(notes), 'note')}: " + ", ".join(f"{n} {state}" for state, n in counts.items())
    )
    if policy == "manual":
        lines.append("expire_policy is manual, so nothing fades.")
    elif faded and not dry_run:
        lines.append("`gk memory touch ID` brings a note back.")
    data = {
        "total": len(notes),
        **counts,
        "newly_expired": len(faded),
        "dry_run": dry_run,
        "expire_policy": policy,
    }
    data |= {"memories": [note._asdict() for note in notes]} | report_malformed(malformed, as_json)
    emit(as_json, data, "\n".join(lines))


@click.command("suggest")
@click.option("--all", "everything", is_flag=True, help="Also accepted and dismissed suggestions.")
@click.option("--dismiss", "unwanted", metavar="ID", help="Never make this suggestion again.")
@json_option
def suggest_command(everything: bool, unwanted: str | None, as_json: bool) -> None:
    """Rank what past runs suggest doing."""
    from gkgate.memory.consolidate import dismiss, suggestions

    root = find_root()
    if unwanted is not None:
        dismiss(root, unwanted)
        emit(as_json, {"dismissed": unwanted}, f"dismissed {printable(unwanted)}")
        return
    shown = [found for found in suggestions(root) if everything or found.status == "proposed"]
    data = {"count": len(shown), "suggestions": [found._asdict() for found in shown]}
    lines = []
    for found in shown:
        facts = f"{found.action}, salience {found.salience:.1f}"
        if found.status != "proposed":
            facts += f", {found.status}"
        lines.append(f"{click.style(printable(found.id), bold=True)}  {printable(facts)}")
        lines.append(f"  {printable(found.rationale)}")
    emit(as_json, data, "\n".join(lines) or "No suggestions. They come from what repeats across runs.")
