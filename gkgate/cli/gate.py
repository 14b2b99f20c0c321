"""`gk gate`."""

import os
from pathlib import Path
from typing import Any

import click

from gkgate.base.errors import GkError
from gkgate.cli.output import emit, emit_failure, format_option, is_person_reading, json_option, warn
from gkgate.evidence.change import Acceptance
from gkgate.evidence.gate import run_gate
from gkgate.evidence.verdict import Verdict
from gkgate.formats.findings import Finding
from gkgate.git.project import find_root, locate_graph
from gkgate.git.repository import open_repository, require_repository
from gkgate.graph.sessions import pointed_id, resolve_graph
from gkgate.report.scorecard import all_notes, scorecard_text, summary


@click.command("gate")
@click.argument("file", required=False, type=click.Path())
@click.option("--staged", is_flag=True, help="Judge the index instead of the working tree.")
@click.option("--rev", "revision", metavar="REV", help="Judge a commit instead of the working tree.")
@click.option(
    "--base",
    metavar="REV",
    help="Judge the change against REV.  [default: the branch that it will merge into]",
)
@click.option("--no-base", is_flag=True, help="Judge the tree alone.")
@click.option(
    "--allow-policy-change",
    is_flag=True,
    help="For a person: accept the changed rules, retired tests and rejections that the report lists.",
)
@click.option("--run", is_flag=True, help="First run the commands that are due.")
@click.option("--rerun", is_flag=True, help="First run all declared commands, and trust no earlier run.")
@click.option("-j", "--jobs", type=click.IntRange(1), help="Commands at a time. Default: one per core.")
@click.option("--key", "keys", metavar="KEY", multiple=True, help="Judge only this key; may be repeated.")
@click.option("--verbose", is_flag=True, help="List every key, and the manifest.")
@format_option("matrix")
@json_option
def gate_command(file: str | None, form: str, as_json: bool, verbose: bool, **options: Any) -> int:
    """Give the verdict: MERGE (exit 0) or BLOCK (exit 1).

    Checks that each key that the graph FILE (default: graph.yaml) requires has evidence for this code.
    """
    form = "json" if as_json else form
    _check_usage(form, options)
    root, path = locate_graph(None) if file is None else resolve_graph(file)  # never the local pointer
    try:
        verdict = _judge(root, path, form == "matrix", **options)
    except GkError as error:
        session = None
        if error.code == "GRAPH_FILE_NOT_FOUND" and file is None:
            session = pointed_id(root)
        if session:
            error.hint = f"the gate ignores the active session graph unless you name it: gk gate {session}"
        if "findings" in error.details and form not in ("text", "json", "matrix"):
            from gkgate.report.formats import findings_as

            click.echo(findings_as(form, [Finding(**found) for found in error.details["findings"]], root))
        raise
    if options["allow_policy_change"] and verdict.base is None:
        raise click.UsageError("--allow-policy-change needs a change: name its base with --base.")
    if not verdict.merge and root != find_root():
        verdict = verdict.with_notes(f"run the fixes in {os.path.relpath(root)}")
    if is_person_reading():
        verdict = verdict._replace(
            how_to_accept="add --allow-policy-change here, and the label on the pull request"
        )
    _show(verdict, form, verbose, root)
    if form == "text" and (options["run"] or is_person_reading()):  # a script's bare gate must stay quick
        _warn_of_silent_hooks(root)
    return 0 if verdict.merge or form == "matrix" else 1


def _warn_of_silent_hooks(root: Path) -> None:
    from gkgate.hooks.watch import hook_warnings

    repository = open_repository(root)
    if repository:
        for warning in hook_warnings(repository):
            warn(warning)


def _check_usage(form: str, options: dict[str, Any]) -> None:
    runs = options["run"] or options["rerun"]
    has_revision = options["revision"] is not None
    clashes = {
        "--staged or --rev": options["staged"] and has_revision,
        "--run or --rerun": options["run"] and options["rerun"],
        "--base or --no-base": options["no_base"] and options["base"] is not None,
    }
    for names, is_clash in clashes.items():
        if is_clash:
            raise click.UsageError(f"Give {names}, not both.")
    if runs and (options["staged"] or has_revision) and form != "matrix":
        raise click.UsageError("--run and --rerun judge the working tree, so not --staged or --rev.")


def _judge(
    root: Path,
    path: str,
    only_lists: bool,
    run: bool,
    rerun: bool,
    no_base: bool,
    allow_policy_change: bool,
    **options: Any,
) -> Verdict:
    options["find_base"] = not no_base
    if allow_policy_change:
        name, address = require_repository(root, "--allow-policy-change").identity
        options["acceptance"] = Acceptance(address or name or "the user")
    if only_lists or not (run or rerun):
        return run_gate(root, path, distrust=rerun, **options)
    # A verdict that runs nothing needs none of these.
    from gkgate.cli.progress import show_progress
    from gkgate.cli.signals import interruptible
    from gkgate.run.active import active_run

    active = active_run(root)
    with interruptible():
        return run_gate(
            root,
            path,
            commands="all" if rerun else "due",
            progress=show_progress,
            run=active and active.id,
            **options,
        )


def _show(verdict: Verdict, form: str, verbose: bool, root: Path) -> None:
    if form == "text":
        click.echo(scorecard_text(verdict, verbose))
    elif form == "json" and verdict.merge:
        emit(True, verdict.to_json(), "")
    elif form == "json":
        emit_failure(True, GkError("GATE_BLOCK", f"BLOCK: {summary(verdict)}", details=verdict.to_json()))
    else:
        from gkgate.report.formats import matrix, verdict_as

        if form == "matrix":
            click.echo(matrix(verdict.due))
            return
        if form != "markdown":  # the others have no place for notes
            for note in all_notes(verdict):
                warn(note.replace("##[", "# #["))  # a runner's old syntax for a command
        click.echo(verdict_as(form, verdict, root))
