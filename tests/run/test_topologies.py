"""Each topology against a scripted agent: the order of dispatches, and what is handed on."""

import pytest

from gkgate.base.errors import GkError
from tests.run.scripted import fail, graph, items, ok, plan, play

# No node has GraphKit's name for its role, so the roles must come from shape or config.
LINE = {"split": [], "do": ["split"], "sum": ["do"]}
FORK = {"claim": [], "x": ["claim"], "y": ["claim"], "z": ["claim"], "end": ["x", "y", "z"]}
JOIN = {"a": [], "b": [], "c": [], "pick": ["a", "b", "c"], "end": ["pick"]}


def test_custom_follows_depend_on_and_hands_on_results():
    ran = play(plan(graph({"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]})))
    assert ran.order == "a#1 | b#1 c#1 | d#1"
    assert "<b#1>" in ran.prompt("d#1") and "<c#1>" in ran.prompt("d#1")
    assert "<a#1>" not in ran.prompt("d#1")
    assert ran.steps.status == "done"


def test_handover_is_bounded_and_keeps_both_ends():
    long = ok("HEAD" + "x" * 30_000 + "TAIL")
    ran = play(plan(graph({"a": [], "b": [], "c": [], "d": ["a", "b", "c"]})), {"a": long, "b": long})
    assert len(ran.prompt("d#1")) < 25_000
    assert ran.prompt("d#1").count("HEAD") == ran.prompt("d#1").count("TAIL") == 2
    assert "<c#1>" in ran.prompt("d#1")


def test_diamond_runs_one_worker_per_item():
    ran = play(plan(graph(LINE, "diamond")), {"split": ok("two parts", items=items("left", "right"))})
    assert ran.order == "split#1 | do#1 do#2 | sum#1"
    assert "left" in ran.prompt("do#1") and "right" not in ran.prompt("do#1")
    assert "two parts" in ran.prompt("do#2")
    assert "<do#1>" in ran.prompt("sum#1") and "<do#2>" in ran.prompt("sum#1")


def test_diamond_without_items_or_with_drawn_workers_runs_each_node_once():
    assert play(plan(graph(LINE, "diamond"))).order == "split#1 | do#1 | sum#1"
    drawn = play(plan(graph(FORK, "diamond")), {"claim": ok(items=items("a", "b"))})
    assert drawn.order == "claim#1 | x#1 y#1 z#1 | end#1"


def test_graphkits_names_need_no_depend_on():
    nodes = {"synthesizer": [], "worker": [], "scouter": []}
    assert play(plan(graph(nodes, "diamond"))).order == "scouter#1 | worker#1 | synthesizer#1"


def classify(**config):
    routes = [{"condition": "bug", "handler": "x"}, {"condition": "debug", "handler": "y"}]
    return plan(graph(FORK, "classify-and-act", topology_config={"routes": routes, **config}))


@pytest.mark.parametrize(
    ("answer", "handler"),
    [
        (ok(result="debug"), "y"),
        (ok(result="a BUG, surely"), "x"),
        (ok("looks like a bug"), "x"),
        (ok("?"), "z"),
    ],
)
def test_classify_runs_one_handler(answer, handler):
    assert play(classify(fallback="z"), {"claim": answer}).order == f"claim#1 | {handler}#1 | end#1"


def test_classify_fails_without_a_match_and_takes_handlers_names_as_labels():
    assert "No route matches the label 'poem'" in play(classify(), {"claim": ok(result="poem")}).steps.reason
    by_name = play(plan(graph(FORK, "classify-and-act")), {"claim": ok(result="y")})
    assert by_name.order == "claim#1 | y#1 | end#1"


def test_adversarial_keeps_what_enough_refuters_let_stand():
    refuted, survived = ok(result="refuted"), ok(result="survived")
    answers = {
        "claim": ok(items=items("true", "false")),
        "x": survived,
        "y": refuted,
        "z#1": survived,
        "z#2": refuted,
    }
    ran = play(plan(graph(FORK, "adversarial-verification")), answers)
    assert ran.order == "claim#1 | x#1 x#2 y#1 y#2 z#1 z#2 | end#1"
    assert "false" not in ran.prompt("x#1")
    assert ran.outcome("claim:tally")["items"] == items("true")
    assert "1 kept, 1 rejected" in ran.prompt("end#1")


def test_until_done_drops_seen_items_and_needs_dry_rounds_in_a_row():
    found = {
        "split#1": ok(items=items("a", "b", "a")),
        "split#2": ok(items=items("b")),
        "split#3": ok(items=items("c")),
    }
    ran = play(plan(graph(LINE, "loop-until-done")), found)
    assert ran.order == "split#1 | do#1 do#2 | split#2 | split#3 | do#3 | split#4 | split#5 | sum#1"
    assert "Done so far" in ran.prompt("split#2")
    assert all(f"<do#{number}>" in ran.prompt("sum#1") for number in (1, 2, 3))


def test_until_done_stops_at_max_iterations():
    found = {f"split#{number}": ok(items=items(str(number))) for number in range(1, 9)}
    ran = play(plan(graph(LINE, "loop-until-done", limits={"max_iterations": 2})), found)
    assert ran.order == "split#1 | do#1 | split#2 | do#2 | sum#1"
    assert ran.outcome("do:loop")["result"] == "max_iterations"


def test_generate_dedupes_and_keeps_the_top():
    config = {"dedup_keys": ["title"], "keep_top": 2, "rubric": "brevity"}
    answers = {
        "a": ok(items=items("ant", "bee")),
        "b": ok(items=[{"title": "bee", "body": "again"}, {"title": "cat"}]),
        "c": ok(items=[]),
        "pick": ok(items=[{"id": "3"}, {"id": "9"}, {"id": "3"}, {"id": "1"}, {"id": "2"}]),
    }
    ran = play(plan(graph(JOIN, "generate-and-filter", topology_config=config)), answers)
    assert ran.order == "a#1 b#1 c#1 | pick#1 | end#1"
    assert "brevity" in ran.prompt("pick#1") and "again" not in ran.prompt("pick#1")
    assert ran.outcome("pick")["items"] == items("cat", "ant")


def test_a_generator_scores_if_there_is_no_scorer():
    ran = play(plan(graph({"a": [], "b": []}, "generate-and-filter")), {"a:rank": ok(items=[{"id": "2"}])})
    assert ran.order == "a#1 b#1 | a:rank#1"
    assert ran.outcome("a:rank")["items"][0]["body"] == "<b#1>"


def test_tournament_pairs_neighbours_and_insists_on_a_verdict():
    answers = {"pick#1": ok(result="B"), "pick#2": ok("no idea"), "pick#3": ok(result="A")}
    ran = play(plan(graph(JOIN, "tournament")), answers)
    assert ran.order == "a#1 b#1 c#1 | pick#1 | pick#2 | pick#3 | end#1"
    assert "### A\n\n<b#1>\n\n### B\n\n<c#1>" in ran.prompt("pick#2")
    assert "must be one of: A, B" in ran.prompt("pick#3")
    assert "Champion: b\n\n<b#1>" in ran.prompt("end#1")


def curated(**memory):
    config = {"inner": {"template": "diamond"}, "memory": {"curator_node": "keeper", **memory}}
    return plan(graph(LINE | {"keeper": []}, "memory-augmented", topology_config=config))


def test_an_injection_prefixes_only_the_next_node():
    answers = {"keeper#1": ok("notes\nINJECTION: mind the gap\n"), "keeper#2": ok("INJECTION: x\nnot last")}
    ran = play(curated(recall_topk=2), answers | {"split": ok(items=items("a", "b"))})
    assert ran.order == "split#1 | keeper#1 | do#1 do#2 | keeper#2 | sum#1 | keeper#3"
    assert ran.prompt("do#2").startswith("[memory] mind the gap\n")
    assert "[memory]" not in ran.prompt("sum#1")
    assert ran.dispatches["keeper#1"]["recall"]["limit"] == 2


def test_cadence_counts_finished_nodes_and_silence_can_be_forbidden():
    assert play(curated(cadence="every", every=2)).order == "split#1 | do#1 | keeper#1 | sum#1"
    silent = play(curated(null_intervention_allowed=False), {"keeper": ok("INJECTION: null")})
    assert "NULL_INTERVENTION_FORBIDDEN" in silent.steps.reason


def test_a_diamond_embeds_a_verification():
    nodes = {"split": [], "do": ["split"], "x": ["do"], "y": ["do"], "sum": ["x", "y"]}
    config = {"verify": {"template": "adversarial-verification", "refuters": ["x", "y"]}}
    answers = {
        "split": ok(items=items("a", "b")),
        "do#1": ok(items=items("f1")),
        "do#2": ok(items=items("f2")),
    }
    answers |= {"x": ok(result="survived"), "y#1": ok(result="refuted"), "y#2": ok(result="survived")}
    ran = play(plan(graph(nodes, "diamond", topology_config=config)), answers)
    assert ran.order == "split#1 | do#1 do#2 | x#1 x#2 y#1 y#2 | sum#1"
    assert ran.outcome("do:tally")["items"] == items("f2")


def caller(**fields):
    return graph({"first": [], "sub": {"graph": "inner.yaml", "depend_on": ["first"], **fields}, "fix": []})


def test_a_graph_node_runs_another_graph_and_routes_on_its_result():
    inner = graph({"a": [], "b": {"depend_on": ["a"], "results": ["good", "bad"]}})
    ran = play(plan(caller(routes={"bad": "fix"}), inner=inner), {"sub/b": ok("why", result="bad")})
    assert ran.order == "first#1 | sub/a#1 | sub/b#1 | fix#1"
    assert "<first#1>" in ran.prompt("sub/a#1") and "why" in ran.prompt("fix#1")


def test_an_inner_failure_is_the_graph_nodes_and_a_route_back_reruns_it_all():
    main = caller(routes={"failed": "fix"})
    main["nodes"]["fix"]["routes"] = {"default": "sub"}
    ran = play(plan(main, inner=graph({"a": [], "b": ["a"], "c": ["b"]})), {"sub/b#1": fail("broke")})
    assert ran.order == "first#1 | sub/a#1 | sub/b#1 | fix#1 | sub/a#2 | sub/b#2 | sub/c#1"
    assert "broke" in ran.prompt("fix#1") and "<fix#1>" in ran.prompt("sub/a#2")
    assert ran.steps.status == "done"


def test_graphs_that_run_themselves_or_nest_too_deep_are_refused():
    def calling(file):
        return graph({"sub": {"graph": f"{file}.yaml"}})

    with pytest.raises(GkError, match=r"graph.yaml -> a.yaml -> graph.yaml"):
        plan(calling("a"), a=calling("graph"))
    with pytest.raises(GkError, match="nest more than 3"):
        plan(calling("a"), a=calling("b"), b=calling("c"), c=calling("d"), d=graph({"x": []}))
