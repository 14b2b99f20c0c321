"""A record in the making: bound to a tree first, and written once its evidence is in hand."""

import os
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gkgate.base.clock import iso
from gkgate.base.errors import GkError, some
from gkgate.base.files import Files, create
from gkgate.evidence.change import Change, change_against, change_to_merge
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import (
    FORMAT,
    Maker,
    Name,
    Record,
    digest,
    id_of,
    name_of,
    serialise,
    sha256,
    short,
)
from gkgate.evidence.rejections import EverCarried, recent_rejections, rejections_in
from gkgate.evidence.scopes import EVIDENCE_FOLDERS, fingerprint, scope_of
from gkgate.evidence.signing import Keyring, SigningKey
from gkgate.evidence.store import Store, entry_text, left_out, remember
from gkgate.evidence.view import write_view
from gkgate.git.process import ignored
from gkgate.git.project import EVIDENCE_DIR, GRAPH_FILE, own_folder, state_dir
from gkgate.git.snapshot import Snapshot
from gkgate.masking import Masker

_MAX_NOTE = 10_000
_STAMP = "%Y%m%dT%H%M%S%f"

# Committed, so these bytes must be the same on every branch.
_BYTE_FOR_BYTE = (
    b"# Written by gk: evidence is stored byte for byte.\n* -text -filter -ident -working-tree-encoding\n"
)
_COLLAPSED = b"# Written by gk: GitHub collapses these files in a diff.\n/*/*.json linguist-generated\n"


class Origin(NamedTuple):
    """Who is recording, and for what."""

    run: str | None = None
    node: str | None = None
    note: str | None = None
    signing_key: SigningKey | None = None
    masker: Masker | None = None  # where there are more secrets than the project and its environment hold
    agent: str | None = None  # of the node, if the run gave that node this evidence to make
    code: str | None = None  # what the maker was given, from `keep_code`; by default, the files as they are
    base: str | None = None  # what a reviewer compared with; by default, the branch that the work merges into
    ci_run: str | None = None
    in_person: bool = False


def new_record(files: Files, rule: Rule, origin: Origin, masker: Masker, source: str | None = None) -> Record:
    """A pass for the rule's scope in `files`, without `source`, that holds no evidence yet."""
    record = Record(
        format=FORMAT,
        id="",
        key=rule.key,
        time="",
        outcome="pass",
        fingerprint=None,
        scope=list(scope_of(rule, files)),
        entries={},
        supersedes=[],
        earlier={"digest": digest(()), "failures": 0},
    )
    if isinstance(files, Snapshot):
        _bind(record, files, rule, source)
    if origin.note and len(origin.note) > _MAX_NOTE:
        raise GkError("NOTE_TOO_LONG", f"a note holds at most {_MAX_NOTE} characters", "attach it as a file")
    for field in ("run", "node", "note", "ci_run"):
        text = getattr(origin, field)
        if text:
            record[field] = masker.mask(text) if field == "note" else text
    return record


def _bind(record: Record, snapshot: Snapshot, rule: Rule, source: str | None) -> None:
    if rule.package:
        record["fingerprint"] = fingerprint(rule, snapshot).hex()
        snapshot.repository.keep(fingerprint(rule, snapshot))
        return
    leave_out = left_out(rule, snapshot, source)
    tree = snapshot.fingerprint(scope_of(rule, snapshot), leave_out)
    record["fingerprint"] = (tree if rule.is_committed else fingerprint(rule, snapshot)).hex()
    record["entries"] = remember(snapshot, tree, leave_out)
    entry = snapshot.entry(source) if source else None
    if source and entry:
        record["source"] = {"path": source, "entry": entry_text(entry)}
    if snapshot.head:
        record["head"] = snapshot.head


def sealed(record: Record) -> Record:
    """The record, with the time and the id that it keeps."""
    record["time"] = iso(datetime.now(UTC).timestamp())
    record["id"] = id_of(record)
    return record


class Draft:
    """A record to commit. What it supersedes is settled now, so one that arrives meanwhile still stands."""

    def __init__(
        self, root: Path, files: Files, rule: Rule, origin: Origin, masker: Masker, source: str | None = None
    ) -> None:
        own_folder(root, rule.records)
        rule = rule._replace(run_by="author")  # whatever is committed is judged as such
        if origin.signing_key and not rule.is_review:  # it may be for the base's rule, which has signers
            rule = rule._replace(kind="review", graph=GRAPH_FILE)
        self._root = root
        self._rule = rule
        self._signing_key = origin.signing_key
        self._store = store = Store(files, rule)
        code = files
        if origin.code and isinstance(files, Snapshot):
            code = files.with_tree(bytes.fromhex(origin.code))
        self.record = record = new_record(code, rule, origin, masker, source)
        self._leave_out_secret_names(masker)
        maker = _maker(files, origin)
        if maker:
            record["by"] = maker
        if origin.signing_key:
            record["rules"] = Keyring(files).with_rule(rule)

        self._supersede_same_code(store.current if code is files else [])
        needs_change = rule.is_review or origin.in_person or store.rejecting_families
        change = _change_of(files, origin) if needs_change else None
        if change and not change.is_empty() and rule.is_review and isinstance(code, Snapshot):
            record["base"] = change.start.head or ""
            diff = change._replace(end=code).diff(rule)
            record["change"] = {path: how for path, how in diff.items() if path != source}
        self._name_rejections(change)

    def _leave_out_secret_names(self, masker: Masker) -> None:
        """A record names files that are not committed, and may never be."""
        record = self.record
        if "source" in record:
            found = masker.mask_and_list(record["source"]["path"]).found
        else:
            found = []
        if found:
            raise GkError("SECRET_FOUND", f"the file's name holds a secret ({some(found)})", "rename it")
        names = "\n".join(record["entries"])
        if masker.finds_secret(names):
            record["entries"] = {}  # they only serve to say which files have changed since

    def _supersede_same_code(self, current: list[Name]) -> None:
        record, store = self.record, self._store
        tree = short(record["fingerprint"])
        same_code = {*store.for_tree(tree), *current}
        standing, failures = store.standing(same_code)
        earlier = [found for found in map(store.read, standing) if found]
        failures += sum(found["outcome"] == "fail" for found in earlier)
        record["supersedes"] = [name.id for name in standing]
        record["earlier"] = {"digest": digest(name.id for name in same_code), "failures": failures}

    def _name_rejections(self, change: Change | None) -> None:
        """The gate takes those of them as answered that this record's maker made."""
        files = self._store.files
        keyring = Keyring(self._store.files)
        rejections = recent_rejections(self._store, keyring)
        if change and not change.is_empty():
            carried = rejections_in(EverCarried(files, self._rule, change), keyring)
            rejections = [*carried, *(each for each in rejections if each.is_fresh)]
        standing = [each.record["id"] for each in rejections if not each.is_answered]
        self.record["supersedes"] = list(dict.fromkeys([*self.record["supersedes"], *standing]))

    def attach(self, data: bytes, suffix: str) -> Name:
        stamp = self._stamp()
        checksum = sha256(data)
        folder = self._rule.records
        # A rule such as `*.log` is about the project's own logs. Such a file is stored under a plain suffix.
        plain = ".bin" if b"\0" in data else ".txt"
        if ignored(self._root, [f"{folder}/{checksum}{suffix}"]) and not ignored(
            self._root, [f"{folder}/{checksum}{plain}"]
        ):
            suffix = plain
        file = checksum + suffix
        # An older record's copy may be pruned on another branch, or be the very file that is damaged.
        if os.path.lexists(self._root / folder / file):
            file = f"{checksum}-{stamp}{suffix}"
        self.record["artifact"] = {"file": file, "sha256": checksum, "bytes": len(data)}
        return self.write({file: data}, stamp)

    def _stamp(self) -> str:
        """Later than every record here, even if another machine's clock is ahead."""
        now = datetime.now(UTC)
        for newest in islice(self._store.newest_first(), 1):
            try:
                then = datetime.fromisoformat(f"{newest.stamp[:15]}.{newest.stamp[15:]}Z")
                now = max(now, then + timedelta(milliseconds=1))
            except (ValueError, OverflowError):
                break
        return now.strftime(_STAMP)[:-3]

    def write(self, beside: dict[str, bytes] | None = None, stamp: str | None = None) -> Name:
        root = self._root
        rule = self._rule
        record = sealed(self.record)
        if self._signing_key:
            record["signature"] = self._signing_key.sign(record)
        name = name_of(record, stamp or self._stamp())
        state_dir(root)
        if rule.folder != EVIDENCE_DIR:
            create(root / rule.folder / ".gitattributes", _COLLAPSED)
            create(root / EVIDENCE_FOLDERS / sha256(rule.folder)[:16], os.fsencode(f"{rule.folder}\n"))
        # The record comes last: until it exists, nothing has been recorded.
        for file, content in {
            ".gitattributes": _BYTE_FOR_BYTE,
            **(beside or {}),
            name.file: serialise(record),
        }.items():
            create(root / rule.records / file, content)
        write_view(root, rule, record)
        return name


def _maker(files: Files, origin: Origin) -> Maker:
    if origin.agent and origin.run and origin.node:
        return {"agent": origin.agent}
    if isinstance(files, Snapshot):
        name, email = files.repository.identity
    else:
        name, email = ("", "")
    if origin.in_person:
        return {"name": name, "email": email, "in_person": True}
    return {"name": name, "email": email} if name or email else {}


def _change_of(files: Files, origin: Origin) -> Change | None:
    if not isinstance(files, Snapshot):
        return None
    if origin.base:
        return change_against(files, origin.base)
    return change_to_merge(files)
