"""Running the commands that a verdict still needs, side by side, until it needs none."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from threading import Event
from typing import NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.base.files import Files
from gkgate.evidence.draft import Draft, Origin
from gkgate.evidence.gate import Gate
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record
from gkgate.evidence.recorder import run_and_record
from gkgate.evidence.scopes import fingerprint
from gkgate.evidence.verdict import DueCommand, Verdict
from gkgate.evidence.witness import InCheckout, Place, elsewhere, left_behind
from gkgate.git.snapshot import Snapshot, Worktree, tracked_files
from gkgate.masking import Masker

# Called at the start, and again with the result.
CommandProgress = Callable[[DueCommand, Record | None], None]

_REFUSALS = ("EVIDENCE_UNTRACKABLE", "WRONG_CHECKOUT", "SCRATCH_FAILED", "UNCOMMITTED_EDITS")


class RunSettings(NamedTuple):
    root: Path
    origin: Origin
    jobs: int | None = None
    progress: CommandProgress | None = None
    stop: Event | None = None
    on_output: Callable[[DueCommand, bytes], object] = lambda due, chunk: None
    on_disk: Worktree | None = None  # the checkout, where the gate judges a commit
    only_forecasts: bool = False  # leave out the commands whose run would have to be committed


def settle(gate: Gate, verdict: Verdict, settings: RunSettings) -> Verdict:
    """`verdict` is the gate's so far. A command that passes may make another one due, such as a replay."""
    runner = _Runner(gate, settings)
    tried: set[object] = set()
    while not runner.stop.is_set():
        groups: dict[object, dict[Rule, DueCommand]] = {}
        for due in verdict.due:
            rule = due.rule
            # Rules that share a key and a command share one run.
            name = (
                rule.key,
                rule.command,
                rule.report,
                rule.asks_runner,
                due.snapshot and due.snapshot.tree,
                due.snapshot and fingerprint(rule, due.snapshot),  # it may hold files above the project
                due.only,
            )
            if (name, rule) not in tried and not (settings.only_forecasts and rule.is_committed):
                groups.setdefault(name, {})[rule] = due
        if not groups:
            break
        tried.update((name, rule) for name, group in groups.items() for rule in group)
        runner.run_all([list(group.values()) for group in groups.values()])
        verdict = runner.gate.verdict()
    if settings.on_disk is None:
        verdict = runner.last_verdict(verdict)
    return verdict.with_notes(*runner.warnings)


class _Runner:
    def __init__(self, gate: Gate, settings: RunSettings) -> None:
        self.stop = settings.stop or Event()
        self.warnings: list[str] = []
        self._settings = settings
        self._origin = settings.origin._replace(masker=settings.origin.masker or Masker(settings.root))
        self._ran = set(gate.terms.ran)
        self._refused = dict(gate.terms.refused)
        self.gate = gate._replace(terms=gate.terms._replace(ran=self._ran, refused=self._refused))
        self._checkout: Files = settings.on_disk or gate.snapshot
        self._used_places: list[Place] = []  # one for each command that has ended

    def run_all(self, groups: list[list[DueCommand]]) -> None:
        workers = self._settings.jobs or os.cpu_count() or 1
        with ThreadPoolExecutor(workers) as pool:
            try:
                for future in [pool.submit(self._run, group) for group in groups]:
                    future.result()
            except BaseException:
                self.stop.set()
                raise

    def _run(self, group: list[DueCommand]) -> None:
        due = group[0]
        settings = self._settings
        if self.stop.is_set():
            return
        progress = settings.progress or (lambda due, record: None)
        is_for_checkout = due.purpose == "change" and settings.on_disk is None
        try:
            with self._place_for(due) as place:
                progress(due, None)
                run = run_and_record(
                    settings.root,
                    due.rule.command or "",
                    [each.rule for each in group],
                    self._origin,
                    on_output=lambda chunk: settings.on_output(due, chunk),
                    stop=self.stop,
                    place=place,
                    results=self.gate.terms.results,
                    may_commit=is_for_checkout and not due.rule.is_review,
                    only=due.only,
                )
        except GkError as error:
            if error.code not in _REFUSALS:
                raise
            cause = "; ".join(filter(None, (error.message, error.hint)))
            self._refused[due.rule.key] = f"{error.code}: {cause}"
            return
        self._used_places.append(place)
        for recorded in run.recorded:
            self._ran.add(recorded.record["id"])
            self.warnings += recorded.warnings
        if run.recorded:
            progress(due, run.recorded[0].record)

    def _place_for(self, due: DueCommand) -> AbstractContextManager[Place]:
        if due.snapshot:
            return elsewhere(due.snapshot)
        checkout = self._checkout
        if not isinstance(checkout, Worktree):
            return nullcontext(InCheckout(self._settings.root, checkout))
        if self._used_places:  # an earlier command may have edited the code that this one sees
            now = checkout.as_edited_since()
            if now.tree != checkout.tree:
                checkout = now
        change = self.gate.terms.change
        judged = change.end if change else self.gate.snapshot
        assert isinstance(judged, Snapshot)
        wanted = fingerprint(due.rule, judged)
        if self._settings.on_disk is None or fingerprint(due.rule, checkout) == wanted:
            return nullcontext(InCheckout(self._settings.root, checkout))
        tracked = fingerprint(due.rule, tracked_files(checkout.repository))
        if tracked == wanted:
            return elsewhere(judged)  # or a file that was never added could make the commit pass
        edited = some(judged.repository.trees.differences(wanted, tracked))
        raise GkError(
            "UNCOMMITTED_EDITS", f"the checkout has edited tracked files ({edited}), so it is not this commit"
        )

    def last_verdict(self, verdict: Verdict) -> Verdict:
        """On the working tree as it is now: a command, or the user, may have changed it meanwhile."""
        gate = self.gate
        before = gate.snapshot
        if self._record_replays(verdict):
            verdict = gate.verdict()
        if not isinstance(before, Worktree):
            return verdict
        after = self._checkout_now(before)
        if after.tree == before.tree:
            return verdict
        change = gate.terms.change and gate.terms.change._replace(end=after)
        now = gate._replace(snapshot=after, terms=gate.terms._replace(change=change)).verdict()
        failed = {(each.rule, each.of_base): each for each in verdict.keys if each.state == "failed"}
        keys = []
        for each in now.keys:
            left = each.blocks and each.rule.command and left_behind(before, after, each.rule)
            if left:
                self.warnings.append(left)
                each = each._replace(fix=f"ignore what the command left, then {each.fix}")
            keys.append(failed.get((each.rule, each.of_base), each))
        return now._replace(keys=keys)

    def _checkout_now(self, before: Worktree) -> Worktree:
        """Where there was only one command, git has just looked at the tracked files."""
        if len(self._used_places) == 1 and not self.stop.is_set():
            place = self._used_places[0]
            if isinstance(place, InCheckout) and place.last_look:
                return place.last_look.with_new_files()
        return Worktree(before.repository)

    def _record_replays(self, verdict: Verdict) -> bool:
        """CI cannot replay what only the author can run, so the author's record says how that went."""
        change = self.gate.terms.change
        terms = self.gate.terms
        has_recorded = False
        for each in verdict.keys:
            if change and each.record and each.state == "missing" and each.rule.is_committed:
                from gkgate.evidence.replay import Replay

                replayed = Replay(each.rule, change, terms, each.record).for_authors_record()
                if replayed is not None:
                    masker = self._origin.masker or Masker(self._settings.root)
                    draft = Draft(self._settings.root, self.gate.snapshot, each.rule, self._origin, masker)
                    draft.record["command"] = {**each.record["command"], "output": []}
                    draft.record["replay"] = replayed
                    draft.write()
                    self._ran.add(draft.record["id"])
                    has_recorded = True
        return has_recorded
