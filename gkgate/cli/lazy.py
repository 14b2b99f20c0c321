"""A command group that imports a subcommand only when it is used."""

import importlib
from typing import Any

import click

from gkgate.errors import closest


class UnknownCommand(click.UsageError):
    def __init__(self, name: str, known: list[str], ctx: click.Context) -> None:
        match = closest(name, known)
        super().__init__(f"No such command '{name}'." + (f" Did you mean '{match}'?" if match else ""), ctx)
        self.code = f"UNKNOWN_{str(ctx.info_name).upper()}_SUBCOMMAND" if ctx.parent else "UNKNOWN_COMMAND"


class LazyGroup(click.Group):
    """Each public module of `package` is a subcommand; `import_.py` is `import`."""

    def __init__(self, package: str, **options: Any) -> None:
        name = package.rpartition(".")[2]
        super().__init__(name, invoke_without_command=True, callback=_help_when_bare, **options)
        self.package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        import pkgutil

        modules = pkgutil.iter_modules(importlib.import_module(self.package).__path__)
        return sorted(module.name.rstrip("_") for module in modules if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not cmd_name.isalpha():
            return None
        name = f"{self.package}.{cmd_name}{'_' if cmd_name == 'import' else ''}"
        try:
            command: click.Command = importlib.import_module(name).command
        except ModuleNotFoundError as error:
            if error.name != name:
                raise
            return None
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        command = self.get_command(ctx, args[0])
        if command is None and not ctx.resilient_parsing:
            raise UnknownCommand(args[0], self.list_commands(ctx), ctx)
        return args[0], command, args[1:]


@click.pass_context
def _help_when_bare(ctx: click.Context, /) -> None:
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())
