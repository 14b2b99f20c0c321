"""Suggestions: listing and dismissing them."""

import time
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.errors import GkError, did_you_mean
from gkgate.memory.cache import with_index
from gkgate.memory.consolidate import status_of, write_findings
from gkgate.memory.derived import Derived
from gkgate.memory.events import Event, record
from gkgate.memory.notes import SUGGESTIONS
from gkgate.memory.past_runs import past_runs
from gkgate.memory.patterns import find_patterns

_URGENCY = {"review-failure": 0, "materialize-template": 1}


class Suggestion(NamedTuple):
    id: str
    file: str
    action: str
    rationale: str
    based_on: Any
    status: str
    salience: float


def suggestions(root: Path) -> list[Suggestion]:
    """Strongest first. They are derived anew, since a clone or a merge brings runs but no suggestions."""
    if runs := past_runs(root):
        write_findings(Derived(root), find_patterns(runs, time.time()))
    entries, past = with_index(root, lambda index: (index.derived(), index.histories))
    found = [
        Suggestion(
            note.id,
            note.file,
            str(note.fields.get("action", "")),
            str(note.fields.get("rationale", note.summary(200))),
            note.fields.get("based_on", []),
            status_of(note, past[note.id]),
            note.fields["salience"],
        )
        for _, note, *_ in entries
        if note.name.startswith(f"{SUGGESTIONS}/")
    ]
    return sorted(found, key=lambda one: (-one.salience, _URGENCY.get(one.action, 2), one.id))


def dismiss(root: Path, suggestion_id: str) -> None:
    known = {found.id: found for found in suggestions(root)}
    if suggestion_id not in known:
        hint = did_you_mean(suggestion_id, known, "`gk suggest` shows the ids")
        raise GkError("SUGGESTION_NOT_FOUND", f"there is no suggestion '{suggestion_id[:100]}'", hint)
    if known[suggestion_id].status != "dismissed":
        record(root, [Event(suggestion_id, "dismissed", time.time())])
        suggestions(root)  # so that its file says so too
