"""`--format`: one result, rendered for a CI system."""

import json
from collections.abc import Sequence
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.evidence.policy import Rule
from gkgate.evidence.verdict import Verdict
from gkgate.formats.findings import Finding, errors_in
from gkgate.git.project import top_of
from gkgate.report import annotations, markdown, scorecard
from gkgate.report.annotations import Annotation

_MAX_JOBS = 256  # GitHub's limit for one matrix


def verdict_as(form: str, verdict: Verdict, root: Path) -> str:
    if form == "markdown":
        from gkgate.report.diagram.mermaid import summary_mermaid

        return markdown.verdict_markdown(verdict, summary_mermaid(verdict))
    rendered = _annotated(form, annotations.of_verdict(verdict, _prefix(root)), "gk gate")
    if form != "github":
        return rendered
    closing = annotations.workflow_command(
        "notice", scorecard.summary(verdict), title=f"gk gate {verdict.word}"
    )
    return f"{rendered}\n{closing}".lstrip()


def findings_as(form: str, findings: Sequence[Finding], folder: Path, files: Sequence[str] = ()) -> str:
    """The findings' paths start in `folder`. Those `files` that have no error count as passed tests."""
    if form == "markdown":
        return markdown.findings_markdown(findings)
    broken = {found.file for found in errors_in(findings)}
    passed = [Annotation("valid", "passed", file, "valid", file) for file in files if file not in broken]
    return _annotated(form, [*annotations.of_findings(findings, _prefix(folder)), *passed], "gk validate")


def matrix(due: Sequence[Rule]) -> str:
    """An Actions matrix with one job per key."""
    keys = list(dict.fromkeys(rule.key for rule in due))
    if len(keys) > _MAX_JOBS:
        raise GkError(
            "MATRIX_TOO_LARGE", f"{len(keys)} commands are due, and a matrix holds {_MAX_JOBS} jobs"
        )
    return json.dumps({"include": [{"key": key} for key in keys]})


def _annotated(form: str, found: Sequence[Annotation], suite: str) -> str:
    if form == "junit":
        return annotations.junit(found, suite)
    return annotations.sarif(found) if form == "sarif" else annotations.github(found)


def _prefix(folder: Path) -> str:
    return folder.relative_to(top_of(folder)).as_posix()
