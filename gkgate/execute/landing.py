"""Seeing a dispatch through: its work goes to a branch, and its outcome to the ledger."""

import time
from typing import Any

from gkgate.base.errors import GkError, some
from gkgate.execute.attempts import OUTPUT
from gkgate.execute.progress import tell_end
from gkgate.execute.site import Site
from gkgate.execute.work import Worker
from gkgate.execute.workspace import Work, Workspace
from gkgate.graph.plan import APPROVAL, Route
from gkgate.run.perform import Performer
from gkgate.run.schedule.asking import route_for
from gkgate.run.schedule.outcome import Outcome, complaint, failure
from gkgate.run.schedule.state import Dispatch

_LEDGER_FILES = 200


def job_of(dispatch: Dispatch) -> str:
    """The name under which its unmerged work is kept. A hook must not take up its node's."""
    return dispatch["job"] + (":hook" if dispatch["kind"] == "hook" else "")


def see_through(worker: Worker) -> None:
    site, dispatch, began = worker.site, worker.dispatch, time.monotonic()
    if dispatch["kind"] == "evidence":
        with site.turn:
            return _land(worker, Performer(site.run).perform(dispatch), None, began)
    workspace = site.take(job_of(dispatch))
    try:
        base = _code_seen(site, dispatch["node"]) if dispatch["kind"] == "record" else site.branch.tip
        outcome = worker.perform(workspace, base)
    except (GkError, OSError) as error:
        outcome, worker.is_sound = failure(str(error)), False
    with site.turn:
        is_stopped = worker.stop.is_set()
        if is_stopped or not worker.work:
            site.save_work(workspace)
        if is_stopped:
            worker.attempt.note(status="stopped", duration_ms=_since(began), **worker.spent)
            site.progress("stopped", dispatch["job"], "")
        else:
            _land(worker, outcome, workspace, began)
    return site.give_back(workspace)


def _code_seen(site: Site, node: str) -> str:
    """The commit that a node's reply speaks of: the branch may have moved on while it worked.

    Where the parts of a fan-out saw different code, the oldest, so that the evidence is stale.
    """
    latest: dict[str, str] = {}
    for event in site.history:
        if event.get("node") == node and event.get("kind") == "record" and event["status"] != "started":
            latest.clear()
        elif event.get("node") == node and event.get("purpose") == "work" and event.get("saw"):
            latest.pop(event["job"], None)
            latest[event["job"]] = event["saw"]
    return next(iter(latest.values()), site.branch.tip)


def _route(site: Site, dispatch: Dispatch, outcome: Outcome) -> Route | None:
    """The route that this outcome will take, if it ends its node."""
    node = site.run.node(dispatch["node"])
    if not node or dispatch["purpose"] != "work" or outcome.get("result") == APPROVAL:
        return None
    if outcome.get("retry") or complaint(dispatch, outcome):
        return route_for(node, failure("")) if dispatch["attempt"] > node["retries"] else None
    return route_for(node, outcome)


def _land(worker: Worker, outcome: Outcome, workspace: Workspace | None, began: float) -> None:
    site, dispatch, work = worker.site, worker.dispatch, worker.work
    facts: dict[str, Any] = {**worker.spent}
    local: dict[str, Any] = {}
    if work and workspace:
        is_done = outcome["status"] == "ok" and outcome.get("result") != APPROVAL
        is_done = is_done and not complaint(dispatch, outcome)
        # A node that a failure is routed to is there to look at the failed work.
        is_wanted = (is_done or bool(_route(site, dispatch, outcome))) and worker.is_sound
        with site.run.held() as scheduler:
            is_wanted = is_wanted and dispatch["id"] in scheduler.open  # a route may have withdrawn it
        conflicts = site.branch.merge(work.commit, dispatch["job"]) if work.changes and is_wanted else []
        facts |= {"commit": work.commit, "saw": worker.saw}
        if work.changes:
            facts["merged"] = is_wanted and not conflicts
            local["files"] = [{"path": path, "change": change} for path, change, _ in work.changes]
            facts["files"] = site.run.masked([each.path for each in work.changes[:_LEDGER_FILES]])
        if work.changes and not facts["merged"]:
            local["kept_on"] = site.branch.keep(workspace.job, work.commit)
        elif worker.may_write:
            site.branch.drop(workspace.job)
        if conflicts:
            outcome = failure(_conflict(site, dispatch, work, conflicts, local["kept_on"]))
    facts["duration_ms"] = _since(began)
    root = workspace.root if workspace else site.run.root
    site.history.append(site.run.finish(dispatch, site.masked(outcome, root), **facts))

    route = _route(site, dispatch, outcome)
    (worker.attempt.folder / OUTPUT).write_bytes(outcome["output"].encode(errors="replace"))
    ending = {
        "status": outcome["status"],
        "result": outcome.get("result"),
        "routed_to": route and route["to"],
    }
    worker.attempt.note(**facts | local | ending)
    tell_end(site.progress, dispatch, outcome, worker.attempt.facts)


def _conflict(site: Site, dispatch: Dispatch, work: Work, files: list[str], kept_on: str) -> str:
    others = dict.fromkeys(
        event["job"]
        for event in site.history
        if event.get("merged") and site.branch.changed_since(work.base, event["commit"], files)
    )
    return (
        f"The work of {dispatch['job']} conflicts with that of {some(others) or 'another step'} in "
        f"{some(files, 20)}. It is kept on the branch {kept_on}. Resuming the run has {dispatch['node']} "
        "resolve the conflict; or first merge that branch yourself in the run's worktree."
    )


def _since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)
