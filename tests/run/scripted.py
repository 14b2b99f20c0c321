"""A scripted agent for the scheduler, and seeded random graphs for it to work on."""

import json
import random
from typing import NamedTuple

from gkgate.base.files import bundled
from gkgate.graph.lowering.build import load_plan
from gkgate.run.schedule.scheduler import Scheduler

PRESETS = sorted(bundled("kits/topologies").glob("*.yaml"))


class InMemory:
    def __init__(self, files):
        self.files = files

    def read(self, path, limit):
        found = self.files.get(path)
        return None if found is None else (found if isinstance(found, str) else json.dumps(found)).encode()

    def names(self, folder):
        return []

    def exists(self, path):
        return path in self.files


def graph(nodes, topology="custom", **rest):
    """Each node is an agent with an objective, unless it says otherwise. A list is its depend_on."""
    full = {}
    for name, node in nodes.items():
        node = {"depend_on": node} if isinstance(node, list) else node
        full[name] = (
            node
            if "run" in node or "graph" in node
            else {"agent": "qa-engineer", "objective": f"Do {name}.", **node}
        )
    return {"metadata": {"name": "demo"}, "topology": topology, "nodes": full, **rest}


def plan(main, **others):
    return load_plan(
        InMemory({"graph.yaml": main} | {f"{name}.yaml": each for name, each in others.items()}), "graph.yaml"
    )


def ok(output="", **fields):
    return {"status": "ok", "output": output, **fields}


def fail(output="", **fields):
    return {"status": "fail", "output": output, **fields}


def items(*titles):
    return [{"title": title} for title in titles]


class Played(NamedTuple):
    batches: list  # the ids that were ready together
    dispatches: dict
    steps: object
    scheduler: Scheduler

    @property
    def order(self):
        return " | ".join(" ".join(batch) for batch in self.batches)

    def prompt(self, dispatch_id):
        return self.dispatches[dispatch_id]["prompt"]

    def outcome(self, node):
        return self.scheduler.of[node].outcome

    def status(self, node):
        return self.scheduler.of[node].status


def play(planned, answers=None, inputs=None):
    """Answer all that is ready, again and again. An answer is looked up by dispatch id, then by node."""
    scheduler, batches, dispatches = Scheduler(planned, (), inputs), [], {}
    while (steps := scheduler.steps()).ready or steps.approvals:
        batch = steps.ready or steps.approvals
        batches.append([each["id"] for each in batch])
        for each in batch:
            dispatches[each["id"]] = each
            answer = (
                (answers or {}).get(each["id"]) or (answers or {}).get(each["node"]) or ok(f"<{each['id']}>")
            )
            scheduler.apply({"node": each["node"], "dispatch": each["id"], **answer})
    return Played(batches, dispatches, steps, scheduler)


_WORDS = ("plain", "两行\n文字", "😀" * 3, "`${x}` </script> \\ \u2028", "$& {brief.id}", "", "İ ß")


def random_answer(rng, dispatch, approvals=True):
    output = f"<{dispatch['id']}> {rng.choice(_WORDS)}" + "é😀" * 9000 * (rng.random() < 0.03)
    if dispatch["purpose"] == "curator":
        output += rng.choice(
            ("\nINJECTION: null", "\nINJECTION: mind the gap", "\nINJECTION: mind it \n", "")
        )
    if dispatch["kind"] == "evidence":
        return rng.choice((ok, ok, fail))(output, result=f"stamp-{rng.randrange(99)}")
    if rng.random() < 0.06:
        return fail(output)
    if dispatch.get("check") and rng.random() < 0.4:
        return fail(output, retry=True)
    if approvals and dispatch["kind"] == "agent" and rng.random() < 0.04:
        return ok(output, result="ask-for-approval")
    answer = ok(output)
    if dispatch.get("results") and rng.random() < 0.9:
        answer["result"] = rng.choice([*dispatch["results"] * 8, "a BUG maybe", "Good", "failed"])
    if "items" in dispatch and rng.random() < 0.9:
        answer["items"] = [
            {"id": str(rng.randrange(1, 5)), "title": rng.choice("abcdef"), "body": rng.choice(_WORDS)}
            for _ in range(rng.randrange(4))
        ]
    return answer


def play_at_random(planned, rng, approvals=True, watch=lambda scheduler, dispatch: None):
    """Start all that is ready and end one dispatch at a time. Returns the scheduler, starts and events."""
    inputs = {each["name"]: "a task" for each in planned["inputs"]}
    scheduler, started, events = Scheduler(planned, (), inputs), [], []

    def tell(dispatch, **fields):
        events.append({"node": dispatch["node"], "dispatch": dispatch["id"], **fields})
        scheduler.apply(events[-1])

    while (steps := scheduler.steps()).status in ("ready", "waiting"):
        assert len(events) < 20_000, "the run does not end"
        for dispatch in steps.ready:
            watch(scheduler, dispatch)
            started.append(dispatch)
            tell(dispatch, status="started")
        dispatch = rng.choice([*steps.running, *steps.ready, *steps.approvals])
        tell(dispatch, **random_answer(rng, dispatch, approvals))
    return scheduler, started, events


_TOPOLOGIES = (
    *("custom", "custom", "custom", "custom", "diamond", "classify-and-act", "adversarial-verification"),
    *("loop-until-done", "generate-and-filter", "tournament", "memory-augmented"),
)
_NAMES = ("a", "b", "c d", "10", "2", "__proto__", "é", "h", "constructor")


def random_graph(rng, calls=()):
    """A graph that may use every feature. Some are invalid, such as a loop group with a gap."""
    names = rng.sample(_NAMES, rng.randint(2, len(_NAMES)))
    nodes = {name: _random_node(rng, names, place, calls) for place, name in enumerate(names)}
    made = graph(
        nodes, rng.choice(_TOPOLOGIES), limits={"max_steps": rng.randint(1, 12), "max_iterations": 4}
    )
    made["inputs"] = {"task": {"type": "string", "default": "a task"}}
    if made["topology"] == "memory-augmented":
        made["nodes"]["curator"] = {"agent": "memory-curator", "evidence": ["notes"] * rng.randrange(2)}
        memory = {
            "cadence": "every",
            "every": rng.randint(1, 3),
            "null_intervention_allowed": rng.random() < 0.8,
        }
        made["topology_config"] = {"inner": {"template": rng.choice(_TOPOLOGIES[:-1])}, "memory": memory}
    if rng.random() < 0.4:
        members = names[(first := rng.randrange(len(names))) : first + rng.randint(1, 3)]
        keys = [key for name in members for key in nodes[name].get("evidence", ())]
        stops = {"gate_evidence": keys} if keys else {}
        stops |= {"stop_when": "it works"} if not keys or rng.random() < 0.5 else {}
        made["loops"] = [{"nodes": members, "max_rounds": rng.randint(1, 3), **stops}]
    if rng.random() < 0.2:
        made["routes"] = {rng.choice(("failed", "bug")): rng.choice(names)}
    if rng.random() < 0.2:
        made["hooks"] = {
            event: ["echo {node}"]
            for event in ("on_node_complete", "on_graph_complete", "on_fanout_dispatch")
        }
    if rng.random() < 0.4:
        made["limits"] |= {"max_workers": rng.randint(1, 3), "max_findings": 2}
    return made


def _random_node(rng, names, place, calls):
    node = {"depend_on": rng.sample(names[:place], min(place, rng.choice((0, 1, 1, 1, 2, 3))))}
    if rng.random() < 0.35:
        results = rng.sample(("good", "bug", "failed", "default", "completed"), rng.randint(1, 2))
        node["routes"] = {result: rng.choice(names) for result in results}
        node |= {"results": ["good", "bug", "fine"]} if rng.random() < 0.5 else {}
    if calls and rng.random() < 0.15:
        return node | {"graph": rng.choice(calls)}
    node |= {"evidence": [f"key{place}"]} if rng.random() < 0.3 else {}
    node |= {"check": ["true"], "retries": rng.randrange(3)} if rng.random() < 0.2 else {}
    if rng.random() < 0.1:
        return node | {"run": "true"}
    node |= {"constraints": {"no_write": True}, "model": "haiku"} if rng.random() < 0.3 else {}
    if rng.random() < 0.2:
        node["loop"] = {"enabled": True, "max_rounds": rng.randint(1, 4), "stop_when": "it works"}
        node |= {"advisor": {"max_calls": rng.randint(1, 2)}} if rng.random() < 0.6 else {}
    if node["depend_on"] and rng.random() < 0.15:
        node["fan_out"] = {"briefs_from": node["depend_on"][0], "template": "{brief.title}: {brief.body}"}
    elif node["depend_on"] and rng.random() < 0.1:
        node |= {"role": "eval-gate", "eval": {"llm_as_judge": {"enabled": rng.random() < 0.5}}}
    return node


def random_projects(seeds):
    """The seed's generator, its files and their plan, for each seed that gives a valid project."""
    from gkgate.base.errors import GkError

    for seed in seeds:
        rng = random.Random(seed)
        files = {"graph.yaml": random_graph(rng, ["inner.yaml"]), "inner.yaml": random_graph(rng)}
        try:
            yield seed, rng, files, load_plan(InMemory(files), "graph.yaml")
        except GkError:
            continue
