"""Recording evidence in the working tree: attaching a file, or running a command."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gkgate.errors import GkError, some
from gkgate.evidence.command import Finished, run_command
from gkgate.evidence.content import MAX_ARTIFACT_BYTES, inspect
from gkgate.evidence.draft import Draft, Origin
from gkgate.evidence.leftovers import leftovers
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Name, Ran, Record, sha256
from gkgate.evidence.signing import ALLOWED_SIGNERS, Keyring
from gkgate.evidence.view import write_view
from gkgate.files import MIB, Disk, Files
from gkgate.git.process import git_line, ignored
from gkgate.git.project import STATE_DIR, state_dir
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Worktree, at_worktree

DEFAULT_MAX_BYTES = 10 * MIB
_SETTINGS = ".gk.json"
_NOBODY = Origin()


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
    warnings = list(finish(root, snapshot, draft, name))
    if passed and rule.command:
        warnings.append(f"a file does not satisfy '{rule.key}': only a run of `{rule.command}` does")
    elif passed and (content := inspect(data, "the file", rule.kind)).state != "ok":
        warnings.append(f"{content.reason}, so the gate will block")
    if draft.masker.finds_secret(data.decode(errors="replace")):
        warnings.append("the file seems to hold a secret, and is stored as it is: check before you commit")
    return Recorded(draft.record, f"{rule.records}/{name.file}", warnings)


def run_and_record(
    root: Path,
    rule: Rule,
    argv: Sequence[str] = (),
    origin: Origin = _NOBODY,
    on_output: Callable[[bytes], object] = lambda chunk: None,
) -> Recorded:
    """Run `argv`, or else the rule's command, from the project root, and record how it went."""
    command = _command_line(rule, argv)
    before = at_worktree(root)
    draft = Draft(root, before, rule, origin)
    finished = run_command(command, root, rule.timeout, on_output=on_output)
    name = draft.write_run(root, ran_of(draft, command, finished), finished.passed)
    warnings = [*finish(root, before, draft, name), *leftovers(before, at_worktree(root), [rule]).warnings()]
    if rule.command and command != rule.command:
        warnings.append(f"this run does not satisfy '{rule.key}': only `{rule.command}` does")
    return Recorded(draft.record, f"{rule.records}/{name.file}", warnings)


def ran_of(draft: Draft, command: str, finished: Finished) -> Ran:
    return {
        "text": draft.masker.mask(command),
        "sha256": sha256(command),
        "exit": finished.exit,
        "timed_out": finished.timed_out,
        "milliseconds": round(finished.seconds * 1000),
        "output": finished.output.masked(draft.masker).splitlines(),
    }


def finish(root: Path, snapshot: Files, draft: Draft, name: Name) -> Iterator[str]:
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


def _command_line(rule: Rule, argv: Sequence[str]) -> str:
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
