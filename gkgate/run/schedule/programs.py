"""What each kind of node does, as a generator of dispatches."""

from collections.abc import Callable
from typing import cast

from gkgate.graph.plan import Task
from gkgate.run.schedule.asking import Job, dispatch_of, route_for
from gkgate.run.schedule.closing import end_graph, end_round
from gkgate.run.schedule.outcome import (
    HANDOVER,
    Outcome,
    Section,
    clip,
    described,
    digest,
    failure,
    success,
)
from gkgate.run.schedule.over_items import bracket, each_item, rank, survived, tally
from gkgate.run.schedule.state import Program


def program(job: Job) -> Program:
    """The node's work, then its evidence, hooks and curator."""
    node = job.node
    outcome = yield from (end_round(job) if node["kind"] == "loop" else _rounds(job))
    if outcome["status"] == "fail":
        if "record" in node:  # or an earlier approval of the same code would still stand
            yield dispatch_of(node["record"], prompt=outcome["output"] or "It failed.", rejects=True)
        return outcome
    route = route_for(node, outcome)
    if node.get("labels") and not route:
        label = clip(outcome.get("result") or outcome["output"], 200)
        return failure(f"No route matches the label '{label}', and there is no fallback.")
    if "record" in node:
        recorded = yield dispatch_of(
            node["record"], prompt=outcome["output"], rejects=bool(route and route["back"])
        )
        if recorded["status"] == "fail":
            return failure(recorded["output"])
    for hook in node["hooks"]:
        yield dispatch_of(hook)
    return (yield from _curate(job, outcome)) if "curator" in node else outcome


def _rounds(job: Job) -> Program:
    node, state = job.node, job.state
    advice: list[Section] = []
    while True:
        state.round += 1
        outcome = yield from _KINDS[node["kind"]](job)
        if outcome["status"] == "ok" or outcome.get("final") or node["rounds"] == 1:
            return outcome
        if state.round >= node["rounds"]:
            return failure(f"Its loop is exhausted after round {state.round}. {outcome['output']}")
        setback = clip(outcome["output"], HANDOVER // 2) or "It gave no reason."
        advisor = node.get("advisor")
        if advisor and state.round >= advisor["after_failed_rounds"] and len(advice) < advisor["max_calls"]:
            asked = [("The task", clip(node["task"]["prompt"], HANDOVER // 2)), ("The last failure", setback)]
            guidance = yield from job.ask(advisor["task"], asked, job=f"{node['id']}/advisor")
            advice.append(("Advisor guidance", guidance["output"] if guidance["status"] == "ok" else ""))
        job.feedback = [(f"Why round {state.round} failed", setback), *advice]


def _once(job: Job) -> Program:
    node = job.node
    if "gate" in node and (seen := (yield dispatch_of(node["gate"])))["status"] == "fail":
        return failure(seen["output"])
    outcome = yield from job.work(job.context())
    if outcome["status"] == "fail" or "refuters" not in node:
        return outcome
    evaluation = digest([*job.handed_over(), described(node["id"], outcome)])
    votes: list[Outcome] = yield [
        job.ask(task, [("The evaluation", evaluation)], job=f"{node['id']}/refuter-{number}")
        for number, task in enumerate(node["refuters"], 1)
    ]
    against = [("refuter", vote["output"]) for vote in votes if not survived(vote)]
    is_upheld = len(votes) - len(against) >= node["threshold"]
    return outcome if is_upheld else failure(f"Refuted.\n\n{digest(against)}")


def _start(job: Job) -> Program:
    if "gate" in job.node:
        stamp: Outcome = yield dispatch_of(job.node["gate"])
        return {"status": "ok", "output": "", "result": stamp.get("result", "")}
    return success(digest(job.handed_over()))


def _curate(job: Job, outcome: Outcome) -> Program:
    run, index = job.run, job.node["curator"]
    curator = run.plan["curators"][index]
    run.uncurated[index] += 1
    if run.uncurated[index] < curator["every"]:
        return outcome
    run.uncurated[index] = 0
    recall = {**curator["task"]["recall"], "query": f"{job.node['id']} {outcome['output'][:500]}"}
    task = cast(Task, {**curator["task"], "recall": recall})
    reply = yield from job.ask(
        task, [("The step that just ended", digest([described(job.node["id"], outcome)]))]
    )
    last = reply["output"].strip().rpartition("\n")[2]
    text = last.removeprefix("INJECTION:").strip() if last.startswith("INJECTION:") else ""
    if reply["status"] == "ok" and text not in ("", "null"):
        run.injections.append(clip(text, 2000))
    elif not curator["may_be_silent"]:
        return failure("NULL_INTERVENTION_FORBIDDEN: the curator gave no `INJECTION:` line.", final=True)
    return outcome


_KINDS: dict[str, Callable[[Job], Program]] = {
    "once": _once,
    "each": each_item,
    "bracket": bracket,
    "rank": rank,
    "tally": tally,
    "start": _start,
    "graph": end_graph,
}
