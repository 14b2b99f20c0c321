"""The verdict on one key. Read `KeyJudge.verdict` as the specification."""

from functools import cached_property

from gkgate.base.files import Files
from gkgate.evidence.by_records import ByRecords, Consent
from gkgate.evidence.by_results import ByResults
from gkgate.evidence.policy import Rule
from gkgate.evidence.scopes import as_meant, not_code
from gkgate.evidence.signing import Keyring
from gkgate.evidence.terms import Terms
from gkgate.evidence.verdict import DueCommand, KeyVerdict
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import EMPTY_TREE


class KeyJudge:
    def __init__(
        self, rule: Rule, files: Files, keyring: Keyring, terms: Terms, consent: Consent | None = None
    ) -> None:
        self.rule = rule
        self.terms = terms
        self.consent = consent
        self._records = ByRecords(rule, files, keyring, terms, consent)
        self._results = ByResults(rule, self._records.snapshot, terms)
        self.change = self._records.change if rule.is_committed else terms.change

    def verdict(self) -> KeyVerdict:
        """The first step that has an answer gives it. The last three can only add to what blocks."""
        verdict = (
            self._not_required()
            or self._scope_fault(self.change.end if self.change else self._records.snapshot)
            or self._results.for_this_code()
            or self._results.earlier()
            or self._records.matching()
            or self._records.newest()
            or self._records.plain_file()
            or self._records.nothing_counts()
        )
        verdict = self._with_due_command(verdict)
        verdict = self._held_to_base_harness(verdict)
        return self._records.with_rejections(verdict)

    @cached_property
    def _is_touched(self) -> bool:
        return self.change is not None and self.change.touches(self.rule)

    def _not_required(self) -> KeyVerdict | None:
        """A pattern with a typo is never touched, so it must not pass for untouched."""
        change = self.change
        if self.rule.when != "changed" or not change or self.consent or self._is_touched:
            return None
        if self._scope_fault(change.end) and self._scope_fault(change.base):
            return None
        return KeyVerdict(self.rule, "skipped", "the change leaves its paths alone")

    def _scope_fault(self, snapshot: Snapshot | None) -> KeyVerdict | None:
        rule = self.rule
        if snapshot is None or rule.package:
            return None
        if rule.each_package:
            return KeyVerdict(rule, "no-match", "it has `each: package`, but the project has no workspace")
        project = snapshot.fingerprint((), not_code(rule.folder, snapshot))
        if project == EMPTY_TREE:
            return KeyVerdict(rule, "no-match", "git sees no file in the project")
        patterns = tuple(as_meant(pattern, snapshot) for pattern in rule.paths)
        for written, pattern in zip(rule.paths, patterns, strict=True):
            if pattern[0] != "!" and not Scope([pattern]).matches_any(snapshot.repository.trees, project):
                return KeyVerdict(rule, "no-match", f"the pattern '{written}' matches no file")
        if patterns and not Scope(patterns).matches_any(snapshot.repository.trees, project):
            return KeyVerdict(rule, "no-match", "its paths exclude every file")
        return None

    def _with_due_command(self, verdict: KeyVerdict) -> KeyVerdict:
        rule, terms = self.rule, self.terms
        if not rule.command or verdict.state in ("skipped", "no-match"):
            return verdict
        has_just_run = verdict.trust == "rerun" and verdict.freshness != "stale"
        if terms.rerun or (terms.in_ci and rule.is_run_by_ci):
            is_due = terms.is_due(self._results.result) and not has_just_run
        else:  # a reviewer's run must be their own, and CI cannot run what is the author's to run
            is_due = not verdict.satisfied and not has_just_run and not rule.is_review and not terms.in_ci
        if is_due and terms.in_ci and rule.is_run_by_ci and verdict.satisfied:  # a signature is no run by CI
            verdict = KeyVerdict(rule, "missing", terms.refused.get(rule.key, "CI has not run its command"))
        return verdict._replace(due=(DueCommand(rule),)) if is_due else verdict

    def _held_to_base_harness(self, verdict: KeyVerdict) -> KeyVerdict:
        """A merged commit has answered for its tests already, and so has a reviewer who ran them."""
        has_passed = verdict.state == "ok" and verdict.freshness == "fresh"
        if not has_passed or not self.rule.command or self.rule.is_review or self.rule.harness == ():
            return verdict
        if not self.change or not verdict.record or self.terms.merged or not self._is_touched:
            return verdict
        from gkgate.evidence.replay import Replay  # a change that leaves the scope alone never loads it

        return Replay(self.rule, self.change, self.terms, verdict.record).applied_to(verdict)
