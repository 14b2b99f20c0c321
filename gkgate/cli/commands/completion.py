import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from gkgate.cli.output import emit, json_option

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@json_option
@click.pass_context
def command(ctx: click.Context, /, shell: str, as_json: bool) -> None:
    """Print the script that completes gk's commands in a shell.

    \b
    bash, in ~/.bashrc:    eval "$(gk completion bash)"
    zsh, in ~/.zshrc:      eval "$(gk completion zsh)"
    fish, in config.fish:  gk completion fish | source
    """
    script = _SHELLS[shell](ctx.find_root().command, {}, "gk", "_GK_COMPLETE").source()
    emit(as_json, {"shell": shell, "script": script}, script)
