"""All runs of a project, ours and GraphKit's. The folders are the truth; `index.jsonl` only follows them."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import locked
from gkgate.git.project import own_folder
from gkgate.run import ledger
from gkgate.run.active import RUNS_DIR, active_run
from gkgate.run.ledger import Line, Meta, events_in, is_work, lines_in, read_bytes

INDEX = "index.jsonl"


class PastRun(NamedTuple):
    folder: Path
    summary: Line  # id, graph, graph_sha256, started_at, ended_at and status at least

    def trace(self) -> list[Line]:
        """Each agent's and command's outcome, in order."""
        return [event for event in events_in(read_bytes(self.folder, ledger.TRACE)) if is_work(event)]

    def advisor_events(self) -> list[Line]:
        lines = lines_in(read_bytes(self.folder, ledger.ADVISOR))
        return [line for line in lines if isinstance(line.get("node"), str)]


def all_runs(root: Path) -> list[PastRun]:
    """Oldest first. One that has not ended is `active` or `unfinished`; a damaged one is `unreadable`."""
    runs, active = root / RUNS_DIR, active_run(root)
    indexed = {str(line.get("id")): line for line in lines_in(read_bytes(runs, INDEX))}
    found, unindexed = [], []
    for run_id in ledger.run_ids(root):
        summary = dict.fromkeys(("id", "graph", "graph_sha256", "started_at", "ended_at"), None) | {
            "status": "unreadable"
        }
        with suppress(GkError):
            if ended := ledger.read_object(runs / run_id, ledger.END):
                summary |= ended
                unindexed += [] if run_id in indexed else [ended]
            else:  # GraphKit says only in the index how a run ended
                summary |= {
                    key: value for key, value in ledger.read_meta(runs / run_id).items() if key in summary
                }
                summary |= {"status": "active" if active and active.id == run_id else "unfinished"}
                summary |= {
                    key: value
                    for key, value in indexed.get(run_id, {}).items()
                    if key not in summary or isinstance(value, str)
                }
        found.append(PastRun(runs / run_id, summary | {"id": run_id}))
    if unindexed:
        # A checkout that is read-only can do without.
        with suppress(OSError, GkError), locked(own_folder(root, RUNS_DIR)):
            ledger.append(runs / INDEX, *unindexed)
    return sorted(found, key=lambda run: (run.folder.name[:15], str(run.summary["started_at"])))


def ended_runs(root: Path) -> list[PastRun]:
    return [run for run in all_runs(root) if run.summary["ended_at"]]


def chain(root: Path, meta: Meta) -> list[str]:
    """The run's id, then those of the runs that it resumes."""
    ids = [meta["id"], *meta.get("parents", ())]
    with suppress(GkError):  # GraphKit names one parent at a time, and its folder may be gone
        while "parents" not in meta and (parent := meta.get("resumes")) and parent not in ids:
            ids.append(parent)
            meta = ledger.read_meta(ledger.run_folder(root, parent))
    return ids
