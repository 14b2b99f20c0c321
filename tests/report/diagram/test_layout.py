import random
from itertools import combinations, pairwise

import pytest
from click import unstyle

from gkgate.base.files import Disk
from gkgate.graph.load import check_graph
from gkgate.graph.presets import preset_text
from gkgate.report.diagram.cards import diagram_of
from gkgate.report.diagram.elements import Card, Diagram, Link, short_names
from gkgate.report.diagram.placement import lay_out
from gkgate.report.diagram.text import to_text
from tests.report.diagram.graphs import random_graph


@pytest.fixture
def drawn(tmp_path):
    return lambda text: diagram_of(check_graph(Disk(tmp_path), "graph.yaml", text.encode()))


def plain(names, pairs):
    return Diagram(
        "d", "custom", {name: Card(name, "sonnet", "a") for name in names}, [Link(*p) for p in pairs]
    )


def crossings(wires):
    """Of a graph whose links all join neighbouring waves."""
    ends = [(wire.points[0], wire.points[-1]) for wire in wires]
    return sum(
        a0[0] == b0[0] and (a0[1] - b0[1]) * (a1[1] - b1[1]) < 0
        for (a0, a1), (b0, b1) in combinations(ends, 2)
    )


@pytest.mark.parametrize("seed", range(20))
def test_cards_keep_to_lanes_and_nothing_runs_over_them(drawn, seed, monkeypatch):
    if seed % 4 == 3:  # as in a huge graph, whose longest lines run below the lanes
        monkeypatch.setattr("gkgate.report.diagram.placement._MAX_PASSING", 1)
    diagram = drawn(random_graph(3 + 3 * seed, seed, routes=0.2))
    layout = lay_out(diagram)
    lanes = {lane.name: lane for lane in layout.lanes}
    for name, box in layout.boxes.items():
        lane = lanes[diagram.cards[name].lane]
        assert lane.y < box.y < box.y + box.height < lane.y + lane.height <= layout.height
        assert box.x + box.width < layout.width
    for upper, lower in pairwise(layout.boxes.values()):
        assert upper.wave < lower.wave or upper.y + upper.height < lower.y
    assert [wire.link for wire in layout.wires] == diagram.drawn_links
    for link, points, _ in layout.wires:
        source, target = layout.boxes[link.source], layout.boxes[link.target]
        assert link.kind != "after" or source.wave < target.wave
        for box, (x, y) in ((source, points[0]), (target, points[-1])):
            assert x in (box.x, box.x + box.width)
            assert box.y < y < box.y + box.height
        for xs, ys in (zip(*pair, strict=True) for pair in pairwise(points)):
            beside = [box for box in layout.boxes.values() if min(xs) < box.x + box.width and box.x < max(xs)]
            assert all(max(ys) < box.y or box.y + box.height < min(ys) for box in beside)


@pytest.mark.parametrize("seed", range(10))
def test_a_shuffled_tree_has_no_crossing(seed):
    rng = random.Random(seed)
    pairs = [(str(rng.randrange(child)), str(child)) for child in range(1, 60)]
    assert crossings(lay_out(plain(rng.sample([str(n) for n in range(60)], 60), pairs)).wires) == 0


def test_a_chain_is_a_straight_line():
    layout = lay_out(plain("abcd", ["ab", "bc", "cd"]))
    assert len({y for wire in layout.wires for _, y in wire.points}) == 1


def links(diagram):
    return {(link.source, link.target): link.label for link in diagram.drawn_links}


def test_links_come_from_the_plan(drawn):
    nodes = "nodes: {candidate-a: {agent: a}, candidate-b: {agent: a}, judge: {agent: a}}"
    tournament = drawn(f"metadata: {{name: t}}\ntopology: tournament\n{nodes}")
    assert links(tournament) == {("candidate-a", "judge"): "", ("candidate-b", "judge"): ""}
    assert links(drawn(preset_text("classify-and-act")))["classifier", "fix"] == "bug"
    looping = {("scouter", "worker"): "", ("worker", "scouter"): "≤10 rounds", ("worker", "verify"): ""}
    assert links(drawn(preset_text("loop-until-done"))) == looping


def test_nodes_that_only_routes_reach_stand_where_a_run_meets_them(drawn):
    diagram = drawn("""\
metadata: {name: r}
topology: custom
routes: {failed: rescue}
nodes:
  start: {agent: a, routes: {default: build}}
  rescue: {agent: a}
  review: {agent: a, routes: {changes: build}}
  build: {agent: a, routes: {default: review}}
""")
    assert list(lay_out(diagram).boxes) == ["start", "build", "review", "rescue"]
    assert diagram.cards["rescue"].notes == ("on any failed",)


def test_a_graph_with_errors_is_drawn_as_written(drawn):
    diagram = drawn(
        "nodes:\n  a: {depend_on: [b, gone, a]}\n  b: {agent: x, depend_on: [a], model: 3}\n  c: 4"
    )
    assert len(lay_out(diagram).wires) == 2


def followed(lines):
    """The pairs that the rails of a text diagram join, read as a person would."""
    pairs, owners = set(), {}
    for line in lines:
        name = line.split()[-2]
        dot = line.index("●")
        for at, mark in enumerate(line):
            if mark in "├┼┤└┴┘" or (at == dot and at in owners):
                pairs.add((owners[at], name))
        owners = {at: owners[at] for at, mark in enumerate(line) if mark in "│├┼┤"} | {dot: name}
    return pairs


@pytest.mark.parametrize("seed", range(20))
def test_the_rails_of_a_text_diagram_show_each_link_and_no_other(seed):
    rng, names = random.Random(seed), [f"n{number}" for number in range(14)]
    pairs = {pair for pair in combinations(names, 2) if rng.random() < 0.15}
    diagram = plain(names, sorted(pairs))
    diagram = diagram._replace(cards={name: Card(name, "default", "a") for name in names})
    assert followed(unstyle(to_text(diagram, lay_out(diagram))).splitlines()[2:]) == pairs


def test_too_many_rails_give_way_to_names():
    diagram = plain([*map(str, range(40)), "sink"], [(str(number), "sink") for number in range(40)])
    text = to_text(diagram, lay_out(diagram))
    assert "●" not in text
    assert "after 0, 1, 2" in text


@pytest.mark.parametrize("kind", ["after", "route"])
def test_a_long_chain_whose_cards_all_route_back_stays_in_order_and_small(kind):
    names = [f"n{number}" for number in range(600)]
    onward = [(*pair, kind) for pair in pairwise(names)]
    layout = lay_out(plain(names, onward + [(name, "n0", "route", "failed") for name in names[1:]]))
    assert [box.wave for box in layout.boxes.values()] == list(range(600))
    assert list(layout.boxes) == names
    bottom = layout.lanes[-1].y + layout.lanes[-1].height
    assert max(y for _, y in layout.wires[-1].points) >= bottom  # it passes below, not through each column


def test_long_ids_stay_distinct_wherever_they_differ():
    words = ["deploy", "whole", "shop", "to", "the", "production", "cluster", "by", "night"]
    names = ["-".join([*words[:at], word, *words[at:]]) for at in range(10) for word in ("eu", "us")]
    short = short_names(names, 23).values()
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= 23
