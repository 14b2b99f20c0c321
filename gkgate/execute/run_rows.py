"""One row for each run, whether `gk execute` or a kit made it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gkgate.base.errors import GkError
from gkgate.execute.execution import Execution, executions, was_executed
from gkgate.execute.transcript import AttemptFacts, attempts
from gkgate.git.process import git_line
from gkgate.git.project import RUNS_DIR
from gkgate.run import ledger
from gkgate.run.history import PastRun, all_runs
from gkgate.run.run import Run

NEWEST = 20
_FROM_FACTS = ("graph", "graph_path", "started_at", "base_branch", "pull_request", "verdict", "reason")

RunRow = dict[str, Any]  # docs/execute.md lists the fields


def listed_runs(root: Path, newest: int | None = NEWEST, with_older: bool = False) -> list[RunRow]:
    """Oldest first: every execution, and the `newest` runs in the checkout.

    `with_older` adds the other runs too, but without task and cost, which take long to read.
    """
    past = all_runs(root, None if with_older else newest)
    cut = max(0, len(past) - newest) if newest else 0
    rows = {run.summary["id"]: run.summary for run in past[:cut]}
    rows |= {run.summary["id"]: past_row(root, run) for run in past[cut:]}
    for row in list(rows.values()):
        for parent in row.get("resumes_chain", ())[1:]:
            if parent in rows:
                rows[parent]["resumed_by"] = row["id"]
    for execution in executions(root):  # their ledgers are on their own branches until those are merged
        for run_id in execution.facts["runs"]:
            rows.pop(run_id, None)
        rows[execution.id] = execution_row(execution)
    return sorted(rows.values(), key=lambda row: (row["id"][:15], str(row["started_at"])))


def past_row(root: Path, past: PastRun) -> RunRow:
    row = past.summary | {"stage": past.summary["status"], "task": "", "tokens": 0, "cost_usd": 0}
    with suppress(GkError):
        run = Run(root, past.folder)
        row |= _spent(run.all_events()) | {"task": run.task}
        row["resumes_chain"] = [run.id, *run.meta.get("parents", ())]
        if row["status"] == "merged" and was_executed(run):
            row["stage"] = "landed"
        if "parents" in run.meta:
            row["started_at"] = ledger.read_meta(past.folder.with_name(run.meta["parents"][-1]))["started_at"]
    return row


def _spent(entries: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    entries = list(entries)
    return {
        "tokens": int(sum(each.get("tokens") or 0 for each in entries)),
        "cost_usd": round(sum(each.get("cost_usd") or 0 for each in entries), 6),
    }


def execution_row(execution: Execution) -> RunRow:
    """`status` is the ledger's word. `stage` is the same, or more exact: docs/execute.md lists them."""
    row: RunRow = {"id": execution.id, "run": execution.facts["runs"][-1], "status": "unreadable", "task": ""}
    with suppress(GkError, OSError):
        row["status"] = execution.status()
        run = execution.run()
        row |= {"run": run.id, "task": run.task}
    row["stage"] = row["status"]
    if row["status"] == "merged":
        row["stage"] = _stage_after_merge(execution)
    elif row["status"] == "blocked" and execution.facts["is_accepted"]:
        row["stage"] = "accepted"
    tried = attempts(execution)
    return {
        **row,
        **_spent(tried),  # also what stopped attempts have cost
        **{key: value for key, value in execution.facts.items() if key in _FROM_FACTS},
        "branch": execution.branch,
        "folder": str(execution.root),
        "host": execution.choice.host or (execution.choice.command and "command"),
        "command": execution.choice.command,
        "progress": [_progress(each) for each in tried if each["status"] == "running"],
        "questions": list(execution.facts["questions"].values()),
    }


def _stage_after_merge(execution: Execution) -> str:
    if is_landed(execution):
        return "landed"
    judged = execution.facts["judged"]
    if judged and judged != git_line(execution.checkout, "rev-parse", f"refs/heads/{execution.branch}"):
        return "edited"
    return "ready"


def _progress(attempt: AttemptFacts) -> dict[str, str]:
    said = [entry["summary"] for entry in attempt["timeline"] if entry["summary"]]
    return {"job": attempt["job"], "summary": said[-1] if said else ""}


def is_landed(execution: Execution) -> bool:
    """Whether the branch that it began on, or the one checked out, has it. A squash merge counts."""
    current = git_line(execution.checkout, "branch", "--show-current")
    names = {current, execution.facts["base_branch"]} - {execution.branch}
    return any(has_landed_on(execution, f"refs/heads/{name}") for name in names if name)


def has_landed_on(execution: Execution, target: str) -> bool:
    """After a squash, the sign is the file that the branch's last commit ended the run with."""
    checkout = execution.checkout
    facts = execution.facts
    tip = f"refs/heads/{execution.branch}"
    if git_line(checkout, "merge-base", "--is-ancestor", tip, target) is not None:
        return True
    ending = f"{facts['prefix']}{RUNS_DIR}/{facts['runs'][-1]}/{ledger.END}"

    def has_ending(commit: str) -> bool:
        return git_line(checkout, "cat-file", "-e", f"{commit}:{ending}") is not None

    return has_ending(target) and not has_ending(f"{tip}^")
