"""An edit changes the lines that hold it, in whatever style the file is written."""

import difflib
import json
import random

import pytest
import yaml

from gkgate.base.errors import GkError
from gkgate.formats.yaml_editing import ABSENT, as_parsed, rewrite, same, value_of
from gkgate.graph.presets import preset_text, topologies
from gkgate.ui.merging import merged

TEXT = """\
# The release flow.
metadata: {name: 'demo'}   # shown in reports
topology: custom

nodes:
  # First.
  plan:
    agent: architect   # the best we have
    model: "opus"
    objective: >-
      Weigh two or three ways to do the task.
      Choose one, and say what done
      looks like.
    tools:
    - Read  # always
    - Grep

  build:
    agent: engineer
    depend_on: [plan, 1.10]
    objective: |
      First line.
        indented
      Last line.
    refs:
      - path: a.md
        purpose: context
    check: [
      make,  # quick
      make test
    ]
    role:

  1.10: {run: make, timeout: 5}
"""

ANCHORS = """\
x-base: &base
  agent: engineer
  model: opus
nodes:
  a: &first
    agent: qa
    tools: &tools [Read, Grep]
  b:
    <<: *base
    tools: *tools
  c: *first
"""


def edited(text, path, value=ABSENT):
    wanted = holder = as_parsed(value_of(text))
    for step in path[:-1]:
        holder = holder[step]
    if value is ABSENT:
        del holder[path[-1]]
    else:
        holder[path[-1]] = as_parsed(value)
    return rewrite(text, wanted)


def changed_lines(before, after):
    lines = difflib.ndiff(before.splitlines(), after.splitlines())
    return [line[0] + line[2:] for line in lines if line[0] in "+-"]


PLAN, BUILD = ("nodes", "plan"), ("nodes", "build")
FOLDED = "Weigh two or three ways to do the task. Choose one, and say what done looks like."
EDITS = [
    (
        (*PLAN, "agent"),
        "qa",
        ["-    agent: architect   # the best we have", "+    agent: qa   # the best we have"],
    ),
    ((*PLAN, "model"), "haiku", ['-    model: "opus"', '+    model: "haiku"']),
    ((*PLAN, "model"), ABSENT, ['-    model: "opus"']),
    ((*PLAN, "retries"), 2, ["+    retries: 2"]),
    ((*PLAN, "role"), "no", ['+    role: "no"']),
    ((*PLAN, "role"), "a: b # c", ['+    role: "a: b # c"']),
    ((*PLAN, "role"), "long " * 40 + "end", ["+    role: " + "long " * 40 + "end"]),
    ((*PLAN, "tools"), ["Read", "Grep", "Edit"], ["+    - Edit"]),
    ((*PLAN, "tools"), ["Edit", "Read", "Grep"], ["+    - Edit"]),
    ((*PLAN, "tools"), ["Read"], ["-    - Grep"]),
    (
        (*PLAN, "objective"),
        FOLDED.replace("Choose one", "Pick the best"),
        ["-      Choose one, and say what done", "+      Pick the best, and say what done"],
    ),
    ((*BUILD, "objective"), "First line.\n  indented\nNew.\nLast line.\n", ["+      New."]),
    ((*BUILD, "depend_on"), ["1.10"], ["-    depend_on: [plan, 1.10]", "+    depend_on: [1.10]"]),
    ((*BUILD, "depend_on"), ["plan"], ["-    depend_on: [plan, 1.10]", "+    depend_on: [plan]"]),
    ((*BUILD, "check"), ["make test"], ["-      make,  # quick"]),
    ((*BUILD, "check"), ["make", "lint", "make test"], ["+      lint,"]),
    ((*BUILD, "refs", 0, "purpose"), "why", ["-        purpose: context", "+        purpose: why"]),
    ((*BUILD, "role"), "x", ["-    role:", "+    role: x"]),
    (
        ("nodes", "1.10", "timeout"),
        7.5,
        ["-  1.10: {run: make, timeout: 5}", "+  1.10: {run: make, timeout: 7.5}"],
    ),
    (("nodes", "1.10"), ABSENT, ["-", "-  1.10: {run: make, timeout: 5}"]),
    (
        ("metadata", "name"),
        "it's",
        ["-metadata: {name: 'demo'}   # shown in reports", "+metadata: {name: 'it''s'}   # shown in reports"],
    ),
]


@pytest.mark.parametrize(("path", "value", "lines"), EDITS)
def test_one_field_changes_its_own_line(path, value, lines):
    after, others = edited(TEXT, path, value)
    assert (changed_lines(TEXT, after), others) == (lines, [])


@pytest.mark.parametrize(("path", "value", "lines"), EDITS)
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_line_endings_and_bom_stay(path, value, lines, newline):
    def saved(text):
        return "\ufeff" + text.replace("\n", newline)

    assert edited(saved(TEXT), path, value)[0] == saved(edited(TEXT, path, value)[0])


@pytest.mark.parametrize(("path", "value", "lines"), EDITS)
def test_mixed_line_endings_stay_on_their_lines(path, value, lines):
    mixed = "".join(line + ("\n", "\r\n")[index % 2] for index, line in enumerate(TEXT.splitlines()))
    after = edited(mixed, path, value)[0]
    assert len(changed_lines(mixed.replace("\r", "<CR>"), after.replace("\r", "<CR>"))) == len(lines)


@pytest.mark.parametrize(("text", "kept"), [("", ""), ("# mine", "# mine\n"), ("---\n", "---\n")])
def test_a_file_without_values_keeps_its_comments(text, kept):
    assert rewrite(text, {"host": "codex"})[0] == f"{kept}host: codex\n"


def test_new_entries_follow_the_files_indent_and_last_line():
    text = "nodes:\n    a:\n        run: x"
    after, _ = edited(text, ("nodes", "b"), {"run": "y\nz\n", "loop": {"enabled": True}})
    assert after == text + '\n    b:\n        run: "y\\nz\\n"\n        loop:\n            enabled: true'


def test_a_renamed_key_keeps_its_place_and_comments():
    wanted = value_of(TEXT)
    wanted["nodes"] = {{"plan": "design"}.get(key, key): node for key, node in wanted["nodes"].items()}
    assert changed_lines(TEXT, rewrite(TEXT, wanted, {PLAN: "design"})[0]) == ["-  plan:", "+  design:"]


@pytest.mark.parametrize("text", ["nodes: {}  # none yet\n", "nodes:  # none yet\n"])
def test_the_first_node_opens_a_block(text):
    assert edited(text, ("nodes",), {"a": {"run": "x"}})[0] == "nodes:  # none yet\n  a:\n    run: x\n"


@pytest.mark.parametrize(
    ("path", "value", "lines", "others"),
    [
        (("nodes", "b", "model"), "haiku", ["+    model: haiku"], []),
        (("nodes", "b", "tools"), ["Read"], ["-    tools: *tools", "+    tools: [Read]"], []),
        (("nodes", "c", "agent"), "dev", ["-  c: *first", "+  c: {<<: *first, agent: dev}"], []),
        (("nodes", "b", "model"), ABSENT, ["-    <<: *base", "+    agent: engineer"], []),
        (("nodes", "a", "agent"), "dev", ["-    agent: qa", "+    agent: dev"], [("nodes", "c", "agent")]),
    ],
)
def test_anchors_stay_shared(path, value, lines, others):
    after, also = edited(ANCHORS, path, value)
    assert (changed_lines(ANCHORS, after), also) == (lines, others)


@pytest.mark.parametrize("path", [("nodes", "a"), ("x-base",)])
def test_deleting_an_anchor_leaves_its_users_their_values(path):
    after, others = edited(ANCHORS, path)
    assert others == []
    assert all(value_of(after)["nodes"][name] == value_of(ANCHORS)["nodes"][name] for name in "bc")


@pytest.mark.parametrize("text", ["a: [", "a: 1\na: 2\n", "- a\n", "a: " + "[" * 5000])
def test_a_broken_file_is_not_edited(text):
    with pytest.raises(GkError, match="cannot be edited here"):
        rewrite(text, {})


WORDS = [
    "x",
    "two words",
    "a: b",
    "# c",
    "",
    " lead",
    "1",
    "null",
    "é😀",
    "a\nb",
    "a\n\nb\n",
    "[x], y",
    "*a",
    "\x1b",
]


def random_value(rng, depth=0):
    shape = rng.random() * (1 if depth < 2 else 0.6)
    if shape < 0.6:
        return as_parsed(rng.choice([*WORDS, 3, True]))
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return items if shape < 0.8 else {rng.choice(WORDS): each for each in items}


def mutate(rng, holder):
    keys = list(holder if isinstance(holder, dict) else range(len(holder)))
    key, roll = rng.choice(keys) if keys else None, rng.random()
    if keys and isinstance(holder[key], dict | list) and roll < 0.7:
        mutate(rng, holder[key])
    elif keys and rng.random() < 0.3:
        del holder[key]
    elif keys and rng.random() < 0.5:
        holder[key] = random_value(rng)
    elif isinstance(holder, dict):
        holder[rng.choice(WORDS)] = random_value(rng)
    else:
        holder.insert(rng.randint(0, len(holder)), random_value(rng))


def styles():
    plain = yaml.safe_load(preset_text("sdd"))
    yield from (TEXT, TEXT.replace("\n", "\r\n"), *map(preset_text, topologies()[:4]))
    yield from (
        yaml.safe_dump(plain, default_flow_style=flow, indent=4, width=50) for flow in (True, False, None)
    )
    yield json.dumps(plain, indent=2)


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_read_back_as_wanted(seed):
    rng = random.Random(seed)
    for text in styles():
        for _ in range(25):
            wanted = as_parsed(value_of(text))
            for _ in range(rng.choice([1, 1, 3])):
                mutate(rng, wanted)
            text, _ = rewrite(text, wanted)
            assert same(value_of(text), wanted)
            assert rewrite(text, wanted)[0] == text


def test_merging_keeps_both_sides_and_the_other_side_wins_a_clash():
    base, lost = {"a": {"x": "1", "y": "1"}, "b": "1", "c": "1"}, []
    ours = {"a": {"x": "ours", "y": "ours"}, "renamed": "1", "c": "1"}
    theirs = {"a": {"x": "1", "y": "theirs"}, "b": "1", "c": "1", "d": "1"}
    both = merged(base, ours, theirs, lost)
    assert list(both.items()) == [
        ("a", {"x": "ours", "y": "theirs"}),
        ("c", "1"),
        ("d", "1"),
        ("renamed", "1"),
    ]
    assert lost == [(("a", "y"), "ours")]
