"""Ending a run."""

import re
from pathlib import Path

from gkgate.errors import GkError, some
from gkgate.files import locked, write_atomic
from gkgate.run import ledger
from gkgate.run.active import POINTER, active_run
from gkgate.run.history import INDEX
from gkgate.run.ledger import Line, is_work
from gkgate.run.run import Run

STATUSES = ("merged", "blocked", "failed", "stopped")


def end_run(run: Run, status: str) -> Line:
    """Returns the run's line of the index. `merged` is refused while the gate says BLOCK."""
    if status not in STATUSES:
        raise GkError("BAD_STATUS", f"a run cannot end as '{status[:100]}'", f"use {', '.join(STATUSES)}")
    if status == "merged":
        _require_merge(run.root, run.graph_file)
    with locked(run.folder.parent), locked(run.folder):
        if run.ended:
            raise GkError("RUN_ENDED", f"run {run.id} has ended already")
        events = run.events()
        work = [event for event in events if is_work(event)]
        summary = {
            "format": ledger.FORMAT,
            **{
                key: value
                for key, value in run.meta.items()
                if key in ("id", "graph", "graph_sha256", "started_at")
            },
            "ended_at": ledger.now(),
            "status": status,
            "node_count": len(work),
            "failures": sum(event["status"] == "fail" for event in work),
            "evidence_keys": sorted({key for event in events for key in event.get("evidence") or ()}),
        }
        write_atomic(run.folder / "run.md", _story(summary, work).encode(errors="replace"))
        write_atomic(run.folder / ledger.END, ledger.sealed(summary, indent=2))
        ledger.append(run.folder.parent / INDEX, summary)
        if not active_run(run.root):
            (run.root / POINTER).unlink(missing_ok=True)
    return summary


def _require_merge(root: Path, graph_file: str) -> None:
    from gkgate.evidence.gate import run_gate

    verdict = run_gate(root, graph_file)
    if not verdict.merge:
        keys = some(each.key for each in verdict.keys if each.blocks)
        hint = "`gk gate` says what to do; or end the run with --status blocked"
        raise GkError(
            "GATE_BLOCK", f"the run cannot end as merged: the gate blocks on {keys}", hint, verdict.to_json()
        )


def _story(summary: Line, work: list[Line]) -> str:
    facts = [f"- {key}: {_code(summary[key])}" for key in ("graph", "status", "started_at", "ended_at")]
    timeline = [
        " ".join(
            [
                "-",
                *(_code(event[key]) for key in ("at", "node", "status", "result", "notes") if event.get(key)),
            ]
        )
        for event in work
    ]
    return "\n".join([f"# Run {summary['id']}", "", *facts, "", "## Timeline", "", *timeline, ""])


def _code(value: object) -> str:
    """In a code span, so that nobody's text becomes markup."""
    return "`" + re.sub(r"[`\s]+", " ", str(value))[:200] + "`"
