import click

from gkgate.cli.commands.hooks._shared import outcomes, whole_repository
from gkgate.cli.output import emit, json_option
from gkgate.git.hooks import uninstall
from gkgate.report.terminal import printable


@click.command("uninstall")
@json_option
def command(as_json: bool) -> None:
    """Remove gk's hooks, and put back the ones that they replaced."""
    done = outcomes(uninstall(whole_repository()))
    emit(as_json, {"hooks": done}, "\n".join(printable(f"{hook}: {what}") for hook, what in done.items()))
