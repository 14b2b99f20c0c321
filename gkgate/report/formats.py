"""`--format`: one result, rendered for a CI system."""

import json
from collections.abc import Sequence
from pathlib import Path

from gkgate.evidence.verdict import DueCommand, Verdict
from gkgate.formats.findings import Finding, errors_in
from gkgate.git.project import top_of
from gkgate.report import annotations, markdown, scorecard
from gkgate.report.annotations import Annotation

_MAX_JOBS = 256  # GitHub's limit for one matrix


def verdict_as(form: str, verdict: Verdict, root: Path, with_output: bool = True) -> str:
    if form == "markdown":
        return markdown.verdict_markdown(verdict, _workflow_diagram(verdict), with_output)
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


def _workflow_diagram(verdict: Verdict) -> str:
    if verdict.policy is None or not verdict.policy.loaded.graph["nodes"]:
        return ""
    from gkgate.report.diagram.mermaid import summary_mermaid  # slow to import, and most graphs have no nodes

    return summary_mermaid(verdict)


def matrix(due: Sequence[DueCommand]) -> str:
    """An Actions matrix with one job per key. Past GitHub's limit a job takes several, one on each line."""
    folders = {each.rule.key: each.rule.cwd or "." for each in due}
    keys = list(folders)
    jobs = [keys[first::_MAX_JOBS] for first in range(min(len(keys), _MAX_JOBS))]
    entries = [{"key": "\n".join(job), "folder": folders[job[0]] if len(job) == 1 else "."} for job in jobs]
    return json.dumps({"include": entries})


def _annotated(form: str, found: Sequence[Annotation], suite: str) -> str:
    if form == "junit":
        return annotations.junit(found, suite)
    if form == "sarif":
        return annotations.sarif(found)
    return annotations.github(found)


def _prefix(folder: Path) -> str:
    return folder.relative_to(top_of(folder)).as_posix()
