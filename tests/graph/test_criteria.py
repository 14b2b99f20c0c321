"""A criterion means the same in either form, and one that would be ignored or misread is an error."""

import textwrap

import pytest

from gkgate.base.files import Disk
from gkgate.formats.frontmatter import split_frontmatter
from gkgate.graph.load import check_graph, load_graph
from gkgate.graph.writing import graph_to_yaml

KEYS = "evidence:\n  required_keys: [tests]\n"
FIELDS = "command: pytest\nrun_by: author\nharness: []\nreport: out/*.xml\npaths: [/src]\n"


def errors(tmp_path, files):
    """As the gate sees them."""
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return check_graph(Disk(tmp_path), "graph.yaml", files["graph.yaml"].encode(), thorough=False).findings


@pytest.mark.parametrize("start", ["", "\ufeff", "\n \n", "\ufeff\n"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_frontmatter_is_found_however_the_file_was_saved(start, newline):
    parts = split_frontmatter(f"{start}---\na: 1\n--- \n\nOne.\n---\nTwo.\n".replace("\n", newline))
    assert parts == ("a: 1\n", "One.\n---\nTwo.", start.count("\n") + 1, False)


def test_both_forms_give_the_same_criterion(tmp_path):
    inline = textwrap.indent(FIELDS + "description: They pass.\n", " " * 6)
    assert not errors(tmp_path / "a", {"graph.yaml": f"{KEYS}  criteria:\n    tests:\n{inline}"})
    assert not errors(
        tmp_path / "b", {"graph.yaml": KEYS, "criteria/tests.md": f"---\n{FIELDS}---\nThey pass."}
    )
    first, second = (load_graph(Disk(tmp_path / name), "graph.yaml").criteria["tests"] for name in "ab")
    assert first.data == second.data
    assert first.body == second.body == "They pass."
    assert (first.file, first.place(("command",))) == ("graph.yaml", (5, 16))
    assert (second.file, second.place(("command",))) == ("criteria/tests.md", (2, 10))


TWO_COMMANDS = [
    "sh lint.sh\nsh t.sh",
    "ruff check .\npytest",
    "ruff check --fix\nmypy src",
    "pytest\nmypy",
    "make lint\nmake test",
    "npm ci\nnpm test",
    "npm run lint\nnpm run test",
    "npx vitest run\nnpx tsc",
    "uv run ruff check .\nuv run pytest",
    "uv run --frozen pytest\nuv run mypy",
    "uv run --frozen mytool\nuv run mypy",
    "pip install -e .\npytest -q",
    "pip install pytest\npytest",
    "cd backend\npytest",
    "set -e\npytest",
    "cargo fmt --check\ncargo test",
    "./lint.sh\n./test.sh",
    "true\nfalse",
    "make\nscripts/test",
    "pytest -q 2>&1\nCI=1 npm test",
    "python -m compileall .\npython -m pytest",
    "lintkit src\nproofkit check --all",
    "ruff check . &&\npytest\nmypy",
    "docker run --rm image\ndocker run --rm other",
    "echo $(date)\npytest",
]
ONE_COMMAND = [
    "pytest -q\n--maxfail=1\ntests/unit tests/api",
    "pytest\ntests",
    "pytest\n./tests",
    "ruff check\n./tool.py scripts/a.py",
    "ruff check\nsrc tests",
    "mypy --strict\ngkgate --pretty",
    "ruff check . &&\npytest",
    "ruff check .\n&& pytest",
    "pytest |\ntee log",
    "ruff check .;\npytest",
    "uv run\npytest -q",
    "uv run --frozen --with pytest\npytest -q",
    "python -m\npytest",
    "timeout 600\nmake test",
    "CI=1 LANG=C\nnpm test",
    "docker run --rm -v $PWD:/w -w /w\npython:3.12\npytest -q",
    "pip install\npytest ruff\nmypy",
    "make\nlint test",
    "make test\nVERBOSE=1",
    "cargo\ntest --all",
    "go test\n./...",
    "go test -race\n./cmd ./internal",
    "pytest -k 'not slow and\ngit'",
    "bash\nscripts/test.sh",
    "shellcheck a.sh\nb.sh",
    "if true; then\npytest;\nfi",
    "for each in a b; do\nmake $each;\ndone",
    "find . -name x -exec\ngrep y {} +",
    "yarn\njest --ci",
]


def spellings(lines, indent):
    body = textwrap.indent(lines, " " * indent)
    yield f"\n{body}"
    yield f" {body.lstrip()}"
    yield f" >-\n{body}"
    yield f" > # a comment\n{body}\n"
    yield f' "{body.lstrip()}"'
    yield " '" + body.lstrip().replace("'", "''") + "'"


@pytest.mark.parametrize("lines", TWO_COMMANDS + ONE_COMMAND)
def test_folding_is_an_error_only_where_it_joins_two_commands(tmp_path, lines):
    expected = ["folded-command"] if lines in TWO_COMMANDS else []
    for value in spellings(lines, 2):
        found = errors(tmp_path, {"graph.yaml": KEYS, "criteria/tests.md": f"---\ncommand:{value}\n---"})
        assert [each.check for each in found] == expected, value


@pytest.mark.parametrize(
    "place",
    [
        "evidence:\n required_keys: [k]\n criteria:\n  k:\n   command:",
        "nodes:\n a:\n  run:",
        "nodes:\n a:\n  agent: qa\n  check:\n   -",
        "setup:\n -",
        "hooks:\n on_graph_complete:\n  -",
    ],
)
def test_every_command_of_a_graph_is_checked_for_folding(tmp_path, place):
    def checks(value):
        graph = f"metadata: {{name: x}}\ntopology: custom\n{place} {value}"
        return [each.check for each in errors(tmp_path, {"graph.yaml": graph})]

    assert checks(">\n      make lint\n      make test") == ["folded-command"]
    assert checks(">\n      # first\n      make test") == ["folded-command"]
    assert checks("|\n      make lint\n      make test") == []
    assert checks(">\n      make lint\n\n      make test") == []


def test_gk_never_wraps_a_command_that_it_writes(tmp_path):
    graph = {"metadata": {"name": "x"}, "topology": "custom", "setup": ["echo" + " make test" * 40]}
    assert not errors(tmp_path, {"graph.yaml": graph_to_yaml(graph)})


@pytest.mark.parametrize(
    "path",
    [
        *(f"criteria/{name}" for name in ("Tests.md", "tests.MD", "tests.yaml", "tests", "tests.md.txt")),
        *(f"criteria/{name}" for name in ("sub/tests.md", "a/b/TESTS.markdown", "tests/README.md")),
        *(f"{name}/tests.md" for name in ("Criteria", "criterion", ".graphkit/criteria", ".github/criteria")),
    ],
)
def test_a_criterion_that_gk_would_not_read_stops_the_gate(repo, path):
    repo.write("graph.yaml", KEYS)
    repo.write(path, '---\ncommand: "false"\n---\n')
    [found] = errors(repo.path, {"graph.yaml": KEYS})
    assert (found.check, found.path) == ("criteria-file", "evidence.required_keys.0")
    assert path in found.message
    repo.commit()
    for arguments in (["gate"], ["gate", "--rev", "HEAD"]):
        assert path in str(repo.json(*arguments, code=1))


def test_other_files_near_the_criteria_are_left_alone(tmp_path):
    files = {"criteria/tests.py": "command = 1", "criteria/tests.json": "[1]", "docs/tests.md": "command: x"}
    assert not errors(tmp_path, {"graph.yaml": KEYS, **files})
    assert not errors(tmp_path, {"graph.yaml": KEYS, "criteria/tests.md": "", "criteria/old/tests.md": ""})


@pytest.mark.parametrize(
    "rest", ["## command: pytest", "## id: tests command: pytest", "paths:\n\n- src command: pytest\n\n---"]
)
def test_frontmatter_that_a_formatter_destroyed_is_an_error(tmp_path, rest):
    [found] = errors(
        tmp_path, {"graph.yaml": KEYS, "criteria/tests.md": f"{'_' * 70}\n\n{rest}\n\nThey pass."}
    )
    assert found.check == "criteria-frontmatter"
    assert "formatter" in found.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [(f"```yaml\n{KEYS}```", "code fence"), (f"metadata:\n  name:\u00a0x\n{KEYS}", "no-break")],
)
def test_a_graph_pasted_from_a_web_page_is_told_the_cause(tmp_path, text, cause):
    [found] = errors(tmp_path, {"graph.yaml": text})
    assert cause in found.message + found.hint


def test_a_template_is_checked_for_folding_before_it_is_written_anew(repo):
    head = "apiVersion: graphkit.dev/v1\nkind: GraphTemplate\nmetadata: {name: t, description: d, version: 1}"
    repo.write(
        "t.gk.yaml", f"{head}\ngraph:\n  evidence: {{required_keys: []}}\n  setup:\n  - npm ci\n    npm test"
    )
    [found] = repo.json("validate", "t.gk.yaml", code=1)["details"]["findings"]
    assert (found["check"], found["line"]) == ("folded-command", 7)
