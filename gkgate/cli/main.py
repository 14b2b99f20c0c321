"""The top of the command line, and the one place where errors become messages and exit codes."""

import os
import sys
from itertools import takewhile

import click

from gkgate import __version__
from gkgate.base.errors import GkError
from gkgate.cli.groups import LazyGroup
from gkgate.cli.output import emit_failure

_MODULES = {
    "action": ("action",),
    "approve": ("approve",),
    "authoring": ("draft", "review"),
    "compile": ("compile",),
    "doctor": ("doctor",),
    "drawing": ("visualize",),
    "evidence": ("evidence",),
    "execute": ("execute",),
    "gate": ("gate",),
    "graph": ("graph",),
    "hooks": ("hooks",),
    "kit": ("kit", "init", "new", "inventory", "models"),
    "memory": ("memory", "suggest"),
    "reference": ("schema", "completion"),
    "run": ("run",),
    "setup": ("setup",),
    "status": ("status",),
    "template": ("template",),
    "ui": ("ui",),
    "validate": ("validate",),
}
_SECTIONS = {
    "The gate": ("setup", "gate", "approve", "evidence", "validate", "hooks"),
    "Graphs": ("graph", "template", "visualize", "draft", "review", "ui"),
    "Runs": ("execute", "run", "status", "compile"),
    "Memory": ("memory", "suggest"),
    "Agent hosts": ("kit", "init", "new", "inventory", "models"),
}


class _Gk(LazyGroup):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
        helps = {name: cmd.get_short_help_str(66) for name, cmd in commands.items() if cmd and not cmd.hidden}
        for title, names in (*_SECTIONS.items(), ("Other", tuple(helps))):
            rows = [(name.ljust(9), helps.pop(name)) for name in names if name in helps]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


cli = _Gk(
    "gk",
    _MODULES,
    help="A merge gate for work done by AI coding agents: was the required evidence produced for exactly "
    "this code?",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
click.version_option(__version__, "-v", "--version", message="gk %(version)s")(cli)


def run(arguments: list[str]) -> int:
    """Run one command. Exit status: 0 success or MERGE, 1 BLOCK or failure, 2 wrong usage."""
    ours = list(takewhile(lambda argument: argument != "--", arguments))
    as_json = "--json" in ours or "--format=json" in ours or " --format json " in f" {' '.join(ours)} "
    colour = False if os.environ.get("NO_COLOR") else None
    try:
        status = cli.main(arguments, prog_name="gk", standalone_mode=False, color=colour)
        return status if isinstance(status, int) else 0
    except click.UsageError as error:
        if as_json:
            if isinstance(error, click.MissingParameter):
                code = "MISSING_ARG"
            else:
                code = "BAD_USAGE"
            emit_failure(True, GkError(getattr(error, "code", code), error.format_message()))
        else:
            error.show()
        return 2
    except click.Abort:
        emit_failure(as_json, GkError("INTERRUPTED", "interrupted"))
        return 130
    except GkError as error:
        emit_failure(as_json, error)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        emit_failure(as_json, GkError("IO_ERROR", f"{place}{error.strerror or error}"))
    except Exception as error:
        emit_failure(as_json, _bug(error))
    return 1


def _bug(error: Exception) -> GkError:
    import tempfile
    import traceback

    with tempfile.NamedTemporaryFile("w", prefix="gk-", suffix=".log", delete=False, errors="replace") as log:
        log.write(f"gk {__version__}, Python {sys.version}\n{traceback.format_exc()}")
    return GkError("INTERNAL_ERROR", f"this is a bug in gk: {error!r}", f"please report it with {log.name}")
