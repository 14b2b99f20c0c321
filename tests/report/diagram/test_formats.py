import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from gkgate.evidence.gate import run_gate
from gkgate.report.diagram.mermaid import summary_mermaid
from tests.report.diagram.graphs import AWKWARD, awkward_graph, random_graph

FILES = {"svg": ("graph", "svg"), "excalidraw": ("graph", "excalidraw"), "html": ("visualize",)}


def svg_texts(text):
    return ["".join(each.itertext()) for each in ElementTree.fromstring(text).findall(".//{*}text")]


@pytest.mark.parametrize("suffix", FILES)
def test_a_file_is_local_repeatable_and_never_replaces_anothers(repo, suffix):
    path = repo.path / f".graphkit/diagrams/demo.{suffix}"
    assert repo.json(*FILES[suffix], cwd="src") == {suffix: str(path)}
    first = path.read_text()
    repo.gk(*FILES[suffix])
    assert path.read_text() == first == repo.gk(*FILES[suffix], "-o", "-").out
    assert str(repo.path) not in first
    assert repo.git("status", "--porcelain") == ""
    assert repo.json(*FILES[suffix], "-o", "src/app.py", code=1)["code"] == "FILE_EXISTS"
    assert repo.json(*FILES[suffix], "-o", "src", code=1)["code"] == "NOT_A_FILE"
    assert repo.read("src/app.py") == "x = 1\n"
    assert repo.json(*FILES[suffix], "-o", "art/") == {suffix: str(repo.path / f"art/demo.{suffix}")}


def test_a_name_cannot_choose_the_folder(repo):
    repo.write("graph.yaml", repo.read("graph.yaml").replace("name: demo", "name: ../../My Graph"))
    assert repo.json("graph", "svg")["svg"] == str(repo.path / ".graphkit/diagrams/my-graph.svg")


@pytest.mark.parametrize(
    "command", [("graph", "ascii"), ("graph", "mermaid"), *((*c, "-o", "-") for c in FILES.values())]
)
def test_each_format_shows_what_the_gate_finds(repo, command):
    assert "missing" in repo.gk(*command).out
    repo.add()
    assert "fresh" in repo.gk(*command).out
    repo.write("src/app.py", "x = 2\n")
    assert "stale" in repo.gk(*command).out
    assert "stale" not in repo.gk(*command, "--plain").out


def test_the_verdict_is_the_gates_whatever_other_keys_lack(repo):
    repo.write("graph.yaml", repo.read("graph.yaml").replace("evidence: [tests]", "evidence: [tests, notes]"))
    assert "gate: BLOCK" in repo.gk("graph", "ascii").out
    repo.add()
    repo.merges()
    assert "gate: MERGE" in repo.gk("graph", "ascii").out


def test_a_change_to_the_rules_is_block_as_it_is_for_the_gate(repo):
    repo.graph("tests, review")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.graph("tests")
    repo.add()
    repo.blocks()
    assert "gate: BLOCK" in repo.gk("graph", "ascii").out


def test_a_failed_run_is_never_drawn_with_merge(repo):
    nodes = "nodes: {ship: {agent: qa-engineer, objective: Ship}}"
    criteria = "evidence: {required_keys: [tests], criteria: {tests: {command: 'true'}}}"
    repo.write("graph.yaml", f"metadata: {{name: a}}\ntopology: custom\n{nodes}\n{criteria}\n")
    repo.commit()
    run = repo.json("run", "start")["id"]
    repo.gk("gate", "--run")
    repo.gk("run", "node", "ship", "--status", "fail")
    assert "gate: BLOCK" in repo.gk("graph", "ascii").out
    repo.gk("run", "end", "--status", "failed")
    repo.merges()
    assert "gate: BLOCK" in repo.gk("graph", "ascii", "--run", run).out
    assert "gate:" not in repo.gk("graph", "ascii").out


def test_a_graph_without_nodes_is_drawn_outside_git_too(folder):
    folder.write("graph.yaml", "evidence: {required_keys: [tests]}")
    assert "◆ tests" in folder.gk("graph", "ascii").out
    for command in (*FILES.values(), ("graph", "mermaid")):
        folder.gk(*command)


def test_users_text_stays_text(folder):
    folder.write("graph.yaml", awkward_graph())
    assert set(AWKWARD) <= set(svg_texts(folder.gk("graph", "svg", "-o", "-").out))
    assert "\x1b" not in folder.json("graph", "ascii")["ascii"]

    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(folder.gk("visualize", "-o", "-").out)
    assert (tags.count("script"), tags.count("img")) == (1, 0)

    for label in re.findall(r'[\[|]"(.*)"[\]|]', folder.gk("graph", "mermaid").out):
        assert not set(re.sub(r"#\d+;|</?b>|<br>", "", label)) & set('"<>`#&%$*[]{}|\\;'), label


def test_excalidraw_arrows_and_text_are_bound_both_ways(folder):
    folder.write("graph.yaml", random_graph(20, routes=0.3))
    elements = json.loads(folder.gk("graph", "excalidraw", "-o", "-").out)["elements"]
    held = {(each["id"], bound["id"]) for each in elements for bound in each["boundElements"]}
    holding = {(each["containerId"], each["id"]) for each in elements if "containerId" in each}
    arrows = [each for each in elements if each["type"] == "arrow"]
    holding |= {
        (each[end]["elementId"], each["id"]) for each in arrows for end in ("startBinding", "endBinding")
    }
    assert held == holding
    assert len(arrows) >= 15
    assert len({each["id"] for each in elements}) == len(elements)


def test_the_summary_has_a_diagram_only_where_it_can_be_read(repo):
    assert "tests: missing" in summary_mermaid(run_gate(repo.path))
    for text in (random_graph(61), "evidence: {required_keys: [tests]}"):
        repo.write("graph.yaml", text)
        assert summary_mermaid(run_gate(repo.path)) == ""


def test_a_run_is_shown_while_it_lasts_and_until_the_graph_changes(repo):
    repo.write("graph.yaml", repo.gk("graph", "new", "custom").out)
    run = repo.json("run", "start")["id"]
    repo.gk("run", "node", "plan", "--status", "ok", "--output", "-", stdin="Edit <app>.")
    repo.gk("run", "next")
    repo.gk("run", "node", "implement", "--status", "started")
    states = re.findall(r"[✓▶○] (\w+)", repo.gk("graph", "ascii").out)
    assert states[:3] == ["ok", "running", "pending"]
    assert {"ok", "running", "pending"} <= set(svg_texts(repo.gk("graph", "svg", "-o", "-").out))
    assert "Edit &lt;app&gt;." in repo.gk("visualize", "-o", "-").out

    repo.gk("run", "node", "implement", "--status", "fail")
    repo.gk("run", "end")
    assert f"run {run}: ✗ failed" in repo.gk("graph", "ascii").out
    repo.write("graph.yaml", repo.read("graph.yaml") + "# edited\n")
    assert run not in repo.gk("graph", "ascii")
    said = repo.gk("graph", "ascii", "graph.yaml", "--run", run)
    assert run in said.out
    assert "matched by id" in said.err
    (repo.path / "graph.yaml").unlink()
    said = repo.gk("graph", "ascii", "--run", run)
    assert re.search("implement .* failed", said.out)
    assert not said.err
    assert repo.json("graph", "ascii", "--run", "../x", code=1)["code"] == "RUN_NOT_FOUND"


def test_a_graph_node_is_running_while_its_own_nodes_are(repo):
    repo.write("outer.yaml", "metadata: {name: outer}\ntopology: custom\nnodes: {inner: {graph: graph.yaml}}")
    repo.gk("run", "start", "outer.yaml")
    assert re.search(r"inner .* ▶ running", repo.gk("graph", "ascii", "outer.yaml").out)
