"""A run that an agent or a person drives from the command line: `gk run next` and `gk run node`."""

import os
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.errors import GkError
from gkgate.files import MIB, Disk, locked
from gkgate.graph.plan import APPROVAL, PlanNode
from gkgate.run import ledger
from gkgate.run.ledger import Line
from gkgate.run.reply import read_items
from gkgate.run.run import Run
from gkgate.run.schedule.outcome import Item, Outcome, complaint
from gkgate.run.schedule.scheduler import Scheduler, Steps
from gkgate.run.schedule.state import Dispatch

OnOutput = Callable[[bytes], object]
_BRIEFS = "briefs.json"


class Reported(NamedTuple):
    line: Line
    warnings: list[str]


def advance(
    run: Run, on_output: OnOutput, kinds: Collection[str] = ("command", "hook", "evidence", "record")
) -> Steps:
    """Do gk's own steps until only agents and people can move the run on."""
    steps = run.steps()
    # A command of this run that calls gk must not wait for itself.
    if os.environ.get("GK_RUN") == run.id or not any(each["kind"] in kinds for each in steps.ready):
        return steps
    from gkgate.run.perform import Performer

    with locked(run.folder / ledger.META):  # so that two callers do not both run a command
        while dispatch := next((each for each in run.steps().ready if each["kind"] in kinds), None):
            began = time.monotonic()
            outcome = Performer(run, on_output=on_output).perform(dispatch)
            run.finish(dispatch, outcome, duration_ms=round((time.monotonic() - began) * 1000))
            if dispatch["kind"] == "hook" and outcome["status"] == "fail":
                on_output(f"warning: the hook `{dispatch['command']}` failed\n".encode(errors="replace"))
    return run.steps()


def mark_started(run: Run, name: str, dispatch_id: str | None) -> Dispatch:
    run.node(name)
    with run.held() as scheduler:
        dispatch = _open_dispatch(scheduler, name, dispatch_id, without=scheduler.started)
        if not dispatch:
            raise GkError("DISPATCH_NOT_READY", f"'{name}' has no such dispatch ready", "see `gk run next`")
        run.start(dispatch)
    return dispatch


def report(
    run: Run, name: str, dispatch_id: str | None, outcome: Outcome, facts: dict[str, Any], on_output: OnOutput
) -> Reported:
    """Record an outcome for a dispatch, or else for the node's oldest, and run the node's checks.

    Every report becomes a line, also one that comes too early or too late to change the run.
    """
    node = run.node(name)
    if not outcome["output"] and facts.get("notes"):
        is_evidence = (
            node and "record" in node and outcome["status"] == "ok" and outcome.get("result") != APPROVAL
        )
        outcome = outcome if is_evidence else {**outcome, "output": facts["notes"]}
    with run.held() as scheduler:
        is_behind = not dispatch_id and not _open_dispatch(scheduler, name, None)
    if is_behind:  # whoever keeps the ledger by hand never calls `next`
        advance(run, on_output, ("hook", "evidence", "record"))
    with run.held() as scheduler:
        dispatch = _open_dispatch(scheduler, name, dispatch_id)
        if not dispatch:
            return _out_of_turn(run, scheduler, name, dispatch_id, outcome, facts)
        if (
            node
            and "items" in dispatch
            and "items" not in outcome
            and (briefs := find_briefs(run, run.root, node)) is not None
        ):
            outcome = {**outcome, "items": briefs}
        fault = complaint(dispatch, outcome)
        if fault and dispatch_id:
            raise GkError(
                "BAD_RESULT", f"nothing was recorded for {dispatch_id}. {fault}", "give --result or --items"
            )
        if not dispatch.get("check") and not dispatch.get("proofs"):
            return _in_turn(run, dispatch, outcome, facts, fault)
    from gkgate.run.perform import Performer

    return _in_turn(
        run, dispatch, Performer(run, on_output=on_output).checked(dispatch, outcome), facts, fault
    )


def _open_dispatch(
    scheduler: Scheduler, name: str, wanted: str | None, without: Collection[str] = ()
) -> Dispatch | None:
    number = (wanted or "").removeprefix(f"{name}#")
    if wanted and not (
        number != wanted and number.isdecimal() and 0 < int(number[:9]) <= scheduler.issued[name]
    ):
        raise GkError("UNKNOWN_DISPATCH", f"'{name}' has no dispatch '{wanted[:100]}'", "see `gk run next`")
    asked = (each.dispatch for each in scheduler.open.values() if each.dispatch["id"] not in without)
    return next(
        (
            each
            for each in asked
            if each["kind"] == "agent" and each["node"] == name and wanted in (None, each["id"])
        ),
        None,
    )


def _in_turn(run: Run, dispatch: Dispatch, outcome: Outcome, facts: dict[str, Any], fault: str) -> Reported:
    line = run.finish(dispatch, outcome, **facts)
    absent = [key for key, stamp in line.get("stamps", {}).items() if not stamp and line["status"] == "ok"]
    warnings = [f"there is no evidence for '{key}' yet" for key in absent]
    return Reported(line, [*warnings, *([f"{fault} This counts as a failed attempt."] if fault else [])])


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
    line = {"node": name} | run.outcome_fields(name, outcome, node["evidence"] if node else ()) | facts
    if node and state and not dispatch_id and {state.status, outcome["status"]} == {"ok", "fail"}:
        task = node.get("task")
        is_plain = task and task["kind"] == "agent" and not task.get("check") and not complaint(task, outcome)
        is_plain = is_plain and node["rounds"] == 1 and not state.outcome.get("final") and "gate" not in node
        if outcome["status"] == "fail" or is_plain:
            return Reported(run.write(line), [])
    warning = f"{dispatch_id or name} is not waiting for a report, so this line does not change the run"
    return Reported(run.write(line | {"dispatch": ""}), [warning])


def find_briefs(run: Run, root: Path, node: PlanNode) -> list[Item] | None:
    """The briefs.json that the node has put into its evidence during this run, as GraphKit has it."""
    from datetime import datetime

    disk, folder = Disk(root), node["evidence_dir"]
    paths = [
        f"{folder}/{_BRIEFS}",
        *(f"{folder}/{name}/{_BRIEFS}" for name in (node["id"], *node["evidence"])),
    ]
    began = datetime.fromisoformat(run.meta["started_at"]).timestamp() - 0.02  # file times lag the clock
    for path in paths:
        with suppress(OSError):
            if (root / path).stat().st_mtime >= began:
                return read_items(disk.read(path, 16 * MIB) or b"", path)
    if node["evidence"]:
        from gkgate.evidence.record import MAX_RECORD_BYTES, Unreadable, names_among, parse

        for key in node["evidence"]:
            for name in names_among(disk.names(f"{folder}/{key}"))[-1:]:
                with suppress(GkError, Unreadable):
                    record = parse(
                        disk.read(f"{folder}/{key}/{name.file}", MAX_RECORD_BYTES) or b"", key, name
                    )
                    if "artifact" in record and not run.meta.get("stamps", {}).get(key, "").startswith(
                        name.id
                    ):
                        return read_items(
                            disk.read(f"{folder}/{key}/{record['artifact']['file']}", 16 * MIB) or b"", key
                        )
    return None
