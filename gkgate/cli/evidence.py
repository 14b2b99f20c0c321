"""`gk evidence`, and what its commands share. Each loads only what it needs."""

from contextlib import suppress
from pathlib import Path

import click

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.cli.groups import LazyGroup
from gkgate.evidence.policy import Policy, load_policy
from gkgate.git.project import GRAPH_FILE, find_root
from gkgate.graph.sessions import active_session, resolve_graph
from gkgate.run.active import active_run

evidence_group = LazyGroup(
    "evidence",
    {"evidence_recording": ("add", "run"), "evidence_stored": ("list", "prune", "report")},
    help="Record, list, report and prune evidence.",
)

graph_option = click.option(
    "--graph", metavar="FILE", help="The graph. Default: the active run's, else graph.yaml."
)


def find_policy(graph: str | None, key: str | None = None) -> tuple[Path, Policy]:
    """The named graph; else the first of the run's, graph.yaml and the session's to declare `key`."""
    if graph is not None:
        root, path = resolve_graph(graph)
        return root, load_policy(Disk(root), path)
    root = find_root()
    files = Disk(root)
    run = active_run(root)
    paths = [run.graph_file, GRAPH_FILE] if run else [GRAPH_FILE]
    with suppress(GkError):  # a dangling pointer must not stand in the way of graph.yaml
        session = active_session(root)
        if session:
            paths.append(session.path)
    policies = []
    for path in [path for path in paths if files.exists(path)] or [GRAPH_FILE]:
        policies.append(load_policy(files, path))
        if key is None or key in policies[-1].rules:
            return root, policies[-1]
    return root, policies[0]
