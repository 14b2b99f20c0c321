"""Looking up the runs of one command on other trees than the judged one, and listing those still to make."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record
from gkgate.evidence.results import Slot
from gkgate.evidence.scopes import fingerprint
from gkgate.evidence.terms import Terms
from gkgate.evidence.verdict import DueCommand
from gkgate.git.snapshot import Snapshot
from gkgate.runners.cases import Case

Purpose = Literal["replay", "base", "new tests"]


class Trial(NamedTuple):
    """One run of the command."""

    record: Record
    cases: list[Case] | None  # None if the runner gave no per-test results

    @property
    def has_passed(self) -> bool:
        return self.record["outcome"] == "pass"

    @property
    def failures(self) -> list[Case]:
        return [case for case in self.cases or () if case.outcome == "failed"]

    @property
    def cannot_start(self) -> bool:
        """It failed, but not through a test that ran."""
        return not self.has_passed and all(case.broken for case in self.failures)

    @property
    def files(self) -> set[str]:
        return {case.file for case in self.cases or ()}

    @property
    def is_partial(self) -> bool:
        tests = self.record["command"].get("tests")
        return bool(tests and tests["selected"])


class NotRunYet(Exception):
    """The next step needs a result that there is not."""


class Trials:
    def __init__(self, rule: Rule, terms: Terms, base_name: str) -> None:
        self.due: list[DueCommand] = []
        self._rule = rule
        self._terms = terms
        self._lacking: dict[Purpose, str] = {
            "replay": f"the checks of {base_name} have yet to run on this code",
            "base": f"the tests have yet to run on {base_name} itself",
            "new tests": f"the new tests have yet to run on {base_name}",
        }

    def of(self, record: Record, only: tuple[str, ...] = ()) -> Trial:
        results = self._terms.results
        if results is None or "tests" not in record["command"]:
            return Trial(record, None)
        slot = Slot(self._rule, record["fingerprint"] or "", only)
        return Trial(record, results.cases(results.name_of(slot)))

    def known(self, snapshot: Snapshot, only: tuple[str, ...] = ()) -> Trial | None:
        record = self._terms.result(Slot(self._rule, fingerprint(self._rule, snapshot).hex(), only))
        return self.of(record, only) if record else None

    def need(self, purpose: Purpose, snapshot: Snapshot, only: Iterable[str] = ()) -> Trial:
        """Raises NotRunYet if there is no such run. One of the whole command answers for any of its files."""
        whole = self.known(snapshot)
        if whole and not self._is_due_again(whole):
            return whole
        return self.need_exactly(purpose, snapshot, tuple(sorted(only)))

    def need_exactly(self, purpose: Purpose, snapshot: Snapshot, only: tuple[str, ...]) -> Trial:
        trial = self.known(snapshot, only)
        if trial is None or (self._is_due_again(trial) and purpose != "new tests"):
            self.due.append(DueCommand(self._rule, purpose, snapshot, only))
        if trial is None:
            raise NotRunYet(f"it passed, but {self._lacking[purpose]}")
        return trial

    def _is_due_again(self, trial: Trial) -> bool:
        """An earlier failure is shown, but running again must clear a flake. CI is shown none that is due."""
        return not self._terms.in_ci and self._terms.is_due(trial.record)
