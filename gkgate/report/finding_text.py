"""Validation findings as text, in the shape that compilers use."""

from collections.abc import Sequence

from click import style

from gkgate.formats.findings import Finding
from gkgate.report.terminal import printable, width


def findings_text(findings: Sequence[Finding]) -> str:
    """Each finding with its place, source line and hint, and a blank line after it."""
    return "\n".join(_finding_text(finding) for finding in findings)


def _finding_text(finding: Finding) -> str:
    colour = "red" if finding.severity == "error" else "yellow"
    label = style(f"{finding.severity}[{finding.check}]:", fg=colour, bold=True)
    lines = [
        f"{printable(finding.file)}:{finding.line}:{finding.column}: {label} {printable(finding.message)}"
    ]
    source = finding.source.replace("\t", " ")
    if source.strip():
        start = max(0, min(finding.column, len(source)) - 100)
        indent = " " * width(printable(source[start : finding.column - 1]))
        lines.append(f"  {finding.line:>4} | {printable(source[start : start + 160])}")
        lines.append(f"  {' ' * len(str(finding.line)):>4} | {indent}{style('^', fg=colour, bold=True)}")
    return "\n".join([*lines, f"  hint: {printable(finding.hint)}", ""])
