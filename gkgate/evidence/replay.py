"""Holding a change to the base's harness, once its own run has passed. It reads results and runs nothing."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from gkgate.base.errors import counted, some
from gkgate.evidence.change import Change, question_id
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record, Replayed, ending
from gkgate.evidence.results import Slot
from gkgate.evidence.scopes import fingerprint
from gkgate.evidence.terms import Terms
from gkgate.evidence.verdict import DueCommand, KeyVerdict, Question, State
from gkgate.git.snapshot import Snapshot
from gkgate.harness.alteration import Alteration, Invocation
from gkgate.harness.findings import RetiredTest, TestReport
from gkgate.harness.notes import notes_on
from gkgate.harness.roll_call import explain, failed_only_now, missing_or_skipped
from gkgate.runners.cases import Case

_MAX_QUESTIONS = 500  # past this, the retired tests are accepted as one
_COVERAGE_SHORTFALL = re.compile(r"required test coverage|fail[-_]under|coverage.*threshold", re.IGNORECASE)
_NEVER_BUILT = (".py", ".md", ".rst", ".txt", ".go")
_MISSING_NAME = re.compile(
    r"ImportError|ModuleNotFoundError|NameError|has no attribute"
    r"|is not a function|is not defined|Cannot find module"
)


class Trial(NamedTuple):
    """One run of the command."""

    record: Record
    cases: list[Case] | None

    @property
    def failures(self) -> list[Case]:
        return [case for case in self.cases or () if case.outcome == "failed"]

    @property
    def is_partial(self) -> bool:
        tests = self.record["command"].get("tests")
        return bool(tests and tests["selected"])


class Objections(NamedTuple):
    retired: Sequence[Case] = ()
    failure: str = ""  # of the command as a whole, where no test explains it
    replay: Trial | None = None
    on_base: Sequence[Case] = ()


class _NotRunYet(Exception):
    """The next step needs a result that there is not."""


class Replay:
    def __init__(self, rule: Rule, change: Change, terms: Terms, own: Record) -> None:
        self._rule = rule
        self._change = change
        self._terms = terms
        self._own = self._trial(Slot(rule, own["fingerprint"] or ""), own)
        self._due: list[DueCommand] = []
        self._notes: list[str] = []
        self._changed = change.files(rule)
        files_with_tests = (
            {case.file for case in self._own.cases or ()} if "tests" in own["command"] else None
        )
        invocation = Invocation(change.start, rule.command or "", rule.cwd)
        self._alteration = Alteration(
            change.start,
            change.end,
            self._changed,
            rule.declared_key,
            invocation,
            rule.harness,
            files_with_tests,
        )

    def applied_to(self, verdict: KeyVerdict) -> KeyVerdict:
        """`verdict` is the pass of the change's own run."""
        if not self._alteration.is_judged:
            return verdict
        self._notes += notes_on(self._change.start, self._change.end, self._changed)
        try:
            verdict = (
                self._by_authors_record(verdict) if self._rule.is_committed else self._by_results(verdict)
            )
            if self._rule.must_fail_on_base and verdict.state == "ok" and not self._is_out_of_reach():
                verdict = self._with_proof_of_new_tests(verdict)
        except _NotRunYet as lack:
            reason = self._terms.refused.get(self._rule.key) or str(lack)
            verdict = verdict._replace(state="missing", reason=reason)
        return verdict._replace(notes=(*verdict.notes, *self._notes), due=tuple(self._due))

    def for_authors_record(self) -> Replayed | None:
        """What the author's record must say, because CI cannot replay such a key. None if it cannot yet."""
        if not self._alteration.needs_replay:
            return None
        try:
            found = self._objections()
        except _NotRunYet:
            return None
        listed = [case.id for case in found.retired] or ([found.failure] if found.failure else [])
        return {"fingerprint": self._base_fingerprint(), "objections": listed}

    def _is_out_of_reach(self) -> bool:
        return self._rule.is_committed and self._terms.in_ci

    def _base_fingerprint(self) -> str:
        return fingerprint(self._rule, self._change.start).hex()

    def _by_authors_record(self, verdict: KeyVerdict) -> KeyVerdict:
        if not self._alteration.needs_replay:
            return verdict
        said = self._own.record.get("replay")
        if said and said["fingerprint"] == self._base_fingerprint():
            asked = [self._question(f"{self._rule.key}: {each}", each) for each in said["objections"]]
            reason = f"by the author's run, these do not hold: {some(said['objections'])}"
            return _asking(verdict, "retired", reason, asked)
        if not self._terms.in_ci:
            self._objections()
        raise _NotRunYet(f"it passed, but its record does not say how the tests of {self._change.name} fared")

    def _by_results(self, verdict: KeyVerdict) -> KeyVerdict:
        found = self._objections()
        report = self._with_additions(verdict.tests, found)
        if found.retired:
            return self._retiring(verdict, report or TestReport(), found)
        verdict = verdict._replace(tests=report)
        if not found.failure:
            return verdict
        altered = self._alteration.files
        reason = f"with {some(altered, 3)} as on {self._change.name}, the command {found.failure}"
        content = [(path, self._change.end.entry(path)) for path in altered]
        question = self._question(f"{self._rule.key}: the change to {some(altered, 3)}", content)
        failed = found.replay.record if found.replay else verdict.record
        retiring = _asking(verdict, "retired", reason, [question])
        return retiring._replace(record=failed) if retiring.blocks else retiring

    def _retiring(self, verdict: KeyVerdict, report: TestReport, found: Objections) -> KeyVerdict:
        key, retired = self._rule.key, found.retired
        base_cases = [*found.on_base, *((found.replay and found.replay.cases) or ())]
        explained: list[RetiredTest] = explain(retired, self._alteration, base_cases, self._own.cases or ())
        questions = [self._question(f"{key}: retiring {case.id}", case.id) for case in retired]
        if len(questions) > _MAX_QUESTIONS:
            questions = [
                self._question(f"{key}: retiring {len(retired)} tests", sorted(each.id for each in retired))
            ]
        holds = "holds" if len(retired) == 1 else "hold"
        reason = f"{counted(len(retired), 'test')} of {self._change.name} no longer {holds}"
        return _asking(
            verdict._replace(tests=report._replace(retired=tuple(explained))), "retired", reason, questions
        )

    def _question(self, text: str, subject: object) -> Question:
        asked = question_id(self._rule.key, subject)
        return Question(asked, text, self._change.accepted_by(asked))

    # The replay and the roll call.

    def _objections(self) -> Objections:
        alteration = self._alteration
        if not alteration.needs_replay:
            return self._roll_call(None)
        found = self._roll_call(self._replay(alteration.with_base_harness()))
        if (found.retired or found.failure) and alteration.launchers and self._own.cases:
            # The new code may need its new scripts. That is fine if they run all of the base's tests.
            mix = alteration.with_base_harness(launchers=False)
            second = self._roll_call(self._run("replay", mix), whole_base=True)
            if not second.retired and not second.failure and second.on_base:
                return second
        return found

    def _replay(self, mix: Snapshot) -> Trial:
        alteration = self._alteration
        if not alteration.is_only_tests or self._own.cases is None:
            return self._run("replay", mix)
        files = alteration.tests_to_replay()
        partial = self._run("replay", mix, files)
        reported = {case.file for case in partial.cases or ()}
        is_sound = reported.issuperset(alteration.tests) and not self._unexplained_failure(partial)
        if partial.cases is not None and (is_sound or partial.failures or not partial.is_partial):
            return partial
        return self._run("replay", mix)  # what went wrong may be the selection itself

    def _unexplained_failure(self, replay: Trial) -> str:
        """How the command failed, unless it is only that the old tests do not cover the new code."""
        ran = replay.record["command"]
        if replay.record["outcome"] == "pass":
            return ""
        is_whole = "tests" in ran and not ran["tests"]["problem"] and ran["tests"]["passed"] > 0
        lacks_coverage = any(_COVERAGE_SHORTFALL.search(line) for line in ran["output"][-30:])
        if (
            is_whole
            and lacks_coverage
            and not ran["timed_out"]
            and not self._alteration.changes_coverage_settings
        ):
            return ""
        return ending(ran)

    def _roll_call(self, replay: Trial | None, whole_base: bool = False) -> Objections:
        observed = self._observed(replay)
        failures = replay.failures if replay else []
        base = self._base_trial(observed, failures, whole_base)
        on_base = (base and base.cases) or []
        if replay and replay.cases is None and self._alteration.runs_tests:
            self._notes.append("there was no roll call, because the runner gave no per-test results")
        retired = failed_only_now(failures, on_base, base is not None and self._trusts_failures_of(base))
        excused = [case.id for case in failures if not case.broken and case not in retired]
        if excused:
            self._notes.append(
                f"these fail on {self._change.name} too, so they do not count: {some(excused, 3)}"
            )
        failure = self._unexplained_failure(replay) if replay and not failures else ""
        if not failure or observed:
            listed = {case.id for case in retired}
            expected = [case for case in on_base if case.id not in listed]
            retired += missing_or_skipped(expected, observed, self._is_as_on_base)
        return Objections(retired, failure, replay, on_base)

    def _observed(self, replay: Trial | None) -> list[Case]:
        """How each of the base's test files fared on the change's code."""
        if replay and not replay.is_partial:
            return replay.cases or []
        replayed = (replay and replay.cases) or []
        others = {case.file for case in replayed}.union(self._alteration.tests, self._alteration.new_tests)
        return [*replayed, *(case for case in self._own.cases or () if case.file not in others)]

    def _is_as_on_base(self, file: str) -> bool:
        return bool(file) and file not in self._alteration.code_files

    def _base_trial(self, observed: list[Case], failures: list[Case], is_needed: bool) -> Trial | None:
        """The base's own run, where it is at hand. It is made only where it could change the verdict."""
        alteration, start = self._alteration, self._change.start
        if not alteration.runs_tests:
            return None
        has_report = self._rule.report is not None
        if self._own.cases is not None and not is_needed:
            is_needed = alteration.may_drop_inline_tests or (has_report and alteration.changes_build_file)
        doubtful = {case.file for case in (*failures, *observed) if case.outcome != "passed"}
        if is_needed or "" in doubtful:
            return self._run("base", start)
        known = self._run_if_known(start)
        if known and not (failures and self._terms.is_due(known.record)):
            return known
        files = sorted(file for file in doubtful if start.entry(file))
        return self._run("base", start, files) if files else None

    def _trusts_failures_of(self, base: Trial) -> bool:
        """The base may fail only because it ran with what was built from the change."""
        may_be_built = any(not path.endswith(_NEVER_BUILT) for path in self._alteration.code)
        return not (base.record.get("borrowed_build") and may_be_built)

    def _with_additions(self, report: TestReport | None, found: Objections) -> TestReport | None:
        """Counts the added tests, and notes those that the change drops although they still pass."""
        if report is None or self._own.cases is None:
            return report
        alteration, own = self._alteration, self._own.cases
        replayed = (found.replay and found.replay.cases) or []
        altered = {*alteration.tests, *alteration.new_tests}
        known = {case.id for case in (*replayed, *found.on_base)}
        added = [case for case in own if case.file in altered and case.id not in known]
        dropped = missing_or_skipped(replayed, own, lambda file: bool(file) and file not in altered)
        names_added = {_name(case) for case in added}
        moved = {_name(case) for case in dropped} & names_added
        for word, is_skip in (("removed", False), ("newly skipped", True)):
            ids = [
                c.id for c in dropped if c.message.startswith("skipped") == is_skip and _name(c) not in moved
            ]
            if ids:
                self._notes.append(f"{word}, but still passing: {some(ids, 3)}")
        return report._replace(added=sum(_name(case) not in moved for case in added))

    # `new_tests: must-fail-on-base`

    def _with_proof_of_new_tests(self, verdict: KeyVerdict) -> KeyVerdict:
        if not self._alteration.changes_product:
            return verdict
        doubt = self._doubt_about_new_tests()
        if not doubt:
            return verdict
        question = self._question(f"{self._rule.key}: no test that fails without the change", "new tests")
        return _asking(verdict, "unproven", doubt, [question])

    def _doubt_about_new_tests(self) -> str:
        alteration = self._alteration
        files = sorted(
            path for path in (*alteration.tests, *alteration.new_tests) if alteration.change.entry(path)
        )
        if not files and not alteration.support:
            return "it needs a new or changed test that fails without the change, and there is none"
        trial = self._run("new tests", alteration.with_base_code(), () if alteration.support else files)
        if trial.record["outcome"] == "pass":
            return "its new and changed tests also pass without the change"
        passing = {case.id for case in self._own.cases or () if case.outcome == "passed"}
        failing = [case for case in trial.failures if case.id in passing]
        failing = [case for case in failing if case.file in files or not case.file or alteration.support]
        proofs = [case for case in failing if not _MISSING_NAME.search(case.message)]
        if proofs:
            self._notes.append(f"without the change, these fail: {some((case.id for case in proofs), 3)}")
            return ""
        why = trial.failures[0].message if trial.failures else "the runner named no failed test"
        return f"cannot tell whether a new test fails without the change, or only cannot run there: {why}"

    # Results.

    def _trial(self, slot: Slot, record: Record) -> Trial:
        results = self._terms.results
        has_cases = results is not None and "tests" in record["command"]
        return Trial(record, results.cases(results.name_of(slot)) if results and has_cases else None)

    def _run_if_known(self, snapshot: Snapshot, only: Iterable[str] = ()) -> Trial | None:
        slot = Slot(self._rule, fingerprint(self._rule, snapshot).hex(), tuple(only))
        record = self._terms.result(slot)
        return self._trial(slot, record) if record else None

    def _run(
        self,
        purpose: Literal["replay", "base", "new tests"],
        snapshot: Snapshot,
        only: Iterable[str] = (),
    ) -> Trial:
        """A pass of the whole command answers for any of its files."""
        files = tuple(only)
        whole = self._run_if_known(snapshot)
        if whole and not self._terms.is_due(whole.record):
            return whole
        trial = self._run_if_known(snapshot, files)
        wants_failure = purpose == "new tests" and trial is not None
        if self._terms.is_due(trial and trial.record) and not wants_failure:
            self._due.append(DueCommand(self._rule, purpose, snapshot, files))
        if trial is None:
            what = {"replay": "on this code", "base": "on their own code", "new tests": "with the new tests"}
            raise _NotRunYet(
                f"it passed, but the checks of {self._change.name} have yet to run {what[purpose]}"
            )
        return trial


def _name(case: Case) -> str:
    return case.id.rpartition("::")[2]


def _asking(verdict: KeyVerdict, state: State, reason: str, questions: list[Question]) -> KeyVerdict:
    verdict = verdict._replace(questions=(*verdict.questions, *questions))
    if all(question.accepted_by for question in questions):
        return verdict
    return verdict._replace(state=state, reason=reason)
