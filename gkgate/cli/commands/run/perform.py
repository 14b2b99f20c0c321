import json
import sys

import click

from gkgate.git.project import find_root
from gkgate.hosts.workflow_steps import perform_for_workflow


@click.command("perform", hidden=True)
def command() -> None:
    """Do a step for a compiled workflow, which can run no command itself. JSON comes in and goes out."""
    click.echo(json.dumps(perform_for_workflow(find_root(), sys.stdin.buffer.read())))
