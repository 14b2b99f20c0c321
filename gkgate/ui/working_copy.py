"""A graph file with the edits that the canvas has not saved yet. They are kept in `.graphkit/canvas/`."""

import hashlib
import json
from collections import deque
from collections.abc import Callable
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk, inside, write_atomic
from gkgate.formats.document import MAX_BYTES
from gkgate.formats.findings import KeyPath
from gkgate.formats.yaml_editing import ABSENT, as_parsed, flow, merged, rewrite, value_of
from gkgate.git.project import STATE_DIR, local_dir
from gkgate.graph.checks import NODE_SETTINGS

Renaming = Callable[[str], str | None]  # a node's new id, or None if it is deleted


def apply_edit(graph: dict[str, Any], edit: Any) -> None:
    match edit:
        case {"set": [*parents, last], "value": value}:
            _put(_holder(graph, parents), last, as_parsed(value))
        case {"unset": [_, *_] as path}:
            _unset(graph, path)
        case {"rename": [*parents, str(old)], "to": str(new)}:
            _rename_key(_holder(graph, parents), old, new)
            if parents == ["nodes"]:
                _follow_references(graph, lambda name: new if name == old else name)
        case {"delete": list(names)}:
            for name in names:
                _holder(graph, ["nodes"]).pop(str(name), None)
            _follow_references(graph, lambda name: None if name in names else name)
        case _:
            raise _misfit()


def _misfit() -> GkError:
    return GkError("BAD_EDIT", "that change does not fit the graph as it is now")


def _put(holder: Any, step: Any, value: Any) -> None:
    if isinstance(holder, dict) and isinstance(step, str):
        holder[step] = value
    elif isinstance(holder, list) and isinstance(step, int) and 0 <= step <= len(holder):
        holder[step : step + 1] = [value]
    else:
        raise _misfit()


def _get(holder: Any, step: Any) -> Any:
    if isinstance(holder, list):
        return holder[step] if isinstance(step, int) and 0 <= step < len(holder) else None
    return holder.get(step) if isinstance(holder, dict) and isinstance(step, str) else None


def _holder(graph: dict[str, Any], path: list[Any]) -> Any:
    """The collection at `path`, made where there is none."""
    holder = graph
    for step in path:
        if not isinstance(_get(holder, step), dict | list):
            _put(holder, step, {})
        holder = holder[step]
    return holder


def _unset(holder: Any, path: list[Any], depth: int = 0) -> None:
    """A collection that this empties goes too, unless it is a node, an input or a list's item."""
    value = _get(holder, path[0])
    if value is None:
        return
    if len(path) > 1:
        _unset(value, path[1:], depth + 1)
    if len(path) == 1 or (not value and depth != 1 and isinstance(holder, dict)):
        del holder[path[0]]


def _rename_key(holder: Any, old: str, new: str) -> None:
    if not isinstance(holder, dict) or old not in holder:
        raise _misfit()
    if new != old and (new in holder or not new.strip() or new == "<<"):
        raise GkError("BAD_EDIT", f"the name '{new}' is taken" if new in holder else f"'{new}' is not a name")
    entries = [(new if key == old else key, value) for key, value in holder.items()]
    holder.clear()
    holder.update(entries)


def _follow_references(graph: dict[str, Any], renaming: Renaming) -> None:
    _follow_routes(graph, renaming)
    for node in _maps_in(graph.get("nodes")):
        _follow(node, "depend_on", renaming)
        _follow_routes(node, renaming)
        if _follow(node.get("fan_out"), "briefs_from", renaming):
            del node["fan_out"]
    _follow_items(graph, "loops", "nodes", renaming)
    _follow_settings(graph.get("topology_config"), renaming)


def _follow_settings(config: Any, renaming: Renaming) -> None:
    if isinstance(config, dict):
        for key in ("curator_node", *(key for keys in NODE_SETTINGS.values() for key in keys)):
            _follow(config, key, renaming)
        _follow_items(config, "routes", "handler", renaming)
        for inner in _maps_in(config):
            _follow_settings(inner, renaming)


def _follow_routes(holder: dict[str, Any], renaming: Renaming) -> None:
    if isinstance(routes := holder.get("routes"), dict) and routes:
        for result in list(routes):
            _follow(routes, result, renaming)
        if not routes:
            del holder["routes"]


def _follow_items(holder: dict[str, Any], key: str, field: str, renaming: Renaming) -> None:
    """An item goes with the last node that its `field` names."""
    if isinstance(items := holder.get(key), list) and items:
        items[:] = [item for item in items if not _follow(item, field, renaming)]
        if not items:
            del holder[key]


def _follow(holder: Any, key: str, renaming: Renaming) -> bool:
    """Update a field that names one node or several. Say whether none is left, so that it was removed."""
    if not (value := _get(holder, key)):
        return False
    named = value if isinstance(value, list) else [value]
    left = [new for name in named if (new := renaming(name) if isinstance(name, str) else name) is not None]
    if left:
        holder[key] = left if isinstance(value, list) else left[0]
    else:
        del holder[key]
    return not left


def _maps_in(holder: Any) -> list[dict[str, Any]]:
    return [each for each in holder.values() if isinstance(each, dict)] if isinstance(holder, dict) else []


FORMAT = 1
_FOLDER = "canvas"
_UNDO_STEPS = 200

Places = dict[str, list[float]]  # the cards that were put somewhere by hand


class _Step(NamedTuple):
    before: str
    after: str
    places_before: Places
    places_after: Places
    group: str  # steps of one group, such as the keystrokes in a field, become one


class WorkingCopy:
    """Hold `lock` around every use. An absent file counts as an empty one."""

    def __init__(self, root: Path, file: str) -> None:
        self.root, self.file, self.lock = root, file, RLock()
        self._kept_as = f"{hashlib.sha256(file.encode(errors='replace')).hexdigest()[:16]}.json"
        self.saved, self.text, self.places = self._restored()
        self.done: deque[_Step] = deque(maxlen=_UNDO_STEPS)
        self.undone: list[_Step] = []
        self.notices: list[str] = []  # until the user dismisses them
        self.obstacle = ""  # why the file on disk cannot take the unsaved changes

    @property
    def is_dirty(self) -> bool:
        return self.text != self.saved

    def refresh(self) -> None:
        """Take in what has been written to the file meanwhile."""
        on_disk, self.obstacle = self._read(), ""
        if on_disk == self.saved:
            return
        if self.is_dirty:
            try:
                # An editor may empty or remove the file for a moment as it saves.
                self.text = self._carried(self.saved, self.text, on_disk or self._refuse_empty())
            except GkError as error:
                self.obstacle = f"{self.file} changed on disk, and {error.message}"
                return
            self.saved = on_disk
            self._keep()
        else:
            self.saved = self.text = on_disk

    def edit(self, edits: list[Any], places: Places | None = None, group: str = "") -> None:
        start = self.text
        last = self.done[-1] if self.done else None
        continues = last is not None and bool(group) and (last.group, last.after) == (group, self.text)
        if last and continues:  # from the text as it was, so that a half-typed value leaves no trace in it
            start = last.before
        text = start
        if edits:
            wanted = as_parsed(value_of(start))
            for edit in edits:
                apply_edit(wanted, edit)
            text, others = rewrite(start, wanted)
            if others:
                self._notice(
                    f"A YAML anchor shares that value, so this also changes {some(map(_dotted, others))}."
                )
        if continues:
            self.text, self.places = start, self.done.pop().places_before
        self.replace(text, self.places if places is None else places, group)

    def replace(self, text: str, places: Places, group: str = "") -> None:
        if len(text.encode(errors="replace")) > MAX_BYTES:
            raise GkError("FILE_TOO_LARGE", f"{self.file} would grow past the limit of {MAX_BYTES} bytes")
        if (text, places) != (self.text, self.places):
            self.done.append(_Step(self.text, text, self.places, places, group))
            self.undone.clear()
        self.text, self.places = text, places
        self._keep()

    def accept(self, before: str, after: str) -> None:
        """Make the change from `before` to `after`, whatever else has changed since."""
        self.replace(self._carried(before, after, self.text), self.places)

    def undo(self) -> None:
        if self.done:
            step = self.done[-1]
            self.text, self.places = self._carried(step.after, step.before, self.text), step.places_before
            self.undone.append(self.done.pop()._replace(group=""))
            self._keep()

    def redo(self) -> None:
        if self.undone:
            step = self.undone[-1]
            self.text, self.places = self._carried(step.before, step.after, self.text), step.places_after
            self.done.append(self.undone.pop())
            self._keep()

    def discard(self) -> None:
        self.replace(self.saved, self.places)

    def dismiss_notices(self) -> None:
        self.notices = []

    def save(self) -> None:
        while (on_disk := self._read()) != self.saved:  # it may be written again while a change is merged
            self.refresh()
            if self.obstacle and on_disk:
                raise GkError(
                    "GRAPH_CHANGED", self.obstacle, "mend it in your editor, or discard your changes"
                )
            if self.obstacle:  # the file is gone, so nothing is overwritten
                self.saved = ""
        if self.is_dirty:
            write_atomic(inside(self.root, self.file), self.text.encode())
            self.saved = self.text
            self._keep()
        if self.done:
            self.done.append(self.done.pop()._replace(group=""))

    def _carried(self, before: str, after: str, onto: str) -> str:
        """`onto` with the change from `before` to `after`, except where `onto` changed the same field."""
        if before == onto:
            return after
        lost: list[tuple[KeyPath, Any]] = []
        text, _ = rewrite(onto, merged(value_of(before), value_of(after), value_of(onto), lost))
        for path, value in lost:
            yours = "You had deleted it." if value is ABSENT else f"Yours was: {flow(value)}"
            self._notice(f"{_dotted(path)} was changed elsewhere too, and that change is kept. {yours}")
        return text

    def _refuse_empty(self) -> str:
        raise GkError("UNEDITABLE", "is now empty or gone; saving writes it anew")

    def _notice(self, text: str) -> None:
        self.notices = [*(each for each in self.notices if each != text), text]

    def _read(self) -> str:
        try:
            return (Disk(self.root).read(self.file, MAX_BYTES) or b"").decode()
        except UnicodeDecodeError:
            raise GkError("UNEDITABLE", f"{self.file} is not UTF-8 text", "save it as UTF-8") from None

    def _keep(self) -> None:
        unsaved = {"saved": self.saved, "text": self.text} if self.is_dirty else {"saved": "", "text": ""}
        kept = {"format": FORMAT, "file": self.file, "places": self.places, **unsaved}
        write_atomic(local_dir(self.root, _FOLDER) / self._kept_as, json.dumps(kept).encode())

    def _restored(self) -> tuple[str, str, Places]:
        raw = Disk(self.root).read(f"{STATE_DIR}/{_FOLDER}/{self._kept_as}", 16 * MAX_BYTES)
        try:
            kept = json.loads(raw or b"{}")
        except ValueError:
            kept = {}
        match kept:
            case {"format": 1, "saved": str(saved), "text": str(text), "places": dict(places)}:
                return saved, text, checked_places(places)
        return "", "", {}


def checked_places(places: dict[str, Any]) -> Places:
    def is_point(place: Any) -> bool:
        is_pair = isinstance(place, list) and len(place) == 2
        return is_pair and all(isinstance(each, int | float) and abs(each) < 1e7 for each in place)

    return {name: place for name, place in places.items() if is_point(place)}


def _dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))
