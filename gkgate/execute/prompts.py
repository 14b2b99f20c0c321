"""What the executor adds to the scheduler's prompt."""

from collections.abc import Sequence

from gkgate.base.errors import some
from gkgate.graph.lowering.nodes import section
from gkgate.run.ledger import Line
from gkgate.run.schedule.state import Dispatch

_MAX_NODES, _MAX_FILES = 40, 30


def situation(
    dispatch: Dispatch, history: Sequence[Line], has_earlier_work: bool, conflicts: list[str]
) -> str:
    made: dict[str, dict[str, None]] = {}
    for event in history:
        if event.get("merged") and isinstance(event.get("files"), list):
            made.setdefault(event["node"], {}).update(dict.fromkeys(map(str, event["files"])))
    earlier = [f"- {node}: {some(files, _MAX_FILES)}" for node, files in [*made.items()][-_MAX_NODES:]]
    notes = [
        "The current folder is a git worktree of your own. Work only in it, and put no absolute path or "
        "symlink to anything outside it in a file. Do not commit or push: gk does that."
    ]
    if has_earlier_work:
        notes.append("The uncommitted changes here are those of your last attempt. Go on from them.")
    if conflicts:
        notes.append(
            f"They conflict with the work of other steps in {some(conflicts, _MAX_FILES)}. "
            "Resolve the conflict markers so that both sides' work is kept."
        )
    return section("Files that earlier steps changed", earlier) + section("Your workspace", notes)
