"""gk draft and gk review."""

import pytest

from gkgate.authoring import ROUNDS, apply_proposal, review
from gkgate.base.errors import GkError
from gkgate.execute.execution import Choice
from tests.support import GRAPH

GOOD = GRAPH.format(keys="tests", extra="  freshness: strict\n")
BETTER = GOOD.replace("Check the change", "Run every test")
BAD = GOOD.replace("    evidence: [tests]", "    depend_on: [nobody]\n    evidence: [tests]")


def reply(graph):
    return f"cat <<'EOF'\nOne node will do.\n\n```yaml\n{graph}```\nEOF\n"


def test_findings_are_fed_back_until_the_draft_is_valid(stage, folder):
    stage.script("draft", f"if grep -q 'error: .*nobody' $PROMPT; then\n{reply(GOOD)}else\n{reply(BAD)}fi")
    drafted = folder.json("draft", "Test the $(change)", *stage.host)
    assert (drafted["rounds"], drafted["summary"]) == (2, "One node will do.")
    assert folder.read("graph.yaml") == GOOD
    assert all(
        text in stage.prompts("draft")[0] for text in ("Test the $(change)", "- qa-engineer: ", '"smoke"')
    )


def test_a_draft_replaces_no_file(stage):
    stage.script("draft", reply(BETTER))
    path = stage.repo.json("draft", "Run the tests", *stage.host)["path"]
    assert path.endswith("-run-the-tests.yaml")
    assert (stage.repo.read(path), stage.repo.read("graph.yaml")) == (BETTER, GOOD)
    assert stage.repo.json("draft", "x", "-o", "graph.yaml", *stage.host, code=1)["code"] == "FILE_EXISTS"
    assert len(stage.prompts("draft")) == 1


@pytest.mark.parametrize(
    ("script", "code", "calls"),
    [(reply(BAD), "DRAFT_INVALID", ROUNDS), ("true", "DRAFT_INVALID", ROUNDS), ("exit 1", "AGENT_FAILED", 1)],
)
def test_a_draft_fails_plainly(stage, folder, script, code, calls):
    stage.script("draft", script)
    assert code in folder.gk("draft", "Test it", *stage.host, code=1)
    assert (len(stage.prompts("draft")), list(folder.path.iterdir())) == (calls, [])


def test_no_secret_is_given_to_the_agent_that_writes_a_graph(stage):
    secret = {"DEPLOY_TOKEN": "madeup-4f9a2c71d0"}
    words = "Deploy with madeup-4f9a2c71d0"
    assert stage.repo.json("draft", words, *stage.host, code=1, **secret)["code"] == "SECRET_FOUND"
    assert (
        stage.repo.json("review", "--focus", words, *stage.host, code=1, **secret)["code"] == "SECRET_FOUND"
    )


def test_no_agent_is_asked_until_a_host_is_chosen(repo):
    assert repo.json("draft", "Test it", code=1)["code"] == repo.json("review", code=1)["code"] == "NO_HOST"


@pytest.mark.parametrize(
    ("args", "typed", "after"),
    [((), "", GOOD), ((), "n\n", GOOD), ((), "y\n", BETTER), (["--yes"], "", BETTER)],
)
def test_a_review_is_applied_only_on_confirmation(stage, args, typed, after):
    stage.script("review", reply(BETTER))
    said = stage.repo.gk("review", *stage.host, *args, stdin=typed)
    assert "-    objective: Check the change\n+    objective: Run every test\n" in said.out
    assert stage.repo.read("graph.yaml") == after


def test_a_review_mends_an_invalid_graph_and_keeps_its_line_ends(stage):
    def saved(text):
        return ("\ufeff" + text.replace("\n", "\r\n")).encode()

    file = stage.repo.write("graph.yaml", saved(BAD))
    stage.script("review", reply(GOOD))
    assert stage.repo.json("review", *stage.host, "--yes")["diff"].count("\n-") == 1
    assert "What the validator says" in stage.prompts("review")[0]
    assert file.read_bytes() == saved(GOOD)
    assert stage.repo.json("review", *stage.host, "--yes")["applied"] is False


def test_a_proposal_does_not_overwrite_a_newer_edit(stage):
    stage.script("review", reply(BETTER))
    proposal = review(stage.repo.path, "graph.yaml", Choice(command=stage.host[-1]))
    stage.repo.write("graph.yaml", f"# mine\n{GOOD}")
    with pytest.raises(GkError, match="has changed since"):
        apply_proposal(stage.repo.path, proposal)
