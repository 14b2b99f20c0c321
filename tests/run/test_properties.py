"""What must hold for any graph, whatever its agents answer and in whichever order."""

import json
from collections import Counter

import pytest

from gkgate.run.schedule.scheduler import Scheduler
from tests.run.scripted import play_at_random, random_projects


@pytest.mark.parametrize("first", range(0, 600, 200))
def test_a_run_ends_within_its_caps_and_in_order(first):
    endings = Counter()
    for seed, rng, files, plan in random_projects(range(first, first + 200)):
        try:
            endings[check_run(rng, files, plan)] += 1
        except AssertionError as error:
            error.add_note(f"seed {seed}: {json.dumps(files)}")
            raise
    assert min(endings["done"], endings["failed"]) > 20


def check_run(rng, files, plan):
    seen = set()

    def watch(scheduler, dispatch):
        owner = scheduler.open[dispatch["id"]].owner
        node, written = scheduler.nodes[owner], files["graph.yaml"]["nodes"].get(owner, {})
        handlers = {state.routed_to for state in scheduler.of.values() if state.status == "fail"}
        takes_failures = node["kind"] in ("loop", "graph") or owner in handlers
        for name in (*node["depend_on"], *written.get("depend_on", ())):
            assert scheduler.of[name].status != "blocked" or takes_failures
            assert scheduler.of[name].status not in ("pending", "running")
        assert dispatch["id"] not in seen
        seen.add(dispatch["id"])
        assert dispatch["round"] <= node["rounds"]
        assert dispatch["attempt"] <= node["retries"] + 1
        assert scheduler.routed_steps <= plan["limits"]["max_steps"]
        at_work = [each for each in scheduler.steps().running if each["kind"] in ("agent", "command")]
        is_worker = dispatch["kind"] in ("agent", "command")
        assert len(at_work) + is_worker <= plan["limits"].get("max_workers", 1000)
        assert len(dispatch["prompt"]) < 120_000 or dispatch["kind"] == "record"

    scheduler, _, events = play_at_random(plan, rng, watch=watch)
    steps = scheduler.steps()
    if steps.status == "done":
        assert not [name for name, state in scheduler.of.items() if state.status in ("pending", "running")]
        for name, state in scheduler.of.items():  # no failure is lost on the way
            while state.status == "fail" and not state.routed_to:
                state = scheduler.of[name := scheduler.nodes[name]["within"]]
                assert state.status in ("fail", "blocked")
    # The ledger and a stored plan are enough to get to the same place.
    assert Scheduler(json.loads(json.dumps(plan)), events, {"task": "a task"}).steps() == steps
    return steps.status
