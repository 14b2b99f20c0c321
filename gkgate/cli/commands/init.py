import click

from gkgate.cli.commands.kit.install import command as install

command = click.Command(
    "init", callback=install.callback, params=install.params, help="The same as `gk kit install`."
)
