"""Making evidence: attaching a file, or running a command."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import BinaryIO, NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.base.files import MIB, Disk, Files
from gkgate.base.processes import Finished
from gkgate.evidence.content import MAX_ARTIFACT_BYTES, inspect
from gkgate.evidence.draft import Draft, Origin, new_record, sealed
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Counts, Name, Ran, Record, lacks_a_program, sha256
from gkgate.evidence.rejections import is_in_person
from gkgate.evidence.results import Results, Slot
from gkgate.evidence.scopes import in_scope
from gkgate.evidence.signing import ALLOWED_SIGNERS, Keyring
from gkgate.evidence.verdict import MAX_LISTED
from gkgate.evidence.witness import InCheckout, Place, Witnessed, left_behind, refuse_invisible_edits, witness
from gkgate.git.process import git, git_line, ignored
from gkgate.git.snapshot import Snapshot, Worktree, at_worktree
from gkgate.masking import Masker
from gkgate.runners.cases import Case

__all__ = ["CommandRun", "Origin", "Recorded", "attach", "command_line", "keep_code", "run_and_record"]

DEFAULT_MAX_BYTES = 10 * MIB
_SETTINGS = ".gk.json"
_NOBODY = Origin()
_MAX_NAMED_FAILURES = 20
_BUILD_OUTPUT = re.compile(rb"(?:^|[/\0])(?:dist|build|lib|out|target)/\0|\.(?:so|dylib|node|wasm)\0")


class Recorded(NamedTuple):
    record: Record
    path: str | None  # None for a result, which is not committed
    warnings: list[str]


class CommandRun(NamedTuple):
    finished: Finished
    recorded: list[Recorded]  # one for each rule; none if the command was stopped


def keep_code(root: Path) -> str | None:
    """Store the working tree in git, for `Origin.code`. None outside git."""
    snapshot = at_worktree(root)
    if not isinstance(snapshot, Worktree):
        return None
    snapshot.repository.keep_with_files(snapshot.tree)
    return snapshot.tree.hex()


def attach(
    root: Path,
    rule: Rule,
    source: Path | BinaryIO,
    origin: Origin = _NOBODY,
    passed: bool = True,
    *,
    withdraws: bool = False,
    is_safe: bool = False,
) -> Recorded:
    """Record a file or a stream, with its secrets masked unless the user says that it `is_safe`.

    Not `passed`, it is a rejection. If it `withdraws`, it only takes back its maker's rejections.
    """
    data = _read_source(source, size_limit(root))
    masker = origin.masker or Masker(root)
    warnings = []
    if not is_safe:
        data, masked = masker.for_committing(data)
        if masked:
            warnings.append(f"masked in the stored copy: {some(masked)}")
    snapshot = at_worktree(root)
    if origin.code is None:
        refuse_invisible_edits(snapshot, rule, runs_command=False)
    draft = Draft(root, snapshot, rule, origin, masker, _own_file(root, snapshot, rule, source))
    if withdraws:
        draft.record["outcome"] = "withdrawn"
    elif not passed:
        draft.record["outcome"] = "fail"
    else:
        draft.record["outcome"] = "pass"
    name = draft.attach(data, _suffix(source, data, rule))
    warnings += _advice(root, snapshot, rule, draft.record, name, origin.code is None)
    if draft.record["outcome"] == "pass":
        content = inspect(data, "the file", rule.kind)
        if rule.command:
            warnings.append(f"a file does not satisfy '{rule.key}': only a run of `{rule.command}` does")
        elif content.state != "ok":
            warnings.append(f"{content.reason}, so the gate will block")
    return Recorded(draft.record, f"{rule.records}/{name.file}", warnings)


def _own_file(root: Path, snapshot: Files, rule: Rule, source: Path | BinaryIO) -> str | None:
    """The attached file's path, if it is untracked and would otherwise count as code."""
    if not isinstance(source, Path):
        return None
    path = os.path.relpath(source.parent.resolve() / source.name, root)
    return path if path in _untracked_in_scope(snapshot, rule) else None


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
    place: Place | None = None,
    results: Results | None = None,
    may_commit: bool = True,
    only: Sequence[str] = (),
) -> CommandRun:
    """Run `command` for the project at `root`, and record how it went under each of `rules`.

    It runs in the working tree or else in `place`, on the test files `only`. The run is kept in
    `results` (by default, this clone's) and, where a rule's evidence is committed, as a record too.
    `timeout` defaults to the shortest of the rules'.
    """
    is_own_snapshot = place is None
    place = place or InCheckout(root, at_worktree(root) if rules else Disk(root))
    files = place.files
    masker = origin.masker or Masker(root)
    if results is None and isinstance(files, Snapshot):
        results = Results.of(files.repository)
    pending = [
        _PendingRun(root, place, rule, command, origin, masker, results, may_commit, only) for rule in rules
    ]
    seconds = timeout or min(rule.timeout for rule in rules)
    witnessed = witness(place, command, next(iter(rules), None), seconds, env or {}, on_output, stop, only)
    if witnessed.finished.stopped:
        return CommandRun(witnessed.finished, [])
    recorded = [each.finish(witnessed) for each in pending]
    if is_own_snapshot and isinstance(place, InCheckout) and place.last_look:
        after = place.last_look.with_new_files()
        for rule, each in zip(rules, recorded, strict=True):
            each.warnings.extend(filter(None, [left_behind(files, after, rule)]))
    return CommandRun(witnessed.finished, recorded)


class _PendingRun:
    """One rule's record of a command that is about to run."""

    def __init__(
        self,
        root: Path,
        place: Place,
        rule: Rule,
        command: str,
        origin: Origin,
        masker: Masker,
        results: Results | None,
        may_commit: bool,
        only: Sequence[str],
    ) -> None:
        files = place.files
        refuse_invisible_edits(files, rule, runs_command=True)
        self._root = root
        self._place = place
        self._rule = rule
        self._command = command
        self._masker = masker
        self._results = results
        # Outside git there is nowhere else to keep it.
        is_committed = may_commit and (rule.is_committed or results is None)
        self._draft = Draft(root, files, rule, origin, masker) if is_committed else None
        if self._draft:
            self._record = self._draft.record
        else:
            self._record = new_record(files, rule, origin, masker)
        as_run = rule._replace(command=command) if rule.command else rule
        self._slot = Slot(as_run, self._record["fingerprint"] or "", tuple(only))
        if results:
            earlier = results.find(self._slot)
            if earlier and not self._draft:
                self._record["earlier"]["failures"] = earlier["earlier"]["failures"]
                if earlier["outcome"] == "fail" and not lacks_a_program(earlier):
                    self._record["earlier"]["failures"] += 1
            results.forget(self._slot)

    def finish(self, witnessed: Witnessed) -> Recorded:
        rule = self._rule
        record = self._record
        finished = witnessed.finished
        cases = self._masked_cases(witnessed)
        ran = record["command"] = self._ran(witnessed, cases)
        has_passed = finished.passed and "edited" not in ran and self._is_clean(ran.get("tests"))
        record["outcome"] = "pass" if has_passed else "fail"
        if not has_passed and self._has_borrowed_build():
            record["borrowed_build"] = True
        warnings: list[str] = []
        path = None
        if self._draft:
            name = self._draft.write()
            warnings += _advice(self._root, self._place.files, rule, record, name)
            path = f"{rule.records}/{name.file}"
        else:
            sealed(record)
        result: Record = {
            **record,
            "command": {**ran, "output": finished.output.masked(self._masker.mask).splitlines()},
        }
        warnings += self._keep(result, cases)
        if rule.command and self._command != rule.command:
            warnings.append(f"this run does not satisfy '{rule.key}': only `{rule.command}` does")
        return Recorded(result, path, warnings)

    def _masked_cases(self, witnessed: Witnessed) -> list[Case] | None:
        cases = witnessed.collection.cases() if witnessed.collection else None
        if not cases:
            return cases
        # One call for all, since there may be tens of thousands. No id holds a line break.
        ids = "\n".join(case.id for case in cases)
        if self._masker.finds_secret(ids):
            cases = [case._replace(id=self._masker.mask(case.id)) for case in cases]
        return [
            case._replace(message=self._masker.mask(case.message)) if case.message else case for case in cases
        ]

    def _ran(self, witnessed: Witnessed, cases: list[Case] | None) -> Ran:
        finished, collection = witnessed.finished, witnessed.collection
        ran: Ran = {
            "text": self._masker.mask(self._command),
            "sha256": sha256(self._command),
            "exit": finished.exit,
            "timed_out": finished.timed_out,
            "milliseconds": round(finished.seconds * 1000),
            "output": [],
        }
        edited = [path for path in witnessed.edited if in_scope(self._rule, self._place.files, path)]
        if edited:
            ran["edited"] = edited[:MAX_LISTED]
        if collection and (cases is not None or not collection.finished):
            outcomes = [case.outcome for case in cases or ()]
            failures = [case.id for case in cases or () if case.outcome == "failed"]
            ran["tests"] = {
                "passed": outcomes.count("passed"),
                "failed": outcomes.count("failed"),
                "skipped": outcomes.count("skipped"),
                "failures": failures[:_MAX_NAMED_FAILURES],
                "problem": self._masker.mask(collection.problem),
                "selected": collection.selected,
            }
        return ran

    def _is_clean(self, tests: Counts | None) -> bool:
        """A report that holds a failure, or no test, fails the key whatever the exit status."""
        if tests is None:
            return True
        may_be_empty = bool(self._rule.package or self._slot.only)
        return (
            not tests["failed"]
            and not tests["problem"]
            and (may_be_empty or tests["passed"] + tests["skipped"] > 0)
        )

    def _has_borrowed_build(self) -> bool:
        if isinstance(self._place, InCheckout):
            return False
        listing = git(
            self._root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        )
        return bool(_BUILD_OUTPUT.search(listing))

    def _keep(self, result: Record, cases: list[Case] | None) -> list[str]:
        if self._results is None:
            return []
        files = self._place.files
        try:
            self._results.keep(self._results.name_of(self._slot), result, cases)
            if isinstance(files, Worktree) and result["outcome"] == "pass":
                self._results.point_to(self._slot, files.status.branch)
        except OSError as error:  # a sandbox may keep git's folder read-only
            return [f"the result could not be stored in {self._results.folder}: {error.strerror}"]
        return []


def _advice(
    root: Path, snapshot: Files, rule: Rule, record: Record, name: Name, is_for_these_files: bool = True
) -> Iterator[str]:
    """What the maker of a new record should know."""
    beside = [record["artifact"]["file"]] if "artifact" in record else []
    if not isinstance(snapshot, Worktree):
        yield "this is not a git repository, so the evidence is bound to no tree"
    elif ignored(root, [f"{rule.records}/{file}" for file in (name.file, *beside)]):
        yield f"git ignores {rule.records}, so CI and other clones will not see this evidence"
    elif git_line(root, "config", "--type=bool", "core.sparseCheckout") == "true":
        yield f"in a sparse checkout, commit the evidence with `git add --sparse {shlex.quote(rule.folder)}`"
    source = record["source"]["path"] if "source" in record else None
    untracked = [path for path in _untracked_in_scope(snapshot, rule) if path != source]
    if untracked and is_for_these_files:
        yield f"these untracked files count as code, so commit or ignore them: {some(untracked)}"
    is_checked = is_in_person(record)  # by `gk approve`, against the base's signers
    if rule.signers and not is_checked and not Keyring(snapshot).signer(record, rule.signers):
        why = "this one is unsigned"
        if "signature" in record:
            why = f"your key is not theirs in {ALLOWED_SIGNERS}"
        yield f"'{rule.key}' counts only records signed by {' or '.join(rule.signers)}: {why}"


def _untracked_in_scope(snapshot: Files, rule: Rule) -> list[str]:
    if isinstance(snapshot, Worktree):
        untracked = snapshot.status.untracked
    else:
        untracked = []
    return [path for path in untracked if in_scope(rule, snapshot, path)]


def size_limit(root: Path) -> int:
    raw = Disk(root).read(_SETTINGS, MIB)
    try:
        limit = json.loads(raw or "{}").get("evidence_max_bytes", DEFAULT_MAX_BYTES)
    except (ValueError, AttributeError, RecursionError) as error:
        raise GkError("BAD_CONFIG", f"{_SETTINGS} is not a JSON object: {error}") from None
    if type(limit) is not int or not 0 < limit <= MAX_ARTIFACT_BYTES:
        raise GkError("BAD_CONFIG", f"{_SETTINGS}: evidence_max_bytes must be from 1 to {MAX_ARTIFACT_BYTES}")
    return limit


def command_line(rule: Rule, argv: Sequence[str]) -> str:
    """One argument is a shell line; several are a program and its arguments."""
    command = argv[0].strip() if len(argv) == 1 else shlex.join(argv)
    if rule.command and (not argv or _splits_into(rule.command, argv)):
        return rule.command
    if not command:
        hint = "give it after --, or set `command` in its criterion"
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
        if re.fullmatch(r"\.[A-Za-z0-9]{1,12}", source.suffix):
            return source.suffix
        return ".bin"
    if rule.kind == "json":
        return ".json"
    return ".bin" if b"\0" in data else ".txt"
