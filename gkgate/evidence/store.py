"""One key's records in one snapshot: which speak of its code, and which of those still stand."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from gkgate.errors import GkError
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import (
    MAX_RECORD_BYTES,
    Name,
    Record,
    Unreadable,
    digest,
    names_among,
    parse,
    short,
)
from gkgate.files import Files
from gkgate.git.scope import Pattern, Scope
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import Entry


def entry_text(entry: Entry) -> str:
    return f"{entry[0].decode()} {entry[1].hex()}"


class Store:
    """`files` holds the records. Their code is compared with `files` too, if that is a git snapshot."""

    def __init__(self, files: Files, rule: Rule) -> None:
        self.files = files
        self.snapshot = files if isinstance(files, Snapshot) else None
        self.rule = rule
        self.names = names_among(files.names(rule.records))
        self.faults: dict[Name, str] = {}
        self._records: dict[Name, Record | None] = {}

    def path(self, name: Name) -> str:
        return f"{self.rule.records}/{name.file}"

    def raw(self, name: Name) -> bytes:
        return self.files.read(self.path(name), MAX_RECORD_BYTES) or b""

    def read(self, name: Name) -> Record | None:
        """The record, or None with the reason in `faults`."""
        if name not in self._records:
            self._records[name] = None
            try:
                record = parse(self.raw(name), self.rule.key, name)
                for pattern in record["scope"]:
                    Pattern(pattern)
                self._records[name] = record
            except Unreadable as fault:
                self.faults[name] = str(fault)
            except GkError as error:
                self.faults[name] = f"cannot be used: {error.message}"
        return self._records[name]

    @cached_property
    def families(self) -> dict[str, Record]:
        """One record to stand for each family; none for a family that is wholly unreadable."""
        found: dict[str, Record] = {}
        for name in reversed(self.names):
            if name.family not in found and (record := self.read(name)):
                found[name.family] = record
        return found

    def fingerprint(self, scope: Iterable[str], source: str | None = None) -> str | None:
        if self.snapshot is None:
            return None
        leave_out = (self.rule.folder, source) if source else (self.rule.folder,)
        return self.snapshot.fingerprint(tuple(scope), leave_out).hex()

    def _now(self, record: Record) -> str | None:
        return self.fingerprint(record["scope"], record["source"]["path"] if "source" in record else None)

    def source_changed(self, record: Record) -> bool:
        if self.snapshot is None or "source" not in record:
            return False
        entry = self.snapshot.entry(record["source"]["path"])
        return entry is not None and entry_text(entry) != record["source"]["entry"]

    def matches(self, record: Record) -> bool:
        """Whether the files in the record's own scope are as they were."""
        now = self._now(record)
        return now is not None and now == record["fingerprint"] and not self.source_changed(record)

    def covers(self, record: Record) -> bool:
        """Whether the record's scope includes every file in the rule's."""
        if self.snapshot is None or tuple(record["scope"]) == self.rule.paths:
            return True
        theirs = self.snapshot.fingerprint(tuple(record["scope"]), (self.rule.folder,))
        shared = Scope(self.rule.paths).narrow(self.snapshot.repository.trees, theirs)
        return shared.hex() == self.fingerprint(self.rule.paths)

    @cached_property
    def current(self) -> list[Name]:
        """The records that may speak of this code, going by their names. An unknown family may."""
        now = {family: short(self._now(record)) for family, record in self.families.items()}
        return [name for name in self.names if now.get(name.family, name.tree) == name.tree]

    def by_tree(self) -> dict[str, list[Name]]:
        groups: dict[str, list[Name]] = {}
        for name in self.names:
            groups.setdefault(name.tree, []).append(name)
        return groups

    def standing(
        self, names: Collection[Name], has_say: Callable[[Record], bool] = lambda record: True
    ) -> tuple[list[Name], int]:
        """Those of `names` that no record with a say supersedes, newest first, and how many failed before."""
        if not names:
            return [], 0
        newest = max(names)
        record = self.read(newest)
        others = digest(name.id for name in names if name != newest)
        if record and record["earlier"]["digest"] == others and has_say(record):
            return [newest], record["earlier"]["failures"]  # it knew all the others, so none need be read
        by_id = {name.id: name for name in self.names}
        records = filter(None, map(self.read, names))
        pending = [id_ for record in records if has_say(record) for id_ in record["supersedes"]]
        superseded, failures = set(), 0
        while pending:
            if (id_ := pending.pop()) not in superseded:
                superseded.add(id_)
                if record := self.read(by_id[id_]) if id_ in by_id else None:
                    pending += record["supersedes"]
                    failures += record["outcome"] == "fail"
        return sorted((name for name in names if name.id not in superseded), reverse=True), failures
