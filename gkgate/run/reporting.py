"""A run that an agent or a person drives from the command line: `gk run next` and `gk run node`."""

import os
import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.base.files import locked
from gkgate.graph.plan import APPROVAL, waits_for
from gkgate.run import ledger
from gkgate.run.briefs import with_briefs
from gkgate.run.ledger import Line
from gkgate.run.run import Run
from gkgate.run.schedule.outcome import Outcome, as_meant, complaint
from gkgate.run.schedule.scheduler import Scheduler, Steps
from gkgate.run.schedule.state import Dispatch
from gkgate.run.stamps import stamp

if TYPE_CHECKING:
    from gkgate.run.perform import Performer

NewPerformer = Callable[[Run], "Performer"]  # made only when needed, since its imports are slow


class Reported(NamedTuple):
    line: Line
    warnings: list[str]


def _is_own(dispatch: Dispatch) -> bool:
    return dispatch["kind"] != "agent"


def _is_bookkeeping(dispatch: Dispatch) -> bool:
    return dispatch["kind"] in ("hook", "record", "evidence")


def is_urgent(dispatch: Dispatch) -> bool:
    """What cannot wait for `next`: the gate needs a node's record, and a loop what was there before it."""
    opens_loop = dispatch["kind"] == "evidence" and dispatch["node"].endswith(":start")
    return opens_loop or dispatch["kind"] in ("hook", "record")


def advance(run: Run, performer: NewPerformer, wanted: Callable[[Dispatch], bool] = _is_own) -> Steps:
    """Do gk's own steps until only agents and people can move the run on."""
    steps = run.steps()

    def first_of(ready: list[Dispatch]) -> Dispatch | None:
        return next((each for each in ready if _is_own(each) and wanted(each)), None)

    # A command of this run that calls gk must not wait for itself.
    if os.environ.get("GK_RUN") == run.id or not first_of(steps.ready):
        return steps
    doer = performer(run)
    with locked(run.folder / ledger.META):  # so that two callers do not both run a command
        while dispatch := first_of(run.steps().ready):
            began = time.monotonic()
            outcome = with_briefs(run, dispatch, doer.perform(dispatch))
            run.finish(dispatch, outcome, duration_ms=round((time.monotonic() - began) * 1000))
            if dispatch["kind"] == "hook" and outcome["status"] == "fail":
                doer.on_output(f"warning: the hook `{dispatch['command']}` failed\n".encode(errors="replace"))
    return run.steps()


def mark_started(run: Run, name: str, dispatch_id: str | None) -> Dispatch:
    run.node(name)
    with run.held() as scheduler:
        dispatch = _open_dispatch(scheduler, name, dispatch_id, without=scheduler.started)
        if not dispatch:
            raise GkError("DISPATCH_NOT_READY", f"'{name}' has no such dispatch ready", "see `gk run next`")
        run.start(dispatch)
    return dispatch


def report_advisor(run: Run, name: str, number: int, streak: int | None, guidance: str) -> Line:
    """GraphKit's way to say that the advisor was asked. It answers the advisor's dispatch, if one is open."""
    node = run.node(name)
    if not node or "advisor" not in node:
        raise GkError("BAD_ADVISOR", f"'{name}' has no advisor")
    if min(number, 1 if streak is None else streak) < 1:
        raise GkError("BAD_ADVISOR", "rounds and streaks count from 1")
    with run.held() as scheduler:
        if (dispatch := _open_dispatch(scheduler, name, None)) and dispatch["purpose"] == "advisor":
            run.finish(dispatch, {"status": "ok", "output": guidance}, streak=streak)
        return run.note_advisor(name, number, node["advisor"]["task"]["model"], streak)


def report(
    run: Run,
    name: str,
    dispatch_id: str | None,
    outcome: Outcome,
    facts: dict[str, Any],
    performer: NewPerformer,
) -> Reported:
    """Record an outcome for a dispatch, or else for the node's oldest, and run the node's checks.

    Every report becomes a line, also one that comes too early or too late to change the run.
    """
    node = run.node(name)
    is_evidence = (
        node and "record" in node and outcome["status"] == "ok" and outcome.get("result") != APPROVAL
    )
    if not outcome["output"] and facts.get("notes") and not is_evidence:
        outcome = {**outcome, "output": facts["notes"]}
    with run.held() as scheduler:
        is_behind = not dispatch_id and not _open_dispatch(scheduler, name, None)
    if is_behind:  # whoever keeps the ledger by hand never calls `next`
        advance(run, performer, _is_bookkeeping)
    reported = _record(run, name, dispatch_id, outcome, facts, performer)
    advance(run, performer, is_urgent)
    if node and is_evidence and not outcome["output"] and run.node_states()[name] == "ok":
        reported.warnings.extend(
            f"there is no evidence for '{key}': the reply, which gk records for this node, was blank"
            for key in node["evidence"]
            if not stamp(run.root, node["evidence_dir"], key)
        )
    return reported


def _record(
    run: Run,
    name: str,
    dispatch_id: str | None,
    outcome: Outcome,
    facts: dict[str, Any],
    performer: NewPerformer,
) -> Reported:
    with run.held() as scheduler:
        dispatch = _open_dispatch(scheduler, name, dispatch_id)
        if not dispatch:
            return _out_of_turn(run, scheduler, name, dispatch_id, outcome, facts)
        outcome = with_briefs(run, dispatch, outcome)
        fault = complaint(dispatch, outcome)
        if fault and dispatch_id:
            message = f"nothing was recorded for {dispatch_id}. {fault}"
            raise GkError("BAD_RESULT", message, "give --result or --items, or else --status fail")
        if fault or not any(dispatch.get(field) for field in ("check", "smoke", "proofs")):
            return _in_turn(run, dispatch, outcome, facts, fault)
    return _in_turn(run, dispatch, performer(run).checked(dispatch, outcome), facts, fault)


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


def _in_turn(run: Run, dispatch: Dispatch, outcome: Outcome, facts: dict[str, Any], fault: str) -> Reported:
    line = run.finish(dispatch, outcome, **facts)
    absent = [key for key, found in line.get("stamps", {}).items() if not found and line["status"] == "ok"]
    warnings = [f"there is no evidence for '{key}' yet" for key in absent]
    return Reported(line, [*warnings, *([f"{fault} This counts as a failed attempt."] if fault else [])])


def is_correctable(scheduler: Scheduler, name: str) -> bool:
    """Whether the node's failure is only somebody's word: no check, cap, refuter or rejection decided it."""
    node = scheduler.nodes[name]
    task = node.get("task")
    if not task or task["kind"] != "agent" or task.get("check") or "smoke" in task:
        return False
    is_judged = node["kind"] == "loop" or "gate" in node or "refuters" in node
    return node["rounds"] == 1 and not is_judged and not scheduler.of[name].outcome.get("final")


def _out_of_turn(
    run: Run,
    scheduler: Scheduler,
    name: str,
    dispatch_id: str | None,
    outcome: Outcome,
    facts: dict[str, Any],
) -> Reported:
    """A person may correct the outcome of a node that has ended, unless gk checks or caps that node."""
    node, state = scheduler.nodes.get(name), scheduler.of.get(name)
    outcome = as_meant(node["task"], outcome) if node and "task" in node else outcome
    line = {"node": name} | run.outcome_fields(name, outcome, node["evidence"] if node else ()) | facts
    if node and state and not dispatch_id and {state.status, outcome["status"]} == {"ok", "fail"}:
        may_pass = is_correctable(scheduler, name) and not complaint(node["task"], outcome)
        if outcome["status"] == "fail" or may_pass:
            return Reported(run.write(line), [])
    why = f"{dispatch_id} is no longer open" if dispatch_id else _why_not_open(scheduler, name)
    return Reported(run.write(line | {"dispatch": ""}), [f"{why}, so this line does not change the run"])


def _why_not_open(scheduler: Scheduler, name: str) -> str:
    node, state = scheduler.nodes.get(name), scheduler.of.get(name)
    if node and state and state.status == "pending":
        awaited = [each for each in waits_for(node) if scheduler.of[each].status in ("pending", "running")]
        return f"{name} still waits for {some(awaited) or 'a route to end'}"
    if state and state.status != "running":
        return f"{name} has ended as {state.status}"
    return f"{name} has no dispatch for an agent (see `gk run next`)"
