"""A graph file with the edits that the canvas has not saved yet.

They are kept in `.graphkit/canvas/`, where every `gk ui` of the project reads and writes the same ones.
"""

import hashlib
import json
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk, inside, write_atomic
from gkgate.formats.document import MAX_BYTES
from gkgate.formats.yaml_editing import ABSENT
from gkgate.formats.yaml_spelling import flow
from gkgate.git.project import STATE_DIR, local_dir
from gkgate.ui.edits import Rename, dotted, edited, rename_in, with_criteria_of
from gkgate.ui.merging import Carried, TextChange, carry, evident_renames

FORMAT = 1
_FOLDER = "canvas"
_UNDO_STEPS = 200
_TABS = 16  # the most whose steps are remembered

Places = dict[str, list[float]]  # the cards that were put somewhere by hand


class _Step(NamedTuple):
    change: TextChange
    places_before: Places
    places_after: Places
    group: str = ""  # steps of one group, such as the keystrokes in a field, become one

    def inverse(self) -> "_Step":
        return _Step(self.change.inverse(), self.places_after, self.places_before)


@dataclass
class History:
    """What one tab can undo and redo."""

    done: deque[_Step] = field(default_factory=lambda: deque(maxlen=_UNDO_STEPS))
    undone: list[_Step] = field(default_factory=list)


class WorkingCopy:
    """Use it through `Canvas.copy_of`, which keeps other users out. An absent file counts as an empty one."""

    def __init__(self, root: Path, file: str) -> None:
        self.root = root
        self.file = file
        self.saved = self.text = ""
        self.renames: list[Rename] = []  # on the way from `saved` to `text`
        self.places: Places = {}
        self.notices: list[str] = []  # until the user dismisses them
        self.obstacle = ""  # why the file on disk cannot take the unsaved changes
        self.history = History()  # of the tab that is being served
        self._histories: dict[str, History] = {}
        self._kept_as = f"{hashlib.sha256(file.encode(errors='replace')).hexdigest()[:16]}.json"
        self._kept: dict[str, Any] | None = None  # as it was last read or written

    @property
    def is_dirty(self) -> bool:
        return self.text != self.saved

    def serve(self, tab: str) -> None:
        """Turn to a tab's history, and take in what another `gk ui` has done since the last use."""
        self.history = self._histories.pop(tab, History())
        self._histories[tab] = self.history
        if len(self._histories) > _TABS:
            del self._histories[next(iter(self._histories))]
        kept = _read_kept(self.root, self._kept_as)
        if not kept and self.is_dirty:  # as after `git clean -x`
            self._keep()
        elif kept != self._kept:
            self._restore(kept)

    def refresh(self) -> None:
        """Take in what has been written to the file meanwhile."""
        on_disk = self._read()
        self.obstacle = ""
        if on_disk == self.saved:
            return
        if not self.is_dirty:
            self.saved = self.text = on_disk
            self.renames = []
            return
        try:
            # An editor may empty or remove the file for a moment as it saves.
            carried = carry(self._unsaved(), on_disk or self._refuse_empty())
        except GkError as error:
            self.obstacle = f"{self.file} changed on disk, and {error.message}"
            return
        self._notice_clashes(carried)
        self.saved = on_disk
        self.text = carried.text
        self.renames = carried.renames
        self._keep()

    def edit(self, edits: list[Any], places: Places | None = None, group: str = "") -> None:
        start = self.text
        last = self.history.done[-1] if self.history.done else None
        continues = last is not None and bool(group) and (last.group, last.change.after) == (group, self.text)
        if last and continues:  # from the text as it was, so that a half-typed value leaves no trace in it
            start = last.change.before
        text = start
        for edit in edits:
            text, others = edited(text, edit)
            if others:
                shared = some(map(dotted, others))
                self._notice(f"A YAML anchor shares that value, so this also changes {shared}.")
        self._check_size(text)
        if continues:
            self.text = start
            self.places = self.history.done.pop().places_before
        renames = [rename for rename in map(rename_in, edits) if rename]
        self._take_step(text, renames, self.places if places is None else places, group)

    def replace(self, text: str, places: Places) -> None:
        """Begin another graph. The inline criteria stay, since they are the project's rules for merging."""
        text = with_criteria_of(self.text, text)
        self._check_size(text)
        self._take_step(text, self._unsaved().inverse().renames, places)

    def proposed(self, before: str, after: str) -> Carried:
        """What accepting an agent's change from `before` to `after` would give."""
        renames = [] if before == self.text else evident_renames(before, after)
        return carry(TextChange(before, after, renames), self.text)

    def accept(self, before: str, after: str) -> None:
        carried = self.proposed(before, after)
        self._check_size(carried.text)
        self._take_step(carried.text, carried.renames, self.places)

    def undo(self) -> None:
        if self.history.done:
            self._repeat(self.history.done[-1].inverse())
            self.history.undone.append(self.history.done.pop()._replace(group=""))

    def redo(self) -> None:
        if self.history.undone:
            self._repeat(self.history.undone[-1])
            self.history.done.append(self.history.undone.pop())

    def discard(self) -> None:
        self._take_step(self.saved, self._unsaved().inverse().renames, self.places)

    def dismiss_notices(self) -> None:
        self.notices = []
        self._keep()

    def save(self) -> None:
        while self._read() != self.saved:  # it may be written again while a change is merged
            self.refresh()
            if self.obstacle and self._read():
                raise GkError(
                    "GRAPH_CHANGED", self.obstacle, "mend it in your editor, or discard your changes"
                )
            if self.obstacle:  # the file is gone, so nothing is overwritten
                self.saved = ""
        if self.is_dirty:
            write_atomic(inside(self.root, self.file), self.text.encode())
            self.saved = self.text
            self.renames = []
            self._keep()
        if self.history.done:
            self.history.done.append(self.history.done.pop()._replace(group=""))

    def _unsaved(self) -> TextChange:
        return TextChange(self.saved, self.text, self.renames)

    def _take_step(self, text: str, renames: Sequence[Rename], places: Places, group: str = "") -> None:
        if (text, places) != (self.text, self.places):
            self.history.done.append(_Step(TextChange(self.text, text, renames), self.places, places, group))
            self.history.undone.clear()
        self._become(text, renames, places)

    def _repeat(self, step: _Step) -> None:
        """Make a step again, beside whatever other tabs and editors have changed since."""
        carried = carry(step.change, self.text)
        self._notice_clashes(carried)
        before, after = step.places_before, step.places_after
        moved = {name for name in before | after if before.get(name) != after.get(name)}
        places = {name: place for name, place in self.places.items() if name not in moved}
        places.update((name, place) for name, place in after.items() if name in moved)
        self._become(carried.text, carried.renames, places)

    def _become(self, text: str, renames: Sequence[Rename], places: Places) -> None:
        self.text = text
        self.places = places
        for rename in renames:
            if self.renames[-1:] == [Rename(rename.parents, rename.new, rename.old)]:
                self.renames = self.renames[:-1]
            else:
                self.renames = [*self.renames, rename]
        if not self.is_dirty:
            self.renames = []
        self._keep()

    def _check_size(self, text: str) -> None:
        if len(text.encode(errors="replace")) > MAX_BYTES:
            raise GkError("FILE_TOO_LARGE", f"{self.file} would grow past the limit of {MAX_BYTES} bytes")

    def _refuse_empty(self) -> str:
        raise GkError("UNEDITABLE", "is now empty or gone; saving writes it anew")

    def _notice_clashes(self, carried: Carried) -> None:
        for path, value in carried.lost:
            if value is ABSENT:
                yours = "You had deleted it."
            else:
                yours = f"Yours was: {flow(value)}"
            self._notice(f"{dotted(path)} was changed elsewhere too, and that change is kept. {yours}")
        for comment in carried.lost_comments:
            self._notice(f"This comment went with lines that were changed or deleted meanwhile: {comment}")

    def _notice(self, text: str) -> None:
        self.notices = [*(each for each in self.notices if each != text), text]

    def _read(self) -> str:
        try:
            return (Disk(self.root).read(self.file, MAX_BYTES) or b"").decode()
        except UnicodeDecodeError:
            raise GkError("UNEDITABLE", f"{self.file} is not UTF-8 text", "save it as UTF-8") from None

    def _keep(self) -> None:
        kept = {
            "format": FORMAT,
            "file": self.file,
            "places": self.places,
            "notices": self.notices,
            "saved": "",
            "text": "",
            "renames": [rename.as_edit() for rename in self.renames],
        }
        if self.is_dirty:
            kept.update(saved=self.saved, text=self.text)
        write_atomic(local_dir(self.root, _FOLDER) / self._kept_as, json.dumps(kept).encode())
        self._kept = kept

    def _restore(self, kept: dict[str, Any]) -> None:
        self.saved, self.text = kept.get("saved", ""), kept.get("text", "")
        self.places = checked_places(kept.get("places", {}))
        self.notices = [str(each) for each in kept.get("notices", ())]
        self.renames = [rename for rename in map(rename_in, kept.get("renames", ())) if rename]
        if not self.is_dirty:
            self.saved = self.text = self._read()
        self._kept = kept


def unsaved_files(root: Path) -> list[str]:
    """The project's graphs that have unsaved changes."""
    names = (name for name in Disk(root).names(f"{STATE_DIR}/{_FOLDER}") if name.endswith(".json"))
    kept = (_read_kept(root, name) for name in names)
    return sorted(each["file"] for each in kept if each and each["text"] != each["saved"])


def _read_kept(root: Path, name: str) -> dict[str, Any]:
    """Empty if the file is absent or is not of this format."""
    raw = Disk(root).read(f"{STATE_DIR}/{_FOLDER}/{name}", 16 * MAX_BYTES)
    try:
        kept = json.loads(raw or b"{}")
    except ValueError:
        return {}
    match kept:
        case {"format": 1, "file": str(), "saved": str(), "text": str(), "places": dict()}:
            return dict(kept)
    return {}


def checked_places(places: dict[str, Any]) -> Places:
    def is_point(place: Any) -> bool:
        is_pair = isinstance(place, list) and len(place) == 2
        return is_pair and all(isinstance(each, int | float) and abs(each) < 1e7 for each in place)

    return {name: place for name, place in places.items() if is_point(place)}
