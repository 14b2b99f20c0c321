"""Nodes that close a loop group or another graph."""

from gkgate.run.schedule.asking import Job, dispatch_of
from gkgate.run.schedule.outcome import Outcome, Section, described, digest, failure, item_list, success
from gkgate.run.schedule.state import Program

AGAIN = "again"  # the result of a loop node that wants another round


def _failed_members(job: Job) -> list[str]:
    run = job.run
    members = (name for name in job.node["depend_on"] if run.nodes[name].get("within") == job.node["id"])
    return [name for name in members if run.of[name].status == "fail" and not run.of[name].routed_to]


def _failures(job: Job) -> list[Section]:
    return [described(name, job.run.of[name].outcome) for name in _failed_members(job)]


def _members_failure(job: Job) -> Outcome:
    final = any(job.run.of[name].outcome.get("final", False) for name in _failed_members(job))
    return failure(digest(_failures(job)), final)


def _last_outcome(job: Job) -> Outcome:
    """That of the last member to finish, leaving out the steps that only open or close others."""
    run = job.run
    ran = [name for name in job.node["depend_on"] if run.of[name].status == "ok"]
    states = [run.of[name] for name in ran if run.nodes[name]["kind"] not in ("start", "loop")]
    return max(states, key=lambda state: state.finished).outcome if states else success("")


def end_graph(job: Job) -> Program:
    """The outcome of the last of its nodes to finish."""
    yield []
    return _members_failure(job) if _failed_members(job) else _last_outcome(job)


def end_round(job: Job) -> Program:
    """The stop ladder: evidence, then the judge, then the cap. A failed member spoils the round."""
    node, reasons = job.node, _failures(job)
    is_spoilt = bool(reasons)
    if is_spoilt and ("threshold" in node or _members_failure(job)["final"]):
        return _members_failure(job)
    if "threshold" in node:
        return _until_dry(job)
    number = job.state.round + 1
    if "gate" in node:
        before = job.run.of[node["sources"][0]].outcome
        seen: Outcome = yield dispatch_of(node["gate"], since=before.get("result", ""), round=number)
        before["result"] = seen.get("result", "")
        if seen["status"] == "fail":
            reasons.append(("The evidence", seen["output"]))
        elif not is_spoilt:
            return _stopped(job, "gate")
    if "task" in node and not is_spoilt:
        verdict = yield from job.ask(node["task"], job.context(), round=number)
        if verdict["status"] == "ok" and verdict["result"] == "met":
            return _stopped(job, "judged")
        reasons.append(("The judge", verdict["output"]))
    job.state.round = number
    if number >= node["rounds"]:
        return failure(f"The loop is exhausted after round {number}.\n\n{digest(reasons)}")
    reasons += [each for each in job.handed_over() if each not in reasons]
    return _again(f"Round {number} did not end the loop.\n\n{digest(reasons)}")


def _again(output: str) -> Outcome:
    return {"status": "ok", "result": AGAIN, "output": output}


def _stopped(job: Job, reason: str) -> Outcome:
    job.state.round += 1
    output = f"The loop ended in round {job.state.round}.\n\n{_last_outcome(job)['output']}"
    return {"status": "ok", "result": reason, "output": output}


def _until_dry(job: Job) -> Outcome:
    node, state = job.node, job.state
    state.dry_rounds = 0 if job.run.of[node["sources"][0]].items else state.dry_rounds + 1
    if state.dry_rounds >= node["threshold"]:
        return _stopped(job, "dry")
    if state.round + 1 >= node["rounds"]:
        return _stopped(job, "max_iterations")
    state.round += 1
    return _again(
        f"Find only what is new. Done so far:\n\n{item_list([{'body': text} for text in state.seen])}"
    )
