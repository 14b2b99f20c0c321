"""`gk evidence add` and `gk evidence run`."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from gkgate.base.errors import GkError, counted, some
from gkgate.cli.evidence import find_policy, graph_option
from gkgate.cli.output import emit, json_option, warn
from gkgate.cli.signals import interruptible
from gkgate.evidence.policy import Policy, Rule
from gkgate.evidence.record import ending
from gkgate.evidence.recorder import Origin, Recorded, attach, command_line, run_and_record
from gkgate.evidence.signing import SigningKey
from gkgate.masking import Masker
from gkgate.report.terminal import printable
from gkgate.run.active import active_run


def recording_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--sign", is_flag=True, help="Sign the record with your git SSH key."),
        graph_option,
        click.option("--note", metavar="TEXT", help="A remark to keep with the record."),
        click.option("--node", metavar="ID", help="The node that produced the evidence."),
        click.option("--key", metavar="KEY", required=True, help="The evidence key."),
    ):
        function = option(function)
    return function


def origin_of(root: Path, policy: Policy, key: str, node: str | None, note: str | None, sign: bool) -> Origin:
    """Only a node that is really at work records as its agent: `--node` alone proves nothing."""
    origin = Origin(note=note, signing_key=SigningKey(root) if sign else None, masker=Masker(root))
    run = active_run(root)
    if run:
        from gkgate.run.handouts import (
            node_at_work,  # slow to import, and most records are made outside a run
        )

        at_work = node_at_work(root, key, node)
        if at_work:
            return origin._replace(run=at_work.run, node=at_work.node, agent=at_work.agent, code=at_work.code)
    started = os.environ.get("GK_NODE")  # by `gk execute`
    written = policy.loaded.graph["nodes"].get(started or "")
    agent = None
    if written and key in written["evidence"]:
        agent = written.get("agent")
    run_id = run.id if run else os.path.basename(os.environ.get("GK_RUN", ""))
    return origin._replace(run=run_id, node=started or node, agent=agent)


def announce(as_json: bool, rule: Rule, origin: Origin, recorded: Recorded, what: str) -> dict[str, Any]:
    """Print the warnings and, for people, what was recorded. Returns the same for programs."""
    record = recorded.record
    if origin.masker and origin.note:
        masked = origin.masker.mask_and_list(origin.note).found
    else:
        masked = []
    if masked:
        warnings = [*recorded.warnings, f"masked in the note: {some(masked)}"]
    else:
        warnings = recorded.warnings
    for warning in warnings:
        warn(warning)
    tree = ""
    if record["fingerprint"]:
        tree = f" for tree {record['fingerprint']:.12}"
    signed = ", signed" if "signature" in record else ""
    if not as_json:
        emit(False, None, printable(f"recorded {rule.key}: {what}{tree}{signed}"))
    facts = {"key": rule.key, "outcome": record["outcome"], "fingerprint": record["fingerprint"]}
    return facts | {"record": recorded.path, "signed": "signature" in record, "warnings": warnings}


@click.command("add")
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@recording_options
@click.option(
    "--fail", is_flag=True, help="Record a rejection, which blocks until its maker approves or withdraws it."
)
@click.option(
    "--safe", is_flag=True, help="For a person: store the file as it is, though it seems to hold a secret."
)
@json_option
def add_command(
    file: str,
    key: str,
    node: str | None,
    note: str | None,
    graph: str | None,
    sign: bool,
    fail: bool,
    safe: bool,
    as_json: bool,
) -> None:
    """Attach FILE (- for standard input) as evidence for the code as it is now."""
    root, policy = find_policy(graph, key)
    rule = policy.rule(key)
    source = sys.stdin.buffer if file == "-" else Path(file)
    origin = origin_of(root, policy, key, node, note, sign)
    recorded = attach(root, rule, source, origin, passed=not fail, is_safe=safe)
    artifact = recorded.record["artifact"]
    data = announce(
        as_json, rule, origin, recorded, "a rejection" if fail else counted(artifact["bytes"], "byte")
    )
    stored = {
        "artifact": f"{key}/{artifact['file']}",
        "sha256": artifact["sha256"],
        "bytes": artifact["bytes"],
    }
    emit(as_json, data | stored, "")


@click.command("run", context_settings={"allow_interspersed_args": False})
@recording_options
@json_option
@click.argument("argv", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def run_command(
    argv: tuple[str, ...],
    key: str,
    node: str | None,
    note: str | None,
    graph: str | None,
    sign: bool,
    as_json: bool,
) -> int:
    """Run a command from the project root and record its result.

    The default is the command of the key's criterion. A single argument is a shell line. Exits 1 if it fails.
    """
    root, policy = find_policy(graph, key)
    rule = policy.rule(policy.declared_key(key))
    if rule.each_package:
        raise GkError(
            "BAD_USAGE", f"'{rule.key}' has a command for each package", f"use gk gate --rerun --key {key}"
        )
    stream = (sys.stderr if as_json else sys.stdout).buffer
    last = b"\n"

    def show(chunk: bytes) -> None:
        nonlocal last
        last = chunk[-1:]
        with suppress(BrokenPipeError):  # `| head` must not cost the record
            stream.write(chunk)
            stream.flush()

    with interruptible():
        origin = origin_of(root, policy, key, node, note, sign)._replace(code=None)  # it runs on these files
        recorded = run_and_record(root, command_line(rule, argv), [rule], origin, on_output=show).recorded[0]
    if last != b"\n":
        show(b"\n")
    ran = recorded.record["command"]
    passed = recorded.record["outcome"] == "pass"
    data = announce(as_json, rule, origin, recorded, "a pass" if passed else f"a failure ({ending(ran)})")
    data |= {"command": ran["text"], "exit": ran["exit"], "timed_out": ran["timed_out"]}
    if as_json and not passed:
        raise GkError("EVIDENCE_COMMAND_FAILED", f"`{ran['text']}` {ending(ran)}", details=data)
    emit(as_json, data, "")
    return 0 if passed else 1
