"""The one function that decides a verdict. It reads a snapshot and stored results, and runs nothing."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from gkgate.base.errors import GkError, did_you_mean, some
from gkgate.base.files import Files
from gkgate.evidence.by_records import ByRecords, Consent, rejection_id
from gkgate.evidence.carried_runs import carried_runs, failed_run
from gkgate.evidence.change import UNREADABLE_BASE, Change, question_id
from gkgate.evidence.fixes import fix_for
from gkgate.evidence.key_judge import KeyJudge
from gkgate.evidence.policy import Policy, Rule, undeclared_rule
from gkgate.evidence.results import Results
from gkgate.evidence.scopes import listed_evidence_folders, not_code, package_rules, scope_of
from gkgate.evidence.signing import ALLOWED_SIGNERS, Keyring
from gkgate.evidence.terms import Terms
from gkgate.evidence.verdict import KeyVerdict, Question, Verdict
from gkgate.git.project import EVIDENCE_DIR, STATE_DIR
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot

_ALONE = Terms()


def judge(
    policy: Policy | None,
    snapshot: Files,
    terms: Terms = _ALONE,
    base: Policy | None = None,
    keys: Sequence[str] = (),
) -> Verdict:
    """Judge `snapshot` under its own policy and, separately, under the policy of its `base`.

    With `keys`, only those. A key with `each: package` stands for all of its packages.
    """
    if terms.results is None and isinstance(snapshot, Snapshot):
        terms = terms._replace(results=Results.of(snapshot.repository))
    change = terms.change
    bench = _Bench(policy, base, snapshot, terms, keys)
    verdicts = [*bench.under_own_rules(), *bench.under_base_rules()]
    if bench.is_whole:
        verdicts += bench.other_rejections()
    verdicts = [bench.with_fix(each) for each in verdicts]
    verdict = Verdict(verdicts, policy, _subject(snapshot), notes=tuple(bench.notes(verdicts)))
    if change is None:
        return verdict

    runs = [] if terms.is_for_run else carried_runs(snapshot, change)
    uncovered = _uncovered(change, [each.rule for each in verdicts])
    if bench.is_whole:
        verdicts += failed_run(runs, change)
    return verdict._replace(
        keys=verdicts, base=change.name, uncovered=uncovered, runs=tuple((run.id, run.status) for run in runs)
    )


class _Bench:
    """The two sets of rules that one snapshot is held to."""

    def __init__(
        self, policy: Policy | None, base: Policy | None, snapshot: Files, terms: Terms, keys: Sequence[str]
    ) -> None:
        self._policy = policy
        self._snapshot = snapshot
        self._terms = terms
        self._change = change = terms.change
        self._code = change.end if change else snapshot
        self._amended: set[str] = set()  # keys whose rule the change adds, drops or edits
        self._outdated: set[str] = set()  # keys whose rule only the base has altered since the branch began
        if change and base:
            self._amended = change.amended_keys(base.file)
            if not terms.merged:
                self._outdated = change.keys_amended_by_base(base.file) - self._amended

        self._own = self._rules(policy, keys, None)
        self.is_whole = not keys and not (policy and policy.is_narrowed)  # no key is left out on request
        if self.is_whole and not terms.is_for_run:  # a merge will bring the base's form of these
            self._own = [rule for rule in self._own if rule.declared_key not in self._outdated]
        self._theirs = self._rules(base, keys, change and change.start)
        self._own_set = set(self._own)
        self._their_set = set(self._theirs)
        self._refuse_unknown(keys)

        self._own_keyring = self._base_keyring = Keyring(self._code)
        self._is_rekeyed = False
        if change:
            self._base_keyring = Keyring(change.base)
            self._is_rekeyed = Keyring(change.start).text != self._own_keyring.text

    def _rules(self, policy: Policy | None, keys: Sequence[str], base: Snapshot | None) -> list[Rule]:
        if policy is None:
            return []
        rules = []
        for key in policy.required:
            rule = policy.rules[key]
            if rule.each_package and isinstance(self._code, Snapshot):
                rules += package_rules(rule, self._code, base) or [rule]
            else:
                rules.append(rule)
        return [rule for rule in rules if not keys or rule.key in keys or rule.declared_key in keys]

    def _own_form(self, key: str) -> Rule | None:
        """The key's rule as the change has it, required or not."""
        return self._policy and self._policy.rules.get(key)

    def _refuse_unknown(self, keys: Sequence[str]) -> None:
        known = {name for rule in (*self._own, *self._theirs) for name in (rule.key, rule.declared_key)}
        for key in keys:
            if key not in known and self._policy and key not in self._policy.rules:
                raise GkError("UNKNOWN_PACKAGE", f"no package has the key '{key}'", did_you_mean(key, known))

    def under_own_rules(self) -> Iterator[KeyVerdict]:
        for rule in self._own:
            brings_first_signers = not self._base_keyring.text and rule not in self._their_set
            if self._change is None or not rule.signers or self._is_accepted(rule) or brings_first_signers:
                yield KeyJudge(rule, self._snapshot, self._own_keyring, self._terms).verdict()
                continue
            consent = self._consent(rule) if rule in self._their_set else None
            if consent:
                yield self._asking(self._with_base_signers(rule, consent))
            else:
                yield self._with_base_signers(rule, None)

    def _with_base_signers(self, rule: Rule, consent: Consent | None) -> KeyVerdict:
        return KeyJudge(rule, self._snapshot, self._base_keyring, self._terms, consent).verdict()

    def under_base_rules(self) -> Iterator[KeyVerdict]:
        """Those that the change has no equal of. Acceptance waives them."""
        for rule in self._theirs:
            has_other_signers = rule.signers and self._is_rekeyed and self._is_accepted(rule)
            if rule in self._own_set and not has_other_signers:
                continue
            if rule.declared_key in self._outdated and not rule.is_committed and self._test_merge:
                yield self._on_merge_result(rule, self._test_merge)
            else:
                yield self._asking(self._with_base_signers(rule, self._consent(rule))._replace(of_base=True))

    @cached_property
    def _test_merge(self) -> Change | None:
        """The change as the action will see it; None if it conflicts with the base."""
        change = self._change
        assert change
        tree = change.end.repository.merge_trees(change.start.tree, change.base.tree, change.end.tree)
        if tree is None:
            return None
        return change._replace(start=change.base, end=change.end.with_tree(tree))

    def _on_merge_result(self, rule: Rule, merge: Change) -> KeyVerdict:
        """A command that the base has since added or changed may need the base's new files."""
        terms = self._terms._replace(change=merge)
        verdict = KeyJudge(rule, merge.end, self._base_keyring, terms).verdict()
        due = tuple(each._replace(snapshot=each.snapshot or merge.end) for each in verdict.due)
        return verdict._replace(due=due, of_base=True)

    def _consent(self, rule: Rule) -> Consent | None:
        """No scope holds the list of signers, so they must approve a change to it, or to their rule."""
        if not rule.signers or not (self._is_rekeyed or rule.key in self._amended):
            return None
        own = self._own_form(rule.key)
        return Consent(self._own_keyring.with_rule(own) if own else None)

    def _question_id(self, rule: Rule) -> str:
        """It covers one new form of the rule, and no later one."""
        signers = self._own_keyring.text if rule.signers else b""
        return question_id("rule", rule.declared_key, self._own_form(rule.declared_key), signers)

    def _is_accepted(self, rule: Rule) -> bool:
        return self._change is not None and bool(self._change.accepted_by(self._question_id(rule)))

    def _asking(self, verdict: KeyVerdict) -> KeyVerdict:
        """A rule of the base that is not met is a change of rules, which a person may accept."""
        if verdict.satisfied or self._change is None:
            return verdict
        rule = verdict.rule
        asked = self._question_id(rule)
        if self._policy and rule.declared_key in self._policy.required:
            text = f"{rule.declared_key}: the change to its rule"
        else:
            text = f"{rule.declared_key}: dropping the key"
        question = Question(asked, text, self._change.accepted_by(asked))
        # To accept a rule's change settles all that was asked under it, but overrules no rejection.
        standing = {rejection_id(each) for each in verdict.rejections}
        questions = (question, *(each for each in verdict.questions if each.id in standing))
        is_accepted = all(each.accepted_by for each in questions)
        return verdict._replace(questions=questions, waived=verdict.of_base and is_accepted)

    def other_rejections(self) -> Iterator[KeyVerdict]:
        """A rejection that the change carries blocks, whichever graph declared its key."""
        if self._change is None:
            return
        snapshot = self._snapshot
        judged = {rule.records for rule in (*self._own, *self._theirs) if not rule.package}
        folders = {EVIDENCE_DIR, *listed_evidence_folders(snapshot)}
        if self._policy:
            folders.add(self._policy.folder)
        for folder in sorted(folders):
            for key in sorted(snapshot.names(folder)):
                if f"{folder}/{key}" in judged or key.startswith("."):
                    continue
                rule = self._own_form(key)
                if rule is None or rule.folder != folder:
                    rule = undeclared_rule(key, folder)
                unjudged = KeyVerdict(rule, "skipped", "no rule requires it")
                verdict = ByRecords(rule, snapshot, self._base_keyring, self._terms).with_rejections(unjudged)
                if verdict.questions:
                    yield verdict

    def with_fix(self, verdict: KeyVerdict) -> KeyVerdict:
        if not verdict.blocks:
            return verdict
        rule = verdict.rule
        needs_only_a_run = verdict.waits_for == "a run"
        is_behind = rule.declared_key in self._outdated and not needs_only_a_run
        return verdict._replace(fix=fix_for(verdict, self._policy, self._change, is_behind))

    def notes(self, verdicts: list[KeyVerdict]) -> Iterator[str]:
        policy = self._policy
        if not verdicts:
            yield "no evidence is required"
        yield from dict.fromkeys(note for each in verdicts for note in each.notes_on_change)
        yield from self._notes_on_rules()
        if any(f"/{STATE_DIR}/" in path for each in verdicts for path in each.changed):
            yield f'another project\'s records count as code here: add "!{STATE_DIR}/" to `paths`'
        if policy and not policy.folder.startswith(f"{STATE_DIR}/"):
            names = (name for name in self._snapshot.names(policy.folder) if not name.startswith("."))
            strays = sorted(name for name in names if not name.endswith(".md") and name not in policy.rules)
            if strays:
                yield f"no key covers the evidence folder {policy.folder}, which also holds {some(strays)}"

    def _notes_on_rules(self) -> Iterator[str]:
        policy, change = self._policy, self._change
        if self._amended:
            amended = some(sorted(self._amended))
            yield f"this change alters the gate: it adds, drops or edits the rule for {amended}"
        if self._is_rekeyed:
            yield f"this change alters who may sign, in {ALLOWED_SIGNERS}"
        if change and policy:
            who = change.accepted_by(UNREADABLE_BASE)
            if who and change.has_unreadable_rules(policy.file):
                yield f"{who} accepted that the rules of {change.name} cannot be read"


def _subject(snapshot: Files) -> str:
    if not isinstance(snapshot, Snapshot):
        return "a folder outside git"
    if snapshot.kind == "commit":
        return f"commit {snapshot.head:.10}"
    return "the index" if snapshot.kind == "index" else "the working tree"


def _uncovered(change: Change, rules: list[Rule]) -> tuple[str, ...]:
    if not rules or any(not rule.paths or rule.each_package for rule in rules):
        return ()
    end = change.end
    scopes = [Scope(paths) for paths in {scope_of(rule, end) for rule in rules}]
    changed = end.changed_from(
        change.start, tuple({path for rule in rules for path in not_code(rule.folder, end)})
    )
    return tuple(path for path in changed if not any(end.in_scope(scope, path) for scope in scopes))
