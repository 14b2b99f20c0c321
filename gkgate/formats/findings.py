"""What a check reports, before and after it is placed in the file."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from gkgate.base.errors import GkError, counted

KeyPath = tuple[str | int, ...]
Severity = Literal["error", "warning"]

# GraphKit reports these under SCHEMA_INVALID and all other rules under VALIDATION_FAILED.
_SCHEMA_RULES = frozenset(
    (
        *("yaml", "duplicate-key", "schema", "unknown-field", "unknown-dependency", "cycle"),
        *("advisor-loop", "fan-out-source", "loop_stop_condition"),
    )
)


class Problem(NamedTuple):
    """What a rule found, at a path of YAML keys. `on_key` points at the last key instead of its value."""

    rule: str
    path: KeyPath
    message: str
    hint: str
    severity: Severity = "error"
    on_key: bool = False


class Finding(NamedTuple):
    """A problem with its place. `check`, `path` and `message` are GraphKit's names."""

    check: str
    severity: Severity
    file: str
    line: int
    column: int
    path: str
    message: str
    hint: str
    source: str


def errors_in(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def invalid(findings: Sequence[Finding]) -> GkError:
    """The error for findings of which at least one is an error."""
    errors = errors_in(findings)
    issues = [finding._asdict() for finding in errors if finding.check in _SCHEMA_RULES]
    details = {"findings": [finding._asdict() for finding in findings], "issues": issues}
    files = ", ".join(dict.fromkeys(finding.file for finding in errors))
    code = "SCHEMA_INVALID" if issues else "VALIDATION_FAILED"
    return GkError(code, f"{counted(len(errors), 'error')} in {files}", details=details)


def raise_errors(findings: Sequence[Finding]) -> None:
    errors = errors_in(findings)
    if errors:
        raise invalid(errors)
