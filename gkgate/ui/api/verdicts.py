"""The verdict on the working tree or on a run, with what it rests on, and a person's acceptance."""

from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from starlette.responses import Response

from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk
from gkgate.evidence.change import Acceptance
from gkgate.evidence.gate import run_gate
from gkgate.evidence.record import Record
from gkgate.evidence.verdict import DueCommand, KeyVerdict, Verdict
from gkgate.execute import control
from gkgate.execute.execution import Execution
from gkgate.execute.final_gate import run_verdict
from gkgate.execute.local_files import uncommitted
from gkgate.execute.run_acceptance import answer_gate
from gkgate.execute.run_rows import execution_row
from gkgate.git.project import GRAPH_FILE, STATE_DIR
from gkgate.git.repository import require_repository
from gkgate.report import scorecard
from gkgate.report.evidence_report import Exhibit, exhibits
from gkgate.run.active import active_run
from gkgate.run.run_verdict import RunVerdict, accept, judge_run
from gkgate.ui.api.following import named_run, status_of
from gkgate.ui.canvas import Canvas
from gkgate.ui.working_copy import unsaved_files

_ONLY_HERE = "that acceptance holds only on this page: the pull request still needs its label"


class _Judged(NamedTuple):
    verdict: RunVerdict
    files: Disk  # where its evidence lies
    execution: Execution | None = None


def verdict(canvas: Canvas, file: str, run: str = "", in_full: str = "") -> dict[str, Any]:
    """`in_full` also lists the keys that reports only count."""
    judged = _judged(canvas, file, run)
    gate = judged.verdict.gate
    if judged.execution:  # a fix is a command for the checkout
        gate = gate._replace(keys=[each._replace(fix="") for each in gate.keys])
    keys, folded = scorecard.shown_keys(gate, bool(in_full))
    notes = scorecard.all_notes(gate)
    if not run and scorecard.acceptances(gate):
        notes.insert(len(scorecard.acceptances(gate)), _ONLY_HERE)
    shown = {
        "word": judged.verdict.word,
        "objections": judged.verdict.objections,
        "summary": scorecard.summary(gate),
        "notes": [*_not_judged(canvas, file, run), *notes],
        "keys": [_key(exhibit) for exhibit in exhibits(gate._replace(keys=keys), judged.files)],
        "folded": folded,
        "questions": [{"id": id, "text": text} for id, text in _questions(judged).items()],
    }
    if run:
        return shown | {"due": [], "run": _about_run(canvas, run)}
    return shown | {"due": _due(gate), "run": None}


def _judged(canvas: Canvas, file: str, run: str) -> _Judged:
    if not run:
        return _Judged(_on_working_tree(canvas, canvas.graph_path(file)), Disk(canvas.root))
    execution, found = named_run(canvas, run)
    if not execution:
        return _Judged(judge_run(found), Disk(canvas.root))
    return _Judged(run_verdict(execution), Disk(execution.root), execution)


def _on_working_tree(canvas: Canvas, path: str) -> RunVerdict:
    """Another graph may require less than the project's own, which is the one that decides a merge."""
    acceptance = Acceptance(by_question=dict(canvas.accepted))
    gate = run_gate(canvas.root, path, find_base=True, acceptance=acceptance)
    if not gate.merge or path == GRAPH_FILE or not Disk(canvas.root).exists(GRAPH_FILE):
        return RunVerdict(gate, [])
    project = run_gate(canvas.root, GRAPH_FILE, find_base=True, acceptance=acceptance)
    blocking = dict.fromkeys(each.key for each in project.keys if each.blocks)
    if not blocking:
        return RunVerdict(gate, [])
    return RunVerdict(gate, [f"the project's own graph, {GRAPH_FILE}, blocks on {some(blocking)}"])


def _questions(judged: _Judged) -> dict[str, str]:
    """By id. An answer to a waiting execution covers what it asked, so that is what the page lists."""
    if judged.execution and judged.execution.facts["questions"]:
        return judged.execution.facts["questions"]
    return {each.id: each.text for each in judged.verdict.questions}


def _about_run(canvas: Canvas, run_id: str) -> dict[str, Any]:
    execution, found = named_run(canvas, run_id)
    status = status_of(execution, found)
    about = {"graph": found.meta["graph"], "task": found.task}
    if not execution:
        return about | {"id": found.id, "status": status, "reason": "", "branch": None, "takes_answer": True}
    stage = execution_row(execution)["stage"]
    if stage in ("landed", "edited"):
        status = stage
    return about | {
        "id": execution.id,
        "status": status,
        "reason": execution.facts["reason"] if status == "failed" else "",
        "branch": execution.branch,
        "takes_answer": status == "waiting" and bool(execution.facts["questions"]),
    }


def _not_judged(canvas: Canvas, file: str, run_id: str) -> list[str]:
    """What the reader may expect the verdict to cover, though it does not."""
    if not run_id:
        if canvas.graph_path(file) in unsaved_files(canvas.root):
            return [f"{file} has unsaved changes, which count only once they are saved"]
        return []
    execution, found = named_run(canvas, run_id)
    if not execution:
        if found.ended:
            return ["the run has ended: this judges the working tree as it is now, not as the run left it"]
        return []
    if execution.is_live() or not execution.run().ended:
        return ["the run has not ended, so its branch may lack evidence that its nodes have given"]
    edits = [path for path in uncommitted(execution.root) if STATE_DIR not in path.split("/")]
    edits = [path for path in edits if path not in execution.facts["local"]]
    if not edits:
        return []
    return [f"edits in the run's worktree count only once it is continued or landed: {some(edits)}"]


def _key(exhibit: Exhibit) -> dict[str, Any]:
    each = exhibit.verdict
    return each.to_json() | {
        "label": each.label,
        "level": each.level,
        "status": scorecard.status(each),
        "facts": scorecard.facts(each),
        "explanation": scorecard.explanation(each),
        "retired": _retired(each),
        "criterion": exhibit.criterion,
        "provenance": exhibit.facts_with_file,
        "text": exhibit.text,
        "image": each.proof.sha256 if exhibit.image and each.proof else None,
    }


def _retired(each: KeyVerdict) -> list[dict[str, Any]]:
    """By cause, and within it by the lines that retired them."""
    causes = []
    for cause, tests in scorecard.retired_by_cause(each).items():
        groups = [
            {
                "tests": [{"id": test.case.id, "message": scorecard.first_line(test.case)} for test in group],
                "diff": group[0].diff,
            }
            for group in scorecard.alike(tests)
        ]
        causes.append({"cause": cause, "count": len(tests), "groups": groups})
    return causes


def image(canvas: Canvas, file: str, sha256: str, run: str = "") -> Response:
    """Only an image that the verdict rests on; the page cannot name a path."""
    judged = _judged(canvas, file, run)
    gate = judged.verdict.gate
    keys = [each for each in gate.keys if each.proof and each.proof.sha256 == sha256]
    for exhibit in exhibits(gate._replace(keys=keys), judged.files):
        if exhibit.image:
            return Response(exhibit.image[1], media_type=f"image/{exhibit.image[0]}")
    raise GkError("FILE_NOT_FOUND", "the verdict rests on no such image")


def answer_questions(
    canvas: Canvas, file: str, ids: list[str], run: str = "", refuse: bool = False, message: str = ""
) -> None:
    """`ids` are the questions that the page has shown, so that no others are ever accepted."""
    judged = _judged(canvas, file, run)
    execution = judged.execution
    asked = _questions(judged)
    if not asked or set(asked) != set(map(str, ids)):
        raise GkError("NO_APPROVAL_PENDING", "what needs acceptance has changed", "read the verdict again")
    if execution:
        answer_gate(execution, refuse, message)
        canvas.jobs.forget("landing")
        control.spawn(execution)
        return
    if refuse:
        raise GkError("BAD_REQUEST", "only a run of `gk execute` can be sent back")
    name, address = require_repository(canvas.root, "an acceptance").identity
    who = address or name or "the user"
    if run:
        accept(named_run(canvas, run)[1], judged.verdict.questions, who)
    else:
        canvas.accepted.update(dict.fromkeys(asked, who))


def run_commands(canvas: Canvas, file: str) -> None:
    keys = _due(_judged(canvas, file, "").verdict.gate)
    if not keys:
        return
    path = canvas.graph_path(file)
    at_work: list[str] = []

    def progress(due: DueCommand, record: Record | None) -> None:
        name = due.name
        if record is None:
            at_work.append(name)
        elif name in at_work:
            at_work.remove(name)

    about = {"keys": keys, "at_work": at_work}
    canvas.jobs.start("gate", about, lambda stop: _run_keys(canvas.root, path, keys, progress, stop))


def _run_keys(
    root: Path, path: str, keys: list[str], progress: Callable[[DueCommand, Record | None], None], stop: Event
) -> list[str]:
    """Returns the gate's notes, such as of files that a command left behind."""
    active = active_run(root)
    run_id = active.id if active else None
    judged = run_gate(
        root, path, find_base=True, keys=keys, commands="all", run=run_id, progress=progress, stop=stop
    )
    return [note for note in judged.notes if not note.startswith("only ")]


def _due(judged: Verdict) -> list[str]:
    """The keys that a command can mend, also those whose staleness does not block."""
    due = [each for each in judged.keys if each.blocks and each.due]
    stale = [each for each in judged.keys if each.freshness == "stale" and not each.rule.signers]
    return list(dict.fromkeys(each.key for each in (*due, *stale) if each.rule.command))


READS = (verdict, image)
CHANGES = (answer_questions, run_commands)
