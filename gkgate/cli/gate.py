"""`gk gate`."""

import os
from pathlib import Path
from typing import Any

import click

from gkgate.base.errors import GkError
from gkgate.cli.output import emit, emit_failure, format_option, json_option, warn
from gkgate.evidence.gate import commands_due, run_gate
from gkgate.evidence.key_judge import Terms
from gkgate.evidence.verdict import Verdict
from gkgate.formats.findings import Finding
from gkgate.git.project import find_root, locate_graph
from gkgate.graph.sessions import pointed_id, resolve_graph
from gkgate.report.scorecard import all_notes, scorecard_text, summary


@click.command("gate")
@click.argument("file", required=False, type=click.Path())
@click.option("--staged", is_flag=True, help="Judge the index instead of the working tree.")
@click.option("--rev", "revision", metavar="REV", help="Judge a commit instead of the working tree.")
@click.option("--base", metavar="REV", help="Judge the change against REV, under REV's rules too.")
@click.option("--allow-policy-change", is_flag=True, help="Turn the base's unmet rules into notes.")
@click.option("--run", is_flag=True, help="First run the declared commands whose key is not satisfied.")
@click.option("--rerun", is_flag=True, help="First run all declared commands, and trust no earlier run.")
@click.option("-j", "--jobs", type=click.IntRange(1), help="Commands at a time. Default: one per core.")
@click.option("--key", "keys", metavar="KEY", multiple=True, help="Judge only this key; may be repeated.")
@format_option("matrix")
@json_option
def gate_command(file: str | None, run: bool, rerun: bool, form: str, as_json: bool, **options: Any) -> int:
    """Give the verdict: MERGE (exit 0) or BLOCK (exit 1).

    Checks that each key that the graph FILE (default: graph.yaml) requires has evidence for this code.
    """
    form = "json" if as_json else form
    _check_usage(run, rerun, form, options)
    root, path = locate_graph(None) if file is None else resolve_graph(file)  # never the local pointer
    try:
        if (run or rerun) and form != "matrix":
            verdict = _run_and_judge(root, path, rerun, options)
        else:
            verdict = run_gate(root, path, **options)
    except GkError as error:
        if error.code == "GRAPH_FILE_NOT_FOUND" and file is None and (session := pointed_id(root)):
            error.hint = f"the gate ignores the active session graph unless you name it: gk gate {session}"
        if "findings" in error.details and form not in ("text", "json", "matrix"):
            from gkgate.report.formats import findings_as

            click.echo(findings_as(form, [Finding(**found) for found in error.details["findings"]], root))
        raise

    if not verdict.merge and root != find_root():
        verdict = verdict._replace(notes=(*verdict.notes, f"run the fixes in {os.path.relpath(root)}"))
    if form == "json" and not verdict.merge:
        emit_failure(True, GkError("GATE_BLOCK", f"BLOCK: {summary(verdict)}", details=verdict.to_json()))
    elif form in ("text", "json"):
        emit(form == "json", verdict.to_json(), scorecard_text(verdict))
    else:
        from gkgate.report.formats import matrix, verdict_as

        if form == "matrix":
            click.echo(matrix(commands_due(verdict, Terms(rerun=rerun))))
            return 0
        for note in all_notes(verdict) if form != "markdown" else ():
            warn(note.replace("##[", "# #["))  # a runner's old syntax for a command
        click.echo(verdict_as(form, verdict, root))
    return 0 if verdict.merge else 1


def _check_usage(run: bool, rerun: bool, form: str, options: dict[str, Any]) -> None:
    views = options["staged"] + (options["revision"] is not None)
    if views > 1 or (run and rerun):
        raise click.UsageError(
            "Give --staged or --rev, not both." if views > 1 else "Give --run or --rerun, not both."
        )
    if (run or rerun) and views and form != "matrix":
        raise click.UsageError("--run and --rerun judge the working tree, so not --staged or --rev.")
    if options["allow_policy_change"] and options["base"] is None:
        raise click.UsageError("--allow-policy-change needs --base.")


def _run_and_judge(root: Path, path: str, rerun: bool, options: dict[str, Any]) -> Verdict:
    from gkgate.cli.progress import show_progress
    from gkgate.cli.signals import interruptible
    from gkgate.run.active import active_run

    active = active_run(root)
    with interruptible():
        return run_gate(
            root,
            path,
            commands="all" if rerun else "unsatisfied",
            progress=show_progress,
            run=active.id if active else None,
            **options,
        )
