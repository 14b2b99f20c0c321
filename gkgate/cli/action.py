"""`gk action`, which action.yml runs."""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import click

from gkgate.base.clock import iso
from gkgate.base.errors import GkError
from gkgate.cli.progress import progress_line
from gkgate.cli.signals import interruptible
from gkgate.evidence.change import UNREADABLE_BASE, Acceptance
from gkgate.evidence.record import Record
from gkgate.evidence.verdict import DueCommand, Verdict
from gkgate.formats.findings import Finding
from gkgate.github.acceptance import Memo, acceptance_of
from gkgate.github.checkout import Checkout, open_checkout
from gkgate.github.events import subject_of
from gkgate.github.job import JobLog, judge_subject
from gkgate.github.job_results import JobResults, prepare_cache, reuses_failed_trials
from gkgate.github.runner import Inputs, Trigger, add_summary, read_event, read_inputs, set_outputs
from gkgate.masking import Masker
from gkgate.report import markdown
from gkgate.report.annotations import workflow_command
from gkgate.report.formats import findings_as, matrix, verdict_as
from gkgate.report.scorecard import scorecard_text
from gkgate.report.terminal import printable

if TYPE_CHECKING:
    from gkgate.github.pull_request import PullRequest

_ADD_MASK = re.compile(r"\s*(?:::add-mask::|##\[add-mask\])(.+)")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MAX_LINE_BYTES = 64 * 1024


@click.command("action", hidden=True)
@click.option("--prepare-cache", "only_prepares", is_flag=True, help="Only give the cache's path and keys.")
def action_command(only_prepares: bool) -> int:
    """Judge the event of a GitHub Actions job."""
    token = os.environ.pop("GK_INPUT_TOKEN", "")  # the project's commands must not inherit it
    folder = Path(tempfile.mkdtemp(prefix="gk-", dir=os.environ.get("RUNNER_TEMP"))).resolve()
    action = _Action(token, folder)
    return action.prepare() if only_prepares else action.run()


class _Action:
    def __init__(self, token: str, folder: Path) -> None:
        self._token = token
        self._folder = folder
        self._began = iso(time.time())
        self._log = _Log()
        self._acceptance = Acceptance()
        self._results: JobResults | None = None
        self._last_memo: Memo | None = None
        records, report = folder / "records", folder / "report.md"
        records.mkdir()
        self._outputs = {
            "verdict": "BLOCK",
            "report": str(report),
            "records": str(records),
            "matrix": matrix([]),
        }

    @cached_property
    def _inputs(self) -> Inputs:
        return read_inputs(os.environ)

    @cached_property
    def _trigger(self) -> Trigger:
        return read_event(os.environ)

    @cached_property
    def _masker(self) -> Masker:
        """A workflow may give a secret any name, and the runner masks none outside its log."""
        return Masker(self._inputs.root, strict=True)

    @cached_property
    def _pull_request(self) -> "PullRequest | None":
        api = os.environ.get("GITHUB_API_URL")
        payload = self._trigger.payload
        inputs = self._inputs
        if not api or not self._token or "pull_request" not in payload:
            return None
        from gkgate.github.pull_request import PullRequest  # urllib is slow to import

        number = payload["pull_request"].get("number") or payload.get("number", 0)
        topic = f"{inputs.root.relative_to(inputs.workspace) / inputs.graph} {inputs.against_merge}"
        matrix = os.environ.get("GK_MATRIX") or "null"
        if matrix != "null" and not inputs.is_part_of_matrix:  # each job of the user's matrix has its verdict
            topic += matrix
        return PullRequest(api, self._token, os.environ.get("GITHUB_REPOSITORY", ""), number, topic)

    @contextmanager
    def _checkout(self) -> Iterator[Checkout]:
        self._inputs.root.mkdir(parents=True, exist_ok=True)  # the change may have deleted the whole project
        server = os.environ.get("GITHUB_SERVER_URL", "https://github.com")
        with open_checkout(self._inputs.root, server, self._token, self._folder) as checkout:
            yield checkout

    def prepare(self) -> int:
        """Without its outputs there is no cache, and the next step reports whatever is wrong."""
        try:
            with self._checkout() as checkout:
                sha = os.environ.get("GITHUB_WORKFLOW_SHA") or self._trigger.sha
                commit = checkout.find(sha) or checkout.repository.commit("HEAD")
                set_outputs(
                    prepare_cache(self._inputs, self._trigger, checkout.repository, commit, os.environ)
                )
        except (GkError, OSError) as error:
            click.echo(workflow_command("notice", f"no results are reused: {error}", title="gk"))
        return 0

    def run(self) -> int:
        try:
            with self._log.commands_off():
                verdict = self._judge()
                click.echo(scorecard_text(verdict))
        except (GkError, OSError) as fault:
            self._report_failure(fault if isinstance(fault, GkError) else GkError("IO_ERROR", str(fault)))
            return 1
        inputs = self._inputs
        self._outputs["verdict"] = verdict.word
        if inputs.matrix:  # the verdict is for the job that gathers the results
            set_outputs(self._outputs | {"matrix": matrix(verdict.due)})
            return 0
        annotations = verdict_as("github", verdict, inputs.root)
        click.echo(re.sub("(?m)^::error ", "::warning ", annotations) if inputs.warn_only else annotations)
        memo = self._memo({question.id: question.accepted_by for question in verdict.questions})
        self._hand_on_results(memo)
        self._report(verdict_as("markdown", verdict, inputs.root))
        self._comment(verdict_as("markdown", verdict, inputs.root, with_output=False), memo)
        return 0 if verdict.merge or inputs.warn_only else 1

    def _judge(self) -> Verdict:
        inputs, trigger = self._inputs, self._trigger
        with self._checkout() as checkout, interruptible():
            project = checkout.repository.prefix
            with_failures = reuses_failed_trials(inputs, trigger)
            self._results = JobResults(self._folder / "results", project, inputs.cache, with_failures)
            if "pull_request" in trigger.payload:
                self._read_pull_request(self._results)
            log = JobLog(self._log.progress, self._on_output, lambda: self._masker)
            subject = subject_of(trigger, checkout)
            run = os.environ.get("GITHUB_RUN_ID", "")
            verdict = judge_subject(subject, inputs, checkout, self._results, self._acceptance, run, log)
        if "pull_request" not in trigger.payload:
            return verdict
        return verdict._replace(how_to_accept=self._how_to_accept())

    def _read_pull_request(self, results: JobResults) -> None:
        api = self._pull_request
        request = self._trigger.payload["pull_request"]
        self._last_memo = (api and api.memo()) or results.memo()
        self._acceptance = acceptance_of(self._trigger, self._inputs.label, self._last_memo, api)
        base = api and api.base()
        if base and base["ref"] != request["base"].get("ref"):  # an old event is being run again
            request["base"] = base

    def _how_to_accept(self) -> str:
        again = ""
        if self._acceptance.by_question:
            again = " If it is on already, take it off and add it again."
        return f"A maintainer does so by adding the label `{self._inputs.label}`.{again}"

    def _on_output(self, due: DueCommand, chunk: bytes) -> None:
        for secret in self._log.output(due, chunk):
            self._masker.add(secret)

    def _memo(self, questions: dict[str, str]) -> Memo:
        """`questions` are those of this report, each with whoever has accepted it."""
        accepted = {**self._acceptance.by_question, **{asked: who for asked, who in questions.items() if who}}
        head = self._trigger.payload.get("pull_request", {}).get("head", {}).get("sha", "")
        now = (self._trigger.run_id, iso(time.time()))
        last = self._last_memo or Memo()
        listed = {asked: last.listed.get(asked, now) for asked in questions}
        return Memo((self._trigger.run_id, self._began), head, listed, accepted, last.since or now[1])

    def _hand_on_results(self, memo: Memo) -> None:
        assert self._results
        self._results.export(Path(self._outputs["records"]))
        # These other events write to the default branch's cache, though they may have checked out anything.
        if not self._inputs.keys and self._trigger.name not in (
            "pull_request_target",
            "workflow_run",
            "issue_comment",
        ):
            is_new = self._results.save_cache(memo if memo.head else None)
            self._outputs["save-cache"] = "true" if is_new else ""

    def _report(self, text: str) -> None:
        Path(self._outputs["report"]).write_text(text, encoding="utf-8")
        add_summary(text)
        set_outputs(self._outputs)

    def _comment(self, text: str, memo: Memo) -> None:
        if not self._inputs.comment or self._inputs.keys or "pull_request" not in self._trigger.payload:
            return
        fault = "there is no token"
        if self._pull_request:
            fault = self._pull_request.comment(self._masker.mask(text), memo) or ""
        if fault:
            click.echo(workflow_command("notice", f"no comment was posted: {fault}", title="gk"))

    def _report_failure(self, error: GkError) -> None:
        """There is no verdict."""
        is_readable = error.code not in ("BAD_INPUT", "BAD_EVENT")
        findings = [Finding(**found) for found in error.details.get("findings", ())]
        if findings:
            text, annotations = (
                findings_as(form, findings, self._inputs.root) for form in ("markdown", "github")
            )
        else:
            if error.code == "BASE_INVALID":
                hint = f"{error.hint}. {self._how_to_accept()}"
            else:
                hint = error.hint
            said = "\n".join(filter(None, (error.message, hint)))
            text = f"## ❌ gk gate: no verdict\n\n{markdown.block(said.splitlines())}"
            annotations = workflow_command("error", said, title=f"gk: {error.code}")
        click.echo(annotations)
        self._report(text)
        if is_readable:
            self._comment(text, self._memo({UNREADABLE_BASE: ""} if error.code == "BASE_INVALID" else {}))


class _Log:
    """The job's log. The runner must not obey `::commands::` in a project's text, except to mask a secret."""

    def __init__(self) -> None:
        self._resume = os.urandom(16).hex()
        self._unfinished: dict[tuple[str, str], bytes] = {}  # each command's last line so far
        self._lock = Lock()

    @contextmanager
    def commands_off(self) -> Iterator[None]:
        click.echo(f"::stop-commands::{self._resume}")
        try:
            yield
        finally:
            click.echo(f"::{self._resume}::")

    def progress(self, due: DueCommand, record: Record | None) -> None:
        if record and self._unfinished.get((due.rule.key, due.purpose)):
            self.output(due, b"\n")
        click.echo(progress_line(due, record))

    def output(self, due: DueCommand, chunk: bytes) -> list[str]:
        """Print whole lines. Returns the values that the command asked to have masked."""
        secrets = []
        with self._lock:
            name = (due.rule.key, due.purpose)
            *lines, rest = (self._unfinished.get(name, b"") + chunk).split(b"\n")
            if len(rest) > _MAX_LINE_BYTES:
                lines = [*lines, rest]
                rest = b""
            self._unfinished[name] = rest
            for line in (each.decode(errors="replace").rstrip("\r") for each in lines):
                request = _ADD_MASK.match(line)
                if request:
                    secrets.append(request[1])
                    click.echo(
                        f"::{self._resume}::\n::add-mask::{printable(request[1])}\n::stop-commands::{self._resume}"
                    )
                else:
                    click.echo(printable(f"{due.rule.key} | {_COLOUR.sub('', line)}"))
        return secrets
