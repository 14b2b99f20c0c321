"""Which dispatches a session has been handed, and the code that each of its reviewers was given."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import create
from gkgate.git.project import STATE_DIR, local_dir
from gkgate.graph.plan import may_write
from gkgate.run.active import active_run
from gkgate.run.history import chain
from gkgate.run.run import Run
from gkgate.run.schedule.state import Dispatch

_HANDOUTS = "cache/handouts"


class NodeAtWork(NamedTuple):
    """What a record needs to say that a node made it."""

    run: str
    node: str | None
    agent: str | None = None
    code: str | None = None


def file_name(dispatch: Dispatch) -> str:
    """Spelling out odd characters keeps two ids from sharing a file."""
    name = re.sub(r"[^a-z0-9#_-]", lambda found: f".{ord(found[0]):x}.", dispatch["id"])[-200:]
    return name.replace("#", ".")


def handouts_folder(run: Run) -> Path:
    return run.root / STATE_DIR / _HANDOUTS / run.id


def hand_out(run: Run, dispatch: Dispatch) -> None:
    """The first time counts: what is edited after it has not been reviewed."""
    note = handouts_folder(run) / file_name(dispatch)
    if note.exists():
        return
    node = run.node(dispatch["node"])
    code = None
    if node and node["evidence"] and (node.get("reviews") or not may_write(node)):
        from gkgate.evidence.recorder import keep_code  # slow to import, and most nodes do without

        code = keep_code(run.root)
    local_dir(run.root, _HANDOUTS)
    create(note, (code or "").encode())


def code_given(run: Run, dispatch: Dispatch) -> str | None:
    note = handouts_folder(run) / file_name(dispatch)
    return (note.read_text() or None) if note.exists() else None


def is_kept_by_hand(run: Run) -> bool:
    """Whether nobody has ever asked `gk run next` for work."""
    return not handouts_folder(run).exists()


def node_at_work(root: Path, key: str, name: str | None) -> NodeAtWork | None:
    """Who records `key` in the active run, if there is one. `name` is the node that they claim to be."""
    active = active_run(root)
    if not active:
        return None
    run = Run(root, active.folder)
    name = os.environ.get("GK_NODE") or name
    with run.held() as scheduler:
        asked = [each.dispatch for each in scheduler.open.values() if each.dispatch["kind"] == "agent"]
    at_work = {each["node"] for each in asked if (handouts_folder(run) / file_name(each)).exists()}
    node = scheduler.nodes.get(name or "")
    if name is None and len(at_work) == 1:
        node = scheduler.nodes.get(at_work.pop())
    if not node or key not in node["evidence"]:
        return NodeAtWork(run.id, name)
    dispatch = next((each for each in asked if each["node"] == node["id"]), None)
    if dispatch:
        first_run = chain(root, run.meta)[-1]
        return NodeAtWork(first_run, node["id"], dispatch.get("agent"), code_given(run, dispatch))
    if node.get("reviews"):
        message = f"'{node['id']}' is not at work, and only it may give its review"
        raise GkError("DISPATCH_NOT_READY", message, "`gk run next` hands it out when its turn comes")
    return NodeAtWork(run.id, name)
