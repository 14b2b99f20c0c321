"""Loops, routes, approvals, checks and limits."""

from gkgate.run.schedule.scheduler import Scheduler, next_steps
from tests.run.scripted import fail, graph, items, ok, plan, play

LOOP = {"enabled": True, "max_rounds": 4, "stop_when": "it works"}


def ran(nodes, answers=None, **rest):
    return play(plan(graph(nodes, **rest)), answers)


def event(dispatch, **fields):
    return {"node": dispatch.partition("#")[0], "dispatch": dispatch, "status": "ok", **fields}


def ready(steps):
    return [each["id"] for each in steps.ready]


def test_a_node_starts_as_soon_as_its_own_dependencies_end():
    planned = plan(graph({"slow": [], "quick": [], "then": ["quick"]}))
    steps = next_steps(planned, [event("slow#1", status="started"), event("quick#1")])
    assert (ready(steps), [each["id"] for each in steps.running]) == (["then#1"], ["slow#1"])


def test_an_unrouted_failure_fails_the_run_and_default_does_not_take_it():
    done = ran({"a": {"routes": {"default": "b"}}, "b": []}, {"a": fail("no disk")})
    assert (done.order, done.steps.status, done.steps.reason) == ("a#1", "failed", "a failed: no disk")


def test_a_node_loop_repeats_until_success_with_the_last_failure():
    done = ran({"a": {"loop": LOOP}, "b": ["a"]}, {"a#1": fail("first"), "a#2": fail("second")})
    assert done.order == "a#1 | a#2 | a#3 | b#1"
    assert "second" in done.prompt("a#3") and "first" not in done.prompt("a#3")
    assert "exhausted after round 4" in ran({"a": {"loop": LOOP}}, {"a": fail()}).steps.reason


def test_the_advisor_comes_after_its_streak_and_at_most_max_calls_times():
    node = {"loop": LOOP, "model": "haiku", "advisor": {"after_failed_rounds": 2}}
    done = ran({"a": node}, {"a": fail("stuck"), "a#3": ok("try the other door")})
    asked = [(each["purpose"], each["model"]) for each in done.dispatches.values()]
    assert asked == [*[("work", "haiku")] * 2, ("advisor", "fable"), *[("work", "haiku")] * 2]
    assert done.dispatches["a#3"]["constraints"] == {"no_write": True}
    assert "## Advisor guidance\n\ntry the other door" in done.prompt("a#5")


def group(answers, **stops):
    nodes = {"code": [], "test": {"depend_on": ["code"], "evidence": ["report"]}, "ship": ["code"]}
    return ran(nodes, answers, loops=[{"nodes": ["code", "test"], "max_rounds": 2, **stops}])


def test_the_ladder_asks_evidence_first_then_the_judge_then_the_cap():
    both = {"gate_evidence": ["report"], "stop_when": "all pass"}
    by_gate = group({}, **both)
    assert by_gate.order == "loop:1:start#1 | code#1 | test#1 | loop:1#1 | ship#1"
    assert by_gate.outcome("loop:1")["result"] == "gate"

    judged = group({"loop:1#1": fail(), "loop:1#2": ok(result="met")}, **both)
    assert judged.dispatches["loop:1#2"]["purpose"] == "judge"
    assert judged.outcome("loop:1")["result"] == "judged"

    capped = group({"loop:1": ok("one test is red", result="not-met")}, stop_when="all pass")
    assert capped.order == "code#1 | test#1 | loop:1#1 | code#2 | test#2 | loop:1#2"
    assert "one test is red" in capped.prompt("code#2")
    assert capped.steps.status == "failed" and "exhausted after round 2" in capped.steps.reason


def test_a_failed_member_costs_a_round_even_if_the_evidence_passes():
    done = group({"test#1": fail("red")}, gate_evidence=["report"])
    assert done.order == "loop:1:start#1 | code#1 | test#1 | loop:1#1 | code#2 | test#2 | loop:1#2 | ship#1"


FAN = {
    "plan": [],
    "work": {"depend_on": ["plan"], "fan_out": {"briefs_from": "plan", "template": "[{brief.title}]"}},
}


def test_fan_out_renders_each_brief_and_waits_for_all():
    done = ran(
        FAN | {"end": ["work"]},
        {"plan": ok(items=items("x {brief.title}", "y", "z"))},
        limits={"max_findings": 2},
    )
    assert done.order == "plan#1 | work#1 work#2 | end#1"
    assert done.prompt("work#1").endswith("[x {brief.title}]")


def test_no_briefs_are_fine_but_missing_briefs_and_a_failed_one_are_not():
    assert ran(FAN, {"plan": ok(items=[])}).steps.status == "done"
    assert "items are missing" in ran(FAN).steps.reason
    assert (
        "1 of 2 items failed" in ran(FAN, {"plan": ok(items=items("x", "y")), "work#2": fail()}).steps.reason
    )


def test_an_eval_gate_needs_evidence_then_a_pass_then_its_refuters():
    judges = {"llm_as_judge": {"enabled": True, "refuters": ["x", "y"]}}
    nodes = {
        "a": {"evidence": ["k"]},
        "gate": {"depend_on": ["a"], "role": "eval-gate", "eval": judges},
        "b": ["gate"],
    }
    assert ran(nodes, {"gate#1": fail("k is missing")}).steps.reason == "gate failed: k is missing"
    votes = {"gate#3": ok(result="survived"), "gate#4": ok(result="survived")}
    assert ran(nodes, votes).order == "a#1 | gate#1 | gate#2 | gate#3 gate#4 | b#1"
    assert "Refuted" in ran(nodes, votes | {"gate#4": ok(result="refuted")}).steps.reason


def review(routes, **others):
    return {
        "code": [],
        "review": {"depend_on": ["code"], "results": ["good", "bad"], "routes": routes},
        **others,
    }


def test_a_route_back_reopens_a_node_and_its_dependents():
    answers = {"review#1": ok("rename x", result="bad"), "review#2": ok(result="good")}
    done = ran(review({"bad": "code"}, lint=["code"], ship=["review", "lint"]), answers)
    assert done.order == "code#1 | review#1 lint#1 | code#2 | review#2 lint#2 | ship#1"
    assert "rename x" in done.prompt("code#2") and "review (bad) sent the work" in done.prompt("code#2")


def test_a_sleeper_runs_only_if_routed_to_and_other_dependents_wait_for_the_detour():
    nodes = review({"bad": "fix"}, fix={"routes": {"default": "review"}}, ship=["review"])
    assert ran(nodes, {"review": ok(result="good")}).order == "code#1 | review#1 | ship#1"
    answers = {"review#1": ok(result="bad"), "review#2": ok(result="good")}
    assert ran(nodes, answers).order == "code#1 | review#1 | fix#1 | review#2 | ship#1"


def test_a_route_makes_a_dependency_conditional():
    nodes = review({"good": "ship", "default": "tell"}, ship=["review"], announce=["ship"], tell=[])
    assert ran(nodes, {"review": ok(result="odd")}).order == "code#1 | review#1 | tell#1"
    assert ran(nodes, {"review": ok(result="good")}).order == "code#1 | review#1 | ship#1 | announce#1"


def test_top_level_routes_serve_any_node_and_a_routed_failure_blocks_its_dependents():
    nodes = {"a": [], "b": ["a"], "c": ["b"], "rescue": []}
    assert ran(nodes, routes={"failed": "rescue"}).order == "a#1 | b#1 | c#1"
    done = ran(nodes, {"b": fail()}, routes={"failed": "rescue"})
    assert (done.order, done.steps.status, done.status("c")) == ("a#1 | b#1 | rescue#1", "done", "blocked")
    restarted = ran({"a": [], "b": ["a"], "other": []}, {"b#1": ok(result="again")}, routes={"again": "a"})
    assert restarted.order == "a#1 other#1 | b#1 | a#2 | b#2"


def test_a_node_that_is_routed_to_while_at_work_runs_again_afterwards():
    done = ran(
        {"a": [], "b": [], "rescue": []}, {"a": fail("A"), "b": fail("B")}, routes={"failed": "rescue"}
    )
    assert done.order == "a#1 b#1 | rescue#1 | rescue#2"
    assert "b (failed)" in done.prompt("rescue#2")


def test_a_ring_of_routes_starts_at_its_first_node_and_ends_at_max_steps():
    done = ran({"ping": {"routes": {"default": "pong"}}, "pong": {"routes": {"default": "ping"}}})
    assert len(done.dispatches) == 51 and done.batches[0] == ["ping#1"]
    assert "max_steps" in done.steps.reason


def test_a_missing_result_is_asked_for_again():
    done = ran(review({"bad": "code"}), {"review#1": ok(result="fine"), "review#2": ok(result="good")})
    assert "must be one of: good, bad" in done.prompt("review#2")


def test_approval_pauses_the_whole_run_and_the_agent_gets_the_answer():
    scheduler = Scheduler(plan(graph({"a": [], "b": []})))
    scheduler.apply(event("a#1", result="ask-for-approval", output="Drop the table?"))
    steps = scheduler.steps()
    assert (steps.status, steps.ready, steps.approvals[0]["prompt"]) == ("waiting", [], "Drop the table?")
    scheduler.apply(event("a#2", output="Only the old one"))
    assert ready(scheduler.steps()) == ["b#1", "a#3"]
    assert "The answer: Only the old one" in scheduler.steps().ready[1]["prompt"]


def test_a_rejection_ends_even_a_loop():
    answers = {"a#1": ok("May I?", result="ask-for-approval"), "a#2": fail("never")}
    assert ran({"a": {"loop": LOOP}}, answers).steps.reason == "a failed: A person rejected this: never"
    assert (
        group(answers | {"code#1": answers["a#1"], "code#2": fail()}, stop_when="x").order
        == "code#1 | code#2"
    )


def test_a_failed_check_is_retried_three_times_with_its_text():
    done = ran({"a": {"check": ["make"]}}, {"a": fail("make exited 2", retry=True)})
    assert done.order == "a#1 | a#2 | a#3 | a#4" and done.steps.status == "failed"
    assert "make exited 2" in done.prompt("a#2") and "exited" not in done.prompt("a#1")
    assert len({each["job"] for each in done.dispatches.values()}) == 1
    assert ran({"a": {"check": ["make"], "retries": 0}}, {"a": fail(retry=True)}).order == "a#1"


def test_limits():
    wide = {name: [] for name in "abc"}
    assert ran(wide, limits={"max_workers": 2}).order == "a#1 b#1 | c#1"
    for limit, spent in (("budget_tokens", "tokens"), ("budget_usd", "cost_usd")):
        done = ran({"a": [], "b": ["a"]}, {"a": ok(**{spent: 10})}, limits={limit: 10})
        assert done.order == "a#1" and limit in done.steps.reason
        assert ran({"a": []}, {"a": ok(**{spent: 99})}, limits={limit: 10}).steps.status == "done"


def test_hooks_run_in_their_places_with_the_node_id_quoted():
    hooks = {
        "on_node_complete": ["after {node}"],
        "on_fanout_dispatch": ["fan {node}"],
        "on_graph_complete": ["end"],
    }
    done = ran(FAN | {"a; b": ["work"]}, {"plan#1": ok(items=items("x"))}, hooks=hooks)
    commands = [each["command"] for each in done.dispatches.values() if each["kind"] == "hook"]
    assert commands == ["after plan", "fan work", "after work", "after 'a; b'", "end"]


def test_a_failure_reaches_a_handler_that_comes_after_the_nodes_it_blocks():
    done = ran({"a": [], "b": ["a"], "report": ["b"]}, {"a": fail("no disk")}, routes={"failed": "report"})
    assert done.order == "a#1 | report#1" and "no disk" in done.prompt("report#1")


def test_a_node_may_be_both_a_short_cut_and_the_end_of_the_long_way():
    routes = {"bug": "fix", "simple": "close", "spam": "drop"}
    nodes = {"triage": {"routes": routes}, "fix": ["triage"], "drop": ["triage"], "close": ["triage", "fix"]}
    orders = [ran(nodes, {"triage": ok(result=result)}).order for result in routes]
    assert orders == ["triage#1 | fix#1 | close#1", "triage#1 | close#1", "triage#1 | drop#1"]


def test_a_top_level_route_back_does_not_put_a_dependency_to_sleep():
    nodes = {"a": [], "b": [], "c": {"depend_on": ["a", "b"], "results": ["redo", "good"]}}
    done = ran(nodes, {"c#1": ok(result="redo"), "c": ok(result="good")}, routes={"redo": "b"})
    assert done.order == "a#1 b#1 | c#1 | b#2 | c#2"


def test_the_result_failed_is_a_failure_and_case_does_not_count():
    nodes = {"a": {"routes": {"failed": "mend", "changes": "redo", "default": "ship"}}}
    nodes |= {"mend": [], "redo": [], "ship": []}
    orders = [ran(nodes, {"a": ok(result=result)}).order for result in ("failed", "Changes")]
    assert orders == ["a#1 | mend#1", "a#1 | redo#1"]


def test_a_graph_gives_the_result_of_its_last_node_not_of_its_loop():
    loops = [{"nodes": ["t"], "max_rounds": 2, "stop_when": "it is sure"}]
    outer = graph({"s": {"graph": "inner.yaml", "routes": {"bad": "mend"}}, "mend": []})
    planned = plan(outer, inner=graph({"t": {"results": ["good", "bad"]}}, loops=loops))
    done = play(planned, {"s/t": ok(result="bad"), "s/loop:1": ok(result="met")})
    assert done.batches[-1] == ["mend#1"]


def test_a_graph_that_handles_its_own_failure_returns_to_its_caller():
    inner = graph({"a": {"routes": {"failed": "mend"}}, "b": ["a"], "mend": []})
    done = play(plan(graph({"s": {"graph": "inner.yaml"}, "z": ["s"]}), inner=inner), {"s/a": fail()})
    assert done.order == "s/a#1 | s/mend#1 | z#1"


def test_an_advisors_reply_is_not_taken_for_the_work_once_the_advisor_is_gone():
    events = [event("a#1", status="fail", purpose="work"), event("a#2", purpose="advisor")]
    assert ready(next_steps(plan(graph({"a": {"loop": LOOP}})), events)) == ["a#2"]


def test_a_node_is_told_of_earlier_evidence_and_of_graphkits_notes():
    planned = plan(graph({"a": {"evidence": ["design"]}, "b": ["a"]}))
    [dispatch] = next_steps(planned, [{"node": "a", "status": "ok", "notes": "use a queue"}]).ready
    assert ".graphkit/evidence/design.md" in dispatch["prompt"] and "use a queue" in dispatch["prompt"]
