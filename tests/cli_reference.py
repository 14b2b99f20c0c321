"""python -m tests.cli_reference: write docs/cli.md from the commands themselves."""

import inspect

import click

from gkgate.cli.main import cli
from tests.support import PROJECT

PAGE = PROJECT / "docs/cli.md"
INTRO = """\
# Commands

Generated from `gk --help` by `python -m tests.cli_reference`.

Exit status is 0 for success or MERGE, 1 for BLOCK or a failure, 2 for wrong usage and 130 for Ctrl-C.
`--json` prints one line:
`{"status": "ok", "data": ...}` or `{"status": "fail", "error": {"code", "message", ...}}`.
"""


def sections(command, context):
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            inner = command.get_command(context, name)
            if not inner.hidden:
                yield from sections(inner, click.Context(inner, context, name))
        return
    arguments = [argument(param) for param in command.params if isinstance(param, click.Argument)]
    options = [
        option(param)
        for param in command.params
        if isinstance(param, click.Option) and param.name != "as_json"
    ]
    # Click keeps the lines of a paragraph that starts with a backspace.
    paragraphs = [
        f"```text{text[1:]}\n```" if text.startswith("\b") else " ".join(text.split())
        for text in inspect.cleandoc(command.help).split("\n\n")
    ]
    title = f"## `{' '.join([context.command_path, *arguments])}`"
    yield "\n\n".join(filter(None, (title, *paragraphs, "\n".join(options)))) + "\n"


def value(param):
    return param.metavar or "|".join(getattr(param.type, "choices", ())) or param.name.upper()


def argument(param):
    text = value(param) + ("..." if param.nargs == -1 and not param.metavar else "")
    return text if param.required or text.startswith("[") else f"[{text}]"


def option(param):
    flags = ", ".join(param.opts + param.secondary_opts) + ("" if param.is_flag else f" {value(param)}")
    default = (
        param.show_default if isinstance(param.show_default, str) else param.show_default and param.default
    )
    remarks = [param.help, "Required." if param.required else "", f"Default: {default}." if default else ""]
    return " ".join(filter(None, (f"- `{flags}`", *remarks)))


def reference():
    return "\n".join([INTRO, *sections(cli, click.Context(cli, info_name="gk"))])


if __name__ == "__main__":
    PAGE.write_text(reference())
