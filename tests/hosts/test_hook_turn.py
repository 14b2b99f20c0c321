"""The hook at the start of a session, and when an agent wants to stop."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gkgate.hosts.hook import turn
from tests.support import GK, LONG_AGO

# A runner that is quick, and reports each test: one fails if src/app.py lacks its name.
RUNNER = """\
echo run >> ../runs
mkdir -p build
for file in tests/test_*; do
  name=$(cat $file)
  grep -q $name src/app.py && result= || { result="<failure message='no $name'/>"; status=1; }
  cases="$cases<testcase file='$file' name='$name'>$result</testcase>"
done
echo "<testsuite>$cases</testsuite>" > build/junit.xml
exit ${status:-0}
"""


@pytest.fixture
def project(repo):
    repo.write("check.sh", RUNNER)
    repo.criterion("tests", "command: sh check.sh\nreport: build/junit.xml\npaths: [src/, tests/]")
    for name in ("alpha", "beta"):
        repo.write(f"tests/test_{name}.txt", name)
    repo.write("src/app.py", "alpha beta\n")
    repo.commit(**LONG_AGO)
    repo.git("checkout", "-qb", "work")
    return repo


def send(repo, event, session="one", env=None, **more):
    message = {"hook_event_name": event, "session_id": session, "cwd": str(repo.path)} | more
    return json.loads(repo.gk("kit", "hook", stdin=json.dumps(message), **env or {}).out)


def prompt(repo, **more):
    assert send(repo, "UserPromptSubmit", **more) == {}


def sent_back(repo, **more):
    answer = send(repo, "Stop", **more)
    assert answer.get("decision") == ("block" if "reason" in answer else None)
    return answer.get("reason", "")


def opening(repo, **more):
    return send(repo, "SessionStart", **more)["hookSpecificOutput"]["additionalContext"]


def run_gate(repo):
    repo.gk("gate", "--run", code=None)


def test_an_agent_is_sent_back_until_its_change_may_merge(project):
    prompt(project)
    project.write("src/app.py", "alpha\n")

    assert "fix: gk gate --run" in sent_back(project)
    assert not (project.path.parent / "runs").exists()
    run_gate(project)
    project.commit()
    assert "no beta" in sent_back(project)
    project.write("src/app.py", "alpha beta gamma\n")
    run_gate(project)

    assert send(project, "Stop") == {}
    assert project.git("status", "--porcelain") == "M src/app.py"


def test_it_gives_up_after_three_tries_and_tells_the_user(project):
    for edit in ("one", "two"):
        prompt(project)
        project.write("src/app.py", f"alpha beta {edit}\n")
        reasons = []
        for _ in range(3):
            reasons.append(sent_back(project))
            prompt(project)  # some hosts deliver the reason as a prompt
            opening(project, source="compact")

        assert all(reasons)
        assert ["last reminder" in reason for reason in reasons] == [False, False, True]
        assert "still cannot merge: tests" in send(project, "Stop")["systemMessage"]
        assert send(project, "Stop") == {}


def test_an_agent_answers_only_for_what_it_changed(project):
    opening(project)
    project.write("src/app.py", "the user's edit\n")
    prompt(project)
    assert send(project, "Stop") == {}

    prompt(project)
    project.write("docs/guide.md", "Outside the key's scope\n")
    assert "BLOCK: tests (waits for a run)" in send(project, "Stop")["systemMessage"]

    project.write("src/app.py", "a background subagent's edit\n")
    prompt(project, prompt="<task-notification>done</task-notification>")
    assert sent_back(project)

    opening(project, source="resume")
    assert send(project, "Stop") == {}


def test_looking_at_another_branch_is_no_change(project):
    project.write("src/app.py", "somebody's work\n")
    project.commit(**LONG_AGO)
    project.git("checkout", "-q", "main")
    prompt(project)
    project.git("checkout", "-q", "work")
    assert send(project, "Stop") == {}


@pytest.mark.parametrize("known", ["before the prompt", "from the agent's first run", "on the base"])
def test_it_is_not_held_for_a_test_that_failed_before_but_for_a_new_failure(known, project):
    project.write("src/app.py", "alpha\n")
    if known == "on the base":
        project.commit(**LONG_AGO)
        project.git("branch", "-f", "main")
        run_gate(project)
        project.write("src/other.py", "the user's edit\n")
    if known == "before the prompt":
        run_gate(project)
        assert "Failing now: tests" in opening(project)
    prompt(project)
    if known == "from the agent's first run":
        run_gate(project)

    project.write("src/app.py", "alpha gamma\n")
    run_gate(project)
    assert "BLOCK: tests (failed)" in send(project, "Stop")["systemMessage"]

    prompt(project)
    project.write("src/app.py", "gamma\n")
    run_gate(project)
    assert "no alpha" in sent_back(project)


def test_it_is_not_held_for_a_review(project):
    project.graph("tests, review")
    project.criterion("review", "kind: review")
    project.commit(**LONG_AGO)
    project.git("branch", "-f", "main")
    prompt(project)
    project.write("src/app.py", "alpha beta gamma\n")

    assert "review" not in sent_back(project)
    run_gate(project)
    assert "review (waits for a person)" in send(project, "Stop")["systemMessage"]


def test_it_is_sent_back_once_for_each_retired_test(project):
    def retire(name, code):
        prompt(project)
        (project.path / f"tests/test_{name}.txt").unlink()
        project.write("src/app.py", code)
        run_gate(project)

    project.write("tests/test_gamma.txt", "gamma")
    retire("beta", "alpha gamma\n")
    reason = sent_back(project)
    assert "beta" in reason and "restore the behaviour" in reason and "tell the user" in reason
    assert not any(word in reason for word in ("--allow", "approve", "label"))
    assert "waits for a person" in send(project, "Stop")["systemMessage"]

    prompt(project)
    project.write("src/app.py", "alpha gamma delta\n")
    run_gate(project)
    assert not sent_back(project)

    retire("alpha", "gamma\n")
    assert "alpha" in sent_back(project)


def test_evidence_that_the_agent_can_attach_is_asked_for(repo):
    prompt(repo)
    repo.write("src/app.py", "x = 2\n")
    assert "gk evidence add FILE --key tests" in sent_back(repo)
    repo.add()
    assert send(repo, "Stop") == {}


def test_it_is_held_for_rules_that_it_broke_and_not_for_rules_that_were_broken(project):
    prompt(project)
    project.write("graph.yaml", "nodes: [")
    assert "gk validate" in sent_back(project)

    assert "cannot judge" in opening(project, session="two")
    project.write("src/app.py", "alpha\n")
    assert send(project, "Stop", session="two") == {}


@pytest.mark.parametrize("stored", [None, "{", '{"format": 2}'])
def test_without_a_known_beginning_the_whole_change_counts(stored, project):
    assert send(project, "Stop") == {}
    (file,) = (project.path / ".git/gkgate/turns").iterdir()
    file.write_text(stored) if stored else file.unlink()
    project.write("src/app.py", "alpha\n")
    project.commit()
    assert sent_back(project)


def test_runs_judge_their_own_agents(project):
    prompt(project)
    project.write("src/app.py", "alpha\n")
    for event in ("SessionStart", "Stop"):
        assert send(project, event, env={"GK_STATUS_FILE": "status"}) == {}
    project.gk("run", "start")
    assert send(project, "Stop") == {}


def test_a_project_without_a_gate_hears_nothing(project, folder):
    (project.path / "graph.yaml").unlink()
    for event in ("SessionStart", "UserPromptSubmit", "Stop"):
        assert send(project, event) == send(folder, event) == {}
    assert not (project.path / ".git/gkgate/turns").exists()


def test_cursor_is_answered_in_its_own_words_and_two_kits_count_once(project):
    cursor = {"conversation_id": "a", "workspace_roots": [str(project.path)]}

    def stop(count, status="completed"):
        message = cursor | {
            "hook_event_name": "stop",
            "generation_id": "b",
            "loop_count": count,
            "status": status,
        }
        return json.loads(project.run(sys.executable, GK, "kit", "hook", stdin=json.dumps(message)).stdout)

    assert "sh check.sh" in send(project, "sessionStart", **cursor)["additional_context"]
    assert send(project, "beforeSubmitPrompt", **cursor) == {"continue": True}
    project.write("src/app.py", "alpha\n")
    assert stop(0, "aborted") == {}
    with ThreadPoolExecutor() as pool:
        first, twin = pool.map(stop, [0, 0])
    assert first == twin
    assert "last reminder" not in stop(1)["followup_message"]
    assert "last reminder" in stop(2)["followup_message"]
    assert stop(3) == {}


def test_a_session_opens_with_the_requirements_the_run_and_the_notes_at_hand(project):
    project.gk("memory", "add", "The parser drops tabs", "--path", "src/app.py")
    project.gk("memory", "add", "The guide is generated", "--path", "docs/guide.md")
    project.write("src/app.py", "alpha beta gamma\n")
    project.gk("run", "start")
    run = (project.path / ".graphkit/runs/.active").read_text().strip().rpartition("/")[2]

    text = opening(project, source="compact")

    assert "tests (`sh check.sh`)" in text
    assert f"{run} of graph.yaml is active" in text
    assert "drops tabs" in text and "generated" not in text
    assert len(text.splitlines()) == 5


def test_only_the_newest_sessions_are_kept(project, monkeypatch):
    monkeypatch.setattr(turn, "MAX_SESSIONS", 3)
    for session in ("../a", "b", "c", "d", "e"):
        prompt(project, session=session)
    assert len(list((project.path / ".git/gkgate/turns").iterdir())) == 3
