"""`gk schema` and `gk completion`."""

import json

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from gkgate.cli.output import emit, json_option
from gkgate.formats.schema import schema_names, schema_text


@click.command("schema")
@click.argument("name", required=False, type=click.Choice(schema_names()))
@json_option
def schema_command(name: str | None, as_json: bool) -> None:
    """Print a file format's JSON Schema, for editors. Without a name, list them."""
    if name is None:
        emit(as_json, {"schemas": schema_names()}, "\n".join(schema_names()))
    else:
        emit(as_json, json.loads(schema_text(name)), schema_text(name).rstrip())


_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@json_option
@click.pass_context
def completion_command(ctx: click.Context, /, shell: str, as_json: bool) -> None:
    """Print the script that completes gk's commands in a shell.

    \b
    bash, in ~/.bashrc:    eval "$(gk completion bash)"
    zsh, in ~/.zshrc:      eval "$(gk completion zsh)"
    fish, in config.fish:  gk completion fish | source
    """
    script = _SHELLS[shell](ctx.find_root().command, {}, "gk", "_GK_COMPLETE").source()
    emit(as_json, {"shell": shell, "script": script}, script)
