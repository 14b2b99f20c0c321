"""A run that an agent or a person drives from the command line: `gk run next` and `gk run node`."""

import os
import time
from collections.abc import Callable, Collection
from contextlib import nullcontext
from typing import NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.base.files import locked
from gkgate.graph.plan import APPROVAL, waits_for
from gkgate.run import ledger
from gkgate.run.handouts import code_given, hand_out
from gkgate.run.inputs import secrets_in
from gkgate.run.ledger import AdvisorCall, EventDetails, OutcomeEvent
from gkgate.run.reply import verdict_fault, with_briefs
from gkgate.run.run import Run, evidence_stamp
from gkgate.run.schedule.outcome import Outcome, as_meant, complaint, whole_reply
from gkgate.run.schedule.scheduler import Scheduler, Steps
from gkgate.run.schedule.state import Dispatch

OnOutput = Callable[[bytes], object]  # is given what the run's commands print


class Reported(NamedTuple):
    event: OutcomeEvent
    warnings: list[str]


def _needs_no_agent(dispatch: Dispatch) -> bool:
    return dispatch["kind"] != "agent"


def _is_bookkeeping(dispatch: Dispatch) -> bool:
    return dispatch["kind"] in ("hook", "record", "evidence")


def is_urgent(dispatch: Dispatch) -> bool:
    """What cannot wait for `next`: the gate needs a node's record, and a loop what was there before it."""
    opens_loop = dispatch["kind"] == "evidence" and dispatch["node"].endswith(":start")
    return opens_loop or dispatch["kind"] in ("hook", "record")


def advance(run: Run, on_output: OnOutput, wanted: Callable[[Dispatch], bool] = _needs_no_agent) -> Steps:
    """Do gk's own steps until only agents and people can move the run on."""
    steps = run.steps()
    # A command of this run that calls gk must not wait for itself.
    if os.environ.get("GK_RUN") == run.id or not any(map(wanted, steps.ready)):
        return steps
    from gkgate.git.process import reading_worktree  # most calls of `gk run next` start no program

    with locked(run.folder / ledger.META):  # so that two callers do not both run a command
        while dispatch := next(filter(wanted, run.steps().ready), None):
            with reading_worktree(run.root) if dispatch["kind"] == "record" else nullcontext():
                _do(run, dispatch, on_output)
    return run.steps()


def _do(run: Run, dispatch: Dispatch, on_output: OnOutput) -> None:
    # These take longer to import than all the rest of `gk run next`.
    from gkgate.run.node_checks import RunShell
    from gkgate.run.perform import perform

    shell = RunShell(run.root, run.id, run.inputs, run.timeout, on_output, runs_masker=run.masker)
    began = time.monotonic()
    code = None
    if dispatch["kind"] == "record":
        code = ledger.code_seen(run.all_events(), dispatch["node"], "code")
    outcome = with_briefs(run, dispatch, perform(shell, dispatch, run.is_news, code=code))
    run.finish(dispatch, outcome, {"duration_ms": round((time.monotonic() - began) * 1000)})
    if dispatch["kind"] == "hook" and outcome["status"] == "fail":
        shell.warn(f"the hook `{dispatch['command']}` failed")


def mark_started(run: Run, name: str, dispatch_id: str | None) -> Dispatch:
    run.node(name)
    with run.held() as scheduler:
        dispatch = _open_dispatch(scheduler, name, dispatch_id, without=scheduler.started)
        if not dispatch:
            raise GkError("DISPATCH_NOT_READY", f"'{name}' has no such dispatch ready", "see `gk run next`")
        run.start(dispatch)
    hand_out(run, dispatch)
    return dispatch


def report_advisor(run: Run, name: str, number: int, streak: int | None, guidance: str) -> AdvisorCall:
    """GraphKit's way to say that the advisor was asked. It answers the advisor's dispatch, if one is open."""
    node = run.node(name)
    if not node or "advisor" not in node:
        raise GkError("BAD_ADVISOR", f"'{name}' has no advisor")
    if number < 1 or (streak is not None and streak < 1):
        raise GkError("BAD_ADVISOR", "rounds and streaks count from 1")
    with run.held() as scheduler:
        dispatch = _open_dispatch(scheduler, name, None)
        if dispatch and dispatch["purpose"] == "advisor":
            run.finish(dispatch, {"status": "ok", "output": guidance}, {"streak": streak})
        return run.note_advisor(name, number, node["advisor"]["task"]["model"], streak)


def report(
    run: Run,
    name: str,
    dispatch_id: str | None,
    outcome: Outcome,
    details: EventDetails,
    on_output: OnOutput,
    must_say: bool = False,
) -> Reported:
    """Record an outcome for a dispatch, or else for the node's oldest, and run the node's checks.

    Every report becomes a line, also one that comes too early or too late to change the run.
    With `must_say`, a reviewer's success needs a result.
    """
    node = run.node(name)
    is_evidence = (
        node and "record" in node and outcome["status"] == "ok" and outcome.get("result") != APPROVAL
    )
    if not outcome["output"] and not is_evidence:
        outcome = {**outcome, "output": details.get("notes") or ""}
    with run.held() as scheduler:
        asked = _open_dispatch(scheduler, name, dispatch_id)
    fault = ""
    if not asked or asked["purpose"] == "work":
        fault = verdict_fault(node, outcome, must_say=must_say)
    if fault:
        hint = "ask the reviewer for it, or else give --status fail"
        raise GkError("BAD_RESULT", f"nothing was recorded for '{name}'. {fault}", hint)
    if not asked and not dispatch_id:  # whoever keeps the ledger by hand never calls `next`
        advance(run, on_output, _is_bookkeeping)
    reported = _record(run, name, dispatch_id, outcome, details, on_output)
    if "***" in str(reported.event):  # searching twice would slow every report down
        found = secrets_in(run.masker, [outcome, details.get("notes")])
        if found:
            reported.warnings.append(f"masked in the reply: {some(found)}")
    advance(run, on_output, is_urgent)
    if node and is_evidence and not whole_reply(outcome) and run.node_states()[name] == "ok":
        reported.warnings.extend(
            f"there is no evidence for '{key}': the reply, which gk records for this node, was blank"
            for key in node["evidence"]
            if not evidence_stamp(run.root, node["evidence_dir"], key)
        )
    return reported


def _record(
    run: Run,
    name: str,
    dispatch_id: str | None,
    outcome: Outcome,
    details: EventDetails,
    on_output: OnOutput,
) -> Reported:
    with run.held() as scheduler:
        dispatch = _open_dispatch(scheduler, name, dispatch_id)
        if not dispatch:
            return _record_unasked(run, scheduler, name, dispatch_id, outcome, details)
        outcome = with_briefs(run, dispatch, outcome)
        fault = complaint(dispatch, outcome)
        if fault and dispatch_id:
            message = f"nothing was recorded for {dispatch_id}. {fault}"
            raise GkError("BAD_RESULT", message, "give --result or --items, or else --status fail")
        if fault or not any(dispatch.get(field) for field in ("check", "smoke", "proofs")):
            return _finish(run, dispatch, outcome, details, fault)
    from gkgate.run.node_checks import RunShell, checked  # slow to import, and most nodes have no checks

    shell = RunShell(run.root, run.id, run.inputs, run.timeout, on_output, runs_masker=run.masker)
    return _finish(run, dispatch, checked(shell, dispatch, outcome), details, fault)


def _open_dispatch(
    scheduler: Scheduler, name: str, wanted: str | None, without: Collection[str] = ()
) -> Dispatch | None:
    """The agent's dispatch with the id `wanted`, else the node's oldest."""
    if wanted:
        node, _, number = wanted.rpartition("#")
        if node != name or not number.isdecimal() or not 0 < int(number[:9]) <= scheduler.issued[name]:
            message = f"'{name}' has no dispatch '{wanted[:100]}'"
            raise GkError("UNKNOWN_DISPATCH", message, "see `gk run next`")
    asked = (each.dispatch for each in scheduler.open.values() if each.dispatch["node"] == name)
    agents = (each for each in asked if each["kind"] == "agent" and each["id"] not in without)
    return next((each for each in agents if wanted in (None, each["id"])), None)


def _finish(run: Run, dispatch: Dispatch, outcome: Outcome, details: EventDetails, fault: str) -> Reported:
    code = code_given(run, dispatch)
    event = run.finish(dispatch, outcome, {**details, "code": code} if code else details)
    warnings = []
    if event["status"] == "ok":
        absent = [key for key, stamp in event.get("stamps", {}).items() if not stamp]
        warnings = [f"there is no evidence for '{key}' yet" for key in absent]
    if fault:
        warnings.append(f"{fault} This counts as a failed attempt.")
    return Reported(event, warnings)


def _record_unasked(
    run: Run,
    scheduler: Scheduler,
    name: str,
    dispatch_id: str | None,
    outcome: Outcome,
    details: EventDetails,
) -> Reported:
    """A person may correct the outcome of a node that has ended, unless gk checks or caps that node."""
    node, state = scheduler.nodes.get(name), scheduler.of.get(name)
    if node and "task" in node:
        outcome = as_meant(node["task"], outcome)
    event = run.outcome_event(name, outcome, node["evidence"] if node else (), details)
    if node and state and not dispatch_id and {state.status, outcome["status"]} == {"ok", "fail"}:
        may_pass = scheduler.is_correctable(name) and not complaint(node["task"], outcome)
        if outcome["status"] == "fail" or may_pass:
            return Reported(run.write(event), [])
    if dispatch_id:
        why = f"{dispatch_id} is no longer open"
    else:
        why = _why_not_open(scheduler, name)
    event["dispatch"] = ""
    return Reported(run.write(event), [f"{why}, so this line does not change the run"])


def _why_not_open(scheduler: Scheduler, name: str) -> str:
    node, state = scheduler.nodes.get(name), scheduler.of.get(name)
    if node and state and state.status == "pending":
        awaited = [each for each in waits_for(node) if scheduler.of[each].status in ("pending", "running")]
        return f"{name} still waits for {some(awaited) or 'a route to end'}"
    if state and state.status != "running":
        return f"{name} has ended as {state.status}"
    return f"{name} has no dispatch for an agent (see `gk run next`)"
