"""Making records: attaching a file, or running a command."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event, Lock
from typing import BinaryIO, NamedTuple

from gkgate.base.clock import iso
from gkgate.base.errors import GkError, some
from gkgate.base.files import MIB, Disk, Files, create
from gkgate.base.processes import Finished, run_command
from gkgate.evidence.content import MAX_ARTIFACT_BYTES, inspect
from gkgate.evidence.leftovers import leftovers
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
from gkgate.evidence.signing import ALLOWED_SIGNERS, Keyring, SigningKey
from gkgate.evidence.store import Store, entry_text, remember
from gkgate.evidence.verdict import MAX_LISTED
from gkgate.evidence.view import write_view
from gkgate.git.process import git_line, ignored
from gkgate.git.project import STATE_DIR, own_folder, state_dir
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Worktree, at_worktree
from gkgate.masking import Masker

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
    masker: Masker | None = None  # where there are more secrets than the environment holds


class Draft:
    """What it supersedes is settled now, so a result that arrives while a command runs still stands."""

    def __init__(
        self, root: Path, files: Files, rule: Rule, origin: Origin, source: str | None = None
    ) -> None:
        own_folder(root, rule.records)
        self.rule = rule
        self.masker = origin.masker or Masker(root)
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


DEFAULT_MAX_BYTES = 10 * MIB
_SETTINGS = ".gk.json"
_NOBODY = Origin()
_BOOKKEEPING = Lock()  # commands run side by side, and share the caches of one snapshot


class Recorded(NamedTuple):
    record: Record
    path: str
    warnings: list[str]


def size_limit(root: Path) -> int:
    raw = Disk(root).read(_SETTINGS, MIB)
    try:
        limit = json.loads(raw or "{}").get("evidence_max_bytes", DEFAULT_MAX_BYTES)
    except (ValueError, AttributeError, RecursionError) as error:
        raise GkError("BAD_CONFIG", f"{_SETTINGS} is not a JSON object: {error}") from None
    if type(limit) is not int or not 0 < limit <= MAX_ARTIFACT_BYTES:
        raise GkError("BAD_CONFIG", f"{_SETTINGS}: evidence_max_bytes must be from 1 to {MAX_ARTIFACT_BYTES}")
    return limit


def attach(
    root: Path, rule: Rule, source: Path | BinaryIO, origin: Origin = _NOBODY, passed: bool = True
) -> Recorded:
    """Record a file or a stream as it is. Not `passed`, it is a rejection."""
    data = _read_source(source, size_limit(root))
    snapshot = at_worktree(root)
    own_file = _untracked_in_scope(snapshot, rule)
    inside = os.path.relpath(source.parent.resolve() / source.name, root) if isinstance(source, Path) else ""
    draft = Draft(root, snapshot, rule, origin, inside if inside in own_file else None)
    name = draft.write_file(root, data, _suffix(source, data, rule), passed)
    warnings = list(_finish(root, snapshot, draft, name))
    if passed and rule.command:
        warnings.append(f"a file does not satisfy '{rule.key}': only a run of `{rule.command}` does")
    elif passed and (content := inspect(data, "the file", rule.kind)).state != "ok":
        warnings.append(f"{content.reason}, so the gate will block")
    if draft.masker.finds_secret(data.decode(errors="replace")):
        warnings.append("the file seems to hold a secret, and is stored as it is: check before you commit")
    return Recorded(draft.record, f"{rule.records}/{name.file}", warnings)


class CommandRun(NamedTuple):
    finished: Finished
    recorded: list[Recorded]  # one for each rule; none if the command was stopped


def run_and_record(
    root: Path,
    command: str,
    rules: Sequence[Rule],
    origin: Origin = _NOBODY,
    *,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    on_output: Callable[[bytes], object] = lambda chunk: None,
    stop: Event | None = None,
    before: Files | None = None,
    destination: Path | None = None,
) -> CommandRun:
    """Run `command` in the project at `root`, and record how it went under each of `rules`.

    `timeout` defaults to the shortest of the rules'. `before` is the working tree, if just read.
    With a `destination`, the records are for a commit: they go there, and not into the working tree.
    """
    with _BOOKKEEPING:
        before = before or (at_worktree(root) if rules else Disk(root))
        drafts = [Draft(root, before, rule, origin) for rule in rules]
    timeout = timeout or min(rule.timeout for rule in rules)
    finished = run_command(command, root, timeout, env=env, on_output=on_output, stop=stop)
    if finished.stopped or not rules:
        return CommandRun(finished, [])
    recorded = []
    with _BOOKKEEPING:
        after = as_edited_since(before) if destination else at_worktree(root)
        for draft in drafts:
            rule, ran = draft.rule, _ran(draft, command, finished)
            left = leftovers(before, after, [rule])
            # A commit cannot go stale as the working tree does, so here an edit must fail the run.
            if destination and (left.edited or left.made):
                ran["edited"] = [*left.edited, *left.made][:MAX_LISTED]
            name = draft.write_run(destination or root, ran, finished.passed and "edited" not in ran)
            warnings = [] if destination else [*_finish(root, before, draft, name), *left.warnings()]
            if rule.command and command != rule.command:
                warnings.append(f"this run does not satisfy '{rule.key}': only `{rule.command}` does")
            recorded.append(Recorded(draft.record, f"{rule.records}/{name.file}", warnings))
    return CommandRun(finished, recorded)


def as_edited_since(before: Files) -> Files:
    """An earlier command may have edited the code that a later one sees. Its build output is not code."""
    if not isinstance(before, Worktree):
        return before
    return Worktree(before.repository, only_untracked=set(before.status.untracked))


def _ran(draft: Draft, command: str, finished: Finished) -> Ran:
    return {
        "text": draft.masker.mask(command),
        "sha256": sha256(command),
        "exit": finished.exit,
        "timed_out": finished.timed_out,
        "milliseconds": round(finished.seconds * 1000),
        "output": finished.output.masked(draft.masker.mask).splitlines(),
    }


def _finish(root: Path, snapshot: Files, draft: Draft, name: Name) -> Iterator[str]:
    """Write what goes with a new record, and yield what its author should know."""
    rule, record = draft.rule, draft.record
    if rule.folder.startswith(f"{STATE_DIR}/"):
        state_dir(root)
    write_view(root, rule, record)
    if not isinstance(snapshot, Worktree):
        yield "this is not a git repository, so the evidence is bound to no tree"
    elif ignored(root, [f"{rule.records}/{name.file}"]):
        yield f"git ignores {rule.folder}, so CI and other clones will not see this evidence"
    elif git_line(root, "config", "--type=bool", "core.sparseCheckout") == "true":
        yield f"in a sparse checkout, commit the evidence with `git add --sparse {shlex.quote(rule.folder)}`"
    source = record["source"]["path"] if "source" in record else None
    if untracked := [path for path in _untracked_in_scope(snapshot, rule) if path != source]:
        yield f"these untracked files count as code, so commit or ignore them: {some(untracked)}"
    if rule.signers and not Keyring(snapshot).signer(record, rule.signers):
        how = f"your key is not theirs in {ALLOWED_SIGNERS}" if "signature" in record else "add --sign"
        yield f"'{rule.key}' counts only records signed by {' or '.join(rule.signers)}: {how}"


def _untracked_in_scope(snapshot: Files, rule: Rule) -> list[str]:
    scope = Scope(rule.paths)
    untracked = snapshot.status.untracked if isinstance(snapshot, Worktree) else []
    return [path for path in untracked if scope.holds(path) and not path.startswith(f"{rule.folder}/")]


def command_line(rule: Rule, argv: Sequence[str]) -> str:
    """One argument is a shell line; several are a program and its arguments."""
    command = argv[0].strip() if len(argv) == 1 else shlex.join(argv)
    if rule.command and (not argv or _splits_into(rule.command, argv)):
        return rule.command
    if not command:
        hint = f"give it after --, or set `command` in criteria/{rule.key}.md"
        raise GkError("MISSING_ARG", f"there is no command to run for '{rule.key}'", hint)
    return command


def _splits_into(command: str, argv: Sequence[str]) -> bool:
    try:
        return shlex.split(command) == list(argv)
    except ValueError:
        return False


def _read_source(source: Path | BinaryIO, limit: int) -> bytes:
    if isinstance(source, Path):
        if not source.exists() or source.is_dir():
            cause = "is a folder" if source.is_dir() else "does not exist"
            raise GkError(
                "EVIDENCE_FILE_MISSING", f"{source} {cause}", "name one file, or - for standard input"
            )
        with source.open("rb") as file:
            return _read_source(file, limit)
    data = source.read(limit + 1)
    if len(data) > limit:
        hint = f"attach a summary, or raise evidence_max_bytes in {_SETTINGS}"
        raise GkError("EVIDENCE_TOO_LARGE", f"the file is larger than the limit of {limit} bytes", hint)
    return data


def _suffix(source: Path | BinaryIO, data: bytes, rule: Rule) -> str:
    if isinstance(source, Path):
        return source.suffix if re.fullmatch(r"\.[A-Za-z0-9]{1,12}", source.suffix) else ".bin"
    return ".json" if rule.kind == "json" else ".bin" if b"\0" in data else ".txt"
