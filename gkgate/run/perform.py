"""The dispatches that gk does itself: commands, hooks, and recording or looking at evidence."""

import io
import os
import re
from collections.abc import Callable
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import Rule, load_policy
from gkgate.evidence.recorder import Origin, attach
from gkgate.evidence.store import Store
from gkgate.git.snapshot import at_worktree
from gkgate.run.node_checks import RunShell, checked, criteria_fault
from gkgate.run.reply import read_output
from gkgate.run.run import evidence_stamp
from gkgate.run.schedule.outcome import Outcome, as_meant, failure, success
from gkgate.run.schedule.state import Dispatch

_ENOUGH = {"content": ("ok", "unsigned"), "presence": ("ok", "unsigned", "empty")}

IsNews = Callable[[str, str], bool]  # see Run.is_news


def perform(
    shell: RunShell, dispatch: Dispatch, is_news: IsNews, *, with_checks: bool = True, code: str | None = None
) -> Outcome:
    """Any dispatch but an agent's or an approval. Nothing is written in the ledger.

    `code` is the tree that a reply to record speaks of, if not the working tree.
    """
    try:
        if dispatch["kind"] == "evidence":
            return _look_at_evidence(shell.root, dispatch)
        if dispatch["kind"] == "record":
            return _record_reply(shell, dispatch, is_news, code)
        return _run_command(shell, dispatch, with_checks)
    except GkError as error:
        return failure(f"{error.message}; {error.hint}" if error.hint else error.message)


def _rules(root: Path, dispatch: Dispatch) -> list[Rule]:
    if not dispatch.get("keys"):
        return []
    policy = load_policy(Disk(root), dispatch["graph_file"])
    return [policy.rule(key) for key in dispatch["keys"]]


def _run_command(shell: RunShell, dispatch: Dispatch, with_checks: bool) -> Outcome:
    """It is the evidence for each of the node's keys, but for those that declare another command."""
    command = dispatch["command"].strip()
    rules = _rules(shell.root, dispatch)
    own = [rule for rule in rules if rule.command in (None, command)]
    ran = shell.run(dispatch, command, own)
    if not ran.passed:
        return failure(shell.fault(command, ran))
    outcome = as_meant(dispatch, read_output(dispatch, shell.output(ran)))
    if outcome["status"] == "fail":  # the first line, which the ledger keeps, must be gk's own
        return failure(f"`{command}` gave the result failed.\n\n{outcome['output']}")
    if with_checks:
        outcome = checked(shell, dispatch, outcome)
    if outcome["status"] == "fail":
        return outcome
    fault = criteria_fault(shell, dispatch, [rule for rule in rules if rule not in own])
    return failure(fault) if fault else outcome


def _record_reply(shell: RunShell, dispatch: Dispatch, is_news: IsNews, code: str | None) -> Outcome:
    """Attach the node's reply, unless it is blank or the key has been recorded meanwhile."""
    rules = _rules(shell.root, dispatch)
    has_words = bool(re.sub(r"^### .*", "", dispatch["prompt"], flags=re.MULTILINE).strip())
    run = dispatch.get("first_run", shell.run_id)
    origin = Origin(run, dispatch["node"], masker=shell.masker, agent=dispatch.get("maker"), code=code)
    for rule in rules:
        is_recorded = is_news(rule.key, evidence_stamp(shell.root, rule.folder, rule.key))
        if is_recorded and dispatch.get("reviews"):  # nobody else can review in its place
            is_recorded = _newest_is_by(shell.root, rule, dispatch["node"])
        if has_words and not rule.command and (dispatch["rejects"] or not is_recorded):
            reply = io.BytesIO(f"{dispatch['prompt']}\n".encode(errors="replace"))
            attach(shell.root, rule, reply, origin, passed=not dispatch["rejects"])
    if dispatch["rejects"]:
        return success("")
    fault = criteria_fault(shell, dispatch, rules)
    return failure(fault) if fault else success("")


def _newest_is_by(root: Path, rule: Rule, node: str) -> bool:
    store = Store(Disk(root), rule)
    record = store.read(store.names[-1]) if store.names else None
    return record is not None and record.get("node") == node and "agent" in record.get("by", {})


def _look_at_evidence(root: Path, dispatch: Dispatch) -> Outcome:
    """Whether each key has what is needed, and is other than `since`. The result is the next `since`."""
    snapshot = at_worktree(root)
    policy = load_policy(snapshot, dispatch["graph_file"]).only(dispatch["keys"])
    need = dispatch["need"]
    before = dict(enumerate(dispatch.get("since", "").split(",")))
    stamps = []
    faults = []
    for place, verdict in enumerate(judge(policy, snapshot).keys):
        stamp = evidence_stamp(root, policy.folder, verdict.key) or "none"
        if verdict.record and not verdict.rule.is_committed:
            stamp = verdict.record["id"]
        if "+" in stamp:  # a plain file that is written again with the same words is new too
            stamp += f"@{os.stat(root / verdict.rule.view).st_mtime_ns}"
        stamps.append(stamp)
        if need == "pass":
            is_enough = verdict.satisfied
        else:
            is_enough = verdict.state in _ENOUGH[need]
        if not is_enough:
            faults.append(f"{verdict.key}: {verdict.reason or verdict.state}")
            if verdict.record and "command" in verdict.record:
                faults += verdict.record["command"]["output"][-40:]
        elif stamp == before.get(place):
            faults.append(f"{verdict.key}: nothing was recorded in this round")
    return {"status": "fail" if faults else "ok", "output": "\n".join(faults), "result": ",".join(stamps)}
