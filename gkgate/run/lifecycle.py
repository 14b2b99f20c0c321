"""Beginning and ending a run. Its folder appears whole or not at all."""

import os
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gkgate.base.errors import GkError
from gkgate.base.files import Disk, create, locked, write_atomic
from gkgate.git.project import local_dir, state_dir
from gkgate.graph.plan import Plan, evidence_folders
from gkgate.run import ledger
from gkgate.run.active import POINTER, active_run
from gkgate.run.handouts import handouts_folder, is_kept_by_hand
from gkgate.run.history import INDEX
from gkgate.run.inputs import as_input, as_text, complete_inputs, map_texts, masker_for
from gkgate.run.ledger import (
    LedgerEvent,
    OutcomeEvent,
    RunMeta,
    RunSummary,
    encode,
    is_outcome,
    is_work,
    sealed,
)
from gkgate.run.run import LOCAL_INPUTS, Run, evidence_stamp

if TYPE_CHECKING:
    from gkgate.run.run_verdict import RunVerdict

STATUSES = ("merged", "blocked", "failed", "stopped")

# Committed, so these bytes must be the same on every branch.
_IGNORE = b"""\
# Written by gk. Commit this file, and the runs beside it.
/.active
/.new/
/index.jsonl
.gk-*.tmp
"""
_IGNORE_OF_0_1 = _IGNORE.replace(b"/.active", b"!*\n/.active")  # it overrode the user's own rules
_ATTRIBUTES = b"""\
# Written by gk. Where two branches added to one run, a merge keeps the lines of both.
*.jsonl merge=union
"""


def start_run(
    root: Path,
    plan: Plan,
    given: Mapping[str, Any],
    parents: Sequence[str] = (),
    inherited: Sequence[LedgerEvent] = (),
) -> Run:
    """Make a run of `plan` the active one. A resumed run has `parents`, and inherits their events."""
    # `gk run end` starts in half the time without these.
    from gkgate.git.local_state import exclude_pointers
    from gkgate.graph.load import read_graph

    refuse_if_active(root)  # again below, under the lock
    inputs = complete_inputs(plan, given)
    meta = _meta(root, plan, inputs, parents)
    files = {
        ledger.META: sealed(meta, indent=2),
        ledger.PLAN: sealed(plan),
        ledger.SNAPSHOT: read_graph(Disk(root), meta["graph_path"]),
        ledger.TRACE: b"",
    }
    if inherited:
        files[ledger.INHERITED] = b"".join(map(encode, inherited))
    runs = state_dir(root, "runs")
    exclude_pointers(root)
    if not create(runs / ".gitignore", _IGNORE) and ledger.read_bytes(runs, ".gitignore") == _IGNORE_OF_0_1:
        write_atomic(runs / ".gitignore", _IGNORE)
    create(runs / ".gitattributes", _ATTRIBUTES)
    with locked(runs):
        refuse_if_active(root)
        if meta["inputs"] != inputs:
            write_atomic(local_dir(root, LOCAL_INPUTS) / f"{meta['id']}.json", sealed({"inputs": inputs}))
        shutil.rmtree(runs / ".new", ignore_errors=True)  # what a start that was killed left
        for name, data in files.items():
            write_atomic(runs / ".new" / name, data)
        # The pointer goes first: until its folder is there it counts for nothing.
        write_atomic(root / POINTER, os.fsencode(runs / meta["id"]))
        os.rename(runs / ".new", runs / meta["id"])
    return Run(root, runs / meta["id"])


def refuse_if_active(root: Path) -> None:
    active = active_run(root)
    if active:
        try:
            ledger.read_meta(active.folder)
        except GkError:
            return  # it can neither go on nor end, so it must not stand in the way
        hint = "go on with `gk run next`, or close it with `gk run end --status stopped`"
        raise GkError("RUN_ACTIVE", f"run {active.id} is still active", hint, {"id": active.id})


def _meta(root: Path, plan: Plan, inputs: dict[str, Any], parents: Sequence[str]) -> RunMeta:
    from gkgate.git.snapshot import Worktree, at_worktree  # as in `start_run`

    slug = "-".join(re.findall("[a-z0-9]+", plan["name"].lower()))[:40].rstrip("-") or "graph"
    snapshot = at_worktree(root)
    masker = masker_for(root, inputs)
    folders = {key: node["evidence_dir"] for node in plan["nodes"] for key in node["evidence"]}
    fingerprint: dict[str, str | None] = {"head": None, "tree": None}
    if isinstance(snapshot, Worktree):
        tree = snapshot.fingerprint((), evidence_folders(plan))
        snapshot.repository.keep_with_files(tree)  # the verdict reads the criteria as they are now
        fingerprint = {"head": snapshot.head, "tree": tree.hex()}
    # A default needs no mask: the graph shows it anyway.
    defaults = {each["name"]: as_input(each["type"], each.get("default")) for each in plan["inputs"]}
    typed = {name: value for name, value in inputs.items() if value != defaults[name]}
    masked = {name: map_texts(value, masker.mask) for name, value in typed.items()}
    meta: RunMeta = {
        "format": ledger.FORMAT,
        "id": f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{slug}-{os.urandom(3).hex()}",
        "graph": plan["name"],
        "graph_path": plan["sources"][0]["file"],
        "graph_sha256": plan["sources"][0]["sha256"],
        "fingerprint": fingerprint,
        "started_at": ledger.now(),
        "inputs": inputs | masked,
        "stamps": {key: evidence_stamp(root, folder, key) for key, folder in folders.items()},
    }
    if "task" in plan:
        meta["task"] = plan["task"]
    secrets = [name for name, value in typed.items() if masker.finds_secret(as_text(value))]
    if secrets:
        meta["secret_inputs"] = secrets
    if parents:
        meta["resumes"] = parents[0]
        meta["parents"] = list(parents)
        with suppress(GkError):  # its folder may be gone
            meta["start"] = Run(root, ledger.run_folder(root, parents[0])).start_point
    return meta


def end_run(run: Run, status: str, verdict: "RunVerdict | None" = None) -> RunSummary:
    """Returns the run's line of the index. `merged` needs MERGE; pass `verdict` if you have it."""
    if status not in STATUSES:
        raise GkError("BAD_STATUS", f"a run cannot end as '{status[:100]}'", f"use {', '.join(STATUSES)}")
    unfinished = []
    if status == "merged":
        _require_merge(run, verdict)
        if "format" in run.meta:  # not GraphKit's
            states = run.node_states()
            unfinished = [name for name, state in states.items() if state not in ("ok", "skipped")]
    left = {} if status == "merged" else _unfit_files(run, status, verdict)
    with locked(run.folder.parent), locked(run.folder):
        if run.ended:
            raise GkError("RUN_ENDED", f"run {run.id} has ended already")
        events = [event for event in run.events() if is_outcome(event)]
        work = [event for event in events if is_work(event)]
        summary: RunSummary = {
            "format": ledger.FORMAT,
            "id": run.meta["id"],
            "graph": run.meta["graph"],
            "graph_sha256": run.meta["graph_sha256"],
            "started_at": run.meta["started_at"],
            "ended_at": ledger.now(),
            "status": status,
            "node_count": len(work),
            "failures": sum(event["status"] == "fail" for event in work),
            "evidence_keys": sorted({key for event in events for key in event.get("evidence") or ()}),
        }
        if unfinished:
            summary["unfinished"] = unfinished
        if left:
            summary["left"] = left
        write_atomic(run.folder / "run.md", _run_markdown(summary, work).encode(errors="replace"))
        write_atomic(run.folder / ledger.END, ledger.sealed(summary, indent=2))
        ledger.append(run.folder.parent / INDEX, summary)
        if not active_run(run.root):
            (run.root / POINTER).unlink(missing_ok=True)
    shutil.rmtree(handouts_folder(run), ignore_errors=True)
    return summary


def _unfit_files(run: Run, status: str, verdict: "RunVerdict | None") -> dict[str, str]:
    """With these, the push hook and the pull request can tell that their code is what such a run left."""
    from gkgate.evidence.carried_runs import files_left  # these would slow `gk run start` down
    from gkgate.git.snapshot import Snapshot, at_worktree
    from gkgate.run.run_verdict import is_blocked_by_itself

    with suppress(GkError):  # a damaged run must still be able to end
        snapshot = at_worktree(run.root)
        first_tree = bytes.fromhex(run.start_point["tree"] or "")
        if isinstance(snapshot, Snapshot) and first_tree and snapshot.repository.has(first_tree):
            left = files_left(snapshot, first_tree, snapshot.fingerprint((), evidence_folders(run.plan)))
            if left and (status != "blocked" or is_blocked_by_itself(run, verdict)):
                return left
    return {}


def _require_merge(run: Run, verdict: "RunVerdict | None") -> None:
    from gkgate.run.run_verdict import judge_run  # it would slow `gk run start` down

    verdict = verdict or judge_run(run, allow_gaps=is_kept_by_hand(run), with_notes=False)
    message = f"the run cannot end as merged: {verdict.reason}"
    if not verdict.gate.merge:
        hint = "`gk run next` says what to do; or end the run with --status blocked"
        raise GkError("GATE_BLOCK", message, hint, verdict.gate.to_json() | {"reason": verdict.reason})
    if not verdict.merge:
        hint = "see `gk run next`; or end the run with --status failed or stopped"
        raise GkError("RUN_NOT_DONE", message, hint)


def _run_markdown(summary: RunSummary, work: list[OutcomeEvent]) -> str:
    facts = [f"- {key}: {_code(summary.get(key))}" for key in ("graph", "status", "started_at", "ended_at")]
    timeline = []
    for event in work:
        values = (event.get(key) for key in ("at", "node", "status", "result", "notes"))
        timeline.append("- " + " ".join(_code(value) for value in values if value))
    return "\n".join([f"# Run {summary['id']}", "", *facts, "", "## Timeline", "", *timeline, ""])


def _code(value: object) -> str:
    """In a code span, so that nobody's text becomes markup."""
    return "`" + re.sub(r"[`\s]+", " ", str(value))[:200] + "`"
