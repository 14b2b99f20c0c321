"""Verdicts and findings as GitHub-flavoured Markdown. What users wrote stays text."""

import html
import re
from collections.abc import Sequence

from gkgate.base.errors import counted
from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.formats.findings import Finding, errors_in
from gkgate.report import scorecard
from gkgate.report.terminal import printable

_MARKS = {"pass": "✅", "warn": "⚠️", "block": "❌", "skip": "⏭️"}


def text(value: str) -> str:
    """One line with no markup, link or mention in it."""
    escaped = re.sub(r"[\\`*_\[\]|~#!$]|:(?=\S)|(?<=www)\.|^[-+=]", r"\\\g<0>", printable(value))
    return html.escape(escaped, quote=False).replace("@", "@&#8203;")


def code(value: str) -> str:
    """A code span, outside tables."""
    ticks = "`" * (_longest_ticks(value) + 1)
    return f"{ticks} {printable(value)} {ticks}" if "`" in value else f"`{printable(value)}`"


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


def _details(each: KeyVerdict) -> list[str]:
    said = scorecard.explanation(each)
    if not said:
        return []
    parts = [f"**{text(scorecard.label(each))}**: {prose('; '.join(said))}"]
    if output := scorecard.failure_output(each):
        parts.append(block([line[:300] for line in output]))
    return [*parts, f"Fix: {code(each.fix)}"] if each.fix else parts


def verdict_markdown(verdict: Verdict, diagram: str = "") -> str:
    parts = [
        f"## {'✅' if verdict.merge else '❌'} gk gate: {verdict.word}",
        f"{text(scorecard.summary(verdict))}.",
    ]
    rows = [
        (
            _MARKS[each.level],
            text(scorecard.label(each)),
            each.state,
            scorecard.freshness(each),
            text(scorecard.trust(each)),
        )
        for each in verdict.keys
    ]
    if rows:
        parts.append(_table(("", "Key", "State", "Freshness", "Trust"), rows))
    parts += [part for each in verdict.keys for part in _details(each)]
    parts += [f"> Note: {text(note)}" for note in scorecard.all_notes(verdict)]
    if proofs := dict.fromkeys(each.proof for each in verdict.keys if each.proof):
        parts.append(
            folded("Manifest (sha256)", block([f"{proof.sha256}  {proof.path}" for proof in proofs]))
        )
    if diagram:
        parts.append(folded("Workflow", block(diagram.splitlines(), "mermaid")))
    return "\n\n".join(parts)


def findings_markdown(findings: Sequence[Finding]) -> str:
    errors = len(errors_in(findings))
    title = f"## ❌ gk validate: {counted(errors, 'error')}" if errors else "## ✅ gk validate: valid"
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
    return f"{title}\n\n{_table(('Place', 'Level', 'Rule', 'Finding', 'Hint'), rows)}" if rows else title
