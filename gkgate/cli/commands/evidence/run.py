import sys
from contextlib import suppress

import click

from gkgate.cli.commands.evidence._shared import announce, find_policy, origin_of, recording_options
from gkgate.cli.output import emit, json_option
from gkgate.cli.signals import interruptible
from gkgate.errors import GkError
from gkgate.evidence.key_judge import ending
from gkgate.evidence.recording import run_and_record


@click.command("run", context_settings={"allow_interspersed_args": False})
@recording_options
@json_option
@click.argument("argv", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def command(
    argv: tuple[str, ...],
    key: str,
    node: str | None,
    note: str | None,
    graph: str | None,
    sign: bool,
    as_json: bool,
) -> int:
    """Run a command from the project root and record its result.

    The default is the command in criteria/KEY.md. A single argument is a shell line. Exits 1 if it fails.
    """
    root, policy = find_policy(graph, key)
    rule = policy.rule(key)
    stream = (sys.stderr if as_json else sys.stdout).buffer
    last = b"\n"

    def show(chunk: bytes) -> None:
        nonlocal last
        last = chunk[-1:]
        with suppress(BrokenPipeError):  # `| head` must not cost the record
            stream.write(chunk)
            stream.flush()

    with interruptible():
        recorded = run_and_record(root, rule, argv, origin_of(root, node, note, sign), show)
    if last != b"\n":
        show(b"\n")
    ran, passed = recorded.record["command"], recorded.record["outcome"] == "pass"
    data = announce(as_json, rule, recorded, "a pass" if passed else f"a failure ({ending(ran)})")
    data |= {"command": ran["text"], "exit": ran["exit"], "timed_out": ran["timed_out"]}
    if as_json and not passed:
        raise GkError("EVIDENCE_COMMAND_FAILED", f"`{ran['text']}` {ending(ran)}", details=data)
    emit(as_json, data, "")
    return 0 if passed else 1
