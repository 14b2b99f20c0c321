"""Printing: text for people, GraphKit's one-line envelope for programs."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import click

from gkgate.base.errors import GkError
from gkgate.report.terminal import printable

# Agent hosts set these for the commands that they run, some of which do get a terminal.
_AGENT_VARIABLES = (
    "CLAUDECODE",
    "CODEX_SANDBOX",
    "CODEX_THREAD_ID",
    "CURSOR_AGENT",
    "OPENCODE",
    "AGENT",
    "GK_NODE",
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")


def emit(as_json: bool, data: Any, text: str) -> None:
    """A command's result. Pass what users wrote through `printable` before it goes into `text`."""
    if as_json:
        click.echo(json.dumps({"status": "ok", "data": data}))
    elif text:
        click.echo(text)


def emit_failure(as_json: bool, error: GkError) -> None:
    if as_json:
        body: dict[str, Any] = {"code": error.code, "message": error.message}
        body |= {name: value for name, value in (("hint", error.hint), ("details", error.details)) if value}
        click.echo(json.dumps({"status": "fail", "error": body}))
        return
    if "findings" in error.details:
        from gkgate.formats.findings import Finding
        from gkgate.report.finding_text import findings_text

        click.echo(findings_text([Finding(**found) for found in error.details["findings"]]), err=True)
    label = click.style(f"error[{error.code}]:", fg="red", bold=True)
    click.echo(f"{label} {printable(error.message, keep_lines=True)}", err=True)
    if error.hint:
        click.echo(f"  hint: {printable(error.hint, keep_lines=True)}", err=True)


def is_person_reading() -> bool:
    """An agent is never told how to accept or approve in a person's place."""
    is_agent = any(name in os.environ for name in _AGENT_VARIABLES)
    return sys.stdout.isatty() and not is_agent


def warn(message: str) -> None:
    """Goes to standard error, so that standard output stays the result alone."""
    click.echo(f"{click.style('warning:', fg='yellow', bold=True)} {printable(message)}", err=True)


def format_option(*more: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    choices = click.Choice(("text", "json", "markdown", "github", "sarif", "junit", *more))
    return click.option("--format", "form", type=choices, default="text", help="How to print the result.")
