"""Running declared commands side by side, for `--run` and `--rerun`."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event, Lock
from typing import NamedTuple

from gkgate.evidence.command import run_command
from gkgate.evidence.draft import Draft, Origin
from gkgate.evidence.leftovers import leftovers
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record
from gkgate.evidence.recording import finish, ran_of
from gkgate.evidence.verdict import MAX_LISTED
from gkgate.files import Files
from gkgate.git.snapshot import Worktree

Progress = Callable[[Rule, Record | None], None]  # called as a command starts, and again with its record


class Batch(NamedTuple):
    ids: list[str]
    warnings: list[str]


def run_rules(
    root: Path,
    before: Files,
    rules: Sequence[Rule],
    jobs: int | None,
    progress: Progress,
    origin: Origin,
    destination: Path | None = None,
) -> Batch:
    """Rules that share a key and a command share one run.

    With a `destination`, the records are for a commit: they go there, and not into the working tree.
    """
    shared: dict[tuple[str, str], dict[tuple[str, tuple[str, ...]], Rule]] = {}
    for rule in rules:
        shared.setdefault((rule.key, rule.command or ""), {}).setdefault((rule.folder, rule.paths), rule)
    batch, stop, one_at_a_time = Batch([], []), Event(), Lock()
    workers = jobs or os.cpu_count() or 1

    def bind(snapshot: Files, group: list[Rule]) -> list[Draft]:
        return [Draft(root, snapshot, rule, origin) for rule in group]

    def run(command: str, group: list[Rule], drafts: list[Draft] | None) -> None:
        with one_at_a_time:
            if stop.is_set():
                return
            drafts = drafts or bind(_as_edited_since(before), group)
            progress(group[0], None)
        finished = run_command(command, root, min(rule.timeout for rule in group), stop=stop)
        if finished.stopped:
            return
        with one_at_a_time:
            for draft in drafts:
                ran = ran_of(draft, command, finished)
                # A commit cannot go stale as the working tree does, so here an edit must fail the run.
                if destination:
                    left = leftovers(before, _as_edited_since(before), [draft.rule])
                    if edited := [*left.edited, *left.made]:
                        ran["edited"] = edited[:MAX_LISTED]
                name = draft.write_run(destination or root, ran, finished.passed and "edited" not in ran)
                batch.ids.append(name.id)
                if destination is None:
                    batch.warnings.extend(finish(root, before, draft, name))
            progress(group[0], drafts[0].record)

    work = [(command, list(group.values())) for (_, command), group in shared.items()]
    first = [bind(before, group) for _, group in work[:workers]]
    with ThreadPoolExecutor(workers) as pool:
        try:
            futures = [
                pool.submit(run, command, group, first[index] if index < workers else None)
                for index, (command, group) in enumerate(work)
            ]
            for future in futures:
                future.result()
        finally:
            stop.set()
    return batch._replace(warnings=list(dict.fromkeys(batch.warnings)))


def _as_edited_since(before: Files) -> Files:
    """An earlier command may have edited the code that a later one sees. Its build output is not code."""
    if not isinstance(before, Worktree):
        return before
    return Worktree(before.repository, only_untracked=set(before.status.untracked))
