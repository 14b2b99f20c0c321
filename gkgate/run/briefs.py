"""The briefs.json that a node leaves in its evidence, as GraphKit has it, instead of giving items."""

from contextlib import suppress
from datetime import datetime

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Disk
from gkgate.graph.plan import PlanNode
from gkgate.run.reply import read_items
from gkgate.run.run import Run
from gkgate.run.schedule.outcome import Item, Outcome, try_again
from gkgate.run.schedule.state import Dispatch

_NAME = "briefs.json"
_MAX_BYTES = 16 * MIB
_CLOCK_LAG = 0.02  # seconds that file times may be behind the clock


def with_briefs(run: Run, dispatch: Dispatch, outcome: Outcome) -> Outcome:
    """A success that owes items gets those of this run's briefs.json. A broken one costs an attempt."""
    if outcome["status"] == "fail" or "items" not in dispatch or "items" in outcome:
        return outcome
    try:
        briefs = _find(run, node) if (node := run.node(dispatch["node"])) else None
    except GkError as error:
        return try_again(error.message)
    return outcome if briefs is None else {**outcome, "items": briefs}


def _find(run: Run, node: PlanNode) -> list[Item] | None:
    root, folder = run.root, node["evidence_dir"]
    began = datetime.fromisoformat(run.meta["started_at"]).timestamp() - _CLOCK_LAG
    for place in (*(f"{folder}/{name}" for name in (node["id"], *node["evidence"])), folder):
        with suppress(OSError):
            if (root / (path := f"{place}/{_NAME}")).stat().st_mtime >= began:
                return read_items(Disk(root).read(path, _MAX_BYTES) or b"", path)
    attached = (_attached(run, Disk(root), folder, key) for key in node["evidence"])
    return next((items for items in attached if items is not None), None)


def _attached(run: Run, disk: Disk, folder: str, key: str) -> list[Item] | None:
    """The key's newest file, if it came during this run and is a list."""
    from gkgate.evidence.record import MAX_RECORD_BYTES, Unreadable, names_among, parse

    names = names_among(disk.names(f"{folder}/{key}"))
    if names and not run.meta.get("stamps", {}).get(key, "").startswith(names[-1].id):
        with suppress(GkError, Unreadable):
            raw = disk.read(f"{folder}/{key}/{names[-1].file}", MAX_RECORD_BYTES) or b""
            if artifact := parse(raw, key, names[-1]).get("artifact"):
                return read_items(disk.read(f"{folder}/{key}/{artifact['file']}", _MAX_BYTES) or b"", key)
    return None
