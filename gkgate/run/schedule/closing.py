"""Nodes that close a loop group or another graph."""

from gkgate.run.schedule.asking import Job, dispatch_of
from gkgate.run.schedule.outcome import (
    Outcome,
    Section,
    described,
    digest,
    failure,
    item_list,
)
from gkgate.run.schedule.state import Program

AGAIN = "again"  # the result of a loop node that wants another round


def _failed_members(job: Job) -> list[Section]:
    members = ((name, job.run.of[name]) for name in job.node["depend_on"])
    return [
        described(name, state.outcome)
        for name, state in members
        if state.status == "fail"
        and not state.routed_to
        and job.run.nodes[name].get("within") == job.node["id"]
    ]


def end_graph(job: Job) -> Program:
    """The outcome of the last of its nodes to finish."""
    yield []
    if failed := _failed_members(job):
        return failure(digest(failed))
    states = job.run.of
    ran = [name for name in job.node["depend_on"] if states[name].status == "ok"]
    real = [name for name in ran if job.run.nodes[name]["kind"] != "start"]
    return states[max(real or ran, key=lambda name: states[name].finished)].outcome


def end_round(job: Job) -> Program:
    """The stop ladder: evidence, then the judge, then the cap."""
    node, state, states = job.node, job.state, job.run.of
    failed = _failed_members(job)
    if (
        any(states[name].status == "fail" and states[name].outcome.get("final") for name in node["depend_on"])
        and failed
    ):
        return failure(digest(failed), final=True)
    if "threshold" in node:
        return failure(digest(failed)) if failed else _until_dry(job)
    number, reasons = state.round + 1, [*failed]
    if "gate" in node:
        before = states[node["sources"][0]].outcome
        seen: Outcome = yield dispatch_of(node["gate"], since=before.get("result", ""), round=number)
        before["result"] = seen.get("result", "")
        if seen["status"] == "ok" and not failed:
            return _stopped(job, "gate")
        reasons += [("The evidence", seen["output"])] if seen["status"] == "fail" else []
    if "task" in node and not failed:
        verdict = yield from job.ask(node["task"], job.context(), round=number)
        if verdict["status"] == "ok" and verdict["result"] == "met":
            return _stopped(job, "judged")
        reasons.append(("The judge", verdict["output"]))
    state.round = number
    if number >= node["rounds"]:
        return failure(f"The loop is exhausted after {number} rounds.\n\n{digest(reasons)}")
    last = [each for each in job.handed_over() if each not in reasons]
    return {
        "status": "ok",
        "result": AGAIN,
        "output": f"Round {number} did not end the loop.\n\n{digest([*reasons, *last])}",
    }


def _stopped(job: Job, reason: str) -> Outcome:
    job.state.round += 1
    ran = [name for name in job.node["depend_on"] if job.run.of[name].status == "ok"]
    last = job.run.of[max(ran, key=lambda name: job.run.of[name].finished)].outcome["output"] if ran else ""
    return {
        "status": "ok",
        "result": reason,
        "output": f"The loop ended in round {job.state.round}.\n\n{last}",
    }


def _until_dry(job: Job) -> Outcome:
    node, state = job.node, job.state
    state.dry_rounds = 0 if job.run.of[node["sources"][0]].items else state.dry_rounds + 1
    if state.dry_rounds >= node["threshold"]:
        return _stopped(job, "dry")
    if state.round + 1 >= node["rounds"]:
        return _stopped(job, "max_iterations")
    state.round += 1
    done = item_list([{"body": text} for text in state.seen])
    return {"status": "ok", "result": AGAIN, "output": f"Find only what is new. Done so far:\n\n{done}"}
