"""What the results of a key's command say of it."""

import json
from functools import cached_property
from itertools import islice

from gkgate.base.errors import counted, some
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record, ending, sha256
from gkgate.evidence.results import Results, Slot
from gkgate.evidence.scopes import fingerprint, why_package_changed
from gkgate.evidence.store import changed_since
from gkgate.evidence.terms import Terms
from gkgate.evidence.verdict import KeyVerdict, Proof, Trust
from gkgate.git.snapshot import Snapshot, Worktree
from gkgate.harness.outcomes import TestReport

_MAX_FAILURES_SHOWN = 50


class ByResults:
    """Commands run on the merge result, so that is the code that results are looked up for."""

    def __init__(self, rule: Rule, snapshot: Snapshot | None, terms: Terms) -> None:
        self.rule = rule
        self.terms = terms
        self.change = terms.change
        self._code = terms.change.end if terms.change else snapshot
        self._decides = not rule.is_committed and snapshot is not None  # outside git, every run is a record

    @cached_property
    def _slot(self) -> Slot | None:
        code = self._code
        if code and self.rule.command:
            return Slot(self.rule, fingerprint(self.rule, code).hex())
        return None

    @cached_property
    def result(self) -> Record | None:
        return self.terms.result(self._slot) if self._slot else None

    def for_this_code(self) -> KeyVerdict | None:
        """Where evidence is committed, a run made just now can still block, or stand in for the author's."""
        result = self.result
        if result is None:
            return None
        if not self._decides:
            can_pass = self.terms.in_ci and not self.rule.is_review
            if result["id"] not in self.terms.ran or (result["outcome"] == "pass" and not can_pass):
                return None
        verdict = self._of_result(result)._replace(freshness="fresh")
        if verdict.state == "ok" and result["earlier"]["failures"]:
            return verdict._replace(notes=(passed_after(result["earlier"]["failures"]),))
        return verdict

    def earlier(self) -> KeyVerdict | None:
        """It can only be stale, but it says what has changed since."""
        code = self._code
        results = self.terms.results
        if not self._decides or code is None or results is None:
            return None
        rule = self.rule
        refusal = self.terms.refused.get(rule.key)
        if refusal or self.terms.rerun or self.terms.in_ci:
            return KeyVerdict(rule, "missing", refusal or self._why_package_is_due())
        branch = code.status.branch if isinstance(code, Worktree) else ""
        on_base = self.change and results.find(Slot(rule, fingerprint(rule, self.change.start).hex()))
        candidates = (branch and results.last_pass(rule, branch), on_base, results.last_pass(rule, ""))
        earlier = next((each for each in candidates if each and each["outcome"] == "pass"), None)
        if earlier is None:
            return KeyVerdict(rule, "missing", self._why_package_is_due())
        changed = tuple(changed_since(rule, code, earlier))
        reason = self._why_package_is_due() or f"changed since: {some(changed) or 'files above the project'}"
        stale = self._of_result(earlier)._replace(freshness="stale", tests=None)
        return stale._replace(reason=reason, changed=changed, strict=rule.freshness != "report")

    def _why_package_is_due(self) -> str:
        if not self.rule.package or not self.change:
            return ""
        return why_package_changed(self.rule, self.change.start, self.change.end)

    def _of_result(self, result: Record) -> KeyVerdict:
        is_new = result["id"] in self.terms.ran
        trust: Trust = "rerun" if is_new else "recorded"
        maker = "run here"
        if self.terms.in_ci:
            trust = "rerun" if is_new else "reused"
            if is_new:
                maker = "run by CI"
            else:
                maker = f"reused from CI run {result.get('ci_run', '')}".strip()
        stored = json.dumps(result).encode()
        proof = Proof(f"(result {result['id']})", sha256(stored), len(stored))
        verdict = KeyVerdict(self.rule, "ok", trust=trust, maker=maker, proof=proof)
        return of_run(verdict, result, self.terms.results)


def of_run(verdict: KeyVerdict, record: Record, results: Results | None) -> KeyVerdict:
    """`verdict`, with what that run of a command says."""
    ran = record["command"]
    verdict = verdict._replace(record=record)
    if "tests" in ran:
        counts = ran["tests"]
        report = TestReport(counts["passed"], counts["skipped"], counts["failed"])
        if counts["failed"] and results:
            slot = Slot(verdict.rule, record["fingerprint"] or "")
            cases = results.cases(results.name_of(slot)) or ()
            failures = (case for case in cases if case.outcome == "failed")
            report = report._replace(failures=tuple(islice(failures, _MAX_FAILURES_SHOWN)))
        verdict = verdict._replace(tests=report)
    if record["outcome"] == "fail":
        return verdict._replace(state="failed", reason=f"`{ran['text']}` {ending(ran)}")
    return verdict


def passed_after(failures: int) -> str:
    return f"passed after {counted(failures, 'failure')} on the same code"
