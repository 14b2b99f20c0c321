import sys
from pathlib import Path

import click

from gkgate.cli.commands.evidence._shared import announce, find_policy, origin_of, recording_options
from gkgate.cli.output import emit, json_option
from gkgate.errors import counted
from gkgate.evidence.recording import attach


@click.command("add")
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@recording_options
@click.option("--fail", is_flag=True, help="Record a rejection, which blocks until it is superseded.")
@json_option
def command(
    file: str,
    key: str,
    node: str | None,
    note: str | None,
    graph: str | None,
    sign: bool,
    fail: bool,
    as_json: bool,
) -> None:
    """Attach FILE (- for standard input) as evidence for the code as it is now."""
    root, policy = find_policy(graph, key)
    rule = policy.rule(key)
    source = sys.stdin.buffer if file == "-" else Path(file)
    recorded = attach(root, rule, source, origin_of(root, node, note, sign), passed=not fail)
    artifact = recorded.record["artifact"]
    data = announce(as_json, rule, recorded, "a rejection" if fail else counted(artifact["bytes"], "byte"))
    stored = {
        "artifact": f"{key}/{artifact['file']}",
        "sha256": artifact["sha256"],
        "bytes": artifact["bytes"],
    }
    emit(as_json, data | stored, "")
