"""Nodes that work through the items or results of others."""

import re

from gkgate.run.schedule.asking import Job, dispatch_of, route_for
from gkgate.run.schedule.outcome import (
    HANDOVER,
    Item,
    Outcome,
    Section,
    clip,
    described,
    digest,
    failure,
    item_list,
    item_text,
    item_title,
    listing,
    success,
)
from gkgate.run.schedule.state import Program


def survived(vote: Outcome) -> bool:
    return vote["status"] == "ok" and vote.get("result") == "survived"


def _items(job: Job) -> list[Item]:
    """The items of the node's sources. Those past `max_findings` are left out."""
    found: list[Item] = []
    for name in job.node["sources"]:
        source = job.run.of[name]
        whole = (
            [{"title": name, "body": source.outcome["output"]}] if job.node.get("unsplit") == "item" else []
        )
        if source.status == "ok":
            found += source.outcome.get("items", whole)[: job.run.plan["limits"].get("max_findings")]
    return found


def each_item(job: Job) -> Program:
    node, state, items = job.node, job.state, _items(job)
    if not items and node.get("unsplit") == "once":
        return (yield from job.work(job.context()))
    seen = job.run.of[node["within"]].seen if node.get("remembers") else {}
    if node.get("remembers"):
        items = [item for text, item in {item_text(item): item for item in items}.items() if text not in seen]
    for hook in node["fan_out_hooks"] if items else ():
        yield dispatch_of(hook)
    context = job.context(without=node["sources"])
    if node.get("unsplit") != "item":  # a refuter sees its item alone
        source = node["sources"][0]
        context.append((f"What {source} said of all items", clip(job.run.of[source].outcome["output"], 6000)))
    state.items = items
    state.parts = yield [
        job.work([*context, ("Your item", _brief(node.get("template"), item))], f"/{number}")
        for number, item in enumerate(items, 1)
    ]
    titles = [item_title(item, number) for number, item in enumerate(items, 1)]
    parts = [described(title, part) for title, part in zip(titles, state.parts, strict=True)]
    failed = [each for each, part in zip(parts, state.parts, strict=True) if part["status"] == "fail"]
    if failed:
        final = any(part.get("final", False) for part in state.parts)
        return failure(f"{len(failed)} of {len(parts)} items failed.\n\n{digest(failed)}", final)
    if node.get("remembers"):
        seen.update(zip(map(item_text, items), parts, strict=True))
        parts = list(seen.values())
    return _gathered(job, success(listing(parts) or "There were no items."))


def _gathered(job: Job, outcome: Outcome) -> Outcome:
    """Where the parts disagree, a result that leads back wins, then one that leads anywhere."""
    parts = job.state.parts
    if any("items" in part for part in parts):
        outcome["items"] = [item for part in parts for item in part.get("items", ())]
    routed = [(part, route) for part in parts if (route := route_for(job.node, part))]
    ranked = [part for part, route in routed if route["back"]] + [part for part, _ in routed]
    if ranked and "result" in ranked[0]:
        outcome["result"] = ranked[0]["result"]
    return outcome


def _brief(template: str | None, item: Item) -> str:
    if template is None:
        return item_text(item)
    fields = {"body": item_text(item)} | item
    return re.sub(r"\{brief\.([A-Za-z0-9_]+)\}", lambda found: fields.get(found[1], ""), template)


def tally(job: Job) -> Program:
    yield []
    voters = [job.run.of[name] for name in job.node["sources"] if job.run.of[name].status == "ok"]
    kept: list[Item] = []
    rejected: list[Item] = []
    for place, item in enumerate(voters[0].items if voters else ()):
        votes = sum(survived(part) for voter in voters for part in voter.parts[place : place + 1])
        (kept if votes >= job.node["threshold"] else rejected).append(item)
    counts = f"{len(kept)} kept, {len(rejected)} rejected"
    summary = f"{counts}.\n\nRejected:\n\n{item_list(rejected)}\n\nOnly the items below were kept."
    return {"status": "ok", "output": summary, "items": kept}


def rank(job: Job) -> Program:
    node = job.node
    distinct: dict[str, Item] = {}
    for item in _items(job):
        values = [item.get(field, "") for field in node["dedup_keys"]]
        distinct.setdefault("\n".join(values) if any(values) else item_text(item), item)
    if not distinct:
        return {"status": "ok", "output": "There were no candidates.", "items": []}
    numbered = {str(number): item for number, item in enumerate(distinct.values(), 1)}
    share = max(500, 2 * HANDOVER // len(numbered))
    shown = listing([(number, clip(item_text(item), share)) for number, item in numbered.items()])
    outcome = yield from job.work([*job.context(without=node["sources"]), ("Candidates", shown)])
    if outcome["status"] == "fail":
        return outcome
    ranked = dict.fromkeys(item["id"] for item in outcome["items"] if item.get("id") in numbered)
    if outcome["items"] and not ranked:
        return failure("The ranking gives no candidate's number as an id.")
    kept = [numbered[number] for number in ranked][: node["keep"]]
    return {
        **outcome,
        "output": f"{outcome['output']}\n\n{len(kept)} of {len(numbered)} kept.",
        "items": kept,
    }


def bracket(job: Job) -> Program:
    states = job.run.of
    field = [name for name in job.node["sources"] if states[name].status == "ok"]
    attempts = {name: states[name].outcome["output"] for name in field}
    context = job.context(without=job.node["sources"])
    matches: list[Section] = []
    while len(field) > 1:
        pairs = list(zip(field[::2], field[1::2], strict=False))
        verdicts: list[Outcome] = yield [
            job.work([*context, ("Attempts", digest([("A", attempts[a]), ("B", attempts[b])]))], f"/{number}")
            for number, (a, b) in enumerate(pairs, len(matches) + 1)
        ]
        winners = []
        for (a, b), verdict in zip(pairs, verdicts, strict=True):
            if verdict["status"] == "fail":
                return verdict
            winners.append(b if verdict["result"] == "B" else a)
            matches.append((f"{a} (A) against {b} (B): {winners[-1]} wins", verdict["output"]))
        field = winners + field[2 * len(pairs) :]
    if not field:
        return failure("No candidate ran.")
    champion = (f"Champion: {field[0]}", attempts[field[0]])
    return {"status": "ok", "result": field[0], "output": listing([champion, *matches])}
