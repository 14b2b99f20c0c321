"""The `gk` entry point. It runs on every commit, so it imports as late and as little as it can."""

import gc
import io
import os
import sys


def _start_git_early(arguments: list[str]) -> None:
    """On a large repository `git status` takes longer than all imports: run the two side by side."""
    from contextlib import suppress

    from gkgate.base.errors import GkError
    from gkgate.git.process import BRANCHES, LOCATE, SETTINGS, start_early, start_reading_worktree
    from gkgate.git.project import find_root

    with suppress(GkError, OSError):  # the command meets the same fault and reports it
        root = find_root()
        start_early(root, LOCATE)
        if not any(argument.startswith(("--rev", "--staged", "--help", "-h")) for argument in arguments):
            start_reading_worktree(root)
        if not any(argument.startswith(("--base", "--no-base")) for argument in arguments):
            start_early(root, BRANCHES)
            start_early(root, SETTINGS)


def main() -> None:
    gc.disable()  # importing makes no garbage worth looking for
    if sys.getfilesystemencoding() != "utf-8":
        # Graphs name files in UTF-8, so a verdict must not depend on how the locale would read those names.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    arguments = sys.argv[1:]
    if arguments == ["kit", "hook"] and not sys.stdin.isatty():  # runs on every tool call of an agent
        from gkgate.hosts.hook.answer import answer_host

        sys.exit(answer_host())
    if arguments[:1] == ["gate"]:
        _start_git_early(arguments)

    from gkgate.cli.main import run

    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a character must not cost a verdict
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(50_000)
    gc.enable()
    status = run(arguments)
    gc.freeze()  # spares the interpreter a last collection on its way out
    sys.exit(status)


if __name__ == "__main__":
    main()
