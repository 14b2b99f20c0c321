"""`gk action`."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from gkgate.base.errors import GkError
from gkgate.cli.progress import show_progress
from gkgate.cli.signals import interruptible
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record
from gkgate.formats.findings import Finding
from gkgate.git.project import top_of
from gkgate.git.repository import open_repository
from gkgate.github.checkout import Checkout, trust_folder
from gkgate.github.comment import post_comment
from gkgate.github.events import case_of
from gkgate.github.judging import Judged, judge_case
from gkgate.github.runner import Inputs, Trigger, add_summary, read_event, read_inputs, set_outputs
from gkgate.report import markdown
from gkgate.report.annotations import workflow_command
from gkgate.report.formats import findings_as, matrix, verdict_as
from gkgate.report.scorecard import scorecard_text
from gkgate.report.terminal import printable


@click.command("action", hidden=True)
def action_command() -> int:
    """Judge the event of a GitHub Actions job."""
    token = os.environ.pop("GK_INPUT_TOKEN", "")  # the project's commands must not inherit it
    folder = Path(tempfile.mkdtemp(prefix="gk-", dir=os.environ.get("RUNNER_TEMP"))).resolve()
    records, report = folder / "records", folder / "report.md"
    records.mkdir()
    outputs = {"verdict": "BLOCK", "report": str(report), "records": str(records), "matrix": matrix([])}
    inputs = event = None
    try:
        inputs, event = read_inputs(os.environ), read_event(os.environ)
        with _commands_off():
            verdict, due = _judge(inputs, event, token, records)
            click.echo(scorecard_text(verdict))
        outputs |= {"verdict": verdict.word, "matrix": matrix(due) if inputs.matrix else outputs["matrix"]}
        if inputs.matrix:  # the verdict is for the job that gathers the results
            set_outputs(outputs)
            return 0
        text = verdict_as("markdown", verdict, inputs.root)
        annotations = verdict_as("github", verdict, inputs.root)
        status = 0 if verdict.merge or inputs.warn_only else 1
        if inputs.warn_only:
            annotations = re.sub("(?m)^::error ", "::warning ", annotations)
    except (GkError, OSError) as fault:
        error = fault if isinstance(fault, GkError) else GkError("IO_ERROR", str(fault))
        text, annotations = _failure(error, inputs.root if inputs else Path.cwd())
        status = 1

    click.echo(annotations)
    report.write_text(text, encoding="utf-8")
    add_summary(text)
    set_outputs(outputs)
    if inputs and event and inputs.comment and not inputs.keys and "pull_request" in event.payload:
        _comment(inputs, event, token, text)
    return status


def _judge(inputs: Inputs, event: Trigger, token: str, records: Path) -> Judged:
    inputs.root.mkdir(parents=True, exist_ok=True)  # the change may have deleted the whole project
    if inputs.records and inputs.records.is_dir():
        shutil.copytree(inputs.records, records, dirs_exist_ok=True)
    trust_folder(top_of(inputs.root))
    repository = open_repository(inputs.root)
    if repository is None:
        hint = "run actions/checkout before this step; without git 2.18 or newer it only downloads files"
        raise GkError("NOT_A_REPOSITORY", "the workspace holds no git repository", hint)
    checkout = Checkout(repository, os.environ.get("GITHUB_SERVER_URL", "https://github.com"), token)
    with interruptible():
        return judge_case(case_of(event, inputs, checkout), inputs, checkout, records, _progress)


def _progress(rule: Rule, record: Record | None) -> None:
    for line in record["command"]["output"] if record else ():
        click.echo(printable(f"{rule.key} | {line}"))
    show_progress(rule, record, err=False)


@contextmanager
def _commands_off() -> Iterator[None]:
    """The runner must not obey `::commands::` in a project's text. All of it goes to one stream, in order."""
    resume = os.urandom(16).hex()
    click.echo(f"::stop-commands::{resume}")
    try:
        yield
    finally:
        click.echo(f"::{resume}::")


def _failure(error: GkError, root: Path) -> tuple[str, str]:
    """The report and the annotations where there is no verdict."""
    if findings := [Finding(**found) for found in error.details.get("findings", ())]:
        return findings_as("markdown", findings, root), findings_as("github", findings, root)
    said = "\n".join(filter(None, (error.message, error.hint)))
    text = f"## ❌ gk gate: no verdict\n\n{markdown.block(said.splitlines())}"
    return text, workflow_command("error", said, title=f"gk: {error.code}")


def _comment(inputs: Inputs, event: Trigger, token: str, text: str) -> None:
    api, repository = os.environ.get("GITHUB_API_URL"), os.environ.get("GITHUB_REPOSITORY", "")
    number = event.payload["pull_request"].get("number") or event.payload.get("number", 0)
    topic = f"{inputs.root.relative_to(inputs.workspace) / inputs.graph} {inputs.against_merge}"
    fault = (
        post_comment(api, token, repository, number, topic, text) if api and token else "there is no token"
    )
    if fault:
        click.echo(workflow_command("notice", f"no comment was posted: {fault}", title="gk"))
