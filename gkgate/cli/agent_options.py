"""What the commands that start an agent have in common."""

import sys
from collections.abc import Callable
from typing import Any

import click

from gkgate.hosts.catalog import HOSTS


def _named(ctx: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    return "pi" if value == "omp" else value


def host_options(function: Callable[..., Any]) -> Callable[..., Any]:
    hosts = click.Choice([*HOSTS, "omp", "command"])
    host = click.option("--host", type=hosts, callback=_named, help="The agent host whose CLI to start.")
    program = click.option(
        "--command",
        "program",
        metavar="CMD",
        help="The shell command of --host command; it reads the prompt.",
    )
    return host(program(function))


def can_ask(as_json: bool) -> bool:
    return not as_json and sys.stdin.isatty() and sys.stderr.isatty()
