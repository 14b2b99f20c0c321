"""Running a command so that its pass speaks only for the code that it is recorded for."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple, Protocol

from gkgate.base.environment import clean_environment
from gkgate.base.errors import GkError, some
from gkgate.base.files import Files
from gkgate.base.processes import Finished, run_command
from gkgate.checkout.own_code import environment_for
from gkgate.evidence.policy import Rule
from gkgate.evidence.scopes import fingerprint, in_scope
from gkgate.git.project import top_of
from gkgate.git.scope import literal_pattern
from gkgate.git.snapshot import Snapshot, Worktree
from gkgate.runners.collect import Collection, collecting

_WATCH_SECONDS = 0.5
_WATCH_SHARE = 0.03  # of one core, at most


class Place(Protocol):
    """Where a command runs."""

    root: Path
    files: Files  # what a pass there speaks for

    def environment(self, command: str, cwd: Path, env: Mapping[str, str]) -> dict[str, str]:
        """The variables to add, so that the command reaches no other checkout's code."""

    def edited(self) -> list[str]:
        """The files that are no longer as in `files`. New ones are the command's output, and do not count."""


class InCheckout:
    """The user's checkout, or the one of a CI job."""

    def __init__(self, root: Path, files: Files) -> None:
        self.root = root
        self.files = files
        self.last_look: Worktree | None = None

    def environment(self, command: str, cwd: Path, env: Mapping[str, str]) -> dict[str, str]:
        return environment_for(top_of(self.root), cwd, command, clean_environment() | dict(env))

    def edited(self) -> list[str]:
        if not isinstance(self.files, Worktree):
            return []
        self.last_look = self.files.as_edited_since()
        return self.last_look.changed_from(self.files, ())


@contextmanager
def elsewhere(snapshot: Snapshot) -> Iterator[Place]:
    """A scratch checkout of the snapshot, outside the user's files."""
    from gkgate.checkout.scratch import scratch_checkout  # slow to import, and seldom needed

    repository = snapshot.repository

    class InScratch:
        def __init__(self) -> None:
            self.root = scratch.root
            self.files: Files = snapshot

        def environment(self, command: str, cwd: Path, env: Mapping[str, str]) -> dict[str, str]:
            return scratch.env(command, cwd, clean_environment() | dict(env))

        def edited(self) -> list[str]:
            return scratch.edited()

    with scratch_checkout(repository, snapshot.tree, repository.blobs) as scratch:
        yield InScratch()


class Witnessed(NamedTuple):
    finished: Finished
    collection: Collection | None  # None where no runner was asked
    edited: list[str]  # files that changed while it ran


def witness(
    place: Place,
    command: str,
    rule: Rule | None,
    timeout: float,
    env: Mapping[str, str],
    on_output: Callable[[bytes], object],
    stop: Event | None,
    only: Sequence[str] = (),
) -> Witnessed:
    """`rule` says where the command runs and how it reports. `only` limits it to those test files."""
    cwd = place.root / rule.cwd if rule else place.root
    if rule and rule.package:
        env = {**env, "GK_PACKAGE": rule.package}
    else:
        env = dict(env)
    env |= place.environment(command, cwd, env)
    is_in_checkout = isinstance(place, InCheckout)
    asking: AbstractContextManager[Collection | None] = nullcontext()
    if rule and rule.command == command and rule.asks_runner:
        # A replay must go on after a failure, or it would name only the first of the retired tests.
        asking = collecting(place.root, cwd, command, env, rule.report, only or None, not is_in_checkout)
    with asking as collection, _watching(place, is_on=is_in_checkout and rule is not None) as edited:
        asked = collection.env if collection else {}
        finished = run_command(command, cwd, timeout, env=env | asked, on_output=on_output, stop=stop)
    if rule and not finished.stopped:
        edited.update(place.edited())
    return Witnessed(finished, collection, sorted(edited))


@contextmanager
def _watching(place: Place, is_on: bool) -> Iterator[set[str]]:
    """Notices an edit that is undone before the command ends, as by `git stash` and `git stash pop`."""
    edited: set[str] = set()
    is_over = Event()

    def watch() -> None:
        pause = _WATCH_SECONDS
        while not is_over.wait(pause):
            began = time.monotonic()
            with suppress(GkError, OSError):  # git may be in the middle of something
                seen = set(place.edited())
                pause = max(_WATCH_SECONDS, (time.monotonic() - began) / _WATCH_SHARE)
                # A file that is being written again with the same content differs only for a moment.
                if seen and not is_over.wait(0.2):
                    edited.update(seen.intersection(place.edited()))

    watcher = Thread(target=watch, daemon=True)
    if is_on:
        watcher.start()
    try:
        yield edited
    finally:
        is_over.set()
        if is_on:
            watcher.join()


def refuse_invisible_edits(files: Files, rule: Rule, runs_command: bool) -> None:
    """The tree that gk records must be the files that were really there."""
    if not isinstance(files, Worktree):
        return
    edited = [path for path in files.status.dirty_submodules if in_scope(rule, files, path)]
    if edited:
        message = f"a git tree cannot show the uncommitted changes inside the submodule {some(edited)}"
        raise GkError("EVIDENCE_UNTRACKABLE", message, "commit or discard them in the submodule first")
    edited = [path for path in files.overlooked.edited if in_scope(rule, files, path)]
    if edited:
        message = f"git was told to overlook the edits to {some(edited)} (assume-unchanged or skip-worktree)"
        hint = "undo the edits, or run `git update-index --no-assume-unchanged FILE` (or --no-skip-worktree)"
        raise GkError("EVIDENCE_UNTRACKABLE", message, hint)
    absent = [path for path in files.overlooked.sparse if runs_command and in_scope(rule, files, path)]
    if absent:
        message = f"this sparse checkout lacks files in the scope of '{rule.key}': {some(absent)}"
        raise GkError(
            "EVIDENCE_UNTRACKABLE", message, "add them with `git sparse-checkout add`, or narrow `paths`"
        )


def left_behind(before: Files, after: Files, rule: Rule) -> str:
    """What to tell of new files in the rule's scope, which make its result stale at once; empty if none."""
    if not isinstance(before, Worktree) or not isinstance(after, Worktree) or before.tree == after.tree:
        return ""
    differing = after.repository.trees.differences(fingerprint(rule, before), fingerprint(rule, after))
    made = [path for path in differing if after.entry(path) and not before.entry(path)]
    if not made:
        return ""
    lines = some(dict.fromkeys(_ignore_line(before, path) for path in made), 10)
    return f"the command left {some(made)}, so its result is stale: add to .gitignore: {lines}"


def _ignore_line(before: Worktree, path: str) -> str:
    """The outermost folder that is new, else the file."""
    parts = path.split("/")
    new = next(end for end in range(1, len(parts) + 1) if not before.entry("/".join(parts[:end])))
    if parts[new - 1] == "__pycache__":
        return "__pycache__/"
    return literal_pattern("/" + "/".join(parts[:new])) + ("/" if new < len(parts) else "")
