"""A record in the making: bound to a tree first, and written once its evidence is in hand."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from gkgate.clock import iso
from gkgate.errors import GkError, some
from gkgate.evidence.masking import Masker
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import (
    FORMAT,
    Name,
    Ran,
    Record,
    digest,
    id_of,
    name_of,
    serialise,
    sha256,
    short,
)
from gkgate.evidence.signing import Keyring, SigningKey
from gkgate.evidence.stale import remember
from gkgate.evidence.store import Store, entry_text
from gkgate.files import Files, create
from gkgate.git.project import own_folder
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Worktree

_MAX_NOTE = 10_000
_STAMP = "%Y%m%dT%H%M%S%f"

# Committed, so these bytes must be the same on every branch.
_FOLDER_RULES = {
    ".gitignore": b"# Written by gk: no other ignore rule applies to evidence.\n!*\n.gk-*.tmp\n",
    ".gitattributes": b"# Written by gk: evidence is stored byte for byte.\n"
    b"* -text -filter -ident -working-tree-encoding\n",
}


class Origin(NamedTuple):
    """Who is recording, and why."""

    run: str | None = None
    node: str | None = None
    note: str | None = None
    signing_key: SigningKey | None = None


class Draft:
    """What it supersedes is settled now, so a result that arrives while a command runs still stands."""

    def __init__(
        self, root: Path, files: Files, rule: Rule, origin: Origin, source: str | None = None
    ) -> None:
        own_folder(root, rule.records)
        self.rule = rule
        self.masker = Masker(root)
        self._signing_key = origin.signing_key
        self._store = store = Store(files, rule)
        snapshot = store.snapshot
        if isinstance(snapshot, Worktree):
            _refuse_invisible_edits(snapshot, rule)
        fingerprint = store.fingerprint(rule.paths, source)
        same_code = {*store.current, *store.by_tree().get(short(fingerprint), ())}
        standing, failures = store.standing(same_code)
        failures += sum(bool(found and found["outcome"] == "fail") for found in map(store.read, standing))
        self.record = record = Record(
            format=FORMAT,
            id="",
            key=rule.key,
            time="",
            outcome="pass",
            fingerprint=fingerprint,
            scope=list(rule.paths),
            entries={},
            supersedes=[name.id for name in standing],
            earlier={"digest": digest(name.id for name in same_code), "failures": failures},
        )
        if snapshot and fingerprint:
            leave_out = (rule.folder, source) if source else (rule.folder,)
            record["entries"] = remember(snapshot, bytes.fromhex(fingerprint), leave_out)
            if source and (entry := snapshot.entry(source)):
                record["source"] = {"path": source, "entry": entry_text(entry)}
            if snapshot.head:
                record["head"] = snapshot.head
        if origin.signing_key:
            record["rules"] = Keyring(files).with_rule(rule)
        if origin.note and len(origin.note) > _MAX_NOTE:
            raise GkError(
                "NOTE_TOO_LONG", f"a note holds at most {_MAX_NOTE} characters", "attach it as a file"
            )
        for field in ("run", "node", "note"):
            if text := getattr(origin, field):
                record[field] = self.masker.mask(text)

    def write_run(self, destination: Path, ran: Ran, passed: bool) -> Name:
        self.record["command"] = ran
        return self._write(destination, self._stamp(), passed, {})

    def write_file(self, destination: Path, data: bytes, suffix: str, passed: bool) -> Name:
        stamp, checksum = self._stamp(), sha256(data)
        file = checksum + suffix
        # An older record's copy may be pruned on another branch, or be the very file that is damaged.
        if os.path.lexists(destination / self.rule.records / file):
            file = f"{checksum}-{stamp}{suffix}"
        self.record["artifact"] = {"file": file, "sha256": checksum, "bytes": len(data)}
        return self._write(destination, stamp, passed, {file: data})

    def _stamp(self) -> str:
        """Later than every record here, even if another machine's clock is ahead."""
        now = datetime.now(UTC)
        self.record["time"] = iso(now.timestamp())
        for newest in self._store.names[-1:]:
            try:
                then = datetime.fromisoformat(f"{newest.stamp[:15]}.{newest.stamp[15:]}Z")
                now = max(now, then + timedelta(milliseconds=1))
            except (ValueError, OverflowError):
                break
        return now.strftime(_STAMP)[:-3]

    def _write(self, destination: Path, stamp: str, passed: bool, beside: dict[str, bytes]) -> Name:
        record = self.record
        record["outcome"] = "pass" if passed else "fail"
        record["id"] = id_of(record)
        if self._signing_key:
            record["signature"] = self._signing_key.sign(record)
        name = name_of(record, stamp)
        # The record comes last: until it exists, nothing has been recorded.
        for file, content in (_FOLDER_RULES | beside | {name.file: serialise(record)}).items():
            create(destination / self.rule.records / file, content)
        return name


def _refuse_invisible_edits(snapshot: Worktree, rule: Rule) -> None:
    scope = Scope(rule.paths)
    if edited := [path for path in snapshot.status.dirty_submodules if scope.holds(f"{path}/")]:
        message = f"a git tree cannot show the uncommitted changes inside the submodule {some(edited)}"
        raise GkError("EVIDENCE_UNTRACKABLE", message, "commit or discard them in the submodule first")
    if edited := [path for path in snapshot.hidden_edits if scope.holds(path)]:
        message = f"git was told to overlook the edits to {some(edited)} (assume-unchanged or skip-worktree)"
        hint = "undo the edits, or run `git update-index --no-assume-unchanged FILE` (or --no-skip-worktree)"
        raise GkError("EVIDENCE_UNTRACKABLE", message, hint)
