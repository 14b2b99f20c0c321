"""The gate's verdict on the working tree or on a run's branch, with what it rests on."""

from pathlib import Path
from threading import Event
from typing import Any

from starlette.responses import Response

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.evidence.gate import run_gate
from gkgate.evidence.verdict import Verdict
from gkgate.execute.execution import find_execution
from gkgate.execute.final_gate import verdict_of
from gkgate.report import scorecard
from gkgate.report.evidence_report import Exhibit, exhibits
from gkgate.run.active import active_run
from gkgate.ui.canvas import Canvas


def verdict(workspace: Canvas, file: str, run: str = "") -> dict[str, Any]:
    root, judged = _judged(workspace, file, run)
    return {
        "word": judged.word,
        "summary": scorecard.summary(judged),
        "notes": scorecard.all_notes(judged),
        "keys": [_key(exhibit) for exhibit in exhibits(judged, Disk(root))],
        "due": [] if run else _due(judged),
    }


def image(workspace: Canvas, file: str, sha256: str, run: str = "") -> Response:
    """Only an image that the verdict rests on; the page cannot name a path."""
    root, judged = _judged(workspace, file, run)
    keys = [each for each in judged.keys if each.proof and each.proof.sha256 == sha256]
    for exhibit in exhibits(judged._replace(keys=keys), Disk(root)):
        if exhibit.image:
            return Response(exhibit.image[1], media_type=f"image/{exhibit.image[0]}")
    raise GkError("FILE_NOT_FOUND", "the verdict rests on no such image")


def rerun(workspace: Canvas, file: str) -> None:
    _, judged = _judged(workspace, file, "")
    keys = _due(judged)
    if keys:
        path = workspace.graph_path(file)
        workspace.jobs.start(
            "rerun", {"keys": keys}, lambda stop: _run_commands(workspace.root, path, keys, stop)
        )


def _run_commands(root: Path, path: str, keys: list[str], stop: Event) -> list[str]:
    """Returns the gate's notes, such as of files that a command left behind."""
    active = active_run(root)
    judged = run_gate(
        root, path, find_base=True, keys=keys, commands="all", run=active and active.id, stop=stop
    )
    return [note for note in judged.notes if not note.startswith("only ")]


def _judged(workspace: Canvas, file: str, run: str) -> tuple[Path, Verdict]:
    if run:
        execution = find_execution(workspace.root, run)
        return execution.root, verdict_of(execution)
    return workspace.root, run_gate(workspace.root, workspace.graph_path(file), find_base=True)


def _due(judged: Verdict) -> list[str]:
    """The keys that a command can mend, also those whose staleness does not block."""
    stale = (each.rule for each in judged.keys if each.freshness == "stale" and not each.rule.signers)
    return list(
        dict.fromkeys(rule.key for rule in (*(due.rule for due in judged.due), *stale) if rule.command)
    )


def _key(exhibit: Exhibit) -> dict[str, Any]:
    each = exhibit.verdict
    return each.to_json() | {
        "label": each.label,
        "freshness": each.freshness if each.trust else "",
        "trust": scorecard.facts(each),
        "explanation": scorecard.explanation(each),
        "criterion": exhibit.criterion,
        "facts": exhibit.facts | ({"file": each.proof.path} if each.proof else {}),
        "text": exhibit.text,
        "image": each.proof.sha256 if exhibit.image and each.proof else None,
    }


READS = (verdict, image)
CHANGES = (rerun,)
