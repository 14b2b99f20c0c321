"""Results of commands, which are never committed: in git's own folder, or in a folder of a CI job."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gkgate.base.files import MIB, write_atomic
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import FORMAT, Record, sha256
from gkgate.git.repository import Repository
from gkgate.runners.cases import Case

MAX_RESULTS = 10_000
MAX_BYTES = 100 * MIB

_RESULT = ".json"
_CASES = ".cases"
_POINTER = ".last"


class Slot(NamedTuple):
    """What a result answers: this command, on this code. A slot holds its newest result."""

    rule: Rule
    fingerprint: str
    only: Sequence[str] = ()  # the test files that it was limited to


class Results:
    def __init__(self, folder: Path, project: str = "") -> None:
        self.folder = folder
        self._project = project  # its folder in the repository
        self._known: dict[str, Record | None] = {}
        self._cases: dict[str, list[Case] | None] = {}
        self._is_trimmed = False

    @classmethod
    def of(cls, repository: Repository) -> "Results":
        """Those of this clone, which all of its worktrees share."""
        return cls(repository.local / "results", repository.prefix)

    def name_of(self, slot: Slot) -> str:
        rule = slot.rule
        facts = [
            self._project,
            rule.key,
            rule.command,
            rule.cwd,
            rule.report,
            rule.asks_runner,
            slot.fingerprint,
            list(slot.only),
        ]
        return sha256(json.dumps(facts))[:32]

    def find(self, slot: Slot) -> Record | None:
        return self.read(self.name_of(slot))

    def read(self, name: str) -> Record | None:
        """A result that cannot be read is no result: its command is just run again."""
        if name not in self._known:
            self._known[name] = None
            with suppress(OSError, ValueError, KeyError, TypeError):
                result = json.loads(self._content(name + _RESULT))
                if result["format"] == FORMAT and result["command"]:
                    self._known[name] = result
        return self._known[name]

    def cases(self, name: str) -> list[Case] | None:
        """The per-test results, if the runner gave any."""
        if name not in self._cases:
            self._cases[name] = None
            with suppress(OSError, ValueError, TypeError):
                rows = json.loads(self._content(name + _CASES))
                self._cases[name] = [Case(*row) for row in rows]
        return self._cases[name]

    def last_pass(self, rule: Rule, branch: str) -> Record | None:
        """On that branch; for an empty `branch`, on any."""
        with suppress(OSError):
            return self.read(self._content(self._pointer(rule, branch)).decode(errors="replace"))
        return None

    def _pointer(self, rule: Rule, branch: str) -> str:
        return sha256(json.dumps([self._project, rule.key, rule.command, branch]))[:32] + _POINTER

    def _content(self, file: str) -> bytes:
        """Without pathlib, which is slow for the thousands of absent files of a large workspace."""
        with open(os.path.join(self.folder, file), "rb") as opened:
            return opened.read()

    def forget(self, slot: Slot) -> None:
        """Call it before the command runs, so that a failure that cannot be stored leaves no pass behind."""
        name = self.name_of(slot)
        if self.read(name):
            (self.folder / f"{name}{_RESULT}").unlink(missing_ok=True)
        self._known[name] = None

    def keep(self, name: str, result: Record, cases: list[Case] | None) -> None:
        """This object has the result even if storing it raises OSError."""
        self._known[name] = result
        self._cases[name] = cases
        if not self._is_trimmed:
            self._is_trimmed = True
            self._trim()
        if cases is None:
            (self.folder / f"{name}{_CASES}").unlink(missing_ok=True)
        else:
            write_atomic(self.folder / f"{name}{_CASES}", json.dumps(cases).encode(), durable=False)
        write_atomic(self.folder / f"{name}{_RESULT}", json.dumps(result).encode(), durable=False)

    def point_to(self, slot: Slot, branch: str) -> None:
        """Make it the last pass of its key, which a later verdict names what changed from."""
        for each in {branch, ""}:
            pointer = self.folder / self._pointer(slot.rule, each)
            write_atomic(pointer, self.name_of(slot).encode(), durable=False)

    def names(self) -> list[str]:
        """Of all stored results, newest first."""
        return [entry.name.removesuffix(_RESULT) for entry in self._files() if entry.name.endswith(_RESULT)]

    def _files(self) -> list[os.DirEntry[str]]:
        dated = []
        with suppress(FileNotFoundError):
            for entry in os.scandir(self.folder):
                with suppress(FileNotFoundError):  # another gk may be trimming too
                    dated.append((entry.stat().st_mtime_ns, entry))
        return [entry for _, entry in sorted(dated, key=lambda pair: pair[0], reverse=True)]

    def _trim(self) -> None:
        count = size = 0
        for entry in self._files():
            count += entry.name.endswith(_RESULT)
            size += entry.stat().st_size
            if count > MAX_RESULTS or size > MAX_BYTES:
                Path(entry.path).unlink(missing_ok=True)
                if entry.name.endswith(_CASES):  # a result is no use without its tests
                    Path(entry.path).with_suffix(_RESULT).unlink(missing_ok=True)
