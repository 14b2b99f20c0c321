"""`gk run commands`: the gate's commands as a step of a graph."""

import os
from pathlib import Path

from gkgate.base.files import Disk
from gkgate.evidence.gate import run_gate
from gkgate.evidence.verdict import KeyVerdict
from gkgate.git.project import GRAPH_FILE
from gkgate.run.active import active_run


def run_commands(root: Path) -> list[KeyVerdict]:
    """Run what is due for the run's graph and the project's. Returns the keys whose command has run.

    The verdict at the end reuses the passes. It also judges the tests that the change retires.
    """
    active = active_run(root)
    if active:
        own = active.graph_file
    else:
        own = os.environ.get("GK_GRAPH", GRAPH_FILE)
    base = os.environ.get("GK_BASE") or None
    run = active.id if active else os.environ.get("GK_RUN")
    found = {}
    for graph in filter(Disk(root).exists, dict.fromkeys([own, GRAPH_FILE])):
        verdict = run_gate(root, graph, base=base, find_base=True, commands="due", run=run)
        for each in verdict.keys:
            if each.rule.command and each.record and "command" in each.record and not each.of_base:
                found[each.key, each.rule.command] = each
    return list(found.values())
