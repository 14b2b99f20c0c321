"""Holding a change to the base's harness, once its own run has passed. It reads results and runs nothing.

Read `Replay.applied_to` and `Replay._objections` as the specification.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from gkgate.base.errors import counted, some
from gkgate.evidence.change import Change, question_id
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record, Replayed, ending
from gkgate.evidence.scopes import fingerprint, in_scope
from gkgate.evidence.terms import Terms
from gkgate.evidence.trials import NotRunYet, Trial, Trials
from gkgate.evidence.verdict import KeyVerdict, Question, State
from gkgate.git.diffs import text_in
from gkgate.git.scope import literal_pattern
from gkgate.harness import roll_call
from gkgate.harness.alteration import Alteration
from gkgate.harness.causes import explain
from gkgate.harness.conditions import is_skipped_by_itself
from gkgate.harness.conventions import folder_of_tests
from gkgate.harness.invocation import Invocation
from gkgate.harness.outcomes import TestReport
from gkgate.harness.reviewer_notes import additions_and_removals, notes_on
from gkgate.runners.cases import Case

_MAX_QUESTIONS = 500  # past this, the retired tests are accepted as one
_NEVER_BUILT = (".py", ".md", ".rst", ".txt", ".go")


class Objections(NamedTuple):
    retired: Sequence[Case]
    failure: str  # of the command as a whole, where no test explains it
    replay: Trial | None
    on_base: Sequence[Case]
    notes: Sequence[str]

    @property
    def are_none(self) -> bool:
        return not self.retired and not self.failure


class Replay:
    def __init__(self, rule: Rule, change: Change, terms: Terms, own: Record) -> None:
        self._rule = rule
        self._change = change
        self._terms = terms
        self._own = Trials(rule, terms, change.name).of(own)
        widened = _with_its_tests(rule, change, self._own.files)
        self._trials = Trials(widened, terms, change.name)
        self._changed = change.files(widened)
        self._alteration = Alteration(
            change.start,
            change.end,
            self._changed,
            Invocation(change.start, rule.declared_key, rule.command or "", rule.cwd, self._changed),
            rule.harness,
            self._own.files if "tests" in own["command"] else None,
        )

    def applied_to(self, verdict: KeyVerdict) -> KeyVerdict:
        """`verdict` is the pass of the change's own run."""
        if not self._alteration.is_judged:
            return verdict
        notes = notes_on(self._change.start, self._change.end, self._changed)
        verdict = verdict._replace(notes_on_change=tuple(notes))
        try:
            if self._is_on_authors_word:
                verdict = self._by_authors_record(verdict)
            else:
                verdict = self._by_results(verdict)
            if self._rule.must_fail_on_base and verdict.state in ("ok", "retired"):
                verdict = self._with_proof_of_new_tests(verdict)
        except NotRunYet as lack:
            reason = self._terms.refused.get(self._rule.key) or str(lack)
            verdict = verdict._replace(state="missing", reason=reason)
        return verdict._replace(due=tuple(self._trials.due))

    @property
    def _is_on_authors_word(self) -> bool:
        """With `rerun`, CI runs even what is the author's to run, and so can replay it too."""
        return self._rule.is_committed and not (self._terms.in_ci and self._terms.rerun)

    # The replay and the roll call.

    def _objections(self) -> Objections:
        """A file that may be the product or the tests' helper is held to both readings."""
        found = self._objections_to_alteration()
        with_helpers = self._alteration.with_possible_helpers if found.are_none else None
        if with_helpers is None:
            return found
        self._alteration = with_helpers
        return self._objections_to_alteration()

    def _objections_to_alteration(self) -> Objections:
        """The command must pass on the change's code with the base's harness, and run all of its tests."""
        alteration = self._alteration
        if not alteration.needs_replay:
            return self._roll_call(None)
        replay = self._replay()
        if replay.cannot_start and alteration.leaves_product_alone:
            note = f"the checks of {self._change.name} do not work here, but the product is unchanged"
            return Objections([], "", None, [], [note])
        found = self._roll_call(replay)
        if found.are_none:
            return found
        if self._may_need_new_scripts(found):
            with_own_scripts = self._trials.need("replay", alteration.with_base_harness(launchers=False))
            second = self._roll_call(with_own_scripts, whole_base=True)
            if second.are_none and _has_passes(second.on_base):
                return second
        if replay.cases and all(case.broken and case.file in alteration.support for case in replay.cases):
            # No test has run. To accept them all by name would also accept whatever is done to them later.
            failure = f"{replay.cases[0].file} of {self._change.name} does not load, so none of its tests ran"
            return found._replace(retired=[], failure=failure)
        return found

    def _may_need_new_scripts(self, found: Objections) -> bool:
        """New code may not even load under the base's scripts. Then its own must run all of the base's tests.

        That is no answer to a test that ran and failed, or to a step that a roll call cannot vouch for.
        """
        alteration = self._alteration
        if not alteration.launchers or not self._own.cases or not found.replay:
            return False
        if any(not case.broken for case in found.replay.failures):
            return False
        return not found.failure or not (alteration.linters or _has_passes(found.replay.cases or ()))

    def _replay(self) -> Trial:
        """Where only test files changed and the runner can select, only those run."""
        alteration = self._alteration
        mix = alteration.with_base_harness()
        if not alteration.reaches_all_tests and self._own.cases is not None:
            selected = self._trials.need("replay", mix, alteration.tests_to_replay)
            if self._answers_for_whole(selected):
                return selected
        return self._trials.need("replay", mix)

    def _answers_for_whole(self, selected: Trial) -> bool:
        """The selection itself may have gone wrong, or a test may need another file to run before it."""
        if selected.cases is None or not selected.is_partial:
            return selected.cases is not None
        if selected.failures:
            passing = {case.id for case in self._own.cases or () if case.outcome == "passed"}
            files = {case.file for case in selected.failures if case.id in passing}
            return not files or self._passes_in_scratch(files)
        wanted = [*self._alteration.tests, *self._alteration.inline_tests]
        return selected.files.issuperset(wanted) and not self._unexplained_failure(selected)

    def _roll_call(self, replay: Trial | None, whole_base: bool = False) -> Objections:
        observed = self._observed(replay)
        failures = replay.failures if replay else []
        base = self._base_run(observed, whole_base)
        on_base = base.cases or [] if base else []
        excused = self._excused(failures, base)
        excused_ids = {case.id for case in excused}
        retired = roll_call.as_single_tests(
            [case for case in failures if case.id not in excused_ids], on_base
        )
        failure = self._unexplained_failure(replay) if replay else ""
        if observed or not failure:
            listed = {case.id for case in retired}
            retired += [
                case
                for case in roll_call.absent(on_base, observed, self._alteration.code)
                if case.id not in listed
            ]
        failure = failure and f"with {self._restored} as on {self._change.name}, the command {failure}"
        failure = failure or self._unchecked_plugin(base)
        return Objections(retired, failure, replay, on_base, self._notes_on(replay, on_base, excused_ids))

    @property
    def _restored(self) -> str:
        inline = self._alteration.inline_tests
        return some(
            [f"the tests in {path}" if path in inline else path for path in self._alteration.files], 3
        )

    def _unchecked_plugin(self, base: Trial | None) -> str:
        """Once a plug-in of the change's is installed, the base may not start without it."""
        steering = self._alteration.steering_files
        has_old_tests = any(self._change.start.entry(file) for file in self._own.files if file)
        if not steering or not has_old_tests or not base or base.has_passed or _has_passes(base.cases or ()):
            return ""
        return (
            f"{some(steering, 3)} may leave tests out, and {self._change.name} cannot run here to show which"
        )

    def _observed(self, replay: Trial | None) -> list[Case]:
        """How each of the base's test files fared on the change's code."""
        if replay and not replay.is_partial:
            return replay.cases or []
        left_out = {*self._alteration.tests, *self._alteration.new_tests}
        replayed: list[Case] = []
        if replay:
            left_out |= replay.files
            replayed = replay.cases or []
        return [*replayed, *(case for case in self._own.cases or () if case.file not in left_out)]

    def _unexplained_failure(self, replay: Trial) -> str:
        """How the command failed, unless its failed tests say it all."""
        ran = replay.record["command"]
        if replay.has_passed:
            return ""
        is_whole = "tests" in ran and not (ran["tests"]["problem"] or ran["timed_out"] or "edited" in ran)
        if any(is_whole or case.broken for case in replay.failures):
            return ""
        if is_whole and _has_passes(replay.cases or ()) and self._only_dislikes_old_tests(replay):
            return ""
        return ending(ran)

    def _only_dislikes_old_tests(self, replay: Trial) -> bool:
        """Old tests need not cover new code, nor please a linter. The change's own run has met both bars."""
        alteration = self._alteration
        if self._unreported_files(self._observed(replay)):
            return False
        if roll_call.coverage_shortfalls(replay.record["command"]["output"]):
            return not alteration.changes_coverage_settings
        is_only_test_code = all(path in alteration.tests or "conftest" in path for path in alteration.files)
        return bool(alteration.linters) and is_only_test_code

    def _unreported_files(self, observed: list[Case]) -> set[str]:
        """The base's test files of which nothing is known, as when a failure ends an `&&` chain."""
        unreported = self._own.files.union(self._alteration.tests) - {case.file for case in observed}
        return {file for file in unreported if file and self._change.start.entry(file)}

    # The base's own run.

    def _base_run(self, observed: list[Case], is_needed: bool) -> Trial | None:
        """It is used where it is at hand, and made only where it could change the verdict."""
        start = self._change.start
        if not self._alteration.runs_tests:
            return None
        if self._alteration.may_skip_tests:
            doubtful = self._doubtful_files(observed)
        else:
            doubtful = set()
        known = self._trials.known(start)
        if not known or not known.has_passed:
            doubtful |= self._alteration.tests_that_may_vanish
        if is_needed or "" in doubtful or (known and doubtful) or self._may_lose_tests_unseen():
            return self._trials.need("base", start)
        return self._trials.need("base", start, doubtful) if doubtful else known

    def _doubtful_files(self, observed: list[Case]) -> set[str]:
        """Those with a test that did not pass here, and may on the base. An unknown file is ""."""
        start = self._change.start

        @cache
        def lines_of(file: str) -> list[str]:
            return text_in(start, file).split("\n") if file else []

        doubtful = {
            case.file
            for case in observed
            if case.outcome == "failed"
            or (case.outcome == "skipped" and not is_skipped_by_itself(case, lines_of(case.file)))
        }
        # A file that git does not have, such as a compiled one, cannot be selected.
        doubtful = {file if file and start.entry(file) else "" for file in doubtful}
        if observed:
            return doubtful | self._unreported_files(observed)
        return doubtful

    def _may_lose_tests_unseen(self) -> bool:
        """Through a file that is also code, so that no replay can put it back."""
        alteration = self._alteration
        if alteration.steering_files:
            return True
        if self._own.cases is None:
            return False
        if alteration.may_lose_inline_tests or alteration.unmakes_package:
            return True
        return bool(self._rule.report and alteration.changes_build_file)

    def _excused(self, failures: list[Case], base: Trial | None) -> list[Case]:
        """Only a trusted result of the base excuses a test that was failing before."""
        if base is None:
            return []
        failing = roll_call.failing_before(failures, base.cases or ())
        may_be_built = any(not path.endswith(_NEVER_BUILT) for path in self._alteration.code)
        if not failing or (base.record.get("borrowed_build") and may_be_built):
            return []  # the base may have run with what was built from the change
        if self._passes_in_scratch({case.file for case in failing}):
            return failing
        return []

    def _passes_in_scratch(self, files: set[str]) -> bool:
        """The base ran in a scratch checkout. If the change's own tests fail there, it is to blame."""
        chosen = sorted(files & self._own.files) or sorted(self._own.files)[:1]
        if not chosen:
            return False
        control = self._trials.need_exactly("replay", self._change.end, tuple(chosen))
        return _has_passes(control.cases or ()) and not control.failures

    def _notes_on(self, replay: Trial | None, on_base: Sequence[Case], excused: set[str]) -> list[str]:
        name = self._change.name
        notes = []
        if replay is None:
            return []
        if replay.cases is None and self._alteration.runs_tests:
            notes.append("there was no roll call, because the runner gave no per-test results")
        if excused:
            notes.append(f"these fail on {name} too, so they do not count: {some(sorted(excused), 3)}")
        failed_on_base = {case.id for case in on_base if case.outcome == "failed"} - excused
        unsure = [case.id for case in replay.failures if case.id in failed_on_base]
        if unsure:
            notes.append(
                f"these fail on {name} too, but perhaps only outside your checkout: {some(unsure, 3)}"
            )
        return notes

    # The verdict.

    def _by_results(self, verdict: KeyVerdict) -> KeyVerdict:
        found = self._objections()
        verdict = self._with_additions(_noting(verdict, *found.notes), found)
        if found.failure:
            verdict = self._with_failure(verdict, found)
        if found.retired:
            verdict = self._with_retired(verdict, found.retired)
        return verdict

    def _with_additions(self, verdict: KeyVerdict, found: Objections) -> KeyVerdict:
        if verdict.tests is None or self._own.cases is None:
            return verdict
        replayed = found.replay.cases or [] if found.replay else []
        altered = {*self._alteration.tests, *self._alteration.new_tests}
        added, notes = additions_and_removals(self._own.cases, replayed, found.on_base, altered)
        return _noting(verdict._replace(tests=verdict.tests._replace(added=added)), *notes)

    def _with_failure(self, verdict: KeyVerdict, found: Objections) -> KeyVerdict:
        """Nothing names what would be accepted, so acceptance holds for these files as they are now."""
        altered = [*self._alteration.files, *self._alteration.steering_files]
        content = [(path, self._change.end.entry(path)) for path in altered]
        question = self._question(f"the change to {some(altered, 3)}", content)
        verdict = _asking(verdict, "retired", found.failure, [question])
        if verdict.blocks and found.replay:
            return verdict._replace(record=found.replay.record)
        return verdict

    def _with_retired(self, verdict: KeyVerdict, retired: Sequence[Case]) -> KeyVerdict:
        explained = explain(retired, self._alteration, self._own.cases or ())
        verdict = verdict._replace(tests=(verdict.tests or TestReport())._replace(retired=tuple(explained)))
        holds = "holds" if len(retired) == 1 else "hold"
        reason = f"{counted(len(retired), 'test')} of {self._change.name} no longer {holds}"
        if verdict.blocks:
            reason += f", and {verdict.reason}"
        return _asking(verdict, "retired", reason, self._retiring([case.id for case in retired]))

    def _retiring(self, tests: list[str]) -> list[Question]:
        if len(tests) > _MAX_QUESTIONS:
            return [self._question(f"retiring {len(tests)} tests", sorted(tests))]
        return [self._question(f"retiring {test}", test) for test in tests]

    def _question(self, text: str, subject: object) -> Question:
        asked = question_id(self._rule.key, subject)
        return Question(asked, f"{self._rule.key}: {text}", self._change.accepted_by(asked))

    # `run_by: author`. CI cannot replay such a key, so the author's record says how that went.

    @property
    def _is_replayed(self) -> bool:
        return self._alteration.needs_replay or self._alteration.with_possible_helpers is not None

    def for_authors_record(self) -> Replayed | None:
        """What the record must say. None if it cannot yet, or need not."""
        if not self._is_replayed:
            return None
        try:
            found = self._objections()
        except NotRunYet:
            return None
        listed = [case.id for case in found.retired]
        if found.failure:
            listed.append(f"the base's {some(self._alteration.files, 3)}")
        return {"fingerprint": self._base_fingerprint(), "objections": listed}

    def _base_fingerprint(self) -> str:
        return fingerprint(self._rule, self._change.start).hex()

    def _by_authors_record(self, verdict: KeyVerdict) -> KeyVerdict:
        if not self._is_replayed:
            return verdict
        said = self._own.record.get("replay")
        if said and said["fingerprint"] == self._base_fingerprint():
            reason = f"by the author's run, these no longer hold: {some(said['objections'])}"
            return _asking(verdict, "retired", reason, self._retiring(said["objections"]))
        if not self._terms.in_ci:
            self._objections()  # makes their runs due
        raise NotRunYet(f"it passed, but its record does not say how the tests of {self._change.name} fared")

    # `new_tests: must-fail-on-base`

    def _with_proof_of_new_tests(self, verdict: KeyVerdict) -> KeyVerdict:
        is_out_of_reach = self._is_on_authors_word and self._terms.in_ci
        if is_out_of_reach or not self._alteration.changes_product:
            return verdict
        proofs, doubt = self._new_tests_on_base()
        if proofs:
            return _noting(verdict, f"without the change, these fail: {some(proofs, 3)}")
        question = self._question("no test that fails without the change", "new tests")
        if verdict.blocks:  # one acceptance must cover all that is listed
            return _noting(verdict._replace(questions=(*verdict.questions, question)), doubt)
        return _asking(verdict, "unproven", doubt, [question])

    def _new_tests_on_base(self) -> tuple[list[str], str]:
        """The new or changed tests that fail without the change; or none, and why."""
        alteration = self._alteration
        files = {path for path in (*alteration.tests, *alteration.new_tests) if alteration.change.entry(path)}
        if not files and not alteration.support:
            return [], "it needs a new or changed test that fails without the change, and there is none"
        selection = set() if alteration.support else files
        trial = self._trials.need("new tests", alteration.with_base_code(), selection)
        if trial.has_passed:
            return [], "its new and changed tests also pass without the change"
        passing = {case.id for case in self._own.cases or () if case.outcome == "passed"}
        proofs = [
            case
            for case in trial.failures
            if case.id in passing
            and (not selection or not case.file or case.file in selection)
            and roll_call.is_about_behaviour(case)
        ]
        if proofs and self._passes_in_scratch({case.file for case in proofs}):
            return [case.id for case in proofs], ""
        return [], "cannot tell whether a new test fails without the change, or only cannot run there"


def _with_its_tests(rule: Rule, change: Change, test_files: set[str]) -> Rule:
    """`paths` may leave out tests that the command runs. A change to those must be replayed all the same."""
    if not rule.paths or rule.package:
        return rule
    outside = [file for file in test_files if file and not in_scope(rule, change.end, file)]
    places = {folder_of_tests(file) or file for file in outside}
    patterns = tuple(literal_pattern(f"/{place}") for place in sorted(places))
    if not patterns or change.start.fingerprint(patterns) == change.end.fingerprint(patterns):
        return rule
    if all(pattern.startswith("!") for pattern in rule.paths):
        return rule._replace(paths=())
    return rule._replace(paths=(*rule.paths, *patterns))


def _has_passes(cases: Sequence[Case]) -> bool:
    return any(case.outcome == "passed" for case in cases)


def _noting(verdict: KeyVerdict, *notes: str) -> KeyVerdict:
    return verdict._replace(notes=(*verdict.notes, *notes))


def _asking(verdict: KeyVerdict, state: State, reason: str, questions: list[Question]) -> KeyVerdict:
    verdict = verdict._replace(questions=(*verdict.questions, *questions))
    if all(question.accepted_by for question in questions):
        return verdict
    return verdict._replace(state=state, reason=reason)
