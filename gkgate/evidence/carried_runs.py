"""The runs that a change carries, and what the gate makes of how they ended."""

import json
from contextlib import suppress
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Files
from gkgate.evidence.change import Change, question_id
from gkgate.evidence.policy import undeclared_rule
from gkgate.evidence.scopes import not_code
from gkgate.evidence.verdict import KeyVerdict, Question
from gkgate.git.project import STATE_DIR
from gkgate.git.snapshot import Snapshot, added_names

RUNS_DIR = f"{STATE_DIR}/runs"


class CarriedRun(NamedTuple):
    started_at: str
    id: str
    status: str
    code: str | None  # see `code_of`; only a run that failed says


def code_of(snapshot: Snapshot) -> str:
    return snapshot.fingerprint((), not_code(RUNS_DIR, snapshot)).hex()


def carried_runs(snapshot: Files, change: Change) -> list[CarriedRun]:
    """Oldest first."""
    runs = []
    for run in added_names(snapshot, RUNS_DIR, (change.base, change.by_itself().start)):
        with suppress(GkError, ValueError, KeyError, TypeError):
            meta = json.loads(snapshot.read(f"{RUNS_DIR}/{run}/meta.json", MIB) or b"")
            stored = snapshot.read(f"{RUNS_DIR}/{run}/end.json", MIB)
            end = json.loads(stored) if stored else {"status": "not ended"}
            runs.append(CarriedRun(str(meta["started_at"]), run, str(end["status"]), end.get("code")))
    return sorted(runs)


def failed_run(runs: list[CarriedRun], change: Change) -> list[KeyVerdict]:
    """Work that a failed run left half done may well pass every key. Any later edit or run takes it over."""
    if not runs or not runs[-1].code or runs[-1].code != code_of(change.by_itself().end):
        return []
    run = runs[-1].id
    asked = question_id("run", run)
    question = Question(asked, f"merging what the failed run {run} left", change.accepted_by(asked))
    verdict = KeyVerdict(
        undeclared_rule("(run)", RUNS_DIR),
        "failed",
        f"run {run} failed, and the code is as it left it",
        fix="resume the run, or finish its work; if that is done all the same, tell the user",
        waived=bool(question.accepted_by),
        questions=(question,),
    )
    return [verdict]
