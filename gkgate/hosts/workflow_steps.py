"""gk's own steps in a compiled workflow: an agent hands each to `gk run perform`, and the outcome back."""

import json
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.run.node_checks import RunShell, checked
from gkgate.run.perform import perform
from gkgate.run.schedule.outcome import Outcome, clip, success

_RELAYED = 8000  # characters; a model has to repeat them


def perform_for_workflow(root: Path, request: bytes) -> Outcome:
    """Of an agent's dispatch, only the checks are left to do."""
    try:
        asked = json.loads(request)
        dispatch = asked["dispatch"]
        shell = RunShell(root, "workflow", asked["inputs"], asked["timeout"])
        if dispatch["kind"] == "agent":
            outcome = checked(shell, dispatch, success(""))
        else:  # a workflow keeps no ledger to compare evidence with
            outcome = perform(shell, dispatch, is_news=lambda key, stamp: False)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        message = f"standard input is not a step of a compiled workflow: {error!r}"
        raise GkError("BAD_STEP", message, "copy the command exactly") from None
    return {**outcome, "output": clip(outcome["output"], _RELAYED)}
