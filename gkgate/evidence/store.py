"""One key's records in one snapshot: which speak of its code, which still stand, and what changed since."""

import os
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain

from gkgate.base.errors import GkError
from gkgate.base.files import Files
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import (
    FAMILY_IN_NAME,
    MARK_IN_NAME,
    MAX_RECORD_BYTES,
    TREE_IN_NAME,
    Name,
    Record,
    Unreadable,
    digest,
    is_rejection,
    names_among,
    parse,
    short,
)
from gkgate.evidence.scopes import fingerprint, not_code
from gkgate.git.scope import Pattern, Scope
from gkgate.git.snapshot import Snapshot, added_names
from gkgate.git.trees import EMPTY_TREE, TREE, Entry


def entry_text(entry: Entry) -> str:
    return f"{entry[0].decode()} {entry[1].hex()}"


def left_out(rule: Rule, snapshot: Snapshot, source: str | None = None) -> tuple[str, ...]:
    """What a record's fingerprint does not hold: evidence folders, and an attached untracked file."""
    if source:
        return (*not_code(rule.folder, snapshot), source)
    return not_code(rule.folder, snapshot)


def source_changed(snapshot: Snapshot, record: Record) -> bool:
    entry = None
    if "source" in record:
        entry = snapshot.entry(record["source"]["path"])
    return entry is not None and entry_text(entry) != record["source"]["entry"]


class Store:
    """`files` holds the records. Their code is compared with `files` too, if that is a git snapshot."""

    def __init__(self, files: Files, rule: Rule, held_by: Iterable[Snapshot] = ()) -> None:
        """The records that a snapshot in `held_by` has too are left out."""
        self.files = files
        self.snapshot = files if isinstance(files, Snapshot) else None
        self.rule = rule
        # A year leaves tens of thousands. So names are sliced, and parsed only where a record is wanted.
        self._listed = added_names(files, rule.records, held_by)
        self.faults: dict[Name, str] = {}
        self._records: dict[Name, Record | None] = {}

    @cached_property
    def _file_names(self) -> list[str]:
        return sorted(self._listed)

    @cached_property
    def names(self) -> list[Name]:
        """Oldest first."""
        return names_among(self._file_names)

    def newest_first(self, families: Collection[str] | None = None) -> Iterator[Name]:
        for file in reversed(self._file_names):
            if families is None or file[FAMILY_IN_NAME] in families:
                yield from names_among([file])

    def later_than(self, name: Name) -> Iterator[Name]:
        for place in range(bisect_right(self._file_names, name.file), len(self._file_names)):
            yield from names_among([self._file_names[place]])

    def for_tree(self, tree: str) -> list[Name]:
        return names_among(file for file in self._listed if file[TREE_IN_NAME] == tree)

    def path(self, name: Name) -> str:
        return f"{self.rule.records}/{name.file}"

    def raw(self, name: Name) -> bytes:
        return self.files.read(self.path(name), MAX_RECORD_BYTES) or b""

    def read(self, name: Name) -> Record | None:
        """The record, or None with the reason in `faults`."""
        if name not in self._records:
            self._records[name] = self.read_once(name)
        return self._records[name]

    def read_once(self, name: Name) -> Record | None:
        """Without keeping it in memory."""
        try:
            record = parse(self.raw(name), self.rule.key, name)
            for pattern in record["scope"]:
                Pattern(pattern)
        except Unreadable as fault:
            self.faults[name] = str(fault)
        except GkError as error:
            self.faults[name] = f"cannot be used: {error.message}"
        else:
            return record
        return None

    @cached_property
    def families(self) -> dict[str, Record]:
        """One record to stand for each family; none for a family that is wholly unreadable."""
        samples = {file[FAMILY_IN_NAME]: file for file in self._listed if file[MARK_IN_NAME] == "T"}
        found: dict[str, Record] = {}
        for family, sample in samples.items():
            candidates = chain(names_among([sample]), self.newest_first([family]))
            record = next(filter(None, map(self.read, candidates)), None)
            if record:
                found[family] = record
        return found

    @cached_property
    def rejecting_families(self) -> set[str]:
        return {family for family, record in self.families.items() if is_rejection(record)}

    def fingerprint(self, scope: Iterable[str], source: str | None = None) -> str | None:
        if self.snapshot is None:
            return None
        return self.snapshot.fingerprint(tuple(scope), left_out(self.rule, self.snapshot, source)).hex()

    def _now(self, record: Record) -> str | None:
        return self.fingerprint(record["scope"], record["source"]["path"] if "source" in record else None)

    def matches(self, record: Record) -> bool:
        """Whether the files in the record's own scope are as they were."""
        now = self._now(record)
        if self.snapshot is None or now != record["fingerprint"]:
            return False
        return not source_changed(self.snapshot, record)

    def covers(self, record: Record, scope: tuple[str, ...]) -> bool:
        """Whether the record's scope includes every file in that one."""
        if self.snapshot is None or tuple(record["scope"]) == scope:
            return True
        theirs = self.snapshot.fingerprint(tuple(record["scope"]), left_out(self.rule, self.snapshot))
        return Scope(scope).narrow(self.snapshot.repository.trees, theirs).hex() == self.fingerprint(scope)

    @cached_property
    def current(self) -> list[Name]:
        """The records that may speak of this code, going by their names. An unknown family may."""
        now = {family: short(self._now(record)) for family, record in self.families.items()}
        records = (file for file in self._listed if file[MARK_IN_NAME] == "T")
        return names_among(
            file
            for file in records
            if now.get(file[FAMILY_IN_NAME], file[TREE_IN_NAME]) == file[TREE_IN_NAME]
        )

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
        superseded = set()
        failures = 0
        while pending:
            id_ = pending.pop()
            if id_ in superseded:
                continue
            superseded.add(id_)
            record = self.read(by_id[id_]) if id_ in by_id else None
            if record:
                pending += record["supersedes"]
                failures += record["outcome"] == "fail"
        return sorted((name for name in names if name.id not in superseded), reverse=True), failures


_MAX_ENTRIES = 2000  # past this, the top folder is remembered by this clone alone


def remember(snapshot: Snapshot, tree: bytes, leave_out: tuple[str, ...]) -> dict[str, str]:
    """The record's `entries`. Any clone has a committed folder whole, but not narrowed to a scope."""
    repository = snapshot.repository
    scoped = repository.trees.entries(tree)
    if len(scoped) > _MAX_ENTRIES:
        repository.keep(tree)
        return {}
    whole = repository.trees.entries(snapshot.fingerprint((), leave_out))
    entries = {}
    for name, entry in scoped.items():
        if entry[0] == TREE:
            repository.keep(whole[name][1])
        entries[os.fsdecode(name)] = entry_text(entry)
        if whole[name] != entry:
            entries[os.fsdecode(name)] += f" {whole[name][1].hex()}"
    return entries


def changed_since(rule: Rule, snapshot: Snapshot, record: Record) -> list[str]:
    """Files in the record's scope that differ now; folders, where this clone lacks the old tree."""
    repository = snapshot.repository
    trees = snapshot.repository.trees
    source = (record["source"]["path"],) if "source" in record else ()
    leave_out = left_out(rule, snapshot, *source)
    if rule.package:
        now = fingerprint(rule, snapshot)
    else:
        now = snapshot.fingerprint(tuple(record["scope"]), leave_out)
    if record["entries"]:
        scoped, whole = trees.entries(now), trees.entries(snapshot.fingerprint((), leave_out))
        before: dict[bytes, Entry] = {}
        after = dict(scoped)
        for name, text in record["entries"].items():
            key = os.fsencode(name)
            mode, *ids = text.split()
            if scoped.get(key) == (mode.encode(), bytes.fromhex(ids[0])):
                del after[key]
            else:
                before[key] = (mode.encode(), bytes.fromhex(ids[-1]))
        old, now = trees.build_from(before), trees.build_from({name: whole[name] for name in after})
    else:
        old = bytes.fromhex(record["fingerprint"] or EMPTY_TREE.hex())
        if old != EMPTY_TREE and not repository.has(old):
            return ["./"]
    scope = Scope(record["scope"])
    changed = [path for path in trees.differences(old, now, repository.has) if snapshot.in_scope(scope, path)]
    return sorted([*changed, *source] if source_changed(snapshot, record) else changed)
