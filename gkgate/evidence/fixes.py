"""What to do about a key that blocks."""

import shlex

from gkgate.evidence.change import Change
from gkgate.evidence.policy import Policy
from gkgate.evidence.verdict import KeyVerdict
from gkgate.git.project import GRAPH_FILE
from gkgate.graph.checks import CRITERIA_DIR
from gkgate.masking import MASK

_ACCEPT = "have a maintainer accept the new rules (--allow-policy-change)"


def own_fix(verdict: KeyVerdict, policy: Policy | None) -> str:
    rule = verdict.rule
    if verdict.state == "no-match":
        return f"correct `paths` in {CRITERIA_DIR}/{rule.key}.md"
    options = f"--key {shlex.quote(rule.key)}" + (" --sign" if rule.signers else "")
    if policy and policy.file != GRAPH_FILE:
        options += f" --graph {shlex.quote(policy.file)}"
    if rule.command:
        return f"gk evidence run {options}"
    if verdict.record and "command" in verdict.record:
        text = verdict.record["command"]["text"]
        return f"gk evidence run {options} -- {'COMMAND' if MASK in text else shlex.quote(text)}"
    return f"gk evidence add FILE {options}"


def fix_for(verdict: KeyVerdict, policy: Policy | None, change: Change | None, is_behind: bool) -> str:
    """`is_behind`: the base has changed this key's rule since the branch began, and the branch has not."""
    rule = verdict.rule
    if change and is_behind:
        return f"merge or rebase onto {change.name}, which has changed the rule for this key"
    if not change or not verdict.of_base:
        return own_fix(verdict, policy)
    own = policy.rules.get(rule.key) if policy else None
    if verdict.state == "no-match":
        return _ACCEPT
    if rule.command and not rule.signers:
        file = f" {shlex.quote(policy.file)}" if policy and policy.file != GRAPH_FILE else ""
        return f"gk gate{file} --run --base {shlex.quote(change.name)}, or {_ACCEPT}"
    if own and (own.folder, own.paths, own.command) == (rule.folder, rule.paths, rule.command):
        return f"{own_fix(verdict, policy)}, or {_ACCEPT}"
    return f"restore the base's rule for this key, or {_ACCEPT}"
