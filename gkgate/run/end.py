"""Ending a run."""

import re
import shlex

from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk, locked, write_atomic
from gkgate.run import ledger
from gkgate.run.active import POINTER, RUNS_DIR, active_run
from gkgate.run.history import INDEX
from gkgate.run.ledger import Line, is_work
from gkgate.run.reporting import is_correctable
from gkgate.run.run import Run

STATUSES = ("merged", "blocked", "failed", "stopped")


def end_run(run: Run, status: str) -> Line:
    """Returns the run's line of the index. `merged` is refused on BLOCK, and where gk itself said no."""
    if status not in STATUSES:
        raise GkError("BAD_STATUS", f"a run cannot end as '{status[:100]}'", f"use {', '.join(STATUSES)}")
    if status == "merged":
        _require_merge(run)
    unfinished = _require_no_objection(run) if status == "merged" else []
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
            **({"unfinished": unfinished} if unfinished else {}),
        }
        write_atomic(run.folder / "run.md", _story(summary, work).encode(errors="replace"))
        write_atomic(run.folder / ledger.END, ledger.sealed(summary, indent=2))
        ledger.append(run.folder.parent / INDEX, summary)
        if not active_run(run.root):
            (run.root / POINTER).unlink(missing_ok=True)
    return summary


def _require_merge(run: Run) -> None:
    """By the graph as it is and as the run began, so that no node can edit its own duties away."""
    from gkgate.evidence.gate import run_gate
    from gkgate.graph.load import read_graph

    graphs, snapshot = [run.graph_file], ledger.read_bytes(run.folder, ledger.SNAPSHOT)
    if snapshot and snapshot != read_graph(Disk(run.root), run.graph_file):
        graphs.append(f"{RUNS_DIR}/{run.id}/{ledger.SNAPSHOT}")
    for graph in graphs:
        if not (verdict := run_gate(run.root, graph)).merge:
            keys = some(each.key for each in verdict.keys if each.blocks)
            which = "" if graph == run.graph_file else ", by the graph as the run began"
            hint = (
                f"`{shlex.join(['gk', 'gate', graph])}` says what to do; or end the run with --status blocked"
            )
            message = f"the run cannot end as merged: the gate blocks on {keys}{which}"
            raise GkError("GATE_BLOCK", message, hint, verdict.to_json())


def _require_no_objection(run: Run) -> list[str]:
    """Returns the nodes without a success. They are no objection: a ledger kept by hand has such gaps."""
    if "format" not in run.meta:  # GraphKit's
        return []
    with run.held() as scheduler:
        steps, failed = scheduler.steps(), scheduler.failures()
        asked = [each.dispatch for each in scheduler.open.values()]
        objections = [f"{name} failed" for name in failed if not is_correctable(scheduler, name)]
        objections += [steps.reason] if steps.status == "failed" and not failed else []
        objections += [f"{each['node']} asks for approval" for each in asked if each["kind"] == "approval"]
        objections += [
            f"{each['node']} has not passed its checks"
            for each in asked
            if each["attempt"] > 1 and (each.get("check") or "smoke" in each)
        ]
        if objections:
            hint = "see `gk run status`; or end the run with --status failed or stopped"
            raise GkError("RUN_NOT_DONE", f"the run cannot end as merged: {some(objections)}", hint)
        return [name for name, state in scheduler.of.items() if state.status not in ("ok", "skipped")]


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
