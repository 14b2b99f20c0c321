import sys

import click

from gkgate.errors import GkError
from gkgate.hosts.hook.answer import answer_host


@click.command("hook")
@click.pass_context
def command(ctx: click.Context, /) -> None:
    """Answer a host about one tool call. The kit's hooks run this.

    Reads the host's JSON on standard input. Exit status 2 refuses the call, with the reason on standard
    error.
    """
    if sys.stdin.isatty():
        raise GkError("MISSING_ARG", "this command is for agent hosts, which send it JSON on standard input")
    ctx.exit(answer_host())
