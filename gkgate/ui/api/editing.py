"""Editing. Every call answers with the graph as it then stands."""

import difflib
from collections.abc import Callable
from typing import Any

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.formats.schema import load_schema
from gkgate.formats.yaml_editing import value_of
from gkgate.graph.load import check_graph
from gkgate.ui.canvas import Canvas
from gkgate.ui.edits import dotted
from gkgate.ui.scene import scene_of
from gkgate.ui.working_copy import WorkingCopy, checked_places, unsaved_files

View = dict[str, Any]


def view_of(copy: WorkingCopy, known: str = "") -> View | None:
    """None if the page has this revision already."""
    copy.refresh()
    state = _state_of(copy)
    if state["revision"] == known:
        return None
    try:
        data = load_schema("graph").typed(value_of(copy.text))
    except GkError:
        data = None  # the findings say why
    if data and isinstance(data.get("nodes"), dict):
        nodes = data["nodes"]
    else:
        nodes = {}
    loaded = check_graph(Disk(copy.root), copy.file, copy.text.encode())
    return state | {"data": data, "scene": scene_of(loaded, nodes)}


def _state_of(copy: WorkingCopy) -> View:
    state = {
        "file": copy.file,
        "empty": not copy.text.strip(),
        "dirty": copy.is_dirty,
        "unsaved_elsewhere": [file for file in unsaved_files(copy.root) if file != copy.file],
        "can_undo": bool(copy.history.done),
        "can_redo": bool(copy.history.undone),
        "places": copy.places,
        "notices": copy.notices,
        "obstacle": copy.obstacle,
    }
    return state | {"revision": str(hash((copy.text, copy.saved, repr(state))))}


def _diff_of(before: str, after: str) -> list[str]:
    """Unified, without the two lines that name the files."""
    return list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]


def graph(canvas: Canvas, file: str, known: str = "") -> View | None:
    with canvas.copy_of(file) as copy:
        return view_of(copy, known)


def changes(canvas: Canvas, file: str) -> list[str]:
    with canvas.copy_of(file) as copy:
        copy.refresh()
        return _diff_of(copy.saved, copy.text)


def proposed_changes(canvas: Canvas) -> dict[str, list[str]]:
    """What accepting the waiting proposal would change now, and its fields that the user has changed too."""
    job = canvas.jobs.states().get("proposal", {})
    if "result" not in job:
        raise GkError("NO_PROPOSAL", "no proposal is waiting")
    with canvas.copy_of(job["file"]) as copy:
        copy.refresh()
        carried = copy.proposed(job["result"]["before"], job["result"]["after"])
        return {
            "diff": _diff_of(copy.text, carried.text),
            "left_out": [dotted(path) for path, _ in carried.lost],
        }


def edit(canvas: Canvas, file: str, edits: list[Any], group: str = "", known: str = "") -> View:
    """`has_news` says that the graph differs from the revision `known` by more than these edits."""
    # The edits were made on what the page last saw, so the file on disk is merged in only afterwards.
    with canvas.copy_of(file) as copy:
        was_known = _state_of(copy)["revision"] == known
        copy.edit(edits, group=group)
        edited = copy.text
        view = view_of(copy) or {}
        return view | {"has_news": not was_known or copy.text != edited}


def arrange(canvas: Canvas, file: str, edits: list[Any], places: dict[str, Any]) -> View | None:
    """Put cards somewhere by hand, in one step with the edits that go with it."""
    with canvas.copy_of(file) as copy:
        copy.edit(edits, checked_places(places))
        return view_of(copy)


def _call_of(action: Callable[[WorkingCopy], None]) -> Callable[..., View | None]:
    def call(canvas: Canvas, file: str) -> View | None:
        with canvas.copy_of(file) as copy:
            action(copy)
            return view_of(copy)

    call.__name__ = action.__name__
    return call


_ACTIONS = (
    WorkingCopy.undo,
    WorkingCopy.redo,
    WorkingCopy.save,
    WorkingCopy.discard,
    WorkingCopy.dismiss_notices,
)

READS = (graph, changes, proposed_changes)
CHANGES = (edit, arrange, *map(_call_of, _ACTIONS))
