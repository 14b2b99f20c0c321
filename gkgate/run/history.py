"""All runs of a project, ours and GraphKit's. The folders are the truth; `index.jsonl` only follows them."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import locked
from gkgate.git.project import RUNS_DIR, own_folder
from gkgate.run import ledger
from gkgate.run.active import active_run
from gkgate.run.ledger import AdvisorCall, OutcomeEvent, RunMeta, events_in, is_work, lines_in, read_bytes

INDEX = "index.jsonl"
_ALWAYS_GIVEN = ("id", "graph", "graph_sha256", "started_at", "ended_at", "status")


class PastRun(NamedTuple):
    folder: Path
    summary: dict[str, Any]  # as much of a RunSummary as is known, and whatever GraphKit added

    def trace(self) -> list[OutcomeEvent]:
        """Each agent's and command's outcome, in order."""
        return [event for event in events_in(read_bytes(self.folder, ledger.TRACE)) if is_work(event)]

    def advisor_events(self) -> list[AdvisorCall]:
        return ledger.advisor_calls(self.folder)


def all_runs(root: Path, newest: int | None = None) -> list[PastRun]:
    """Oldest first. One that has not ended is `active` or `unfinished`; a damaged one is `unreadable`."""
    runs = root / RUNS_DIR
    active = active_run(root)
    indexed = {str(line.get("id")): line for line in lines_in(read_bytes(runs, INDEX))}
    found = []
    unindexed = []
    ids = ledger.run_ids(root)
    if newest:
        ids = ids[-newest:]
    for run_id in ids:
        folder = runs / run_id
        try:
            known = ledger.read_object(folder, ledger.END)
            if not known:
                known = _without_end_file(
                    folder, bool(active and active.id == run_id), indexed.get(run_id, {})
                )
            elif run_id not in indexed:
                unindexed.append(known)
        except GkError:
            known = {"status": "unreadable"}
        found.append(PastRun(folder, dict.fromkeys(_ALWAYS_GIVEN) | known | {"id": run_id}))
    if unindexed:
        # A checkout that is read-only can do without.
        with suppress(OSError, GkError), locked(own_folder(root, RUNS_DIR)):
            ledger.append(runs / INDEX, *unindexed)
    return sorted(found, key=lambda run: (run.folder.name[:15], str(run.summary["started_at"])))


def _without_end_file(folder: Path, is_active: bool, indexed: dict[str, Any]) -> dict[str, Any]:
    summary = {key: value for key, value in ledger.read_meta(folder).items() if key in _ALWAYS_GIVEN}
    summary["status"] = "active" if is_active else "unfinished"
    for key, value in indexed.items():  # GraphKit says only there how a run ended
        if key not in _ALWAYS_GIVEN or isinstance(value, str):
            summary[key] = value
    return summary


def ended_runs(root: Path) -> list[PastRun]:
    return [run for run in all_runs(root) if run.summary["ended_at"]]


def chain(root: Path, meta: RunMeta) -> list[str]:
    """The run's id, then those of the runs that it resumes."""
    ids = [meta["id"], *meta.get("parents", ())]
    with suppress(GkError):  # GraphKit names one parent at a time, and its folder may be gone
        while "parents" not in meta and meta.get("resumes") and meta["resumes"] not in ids:
            ids.append(meta["resumes"])
            meta = ledger.read_meta(ledger.run_folder(root, meta["resumes"]))
    return ids
