"""Running declared commands side by side, for `--run` and `--rerun`."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import NamedTuple

from gkgate.base.files import Files
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record
from gkgate.evidence.recorder import Origin, as_edited_since, run_and_record

CommandProgress = Callable[
    [Rule, Record | None], None
]  # called as a command starts, and again with its record


class Batch(NamedTuple):
    ids: list[str]
    warnings: list[str]


def run_rules(
    root: Path,
    before: Files,
    rules: Sequence[Rule],
    jobs: int | None,
    progress: CommandProgress,
    origin: Origin,
    destination: Path | None = None,
) -> Batch:
    """Rules that share a key and a command share one run.

    With a `destination`, the records are for a commit: they go there, and not into the working tree.
    """
    shared: dict[tuple[str, str], dict[tuple[str, tuple[str, ...]], Rule]] = {}
    for rule in rules:
        shared.setdefault((rule.key, rule.command or ""), {}).setdefault((rule.folder, rule.paths), rule)
    batch = Batch([], [])
    stop = Event()
    workers = jobs or os.cpu_count() or 1

    def run(position: int, command: str, group: list[Rule]) -> None:
        if stop.is_set():
            return
        progress(group[0], None)
        snapshot = before if position < workers else as_edited_since(before)
        run = run_and_record(
            root, command, group, origin, stop=stop, before=snapshot, destination=destination
        )
        for recorded in run.recorded:
            batch.ids.append(recorded.record["id"])
            batch.warnings.extend(recorded.warnings)
        if run.recorded:
            progress(group[0], run.recorded[0].record)

    with ThreadPoolExecutor(workers) as pool:
        try:
            futures = [
                pool.submit(run, position, command, list(group.values()))
                for position, ((_, command), group) in enumerate(shared.items())
            ]
            for future in futures:
                future.result()
        finally:
            stop.set()
    return batch._replace(warnings=list(dict.fromkeys(batch.warnings)))
