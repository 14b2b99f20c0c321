"""The runs that a change carries, and what the gate makes of how they ended."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Files
from gkgate.evidence.change import Change, change_to_merge, question_id
from gkgate.evidence.policy import undeclared_rule
from gkgate.evidence.verdict import KeyVerdict, Question
from gkgate.git.diffs import diff_digest
from gkgate.git.project import RUNS_DIR
from gkgate.git.snapshot import Snapshot, added_names

NOT_ENDED = "not ended"
_MAX_FILES = 200


class CarriedRun(NamedTuple):
    started_at: str
    id: str
    graph: str
    status: str
    left: dict[str, str]  # see `files_left`
    says_what_it_left: bool  # the runs of 0.1 and GraphKit do not


def files_left(snapshot: Snapshot, first_tree: bytes, tree: bytes) -> dict[str, str]:
    """The files that a run changed, each with two marks: one of its content, and one of its edit."""
    change = change_to_merge(snapshot)
    start = change.start if change else snapshot.with_tree(first_tree)
    paths = islice(snapshot.repository.trees.differences(first_tree, tree), _MAX_FILES)
    return {path: " ".join(_marks(start, snapshot, path)) for path in paths}


def _marks(start: Snapshot, end: Snapshot, path: str) -> Iterator[str]:
    """A rebase over other lines of the file keeps the second, and another base keeps the first."""
    entry = end.entry(path)
    yield entry[1].hex()[:12] if entry else "deleted"
    yield diff_digest(start, end, path)[:12]


def carried_runs(snapshot: Files, change: Change) -> list[CarriedRun]:
    """Oldest first."""
    runs = []
    for run in added_names(snapshot, RUNS_DIR, (change.base, change.by_itself().start)):
        with suppress(GkError, ValueError, KeyError, TypeError, AttributeError):
            meta = json.loads(snapshot.read(f"{RUNS_DIR}/{run}/meta.json", MIB) or b"")
            stored = snapshot.read(f"{RUNS_DIR}/{run}/end.json", MIB)
            end = json.loads(stored or b"{}")
            left = {path: str(marks) for path, marks in end.get("left", {}).items()}
            facts = (str(meta["started_at"]), run, str(meta["graph"]), str(end.get("status", NOT_ENDED)))
            runs.append(CarriedRun(*facts, left, says_what_it_left=meta.get("format", 0) >= 2))
    return sorted(runs)


def failed_run(runs: list[CarriedRun], change: Change) -> list[KeyVerdict]:
    """Work that a run left half done may well pass every key. A later run of its graph takes it over."""
    if change.end.kind != "commit" and "GK_RUN" in os.environ:
        return []  # a step of the run that takes it over
    latest = {run.graph: run for run in runs if run.says_what_it_left}
    verdicts = []
    for run in latest.values():
        if run.status == NOT_ENDED and not _is_active(run, change.end):
            fix = "finish the run, then `gk run end` and commit its folder"
            verdicts.append(_blocked_by(run, change, "has not ended", fix))
        elif run.left and _is_as_left(run, change.by_itself()):
            how = "failed" if run.status == "failed" else f"ended as {run.status}"
            fix = "resume the run, or finish its work; if that is done all the same, tell the user"
            verdicts.append(_blocked_by(run, change, f"{how}, and the code is as it left it", fix))
    return verdicts


def _is_active(run: CarriedRun, snapshot: Snapshot) -> bool:
    """Its own steps ask the gate while they work. Only a working tree has the pointer."""
    with suppress(GkError):
        pointer = os.fsdecode(snapshot.read(f"{RUNS_DIR}/.active", MIB) or b"")
        return snapshot.kind == "worktree" and os.path.basename(pointer.strip()) == run.id
    return False


def _is_as_left(run: CarriedRun, change: Change) -> bool:
    """Whoever edits one of its files has taken its work over. To drop one, or to edit others, is not to."""
    kept = [path for path in run.left if change.start.entry(path) != change.end.entry(path)]
    unedited = (
        any(mark in run.left[path] for mark in _marks(change.start, change.end, path)) for path in kept
    )
    return bool(kept) and all(unedited)


def _blocked_by(run: CarriedRun, change: Change, why: str, fix: str) -> KeyVerdict:
    asked = question_id("run", run.id)
    question = Question(asked, f"merging the unfinished work of run {run.id}", change.accepted_by(asked))
    return KeyVerdict(
        undeclared_rule("(run)", RUNS_DIR),
        "failed",
        f"run {run.id} {why}",
        fix=fix,
        waived=bool(question.accepted_by),
        questions=(question,),
    )
