"""The ledger's ended runs, cut down to what patterns are made of."""

from contextlib import suppress
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.memory.notes import seconds
from gkgate.memory.patterns import RunFacts
from gkgate.run.history import PastRun, ended_runs


def past_runs(root: Path) -> list[RunFacts]:
    """A damaged run is left out; `gk run list` shows it."""
    found = []
    for run in ended_runs(root):
        with suppress(GkError, ValueError):
            found.append(_facts(run))
    return found


def _facts(run: PastRun) -> RunFacts:
    summary, trace = run.summary, run.trace()
    keys = summary.get("evidence_keys")
    produced = [
        *(keys if isinstance(keys, list) else ()),
        *(k for line in trace for k in line.get("evidence") or ()),
    ]
    return RunFacts(
        ended=seconds(str(summary["ended_at"])),
        id=summary["id"],
        graph=(str(summary["graph"]), str(summary["graph_sha256"])),
        nodes=[line["node"] for line in trace],
        failed=[line["node"] for line in trace if line["status"] == "fail"],
        advised=[str(line["node"]) for line in run.advisor_events() if "node" in line],
        evidence=list(set(map(str, produced))),
    )
