import json
from xml.etree import ElementTree

import pytest

NASTY = "<img src=x> `a` | [b](c) @team %0A\x1b[2J\n::error::x"


@pytest.fixture
def mixed(repo):
    repo.graph("tests, review, lint")
    repo.add()
    repo.add("review", b"no", "--fail", "--note", NASTY)
    return repo


def render(repo, form, command="gate", **options):
    return repo.gk(command, "--format", form, code=1, **options).out


def test_markdown_keeps_text_as_text(mixed):
    text = render(mixed, "markdown")
    assert "| ❌ | review | rejected | by test@&#8203;example.com |" in text
    assert r"&lt;img src=x&gt; `a` \| \[b\](c) @&#8203;team" in text
    assert "\x1b" not in text


def test_github_has_one_line_per_key(mixed):
    lines = render(mixed, "github").splitlines()
    assert [line.split("::")[1] for line in lines] == [
        "error file=graph.yaml,line=10,col=26,title=gk%3A review",
        "error file=graph.yaml,line=10,col=34,title=gk%3A lint",
        "notice title=gk gate BLOCK",
    ]
    assert "%250A" in lines[0]


def test_sarif_and_junit_agree_with_the_verdict(mixed):
    [run] = json.loads(render(mixed, "sarif"))["runs"]
    assert [result["ruleId"] for result in run["results"]] == ["gate-failed", "gate-missing"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["gate-failed", "gate-missing"]
    [suite] = ElementTree.fromstring(render(mixed, "junit"))
    assert (suite.get("tests"), suite.get("failures")) == ("3", "2")
    assert [case.get("name") for case in suite if case.find("failure") is not None] == ["review", "lint"]


@pytest.mark.parametrize("command", ["gate", "validate"])
def test_findings_are_placed_from_the_top_of_the_repository(repo, command):
    repo.write("api/graph.yaml", "evidence:\n  required_keys: []\n  freshnes: strict\n")
    repo.write("api/src/a", "")
    assert render(repo, "github", command, cwd="api/src").startswith(
        "::error file=api/graph.yaml,line=3,col=3,"
    )
    assert json.loads(render(repo, "json", command, cwd="api"))["error"]["code"] == "SCHEMA_INVALID"
    assert "freshnes" in render(repo, "markdown", command, cwd="api")


def test_sarif_doubles_braces(repo):
    repo.criterion("tests", "command: test ${HOME} = x")
    repo.gk("gate", "--run", code=1)
    assert "${{HOME}}" in json.loads(render(repo, "sarif"))["runs"][0]["results"][0]["message"]["text"]


def test_a_valid_graph_is_a_passed_test(repo):
    [suite] = ElementTree.fromstring(repo.gk("validate", "--format", "junit").out)
    assert (suite.get("tests"), suite.get("failures")) == ("1", "0")


def test_the_evidence_report_puts_the_criterion_first_and_runs_nothing(mixed):
    mixed.graph("tests, review, shot, drawing, lint")
    mixed.write("criteria/review.md", "Asked <b>first</b>")
    mixed.add("shot", b"\x89PNG\r\n\x1a\n\0\0")
    mixed.write("../a.svg", "<svg><script>alert(1)</script></svg>")
    mixed.gk("evidence", "add", "../a.svg", "--key", "drawing")
    mixed.add("tests", b"<script>alert(2)</script>")
    page = mixed.read(mixed.json("evidence", "report", "--html")["written"])
    assert page.index("Asked &lt;b&gt;first") < page.index("rejected by")
    assert ("<script" in page, "alert(1)" in page, "<img src=x" in page) == (False, False, False)
    assert 'src="data:image/png;base64,' in page
    assert '.svg" download' in page
    assert "reports" not in mixed.git("status", "--porcelain", "-uall")
    views = mixed.json("evidence", "report")["views"]
    assert [view["status"] for view in views] == ["present"] * 4 + ["missing"]


def test_the_html_report_leads_with_the_keys_that_block(repo):
    repo.graph("design, tests")
    repo.gk("evidence", "add", str(repo.write("../note.md", "Fine.\n")), "--key", "design")
    page = repo.read(repo.json("evidence", "report", "--html")["written"])
    assert page.index("<h2>tests</h2>") < page.index("<h2>design</h2>")
