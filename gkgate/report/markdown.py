"""Verdicts and findings as GitHub-flavoured Markdown. What users wrote stays text."""

import html
import re
from collections.abc import Sequence

from gkgate.base.errors import counted
from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.formats.findings import Finding, errors_in
from gkgate.harness.outcomes import RetiredTest
from gkgate.harness.roll_call import kind_of_failure
from gkgate.report import scorecard
from gkgate.report.terminal import printable
from gkgate.runners.cases import Case

_MAX_LISTED_TESTS = 50
_MARKS = {"pass": "✅", "warn": "⚠️", "block": "❌", "skip": "⏭️"}


def text(value: str) -> str:
    """One line with no markup, link or mention in it."""
    escaped = re.sub(r"[\\`*_\[\]|~#!$]|:(?=\S)|(?<=www)\.|^[-+=]", r"\\\g<0>", printable(value))
    return html.escape(escaped, quote=False).replace("@", "@&#8203;")


def code(value: str) -> str:
    """A code span, outside tables."""
    ticks = "`" * (_longest_ticks(value) + 1)
    if "`" in value:
        return f"{ticks} {printable(value)} {ticks}"
    return f"`{printable(value)}`"


def prose(value: str) -> str:
    """One of gk's messages, in which `backticks` set off a command."""
    return "".join(
        code(part) if index % 2 else text(part) for index, part in enumerate(scorecard.spans(value))
    )


def block(lines: Sequence[str], language: str = "text") -> str:
    body = "\n".join(printable(line) for line in lines)
    fence = "`" * max(3, _longest_ticks(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def _longest_ticks(value: str) -> int:
    return max(map(len, re.findall("`+", value)), default=0)


def folded(title: str, body: str) -> str:
    return f"<details><summary>{html.escape(title)}</summary>\n\n{body}\n\n</details>"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def key_details(each: KeyVerdict, with_output: bool = True) -> list[str]:
    """Why the key stands as it does, as paragraphs. Without output, tests are only named."""
    said = scorecard.explanation(each)
    parts = [prose(line) for line in said[:1]]
    output = scorecard.failure_output(each) if with_output else []
    if output:
        parts.append(block([line[:300] for line in output]))
    if each.tests and each.tests.failures:
        parts.append(_test_list(each.tests.failures, each.tests.failed, with_output))
    for cause, tests in scorecard.retired_by_cause(each).items():
        parts.append(f"*{text(cause[0].upper() + cause[1:])}* ({len(tests)}):")
        groups = [_retired(group, with_output) for group in scorecard.alike(tests)]
        parts += groups[: scorecard.MAX_TESTS]
        if groups[scorecard.MAX_TESTS :]:
            parts.append(folded("The others", "\n\n".join(groups[scorecard.MAX_TESTS : _MAX_LISTED_TESTS])))
    parts += [f"> {prose(line)}" for line in said[1:]]
    if each.fix.startswith("gk "):
        parts.append(f"Fix: {code(each.fix)}")
    elif each.fix:
        parts.append(f"Fix: {text(each.fix)}.")
    return parts


def _test_list(cases: Sequence[Case], total: int, with_messages: bool) -> str:
    lines = []
    for case, message in scorecard.with_messages(cases[:_MAX_LISTED_TESTS]):
        why = message if with_messages else kind_of_failure(case)
        if why:
            lines.append(f"- {code(case.id)}: {text(why)}")
        else:
            lines.append(f"- {code(case.id)}")
    if total > len(lines):
        lines.append(f"- and {total - len(lines)} more")
    return "\n".join(lines)


def _retired(group: list[RetiredTest], with_output: bool) -> str:
    cases = [test.case for test in group]
    first, rest = cases[: scorecard.MAX_ALIKE], cases[scorecard.MAX_ALIKE :]
    parts = [_test_list(first, len(first), with_output)]
    if rest:
        parts.append(folded(f"and {len(rest)} more", _test_list(rest, len(rest), with_output)))
    if group[0].diff:
        parts.append(block([line[:200] for line in group[0].diff], "diff"))
    return "\n\n".join(parts)


def verdict_markdown(verdict: Verdict, diagram: str = "", with_output: bool = True) -> str:
    """Leave out a command's output wherever the text is posted: nothing masks secrets there."""
    parts = [
        f"## {'✅' if verdict.merge else '❌'} gk gate: {verdict.word}",
        f"{text(scorecard.summary(verdict))}.",
    ]
    keys, counted_keys = scorecard.shown_keys(verdict)
    rows = [
        (_MARKS[each.level], text(each.label), scorecard.status(each), text(scorecard.facts(each)))
        for each in keys
    ]
    if rows:
        parts.append(_table(("", "Key", "Status", "Evidence"), rows))
    parts += [f"{text(line)}." for line in counted_keys]
    for each in keys:
        title = f"**{text(each.label)}**"
        details = key_details(each, with_output)
        if scorecard.explanation(each):
            parts += [f"{title}: {details[0]}", *details[1:]]
        elif details:
            parts += [title, *details]
    waiting = scorecard.open_questions(verdict)
    if waiting:
        parts.append(f"**Waiting:** {text(waiting)}. {prose(verdict.how_to_accept)}".strip())
    parts += [f"> Note: {text(note)}" for note in scorecard.all_notes(verdict)]
    proofs = scorecard.committed_proofs(verdict)
    if proofs:
        parts.append(
            folded("Manifest (sha256)", block([f"{proof.sha256}  {proof.path}" for proof in proofs]))
        )
    if diagram:
        parts.append(folded("Workflow", block(diagram.splitlines(), "mermaid")))
    return "\n\n".join(parts)


def findings_markdown(findings: Sequence[Finding]) -> str:
    errors = len(errors_in(findings))
    if errors:
        title = f"## ❌ gk validate: {counted(errors, 'error')}"
    else:
        title = "## ✅ gk validate: valid"
    rows = [
        (
            text(f"{found.file}:{found.line}:{found.column}"),
            found.severity,
            text(found.check),
            text(found.message),
            text(found.hint),
        )
        for found in findings
    ]
    if rows:
        return f"{title}\n\n{_table(('Place', 'Level', 'Rule', 'Finding', 'Hint'), rows)}"
    return title
