"""gk's own steps in a compiled workflow: an agent hands each to `gk run perform`, and the outcome back."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gkgate.base.errors import GkError
from gkgate.run.perform import Performer
from gkgate.run.schedule.outcome import Outcome, clip, success

_RELAYED = 8000  # characters; a model has to repeat them


@dataclass
class _Workflow:
    root: Path
    inputs: dict[str, Any]
    timeout: float
    id: str = "workflow"

    def is_news(self, key: str, stamp: str) -> bool:
        return False  # a workflow keeps no ledger to compare with


def perform_for_workflow(root: Path, request: bytes) -> Outcome:
    """Of an agent's dispatch, only the checks are left to do."""
    try:
        asked = json.loads(request)
        dispatch = asked["dispatch"]
        performer = Performer(_Workflow(root, asked["inputs"], asked["timeout"]))
        is_agents = dispatch["kind"] == "agent"
        outcome = performer.checked(dispatch, success("")) if is_agents else performer.perform(dispatch)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        message = f"standard input is not a step of a compiled workflow: {error!r}"
        raise GkError("BAD_STEP", message, "copy the command exactly") from None
    return {**outcome, "output": clip(outcome["output"], _RELAYED)}
