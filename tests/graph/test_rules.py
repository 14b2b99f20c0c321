"""Each rule of `gk validate` fires on its case, at the marked line, and has its section in the manual."""

import ast
import re

import pytest

from gkgate.formats.schema import load_schema
from tests.support import PROJECT

HEAD = "metadata: {name: x}\n"
A = "agent: qa, objective: o"
LOOP = "loop: {enabled: true, stop_when: s}"


def custom(*lines):
    return HEAD + "topology: custom\n" + "\n".join(lines)


def nodes(*lines, then=""):
    return custom("nodes:", *(f"  {line}" for line in lines), then)


def shaped(topology, *lines):
    return HEAD + "\n".join(
        [f"topology: {topology}", *lines, f"nodes: {{a: {{{A}}}, b: {{{A}, depend_on: [a]}}}}"]
    )


def criterion(text, name="k"):
    return {"graph.yaml": "evidence: {required_keys: [k]}", f"criteria/{name}.md": text}


def inline(line):
    return f"evidence:\n  required_keys: [k]\n  criteria:\n    {line}"


TWO = (f"a: {{{A}}}", f"b: {{{A}, depend_on: [a]}}")
MEMORY = "topology_config: {inner: {template: diamond}, memory: "

# `#!` marks the line of an error, `#?` that of a warning.
CASES = [
    ("yaml", custom("nodes: a: b #!")),
    ("duplicate-key", custom("topology: custom #!")),
    ("schema", nodes(f"a: {{{A}, model: large}} #!")),
    ("schema", nodes('a: {run: "x\\0"} #!')),
    ("unknown-field", custom("evidence:", "  required_keys: []", "  freshnes: strict #!")),
    ("unknown-field", nodes(f"a: {{{A}, constraints: [{{no_wrte: true}}]}} #!")),
    ("zero-nodes", HEAD + "topology: diamond #!"),
    ("node-id", nodes(f'" ": {{{A}}} #!')),
    ("node-kind", nodes(f"a: {{{A}, run: make}} #!")),
    ("node-kind", nodes("a: {graph: g.yaml, check: [make]} #!")),
    ("objective", nodes("a: {agent: qa} #?")),
    ("unknown-dependency", nodes(f"a: {{{A}, depend_on: [z]}} #!")),
    ("cycle", nodes(f"a: {{{A}, depend_on: [a]}} #!")),
    ("agent-binding", {"graph.yaml": nodes(f"a: {{{A}}} #!"), ".claude/agents/other.md": ""}),
    ("refs-exist", nodes(f"a: {{{A}, refs: [{{path: none.md, purpose: p}}]}} #!")),
    ("loop-exit", nodes(f"a: {{{A}, loop: {{enabled: true}}}} #!")),
    ("unsupported-field", nodes(f"a: {{{A}, loop: {{enabled: true, exit_condition: s}}}} #?")),
    ("advisor-loop", nodes(f"a: {{{A}, advisor: {{}}}} #!")),
    ("fan-out-source", nodes(TWO[0], f"b: {{{A}, fan_out: {{briefs_from: a}}}} #!")),
    ("eval-gate-config", nodes(TWO[0], f"b: {{{A}, role: eval-gate, depend_on: [a]}} #!")),
    ("eval-gate-depend_on", nodes(f"a: {{{A}, role: eval-gate, eval: {{}}}} #!")),
    ("route-target", nodes(TWO[0], then="routes: {failed: z} #!")),
    ("route-result", nodes(TWO[0], f"b: {{{A}, results: [good], routes: {{god: a}}}} #!")),
    ("route-result", nodes(TWO[0], f"b: {{{A}, routes: {{fail: a}}}} #?")),
    ("route-result", nodes(TWO[0], f"b: {{{A}, routes: {{ask-for-approval: a}}}} #!")),
    ("subgraph-file", nodes("a: {graph: none.yaml} #!")),
    ("subgraph-file", nodes("a: {graph: ../graph.yaml} #!")),
    ("subgraph-file", nodes("a: {graph: graph.yaml} #!")),
    ("loop_stop_condition", nodes(*TWO, then="loops: [{nodes: [a], max_rounds: 2}] #!")),
    ("loop_node_exists", nodes(*TWO, then="loops: [{nodes: [z], max_rounds: 2, stop_when: s}] #!")),
    ("loop_no_overlap", nodes(*TWO, then="loops: [{nodes: [a, a], max_rounds: 2, stop_when: s}] #!")),
    (
        "loop_gate_evidence_declared",
        nodes(*TWO, then="loops: [{nodes: [a], max_rounds: 2, gate_evidence: [k]}] #!"),
    ),
    (
        "loop_contiguous",
        nodes(
            *TWO,
            f"c: {{{A}, depend_on: [b]}}",
            then="loops: [{nodes: [a, c], max_rounds: 2, stop_when: s}] #!",
        ),
    ),
    ("topology-node", shaped("tournament", "topology_config: {judge: z} #!")),
    ("topology-setting", shaped("diamond", "topology_config: {colour: red} #?")),
    ("topology-roles", HEAD + f"topology: tournament #?\nnodes: {{a: {{{A}}}}}"),
    ("plan", shaped("tournament #!", "topology_config: {judge: a, candidates: [b]}")),
    (
        "subgraph-depth",
        shaped(
            "diamond",
            "topology_config: "
            + "{verify: {template: custom, x-a: 1, inner: "
            + "{template: custom, inner: " * 2
            + "{template: custom}}}}} #!",
        ),
    ),
    ("memory-inner", shaped("memory-augmented", "topology_config: {memory: {curator_node: a}} #!")),
    ("memory-curator-node", shaped("memory-augmented", MEMORY + "{}} #!")),
    ("memory-cadence", shaped("memory-augmented", MEMORY + "{curator_node: a, cadence: every}} #!")),
    ("evidence-key-path", "evidence: {required_keys: [../k]} #!"),
    ("evidence-keys", nodes(TWO[0], then="evidence: {required_keys: [k]} #?")),
    ("report-keys", "evidence: {required_keys: [k], report_keys: [z]} #!"),
    ("output-path", custom("outputs: {evidence_dir: ../out} #!")),
    ("criteria-keys", "evidence: {required_keys: [k], criteria: [z]} #!"),
    ("criteria-file", "evidence: {required_keys: [k], criteria: [k]} #!"),
    ("criteria-file", criterion("---\nid: other #!\n---")),
    ("criteria-name", {"graph.yaml": "evidence: {required_keys: [tests]} #?", "criteria/test.md": ""}),
    ("criteria-frontmatter", criterion("command: make #!")),
    ("criteria-keys", inline("z: {command: make} #!")),
    ("criteria-file", {"graph.yaml": inline("k: {command: make} #!"), "criteria/k.md": "Text."}),
    ("unknown-field", inline("k: {comand: make} #!")),
    *(
        ("criteria-fields", inline(f"k: {{{fields}}} #!"))
        for fields in (
            "run_by: author",
            "each: package",
            "harness: []",
            "report: junit.xml",
            "new_tests: must-fail-on-base",
            "command: make, run_by: ci, signers: [ann]",
            "command: make, run_by: ci, kind: review",
            "command: make, each: package, kind: review",
            "command: make, each: package, run_by: author",
        )
    ),
    ("criteria-paths", inline("k: {command: make, each: package, paths: [src]} #!")),
    ("criteria-paths", inline("k: {command: make, harness: [../tests]} #!")),
    ("criteria-paths", inline("k: {command: make, report: /tmp/junit.xml} #!")),
    ("folded-command", criterion("---\ncommand: > #!\n  ruff check .\n  pytest\n---")),
    ("criteria-paths", criterion('---\npaths: ["!docs", src] #?\n---')),
]
TESTED_ELSEWHERE = {"file", "template-parameter"}


@pytest.mark.parametrize(("rule", "files"), CASES, ids=[rule for rule, _ in CASES])
def test_the_rule_fires_alone_and_in_its_place(folder, rule, files):
    files = files if isinstance(files, dict) else {"graph.yaml": files}
    for name, text in files.items():
        folder.write(name, text)
    [(file, line, mark)] = [
        (name, number, text[-1])
        for name in files
        for number, text in enumerate(files[name].split("\n"), 1)
        if text.endswith(("#!", "#?"))
    ]
    said = folder.json("validate", code=int(mark == "!"))
    [found] = said.get("details", said)["findings"]
    severity = "error" if mark == "!" else "warning"
    assert (found["check"], found["severity"], found["file"], found["line"]) == (rule, severity, file, line)
    assert found["hint"] and found["source"].endswith(mark)


def rules_in_the_code():
    found = {"yaml", "duplicate-key"}  # the reader's
    for path in [*PROJECT.glob("gkgate/graph/**/*.py"), *PROJECT.glob("gkgate/formats/*.py")]:
        for call in ast.walk(ast.parse(path.read_text())):
            makes_one = isinstance(call, ast.Call) and getattr(call.func, "id", "") in (
                "Problem",
                "Finding",
                "unknown_node",
            )
            if makes_one and isinstance(call.args[0], ast.Constant):
                found.add(call.args[0].value)
    return found


def test_every_rule_has_a_case_and_a_section():
    sections = re.findall(r"^### (\S+)$", (PROJECT / "docs/rules.md").read_text(), re.MULTILINE)
    assert sorted(sections) == sorted(rules_in_the_code())
    assert {rule for rule, _ in CASES} | TESTED_ELSEWHERE == set(sections)


def fields(rules):
    if isinstance(rules, dict):
        yield from rules.get("properties", {}).items()
        for key, below in rules.items():
            yield from fields(below) if key != "if" else ()


def test_every_field_is_described_for_editors_and_in_the_manual():
    manual = (PROJECT / "docs/graph.md").read_text()
    for name, rules in fields(load_schema("graph").rules):
        assert rules["description"].endswith("."), name
        assert re.search(rf"[`.]{name}`", manual), name


@pytest.mark.parametrize("page", ["graph", "runs"])
def test_the_manuals_examples_are_valid(folder, page):
    examples = re.findall(r"```yaml\n(.*?)```", (PROJECT / f"docs/{page}.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        folder.write("graph.yaml", example if "metadata:" in example else custom(example))
        assert folder.json("validate")["findings"] == []
