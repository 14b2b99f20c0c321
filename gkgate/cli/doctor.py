"""`gk doctor`."""

import click

from gkgate.base.errors import GkError, counted
from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.hosts.diagnosis import diagnose
from gkgate.report.terminal import printable, table

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command("doctor")
@json_option
def doctor_command(as_json: bool) -> None:
    """Check git, the graph, the hooks and the kits, and say how to mend them.

    Exits 1 for an error, but not for a warning.
    """
    checks = list(diagnose(find_root()))
    rows = []
    for subject, check in checks:
        rows.append((click.style(check.status, fg=_COLOURS[check.status]), subject, printable(check.message)))
        if check.hint:
            rows.append(("", "", f"hint: {printable(check.hint)}"))
    data = {"checks": [{"subject": subject} | check._asdict() for subject, check in checks]}
    errors = sum(check.status == "error" for _, check in checks)
    if not (errors and as_json):
        emit(as_json, data, "\n".join(table(rows)))
    if errors:
        raise GkError("DOCTOR_FAILED", f"found {counted(errors, 'error')}", details=data)
