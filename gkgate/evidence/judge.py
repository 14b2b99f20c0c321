"""The one function that decides a verdict. It reads a snapshot and changes nothing."""

from collections.abc import Iterator

from gkgate.base.errors import some
from gkgate.base.files import Files
from gkgate.evidence.change import Change
from gkgate.evidence.key_judge import KeyJudge, Terms
from gkgate.evidence.policy import Policy, Rule
from gkgate.evidence.signing import ALLOWED_SIGNERS, Keyring
from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.git.project import STATE_DIR
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot

_ALONE = Terms()


def judge(
    policy: Policy | None, snapshot: Files, terms: Terms = _ALONE, base: Policy | None = None
) -> Verdict:
    """Judge `snapshot` under its own policy and, separately, under the policy of its `base`."""
    change = terms.change
    own, theirs = _required(policy), _required(base)
    own_keyring = Keyring(snapshot)
    base_keyring = Keyring(change.base) if change else own_keyring
    enforced = change is not None and not change.allow_policy_change
    keyring = base_keyring if enforced and base_keyring.text else own_keyring
    amended = change.amended_keys(base.file) if change and base else set()
    rekeyed = change is not None and Keyring(change.start).text != Keyring(change.end).text

    def judged(rule: Rule, keyring: Keyring) -> KeyVerdict:
        consent = None
        # No scope holds the keyring, and few hold the rule: its signers must approve a change to either.
        if enforced and rule.signers and rule in theirs and (rekeyed or rule.key in amended):
            consent = (
                own_keyring.with_rule(policy.rules[rule.key]) if policy and rule.key in policy.rules else ""
            )
        return KeyJudge(rule, snapshot, keyring, terms, consent).verdict()

    keys = [judged(rule, keyring) for rule in own]
    for rule in theirs:
        if rule not in own or (rule.signers and keyring.text != base_keyring.text):
            verdict = judged(rule, base_keyring)
            keys.append(verdict._replace(of_base=True, waived=not enforced and not verdict.satisfied))

    for index, each in enumerate(keys):
        if each.blocks:
            from gkgate.evidence.fixes import fix_for

            is_behind = (
                base is not None and (each.rule in own) != (each.rule in theirs) and each.key not in amended
            )
            keys[index] = each._replace(fix=fix_for(each, policy, change, is_behind))
    uncovered = _uncovered(change, [each.rule for each in keys]) if change and keys else ()
    notes = tuple(_notes(keys, policy, snapshot, amended, rekeyed))
    return Verdict(keys, policy, _subject(snapshot), change and change.name, uncovered, notes)


def _required(policy: Policy | None) -> list[Rule]:
    return [policy.rules[key] for key in policy.required] if policy else []


def _subject(snapshot: Files) -> str:
    if not isinstance(snapshot, Snapshot):
        return "a folder outside git"
    if snapshot.kind == "commit":
        return f"commit {snapshot.head:.10}"
    return "the index" if snapshot.kind == "index" else "the working tree"


def _uncovered(change: Change, rules: list[Rule]) -> tuple[str, ...]:
    if any(not rule.paths for rule in rules):
        return ()
    scopes = [Scope(paths) for paths in {rule.paths for rule in rules}]
    changed = change.end.changed_from(change.start, tuple({rule.folder for rule in rules}))
    return tuple(path for path in changed if not any(change.end.in_scope(scope, path) for scope in scopes))


def _notes(
    keys: list[KeyVerdict], policy: Policy | None, snapshot: Files, amended: set[str], rekeyed: bool
) -> Iterator[str]:
    if not keys:
        yield "no evidence is required"
    if amended:
        yield f"this change alters the gate: it adds, drops or edits the rule for {some(sorted(amended))}"
    if rekeyed:
        yield f"this change alters who may sign, in {ALLOWED_SIGNERS}"
    if any(f"/{STATE_DIR}/" in path for each in keys for path in each.changed):
        yield f'another project\'s records count as code here: add "!{STATE_DIR}/" to `paths`'
    if policy and not policy.folder.startswith(f"{STATE_DIR}/"):
        names = (name for name in snapshot.names(policy.folder) if not name.startswith("."))
        if strays := sorted(name for name in names if not name.endswith(".md") and name not in policy.rules):
            yield f"no key covers the evidence folder {policy.folder}, which also holds {some(strays)}"
