import json
import random
import subprocess

import pytest
import yaml

from gkgate.base.errors import GkError
from gkgate.graph.templates.placeholders import filled

GALLERY = ["audit-pr", "bench-eval", "doc-sweep", "dream", "fix-bug", "refactor-module"]
TEMPLATE = """\
apiVersion: graphkit.dev/v1
kind: GraphTemplate
metadata: {name: demo, description: A demo, version: 2}
parameters:
  task: {description: What to do, required: true}
  rounds: {description: How often, default: 3}
  tools: {description: Which tools, default: '["Read"]'}
recommendations:
  agents: [qa-engineer]
  capabilities: [{purpose: browse, candidates: [a, b]}]
graph:
  metadata: {name: 1.10}
  topology: custom
  nodes:
    work:
      agent: qa-engineer
      objective: "Do {{task}}, {{ rounds }} times; keep ${{ github.ref }}"
      tools: "{{tools.json}}"
      loop: {enabled: true, stop_when: done, max_rounds: "{{rounds}}"}
"""
PATH = ".graphkit/templates/demo.gk.yaml"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


def made(repo, *options, name="demo"):
    session = repo.json("template", "materialize", name, *options)["id"]
    return repo.json("graph", "show", session)["graph"]


def test_values_keep_their_type_alone_and_are_text_inside_text(repo):
    repo.write(PATH, TEMPLATE)
    graph = made(repo, "--params", '{"task": "it", "tools": "[\\"Grep\\"]"}', "--param", "rounds=5")
    work = graph["nodes"]["work"]
    assert work["objective"] == "Do it, 5 times; keep ${{ github.ref }}"
    assert (work["tools"], work["loop"]["max_rounds"], graph["metadata"]["name"]) == (["Grep"], 5, "1.10")


@pytest.mark.parametrize("task", ['"\nnodes: {}\n# x', "{{rounds}}", "\\1 \\g<0>", "日本語: *a", "12"])
def test_a_value_stays_text(repo, task):
    repo.write(PATH, TEMPLATE)
    assert made(repo, "--param", f"task={task}")["nodes"]["work"]["objective"].startswith(f"Do {task}, 3")


@pytest.mark.parametrize(
    "command",
    [
        "printf %s {{p}}",
        "printf %s '{{p}}'",
        'printf %s "{{p}}"',
        "printf %s \"\"''{{p}}",
        "# don't\nprintf %s {{p}}",
        ": 'a\\' a#b \"it's\" $#; (printf %s {{p}})",
        'v="$(printf "%s." {{p}})"; printf %s "${v%.}"',
        'printf %s "$(true){{p}}"',
    ],
)
def test_a_value_inside_a_command_is_never_run(command, tmp_path):
    rng = random.Random(2)
    for _ in range(25):
        value = "".join(rng.choices(["'", '"', " ", "$(echo x)", "`id`", ";", "\\", "\n", "*", "a"], k=5))
        filled_in = filled({"nodes": {"n": {"run": command}}}, {"p": value})["nodes"]["n"]["run"]
        assert subprocess.check_output(["sh", "-c", filled_in], text=True, cwd=tmp_path) == value


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ([], "MISSING_PARAMS"),
        (["--param", "task= "], "MISSING_PARAMS"),
        (["--param", "task"], "BAD_PARAMS"),
        (["--params", "[1]"], "BAD_PARAMS"),
        (["--params", "{"], "BAD_PARAMS"),
        (["--params", '{"task": NaN}'], "BAD_PARAMS"),
        (["--params", '{"task": ' + "[" * 500 + "]" * 500 + "}"], "BAD_PARAMS"),
        (["--params", '{"task": ["a"]}'], "PARAM_INVALID"),
        (["--param", "task=x", "--param", "round=1"], "PARAM_INVALID"),
        (["--param", "task=x", "--param", "rounds=many"], "PARAM_INVALID"),
        (["--param", "task=x", "--param", "tools=Read"], "PARAM_INVALID"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_bad_values_write_nothing(repo, options, code):
    repo.write(PATH, TEMPLATE)
    assert repo.json("template", "materialize", "demo", "--use", *options, code=1)["code"] == code
    assert repo.json("graph", "list") == {"sessions": [], "active": None}


def test_a_graph_must_fit_the_project_but_a_template_need_not(repo):
    repo.write(PATH, TEMPLATE + "      refs: [{path: absent.md, purpose: rules}]\n")
    repo.gk("validate", PATH)
    error = repo.json("template", "materialize", "demo", "--param", "task=x", code=1)
    assert (error["code"], error["details"]["findings"][0]["line"]) == ("VALIDATION_FAILED", 20)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("kind: GraphTemplate", "kind: Graph", 2, "GraphTemplate"),
        ("kind: GraphTemplate", "", 1, "kind"),
        ("graph:\n", "graph: 3\nx-rest:\n", 11, "graph"),
        ("name: demo", "name: My Demo", 3, "name"),
        ("required: true", "required: true, default: x", 5, "is required and has a default"),
        (", required: true", "", 5, "is not required and has no default"),
        ("task", "the_task", 5, "is not a valid name"),
        ("Do {{task}}", "Do", 5, "is never used"),
        ("keep", "{{tsak}}", 17, "no parameter 'tsak'"),
        ("agent: qa-engineer", "agent: qa-engineer\n      depend_on: [nope]", 17, "no node 'nope'"),
        ("topology: custom", "topology: custom\n  nodez: {}", 14, "nodez"),
        ("default: 3", "default: 0", 19, "max_rounds"),
        ('"{{rounds}}"}', "{{rounds}}}", 19, "key must be text"),
    ],
)
def test_validate_places_each_fault_in_the_template(repo, old, new, line, message):
    repo.write(PATH, TEMPLATE.replace(old, new))
    found = repo.json("validate", code=1)["details"]["findings"][0]
    assert (found["file"], found["line"]) == (PATH, line)
    assert message in found["message"] + found["hint"]
    assert repo.json("template", "show", "demo", code=1)["code"] == "TEMPLATE_INVALID"
    listed = {each["name"]: each for each in repo.json("template", "list")["templates"]}
    assert "error" in listed["demo"]
    assert "error" not in listed["dream"]


def test_a_required_parameter_may_stand_for_any_type(repo):
    repo.write(PATH, TEMPLATE.replace("default: 3", "required: true").replace("custom", '"{{task}}"'))
    assert repo.json("validate", PATH)["findings"] == []


def test_the_project_hides_the_user_who_hides_the_gallery(repo):
    def winner():
        (row,) = (each for each in repo.json("template", "list")["templates"] if each["name"] == "dream")
        return row["origin"], row["shadowed"]

    assert [each["name"] for each in repo.json("template", "list")["templates"]] == GALLERY
    assert winner() == ("gallery", False)
    repo.gk("template", "pack", "graph.yaml", "--name", "dream", "--global")
    assert winner() == ("global", True)
    repo.gk("template", "pack", "graph.yaml", "--name", "dream")
    assert winner() == ("project", True)


def test_show_describes_a_template_and_suggests_names(repo):
    repo.write(PATH, TEMPLATE)
    shown = repo.json("template", "show", "demo")
    assert (shown["version"], shown["parameterCount"], shown["recommendationCount"]) == (2, 3, 2)
    assert "rounds  default 3" in repo.gk("template", "show", "demo").out
    error = repo.json("template", "show", "audit", code=1)
    assert (error["code"], error["details"]["closeMatches"]) == ("TEMPLATE_NOT_FOUND", ["audit-pr"])
    assert repo.json("template", "show", "../templates/demo", code=1)["code"] == "TEMPLATE_NOT_FOUND"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: f"%YAML 1.2\n--- # start\n{text}...\n",
        lambda text: json.dumps(yaml.safe_load(text)) + " # Why",
    ],
)
def test_a_packed_graph_keeps_its_comments_and_comes_back_the_same(repo, saved):
    text = repo.read("graph.yaml").replace(
        "Check the change", "|  # Why\n      Check {{what}}\n\n      {{USER}} too"
    )
    repo.write("graph.yaml", saved(text))
    assert repo.json("template", "pack", "--name", "demo")["parameterCount"] == 1
    assert "# Why" in repo.read(PATH)
    session = repo.json("template", "materialize", "demo", "--param", "what=it")["path"]
    assert yaml.safe_load(repo.read(session)) == yaml.safe_load(text.replace("{{what}}", "it"))


def test_pack_refuses_what_would_lose_or_spread_a_fault(repo):
    def refusal(*arguments):
        return repo.json("template", "pack", *arguments, code=1)["code"]

    repo.write(PATH, "mine")
    repo.write("bad.yaml", "nodes: 3")
    assert refusal("graph.yaml") == "MISSING_NAME"
    assert refusal("graph.yaml", "--name", "../up") == "BAD_TEMPLATE_NAME"
    assert refusal("none.yaml", "--name", "a") == "MISSING_FILE"
    assert refusal("bad.yaml", "--name", "a") == "SOURCE_INVALID"
    assert refusal("graph.yaml", "--name", "demo", "--input", "bad.yaml", "--force") == "TEMPLATE_INVALID"
    assert refusal("graph.yaml", "--name", "demo") == "TEMPLATE_EXISTS"
    assert repo.read(PATH) == "mine"
    repo.gk("template", "pack", "graph.yaml", "--name", "demo", "--force")
    assert "GraphTemplate" in repo.read(PATH)


def test_pack_stores_a_prepared_template_under_the_given_name(repo):
    repo.write("prepared.yaml", TEMPLATE)
    repo.gk("template", "pack", "graph.yaml", "--name", "other", "--input", "prepared.yaml")
    assert "name: other" in repo.read(".graphkit/templates/other.gk.yaml")
    assert made(repo, "--param", "task=x", name="other")["metadata"]["name"] == "1.10"


def test_a_graph_that_runs_another_file_can_be_packed(repo):
    repo.write("outer.yaml", "metadata: {name: outer}\ntopology: custom\nnodes: {inner: {graph: graph.yaml}}")
    repo.gk("template", "pack", "outer.yaml", "--name", "demo")
    assert made(repo)["nodes"]["inner"]["graph"] == "graph.yaml"


@pytest.mark.parametrize("command", ["cat <<E\n{{p}}\nE", "echo `echo {{p}}`", "true # {{p}}"])
def test_where_no_quoting_holds_only_a_plain_word_is_put_in(command):
    graph = {"nodes": {"n": {"run": command}}}
    assert "src/a.py" in filled(graph, {"p": "src/a.py"})["nodes"]["n"]["run"]
    with pytest.raises(GkError, match="cannot be quoted"):
        filled(graph, {"p": "$(id)"})


def test_a_session_graph_holds_no_secret_and_no_path_of_the_checkout(repo):
    repo.write(PATH, TEMPLATE)
    graph = made(repo, "--param", f"task={repo.path}/src and {repo.path}2")
    assert f"Do ./src and {repo.path}2," in graph["nodes"]["work"]["objective"]
    said = repo.gk("template", "materialize", "demo", "--param", f"task=use ghp_{'a' * 36}", code=1)
    assert "'task' holds a secret" in said
    assert len(repo.json("graph", "list")["sessions"]) == 1
