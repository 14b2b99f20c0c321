"""Command groups. A lazy one imports a command's module only when that command is used."""

import importlib
from collections.abc import Mapping
from typing import Any

import click

from gkgate.base.errors import closest


class UnknownCommand(click.UsageError):
    def __init__(self, name: str, known: list[str], ctx: click.Context) -> None:
        match = closest(name, known)
        super().__init__(f"No such command '{name}'." + (f" Did you mean '{match}'?" if match else ""), ctx)
        if ctx.parent:
            self.code = f"UNKNOWN_{str(ctx.info_name).upper()}_SUBCOMMAND"
        else:
            self.code = "UNKNOWN_COMMAND"


class Group(click.Group):
    """Prints its help when it is called bare, and suggests a command for one that it does not know."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, invoke_without_command=True, callback=_help_when_bare, **options)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        command = self.get_command(ctx, args[0])
        if command is None and not ctx.resilient_parsing:
            raise UnknownCommand(args[0], self.list_commands(ctx), ctx)
        return args[0], command, args[1:]


class LazyGroup(Group):
    """`modules` lists the commands in each module of `gkgate.cli`, as NAME_command or NAME_group."""

    def __init__(self, name: str, modules: Mapping[str, tuple[str, ...]], **options: Any) -> None:
        super().__init__(name, **options)
        self._module_of = {command: module for module, commands in modules.items() for command in commands}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self.commands, *self._module_of])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._module_of:
            return self.commands.get(cmd_name)
        defined = vars(importlib.import_module(f"gkgate.cli.{self._module_of[cmd_name]}"))
        command: click.Command = defined.get(f"{cmd_name}_group") or defined[f"{cmd_name}_command"]
        return command


@click.pass_context
def _help_when_bare(ctx: click.Context, /) -> None:
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())
