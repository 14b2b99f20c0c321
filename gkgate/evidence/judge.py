"""The one function that decides a verdict. It reads a snapshot and changes nothing."""

import shlex
from collections.abc import Collection

from gkgate.errors import GkError
from gkgate.evidence.change import Change
from gkgate.evidence.key_judge import KeyJudge, Terms
from gkgate.evidence.policy import Policy, Rule
from gkgate.evidence.signing import Keyring
from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.files import Files
from gkgate.git.project import GRAPH_FILE
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot
from gkgate.graph.checks.evidence import CRITERIA_DIR

_ALONE = Terms()


def judge(
    policy: Policy | None, snapshot: Files, terms: Terms = _ALONE, base: Policy | None = None
) -> Verdict:
    """Judge `snapshot` under its own policy and, separately, under the policy of its `base`."""
    change = terms.change
    keyring = Keyring(snapshot)
    base_keyring = Keyring(change.base) if change else keyring
    if change and not change.allow_policy_change and base_keyring.text:
        keyring = base_keyring

    keys = []
    own = _required(policy)
    for rule in own:
        verdict = KeyJudge(rule, snapshot, keyring, terms).verdict()
        keys.append(verdict._replace(fix=_fix(verdict, policy)))
    for rule in _required(base):
        if change and (rule not in own or (rule.signers and keyring.text != base_keyring.text)):
            verdict = KeyJudge(rule, snapshot, base_keyring, terms).verdict()._replace(of_base=True)
            waived = change.allow_policy_change and not verdict.satisfied
            keys.append(verdict._replace(waived=waived, fix=_base_fix(verdict, policy, change)))

    notes = () if keys else ("no evidence is required",)
    uncovered = _uncovered(change, [each.rule for each in keys]) if change and keys else ()
    return Verdict(keys, policy, _subject(snapshot), change and change.name, uncovered, notes)


def base_policy(change: Change, graph_file: str, keys: Collection[str] = ()) -> Policy | None:
    """The base's policy, cut down to `keys` if there are any."""
    try:
        policy = change.base_policy(graph_file)
    except GkError:
        if not change.allow_policy_change:
            raise
        return None
    return policy.only(key for key in policy.required if key in keys) if policy and keys else policy


def _required(policy: Policy | None) -> list[Rule]:
    return [policy.rules[key] for key in policy.required] if policy else []


def _subject(snapshot: Files) -> str:
    if not isinstance(snapshot, Snapshot):
        return "a folder outside git"
    return {"worktree": "the working tree", "index": "the index"}.get(
        snapshot.kind
    ) or f"commit {snapshot.head:.10}"


def _uncovered(change: Change, rules: list[Rule]) -> tuple[str, ...]:
    if any(not rule.paths for rule in rules):
        return ()
    scopes = [Scope(paths) for paths in {rule.paths for rule in rules}]
    changed = change.end.changed_from(change.start, tuple({rule.folder for rule in rules}))
    return tuple(path for path in changed if not any(change.end.in_scope(scope, path) for scope in scopes))


def _fix(verdict: KeyVerdict, policy: Policy | None) -> str:
    rule = verdict.rule
    if verdict.satisfied:
        return ""
    if verdict.state == "no-match":
        return f"correct `paths` in {CRITERIA_DIR}/{rule.key}.md"
    options = f"--key {shlex.quote(rule.key)}" + (" --sign" if rule.signers else "")
    if policy and policy.file != GRAPH_FILE:
        options += f" --graph {shlex.quote(policy.file)}"
    if rule.command:
        return f"gk evidence run {options}"
    if verdict.record and "command" in verdict.record:
        return f"gk evidence run {options} -- {shlex.quote(verdict.record['command']['text'])}"
    return f"gk evidence add FILE {options}"


def _base_fix(verdict: KeyVerdict, policy: Policy | None, change: Change) -> str:
    rule = verdict.rule
    if verdict.satisfied or change.allow_policy_change:
        return ""
    own = policy.rules.get(rule.key) if policy else None
    otherwise = "have a maintainer accept the new rules (--allow-policy-change)"
    if verdict.state == "no-match":
        return otherwise
    if rule.command and not rule.signers:
        file = f" {shlex.quote(policy.file)}" if policy and policy.file != GRAPH_FILE else ""
        return f"gk gate{file} --run --base {shlex.quote(change.name)}, or {otherwise}"
    if own and (own.folder, own.paths, own.command) == (rule.folder, rule.paths, rule.command):
        return f"{_fix(verdict, policy)}, or {otherwise}"
    return f"restore the base's rule for this key, or {otherwise}"
