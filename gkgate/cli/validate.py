"""`gk validate`."""

from pathlib import Path

import click

from gkgate.base.errors import counted
from gkgate.cli.output import emit, format_option, json_option
from gkgate.formats.findings import errors_in, invalid
from gkgate.graph.validation import validate
from gkgate.report.finding_text import findings_text
from gkgate.report.terminal import printable


@click.command("validate")
@click.argument("files", nargs=-1, type=click.Path())
@click.option("--staged", is_flag=True, help="Check what is about to be committed.")
@format_option()
@json_option
def validate_command(files: tuple[str, ...], staged: bool, form: str, as_json: bool) -> int:
    """Check graphs and criteria, and report every finding.

    Without FILES: the project's graph.yaml, its criteria, and the active session graph.
    """
    result = validate(files, staged)
    as_json = as_json or form == "json"
    if form != "text" and not as_json:
        from gkgate.report.formats import findings_as

        click.echo(findings_as(form, result.findings, Path.cwd(), result.files))
        return 1 if errors_in(result.findings) else 0
    if errors_in(result.findings):
        raise invalid(result.findings)
    warnings = ""
    if result.findings:
        warnings = f", with {counted(len(result.findings), 'warning')}"
    summary = f"{click.style('valid', fg='green', bold=True)}{warnings}: {printable(', '.join(result.files))}"
    data = {
        "valid": True,
        "topology": result.topology,
        "files": result.files,
        "findings": [finding._asdict() for finding in result.findings],
    }
    emit(as_json, data, f"{findings_text(result.findings)}\n{summary}".lstrip())
    return 0
