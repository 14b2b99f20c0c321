"""Reviews in a run: what they speak for, where a rejection leads, and what the run's verdict makes of it."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from gkgate.run.handouts import node_at_work
from gkgate.run.run import current_run
from gkgate.run.run_verdict import judge_run
from tests.run.driving import reply, report, start
from tests.run.scripted import graph, plan

READS = {"constraints": {"no_write": True}}
REVIEWER = READS | {"depend_on": ["build"], "evidence": ["review"], "results": ["approved", "rejected"]}
NODES = {"build": {}, "review": REVIEWER}
REQUIRED = {"required_keys": ["review"]}
UNITTEST = f"{sys.executable} -B -m unittest -q"
TEST = """import unittest, m
class T(unittest.TestCase):
    def test_{name}(self): self.assertEqual(m.{name}(), {value})
"""


def one(repo):
    [dispatch] = repo.json("run", "next")["dispatches"]
    return dispatch


def build(repo, value=2):
    dispatch = one(repo)
    repo.write("src/app.py", f"x = {value}\n")
    reply(repo, dispatch)
    return dispatch


def verdict(repo):
    return judge_run(current_run(repo.path))


def committed(repo):
    repo.commit()
    return repo.git("log", "--all", "--patch")


def test_a_rejection_without_a_route_ends_the_run_and_a_resume_goes_back_to_the_builder(repo):
    run = start(repo, NODES, evidence=REQUIRED)
    build(repo)
    reply(repo, one(repo), "It leaks.", result="rejected")
    assert repo.json("run", "next")["reason"] == "review rejected the work: It leaks."
    report(repo, "review", "--result", "approved")
    assert not verdict(repo).merge
    repo.blocks(naming="rejected")

    repo.gk("run", "resume", run, "--message", "Mind the cache.")
    again = build(repo, 3)
    assert again["node"] == "build"
    assert "It leaks." in again["prompt"] and "Mind the cache." in again["prompt"]
    review = one(repo)
    assert "What you found last time" in review["prompt"] and "It leaks." in review["prompt"]
    assert "+x = 3" in review["prompt"] and repo.git("rev-parse", "HEAD") in review["prompt"]
    reply(repo, review, result="approved")
    assert repo.json("run", "end")["status"] == "merged"


@pytest.mark.parametrize(
    ("fields", "result", "merges", "warns"),
    [
        ({"results": []}, "Changes requested", False, False),
        ({"results": ["ship", "hold"]}, "hold", False, True),
        ({"results": ["ship", "hold"], "approves": ["ship"]}, "hold", False, False),
        ({"results": ["ship", "hold"], "approves": ["ship"]}, "ship", True, False),
        ({"results": ["ship", "hold"], "routes": {"hold": "build"}}, "ship", True, False),
    ],
)
def test_a_doubtful_result_is_a_rejection(repo, fields, result, merges, warns):
    start(repo, NODES | {"review": REVIEWER | fields}, evidence=REQUIRED)
    assert ("counts as a rejection" in repo.gk("validate")) == warns
    build(repo)
    reply(repo, one(repo), result=result)
    assert verdict(repo).merge == merges
    assert (repo.gk("gate", code=None).code == 0) == merges


def test_approves_names_results(repo):
    repo.write("graph.yaml", json.dumps(graph(NODES | {"review": REVIEWER | {"approves": ["aproved"]}})))
    assert "did you mean 'approved'" in repo.gk("validate", code=1)


def test_a_reviewer_who_could_not_review_rejects_nothing_and_is_told_why(repo):
    run = start(repo, NODES, evidence=REQUIRED)
    build(repo)
    reply(repo, one(repo), "No access.", status="fail")
    assert not repo.records("review") and verdict(repo).objections == ["review failed"]
    repo.gk("run", "resume", run)
    review = one(repo)
    assert review["node"] == "review" and "No access." in review["prompt"]


def test_the_builders_own_approval_never_stands_in(repo):
    start(repo, NODES, evidence=REQUIRED)
    dispatch = one(repo)
    repo.write("src/app.py", "x = 2\n")
    repo.add("review", b"LGTM")
    with pytest.raises(Exception, match="not at work"):
        node_at_work(repo.path, "review", "review")
    reply(repo, dispatch)
    assert "review did not finish" in repo.gk("run", "end", code=1)

    reply(repo, one(repo), "Sound.", result="approved")
    assert verdict(repo).merge
    repo.write("src/app.py", "x = 3\n")
    repo.add("review", b"LGTM")
    assert "was not made by review" in repo.gk("run", "end", code=1)


def test_an_edit_after_the_reviewer_began_is_not_reviewed_and_a_resume_reviews_it(repo):
    run = start(repo, NODES, evidence=REQUIRED)
    build(repo)
    review = one(repo)
    given = node_at_work(repo.path, "review", None)
    repo.write("src/app.py", "x = 3\n")
    assert one(repo)["id"] == review["id"] and node_at_work(repo.path, "review", "review") == given
    assert given.agent and given.code
    reply(repo, review, result="approved")
    assert "src/app.py" in repo.json("run", "next")["verdict"]["reason"]
    repo.gk("run", "resume", run)
    reply(repo, one(repo), result="approved")
    assert verdict(repo).merge


def test_a_new_run_shows_the_reviewer_its_standing_findings_and_the_builder_the_lesson(repo):
    inputs = {"task": {"type": "string"}}
    start(repo, NODES, "--input", "task=Speed up the parser", evidence=REQUIRED, inputs=inputs)
    build(repo)
    reply(repo, one(repo), "The parser drops tabs.", result="rejected")
    repo.gk("run", "end")
    repo.gk("memory", "add", "Deploys happen on Fridays")
    repo.gk("run", "start", "--input", "task=Let the parser read comments")
    prompt = build(repo, 3)["prompt"]
    assert "The parser drops tabs." in prompt and "Fridays" not in prompt
    review = one(repo)
    assert "The parser drops tabs." in review["prompt"].partition("What you rejected in an earlier run")[2]
    reply(repo, review, result="approved")
    assert verdict(repo).merge


@pytest.mark.parametrize("verb", ["resume", "stop"])
def test_a_run_leaves_its_lesson_however_it_ends(repo, verb):
    run = start(repo, NODES, evidence=REQUIRED)
    build(repo)
    reply(repo, one(repo), "The parser drops tabs.", result="rejected")
    repo.gk("run", verb, run)
    assert "drops tabs" in repo.gk("memory", "recall", "parser")


@pytest.mark.parametrize("block", [{}, {"items": [{"title": "One", "body": "Mend the door"}]}])
def test_a_reply_that_is_only_its_block_is_evidence(repo, block):
    start(repo, {"plan": READS | {"evidence": ["review"]}}, evidence=REQUIRED)
    reply(repo, one(repo), "", **block)
    kept = repo.read(repo.json("gate")["manifest"]["review"]["path"])
    assert ("Mend the door" in kept) == bool(block)


def test_a_run_that_should_change_code_must(repo):
    start(repo, {"build": {"constraints": {"must_write": True}}})
    reply(repo, one(repo))
    assert "changed none" in repo.gk("run", "end", code=1)
    repo.write("src/app.py", "x = 2\n")
    assert repo.json("run", "end")["status"] == "merged"


def test_prompts_point_to_every_earlier_file_but_to_no_command(repo):
    repo.criterion("tests", "command: 'true'")
    nodes = {"a": READS | {"evidence": ["design", "tests"]}, "b": ["a"], "c": ["b"]}
    start(repo, nodes)
    reply(repo, one(repo))
    reply(repo, one(repo))
    prompt = one(repo)["prompt"]
    assert "evidence/design" in prompt and "evidence/tests" not in prompt


def test_what_a_command_prints_reaches_the_next_attempt_but_no_commit(repo):
    printed = repo.write("../printed.txt", "unguessable words")
    check = {"check": [f"cat ../{printed.name}; false"], "retries": 1, "evidence": ["review"]}
    nodes = {"show": {"run": f"cat ../{printed.name}"}, "a": READS | check | {"depend_on": ["show"]}}
    run = start(repo, nodes)
    assert "unguessable words" in one(repo)["prompt"]
    reply(repo, one(repo))
    assert one(repo)["prompt"].count("unguessable words") == 2
    reply(repo, one(repo))
    repo.gk("run", "end")
    repo.gk("run", "resume", run)
    assert "unguessable words" in one(repo)["prompt"].partition("Why this step failed last time")[2]
    assert "unguessable" not in committed(repo)


def test_a_secret_input_reaches_no_ledger_evidence_or_note(repo):
    secret = "plum-Tractor-4471-zq"
    inputs = {"api_token": {"type": "string"}}
    run = start(repo, NODES, "--input", f"api_token={secret}", evidence=REQUIRED, inputs=inputs)
    build(repo)
    reply(repo, one(repo), f"It logs {secret}.", result="rejected", items=[secret])
    repo.gk("run", "end")
    repo.gk("run", "resume", run, "--message", f"Use {secret}")
    log = committed(repo)
    assert "memory/" in log and "4471" not in log


def test_no_branch_switch_exposes_local_files_and_the_users_ignore_rules_win(repo):
    repo.git("switch", "-qc", "work")
    repo.write(".gitignore", "*.jsonl\n")
    start(repo, {"a": []})
    repo.gk("run", "end", "--status", "stopped")
    repo.gk("run", "start")
    one(repo)
    repo.commit()
    assert ".jsonl" not in repo.git("ls-files")
    repo.git("switch", "-q", "main")
    exposed = repo.git("status", "--porcelain", "--untracked-files=all").splitlines()
    assert [line for line in exposed if not line.endswith("/trace.jsonl")] == []


@pytest.fixture
def project(repo):
    """One with a real test, which the gate runs."""
    repo.write("m.py", "def f(): return 1\n")
    repo.write("test_f.py", TEST.format(name="f", value=1))
    repo.write("graph.yaml", "evidence:\n  required_keys: [tests]\n")
    repo.criterion("tests", f"command: {UNITTEST}")
    repo.commit()
    return repo


def follow(repo, steps, text="Done.", **block):
    """One dispatch, in the skill's two calls. Returns the task and the next steps."""
    [dispatch] = steps["dispatches"]
    task = Path(dispatch["reply_file"].replace(".md", ".prompt.md")).read_text()
    return task, json.loads(reply(repo, dispatch, text, **block).out)["data"]


def test_the_bug_fix_template_reproduces_fixes_reworks_and_merges(project):
    project.gk("template", "materialize", "fix-bug", "--param", "bug=g is missing", "--use")
    project.gk("run", "start")
    _, steps = follow(project, project.json("run", "next", "--start"), "I wrote no test.")
    assert [each["node"] for each in steps["dispatches"]] == ["reproduce"]
    assert project.json("run", "next", "--start")["dispatches"] == []

    project.write("test_g.py", TEST.format(name="g", value=2))
    _, steps = follow(project, steps)
    project.write("m.py", "def f(): return 1\ndef g(): return 3\n")
    task, steps = follow(project, steps)
    assert task.startswith("# fix") and "has no attribute 'g'" in task

    project.write("m.py", "def f(): return 1\ndef g(): return  2\n")
    task, steps = follow(project, steps)
    assert task.startswith("# rework") and "3 != 2" in task
    task, steps = follow(project, steps, "Two spaces.", result="rejected")
    assert task.startswith("# review") and "+def g()" in task and "test_g.py" in task

    project.write("m.py", "def f(): return 1\ndef g(): return 2\n")
    task, steps = follow(project, steps, "One space now.")
    assert task.startswith("# rework") and "Two spaces." in task
    assert "g is missing" in task
    task, steps = follow(project, steps, result="approved")
    assert "One space now." in task.partition("What was done about your findings")[2]
    assert steps["verdict"]["word"] == "MERGE"
    project.gk(*shlex.split(steps["verdict"]["next"])[1:])
    project.merges()


def test_a_linters_complaint_does_not_pass_for_a_reproduced_bug(project):
    project.write("graph.yaml", "evidence:\n  required_keys: [tests, lint]\n")
    project.criterion("lint", "command: 'false'")
    assert "no test shows the bug" in project.gk("run", "commands", "--must-fail", code=1)
    project.write("test_g.py", TEST.format(name="g", value=2))
    project.gk("run", "commands", "--must-fail")


def test_a_retired_test_waits_for_a_person_whose_yes_covers_no_more(project):
    session = project.write(".graphkit/graphs/s.yaml", json.dumps(graph({"build": {}})))
    project.gk("run", "start", session)
    dispatch = one(project)
    project.write("m.py", "def f(): return 2\n")
    project.write("test_f.py", TEST.format(name="f", value=2))
    reply(project, dispatch)
    said = project.gk("run", "next")
    assert "BLOCK" in said and "approve" not in said and "--allow" not in said
    blocked = verdict(project)
    assert blocked.waits_for_a_person
    status = project.gk("status")
    assert "to accept: " in status and "test_f" in status and "approve" not in status

    project.gk("run", "approve", "--reject", "--answer", "Keep it at 1.")
    again = one(project)
    assert again["node"] == "build" and "Keep it at 1." in again["prompt"]
    reply(project, again)
    assert "test_f" in project.gk("run", "approve")
    project.gk("run", "resume", current_run(project.path).id, "--from-node", "build")
    reply(project, one(project))
    accepted_by = [each.accepted_by for each in verdict(project).gate.questions]
    assert accepted_by == [project.git("log", "-1", "--format=%ae")]
    assert verdict(project).merge
    project.criterion("tests", "command: 'true'")
    project.write("m.py", "def f(): return 5\n")
    assert project.json("run", "next")["verdict"]["word"] == "BLOCK"


def test_an_audit_verifies_only_findings_and_one_that_is_not_real_fails_nothing(repo):
    repo.gk("template", "materialize", "audit-pr", "--param", "task=this branch", "--use")
    for items in ([], ["A leak"]):
        repo.gk("run", "start")
        reply(repo, one(repo), items=items)
        if items:
            reply(repo, one(repo), result="not-reproduced")
        last = one(repo)
        assert last["node"] == "synthesizer"
        reply(repo, last, result="approved")
        assert repo.json("run", "end")["status"] == "merged"


def test_a_review_in_prose_alone_is_no_approval(repo):
    reviewer = REVIEWER | {"results": ["completed", "rejected"]}
    start(repo, NODES | {"review": reviewer}, evidence=REQUIRED)
    build(repo)
    options = ("--dispatch", one(repo)["id"], "--output", "-")
    assert report(repo, "review", *options, stdin="It leaks.", code=1)["code"] == "BAD_RESULT"
    reply(repo, one(repo), "")
    assert verdict(repo).merge


PLAIN_REVIEWERS = [
    READS | {"evidence": ["opinion"]},
    {"agent": "code-reviewer", "evidence": ["opinion"]},
    {"evidence": ["security-review"]},
    READS | {"evidence": ["opinion"], "results": ["ship"]},
]


def start_plain_review(repo, fields):
    nodes = {"build": {}, "look": {"depend_on": ["build"], **fields}}
    start(repo, nodes, evidence={"required_keys": fields["evidence"]})
    build(repo)


@pytest.mark.parametrize("fields", PLAIN_REVIEWERS)
def test_a_reviewer_whose_graph_gives_it_no_way_to_reject_is_offered_one(repo, fields):
    start_plain_review(repo, fields)
    look = one(repo)
    assert "rejected" in look["results"] and "- rejected: " in look["prompt"] and "+x = 2" in look["prompt"]
    reply(repo, look, "It leaks.", result="rejected")
    assert not verdict(repo).merge
    repo.blocks(naming="rejected")


def test_a_doubtful_review_is_asked_for_again_and_a_plain_success_still_approves(repo):
    start_plain_review(repo, PLAIN_REVIEWERS[0])
    doubts = [(text, ()) for text in ("Do not merge.", "**Verdict: REJECTED**", "Must fix: the leak.")]
    doubts += [("It leaks.", ("--next",)), ("Hm.", ("--result", "concerns"))]
    for text, options in doubts:
        assert report(repo, "look", "--output", "-", *options, stdin=text, code=1)["code"] == "BAD_RESULT"
    report(repo, "look", "--output", "-", stdin="Bad sizes are rejected now. Nothing must be fixed.")
    assert verdict(repo).merge


def test_only_who_judges_is_offered_a_verdict():
    researcher = READS | {"agent": "code-reviewer", "evidence": ["research"]}
    nodes = {"research": researcher, "build": {"depend_on": ["research"], "evidence": ["notes"]}}
    lowered = plan(graph(nodes, evidence={"required_keys": ["research", "notes"]}))
    assert [node["task"]["results"] for node in lowered["nodes"]] == [[], []]


@pytest.mark.parametrize(
    ("fields", "said", "merges"),
    [
        ({}, "LGTM", True),
        ({}, "Changes requested: it leaks", False),
        ({"results": ["completed", "rejected"]}, "It leaks", False),
        ({"results": ["completed", "rejected"]}, '{"result": "approved"}', True),
    ],
)
def test_a_program_that_reviews_does_not_approve_by_exiting_0_alone(repo, fields, said, merges):
    nodes = {"review": READS | {"evidence": ["review"], "retries": 0} | fields}
    repo.write("graph.yaml", json.dumps(graph(nodes, evidence=REQUIRED)))
    repo.commit()
    repo.gk("execute", "--command", shlex.join(["echo", said]), code=0 if merges else 1)


def test_evidence_add_is_held_to_the_node_at_work_and_the_code_that_it_was_given(repo):
    repo.criterion("review", "kind: review")
    start(repo, {"build": {}, "review": {"depend_on": ["build"], "evidence": ["review"]}}, evidence=REQUIRED)
    claim = ("evidence", "add", "-", "--key", "review", "--node", "review")
    assert repo.json(*claim, stdin="LGTM", code=1)["code"] == "DISPATCH_NOT_READY"
    build(repo)
    review = one(repo)
    repo.write("src/app.py", "x = 3\n")
    repo.gk(*claim, stdin="Sound.")
    reply(repo, review)
    assert not verdict(repo).merge
    repo.write("src/app.py", "x = 2\n")
    assert verdict(repo).merge
