"""`gk validate` as a user meets it."""

import json
import os

import pytest

from tests.graph.test_rules import LOOP, A, custom, nodes

MANY_FAULTS = """\
metadata:
  name: demo
topology: diamand
nodes:
  plan:
    agent: qa
    objective: Plan
    depend_on: [test]
  build:
    agent: qa
    objective: Build
    depend_on: [plan, lnt]
    max_rounds: 2
  lint: {run: make}
  test: {run: make, depend_on: [build]}
evidence:
  required_keys: []
  freshnes: strict
"""


def findings(folder, text, code=1):
    folder.write("graph.yaml", text)
    said = folder.json("validate", code=code)
    return said.get("details", said)["findings"]


def test_all_findings_come_in_one_run_each_with_its_place_and_hint(folder):
    folder.write("graph.yaml", MANY_FAULTS)
    shown = folder.gk("validate", code=1).err
    assert [line for line in shown.split("\n") if line.startswith("graph.yaml:")][1:] == [
        "graph.yaml:8:17: error[cycle]: dependency cycle: plan -> test -> build -> plan",
        "graph.yaml:12:23: error[unknown-dependency]: there is no node 'lnt'",
        "graph.yaml:13:5: error[unknown-field]: unknown field 'max_rounds'",
        "graph.yaml:18:3: error[unknown-field]: unknown field 'freshnes'",
    ]
    assert "    18 |   freshnes: strict\n       |   ^\n  hint: did you mean 'freshness'?\n" in shown
    for hint in ("did you mean 'diamond'?", "did you mean 'lint'?", "it belongs under 'loop'"):
        assert hint in shown
    assert shown.endswith("error[SCHEMA_INVALID]: 5 errors in graph.yaml\n")


def test_graphkits_error_codes_and_keys(folder):
    folder.write("graph.yaml", nodes(f"a: {{{A}, model: large}}"))
    error = folder.json("validate", code=1)
    assert (error["code"], error["details"]["issues"][0]["path"]) == ("SCHEMA_INVALID", "nodes.a.model")
    folder.write("graph.yaml", nodes(f"a: {{{A}, loop: {{enabled: true}}}}"))
    assert folder.json("validate", code=1)["code"] == "VALIDATION_FAILED"
    assert folder.json("validate", "none.yaml", code=1)["code"] == "GRAPH_FILE_NOT_FOUND"


def test_one_bad_file_hides_no_others_findings(folder):
    folder.write("graph.yaml", custom("nodez: {}"))
    found = folder.json("validate", "none.yaml", "graph.yaml", code=1)["details"]["findings"]
    assert [(each["file"], each["check"]) for each in found] == [
        ("none.yaml", "file"),
        ("graph.yaml", "unknown-field"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "evidence: {required_keys: [tests]}",
        "x-a: 1\nmetadata: {name: x, owner: [me]}\ntopology: custom\ninputs: {i: {type: string, help: h}}",
        nodes(f"a: {{{A}, x-b: {{}}, constraints: {{no_write: true, style: terse}}}}"),
        nodes(f"a: {{{A}, constraints: [{{no_write: true}}, {{tools_allowlist: [Read]}}]}}"),
        nodes(
            f"a: {{{A}, {LOOP}, advisor: {{model: fable}}}}",
            then="limits: {max_workers: 2, budget_tokens: 9}",
        ),
        nodes(
            f"1.10: {{{A}}}",
            f"0123: {{{A}}}",
            f"on: {{{A}, depend_on: [1.10, 0123], evidence: [no, 2024-01-01]}}",
        ),
        nodes(f"a: &base {{{A}}}", "b: {<<: *base, depend_on: [a]}"),
    ],
)
def test_valid(folder, text):
    assert findings(folder, text, code=0) == []


def test_a_whole_number_may_be_written_with_an_exponent(folder):
    folder.write("graph.yaml", custom("limits: {max_findings: 1e2}"))
    assert '"max_findings": 100,' in folder.gk("graph", "waves", "--json").out


def test_a_graph_in_the_style_of_graphkits_readme_only_gets_warnings(folder):
    text = nodes(
        f"scouter: {{{A}, depend_on: []}}", "worker: {agent: qa, model: sonnet, depend_on: [scouter]}"
    )
    text = text.replace("custom", "diamond") + "evidence: {required_keys: [report]}"
    assert [each["check"] for each in findings(folder, text, code=0)] == ["objective", "evidence-keys"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n").rstrip(),
        lambda text: text.replace("Plan", "計画 😀") + "...\n",
    ],
)
def test_however_the_file_was_saved_the_findings_are_the_same(folder, saved):
    def places(text):
        return [(each["check"], each["line"], each["column"]) for each in findings(folder, text)]

    assert places(saved(MANY_FAULTS)) == places(MANY_FAULTS)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]\n" for n in range(1, 30))
UNREADABLE = {
    "empty": ("# nothing\n", "is empty"),
    "list": ("- a\n", "must be a map"),
    "unclosed": ("nodes: [a,\n", "expected"),
    "tab": ("nodes:\n\ta: 1\n", "not tabs"),
    "conflict": ("<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> b\n", "conflict markers"),
    "two documents": ("a: 1\n---\nb: 2\n", "second YAML document"),
    "tag": ("a: !!python/object/apply:os.getcwd []\n", "as a tag"),
    "list as key": ("[a]: 1\n", "key must be text"),
    "binary": (bytes(range(256)), "not UTF-8"),
    "control": ("a: \0\n", "control characters"),
    "utf-16": ("a: 1".encode("utf-16"), "not UTF-8"),
    "deep": ("a: " + "[" * 100_000, "deeper than 64"),
    "deep by alias": (
        "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 99)),
        "deeper than 64",
    ),
    "bomb": (BOMB, "aliases count in full"),
    "self alias": ("a: &a [*a]\n", "no finished anchor"),
    "huge": ("#" * (17 << 20), "limit of 16 MiB"),
}


@pytest.mark.parametrize("command", ["validate", "gate"])
@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_gets_a_clear_error(folder, command, name):
    text, cause = UNREADABLE[name]
    folder.write("graph.yaml", text)
    shown = folder.gk(command, code=1).err
    assert cause in shown and "graph.yaml" in shown and len(shown) < 2000


def test_files_and_folders_must_stay_in_the_project(folder, tmp_path):
    (tmp_path / "outside.yaml").write_text(custom())
    os.symlink(tmp_path / "outside.yaml", folder.path / "graph.yaml")
    assert folder.json("validate", code=1)["code"] == "PATH_OUTSIDE_PROJECT"
    (folder.path / "graph.yaml").unlink()
    os.mkfifo(folder.path / "graph.yaml")
    assert folder.json("validate", code=1)["code"] == "NOT_A_FILE"
    (folder.path / "graph.yaml").unlink()
    os.symlink(tmp_path, folder.path / "link")
    text = nodes(
        f"a: {{{A}, refs: [{{path: link/outside.yaml, purpose: p}}]}}", then="outputs: {evidence_dir: link/e}"
    )
    assert [each["check"] for each in findings(folder, text)] == ["refs-exist", "output-path"]


def test_a_wrong_value_anywhere_is_a_finding_and_never_a_crash(folder):
    """Every value of a graph that uses every field is replaced, in turn, by values of other types."""
    agent = {"agent": "qa", "objective": "o", "evidence": ["k"], "constraints": [{"no_write": True}]}
    whole = {
        "metadata": {"name": "x"},
        "topology": "memory-augmented",
        "topology_config": {
            "inner": {"template": "classify-and-act", "routes": [{"condition": "c", "handler": "b"}]},
            "verify": {
                "template": "generate-and-filter",
                "generators": ["a"],
                "scorer": "d",
                "rubric": ["r"],
            },
            "memory": {"curator_node": "c", "cadence": "every", "every": 2},
        },
        "inputs": {"i": {"type": "array", "default": ["x"]}},
        "nodes": {
            "a": agent
            | {"results": {"r": "why"}, "routes": {"r": "b"}, "check": ["x"], "smoke": {"command": "x"}},
            "b": agent
            | {"depend_on": ["a"], "fan_out": {"briefs_from": "a"}, "refs": [{"path": ".", "purpose": ""}]},
            "c": agent | {"loop": {"enabled": True, "stop_when": "s"}, "advisor": {"max_calls": 1}},
            "d": agent
            | {"depend_on": ["a"], "role": "eval-gate", "eval": {"llm_as_judge": {"enabled": True}}},
            "e": {"run": "x"},
            "f": {"graph": "inner.yaml"},
        },
        "loops": [{"nodes": ["a"], "max_rounds": 2, "gate_evidence": ["k"]}],
        "routes": {"failed": "e"},
        "hooks": {"on_node_complete": ["x"]},
        "setup": ["x"],
        "limits": {"max_steps": 3},
        "evidence": {"required_keys": ["k"], "report_keys": ["k"]},
        "outputs": {"evidence_dir": "e"},
    }
    folder.write("inner.yaml", custom())
    assert findings(folder, json.dumps(whole), code=0) == []

    def spoil(holder):
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            good = holder[key]
            for holder[key] in (None, 2.0, "c", [], {}, [{}]):
                folder.write("graph.yaml", json.dumps(whole))
                if folder.gk("validate", code=None).code == 0:
                    folder.gk("graph", "waves")
            holder[key] = good
            if isinstance(good, dict | list):
                spoil(good)

    spoil(whole)


def test_waves_show_loops_constraints_and_sleepers(folder):
    text = nodes(
        f"a: {{{A}, constraints: [{{no_write: true}}], routes: {{failed: fix}}}}",
        f"b: {{{A}, depend_on: [a]}}",
        f"c: {{{A}, depend_on: [b]}}",
        "fix: {run: make}",
        then="loops: [{nodes: [b], max_rounds: 2, stop_when: s}]",
    )
    folder.write("graph.yaml", text)
    data = folder.json("graph", "waves")
    assert [[node["id"] for node in wave["nodes"]] for wave in data["waves"]] == [["a"], ["b", "fix"], ["c"]]
    assert data["waves"][0]["nodes"][0]["constraints"] == {"no_write": True}
    assert data["waves"][1]["nodes"][1]["sleeps"] and data["loops"][0]["max_rounds"] == 2
    assert "loop: b; until s; at most 2 rounds" in folder.gk("graph", "waves").out
