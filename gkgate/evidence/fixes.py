"""What to do about a key that blocks. Agents read this, so it never says how to accept or approve."""

import shlex

from gkgate.evidence.change import Change
from gkgate.evidence.policy import Policy
from gkgate.evidence.record import is_rejection, lacks_a_program
from gkgate.evidence.verdict import KeyVerdict
from gkgate.git.project import GRAPH_FILE

_TELL_THE_USER = "if that is meant, tell the user: a person must accept it"


def fix_for(verdict: KeyVerdict, policy: Policy | None, change: Change | None, is_behind: bool) -> str:
    """`is_behind`: the base has changed this key's rule since the branch began, and the branch has not."""
    if verdict.record and is_rejection(verdict.record):
        return "mend what the rejection names, and ask whoever made it to review again"
    if verdict.state == "retired":
        return f"restore the behaviour that the base checks; {_TELL_THE_USER}"
    if verdict.state == "unproven":
        return "add a test that fails without this change; if there can be none, tell the user"
    if change and is_behind:
        return f"merge or rebase onto {change.name}, which has changed the rule for this key"
    if verdict.of_base and not (verdict.due and verdict.state != "failed"):
        return (
            "meet the base's rule for this key, or restore it; if the change of rules is meant, tell the user"
        )
    return _own_fix(verdict, policy, change)


def _own_fix(verdict: KeyVerdict, policy: Policy | None, change: Change | None) -> str:
    rule = verdict.rule
    graph = ""
    if policy and policy.file != GRAPH_FILE:
        graph = shlex.quote(policy.file)
    if verdict.state == "no-match":
        criterion = policy.loaded.criteria.get(rule.key) if policy else None
        if criterion:
            return f"correct its criterion in {criterion.file}"
        return "commit the project's files"
    if rule.is_review:
        who = " or ".join(rule.signers) or "somebody who did not write the change"
        return f"ask {who} to review it"
    if rule.command and (change or not rule.is_committed):
        return _run_the_gate(verdict, graph, change)
    options = f"--key {shlex.quote(rule.key)}" + (f" --graph {graph}" if graph else "")
    if rule.command:
        return f"gk evidence run {options}"
    if verdict.record and "command" in verdict.record:
        text = verdict.record["command"]["text"]
        return f"gk evidence run {options} -- {'COMMAND' if '***' in text else shlex.quote(text)}"
    return f"gk evidence add FILE {options}"


def _run_the_gate(verdict: KeyVerdict, graph: str, change: Change | None) -> str:
    base = ""
    if change and change.is_named:
        base = f"--base {shlex.quote(change.name)}"
    run = " ".join(filter(None, ("gk gate", graph, "--run", base)))
    if verdict.state == "failed" and verdict.record and lacks_a_program(verdict.record):
        return f"install what the command needs, then {run}"
    if verdict.state == "failed":
        return f"mend the failure, then {run}"
    return run
