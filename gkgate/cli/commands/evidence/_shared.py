"""What the evidence commands have in common."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from gkgate.cli.output import emit, warn
from gkgate.errors import GkError
from gkgate.evidence.draft import Origin
from gkgate.evidence.policy import Policy, Rule, load_policy
from gkgate.evidence.recording import Recorded
from gkgate.evidence.signing import SigningKey
from gkgate.files import Disk
from gkgate.git.project import GRAPH_FILE, find_root
from gkgate.graph.sessions import active_session, resolve_graph
from gkgate.report.terminal import printable
from gkgate.run.active import active_run

graph_option = click.option(
    "--graph", metavar="FILE", help="The graph. Default: the active run's, else graph.yaml."
)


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


def find_policy(graph: str | None, key: str | None = None) -> tuple[Path, Policy]:
    """The named graph; else the first of the run's, graph.yaml and the session's to declare `key`."""
    if graph is not None:
        root, path = resolve_graph(graph)
        return root, load_policy(Disk(root), path)
    root = find_root()
    files, run = Disk(root), active_run(root)
    paths = [run.graph_file, GRAPH_FILE] if run else [GRAPH_FILE]
    with suppress(GkError):  # a dangling pointer must not stand in the way of graph.yaml
        paths += [session.path] if (session := active_session(root)) else []
    policies = []
    for path in [path for path in paths if files.exists(path)] or [GRAPH_FILE]:
        policies.append(load_policy(files, path))
        if key is None or key in policies[-1].rules:
            return root, policies[-1]
    return root, policies[0]


def origin_of(root: Path, node: str | None, note: str | None, sign: bool) -> Origin:
    """An agent that `gk execute` started has its run and node in the environment."""
    run = active_run(root)
    run_id = run.id if run else os.path.basename(os.environ.get("GK_RUN", ""))
    return Origin(run_id, node or os.environ.get("GK_NODE"), note, SigningKey(root) if sign else None)


def announce(as_json: bool, rule: Rule, recorded: Recorded, what: str) -> dict[str, Any]:
    """Print the warnings and, for people, what was recorded. Returns the same for programs."""
    record = recorded.record
    for warning in recorded.warnings:
        warn(warning)
    tree = f" for tree {record['fingerprint']:.12}" if record["fingerprint"] else ""
    signed = ", signed" if "signature" in record else ""
    if not as_json:
        emit(False, None, printable(f"recorded {rule.key}: {what}{tree}{signed}"))
    facts = {"key": rule.key, "outcome": record["outcome"], "fingerprint": record["fingerprint"]}
    return facts | {"record": recorded.path, "signed": "signature" in record, "warnings": recorded.warnings}
