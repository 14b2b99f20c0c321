"""Runs and verdicts through the server."""

import base64

import pytest

from tests.support import alive, wait_for
from tests.ui.served import AGENT, Client, Refused

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
ROUTED = """\
metadata: {name: routed}
topology: custom
inputs:
  task: {type: string, required: true}
nodes:
  build:
    agent: data-engineer
    objective: %s
    results: [big, small]
    routes: {big: audit, small: ship}
    check: [test -f made.txt]
  audit: {run: "true"}
  ship: {run: "true"}
evidence: {required_keys: [tests]}
"""


def start(repo, ui, objective):
    repo.write("graph.yaml", ROUTED % f"WRITE made.txt END WITH small {objective}")
    repo.criterion("tests", "command: test -f made.txt")
    repo.commit()
    return ui.do("start", host="command", command=AGENT, inputs=["task=<the task>"])["id"]


def reach(ui, run, status):
    wait_for(lambda: ui.read("run", id=run)["status"] == status, 120)
    return ui.read("run", id=run)


def test_a_run_asks_takes_a_route_and_ends_in_merge(repo, ui):
    run = start(repo, ui, "ASK FIRST")
    wait_for(lambda: ui.read("runs")[0].get("approvals"), 120)
    (asked,) = ui.read("runs")[0]["approvals"]
    answer = {"id": run, "dispatch": asked["dispatch"], "answer": "go ahead", "reject": False}
    ui.change("approve", **answer)
    ended = reach(ui, run, "merged")
    with pytest.raises(Refused, match="NO_APPROVAL_PENDING"):
        ui.change("approve", **answer)

    assert ended["routes"] == [["build", "ship"]]
    built = [each for each in ended["attempts"] if each["node"] == "build"][-1]
    attempt = ui.read("attempt", id=run, number=built["number"])
    assert "<the task>" in attempt["prompt"]
    assert "build is done" in attempt["output"]
    assert attempt["files"] == [{"path": "made.txt", "change": "A"}]
    assert ("test -f made.txt", True) in [(each["name"], each["passed"]) for each in attempt["checks"]]
    assert ui.read("verdict", file="graph.yaml", run=run)["word"] == "MERGE"
    assert ui.read("verdict", file="graph.yaml")["word"] == "BLOCK"

    repo.git("merge", "-q", f"gk/{run}")
    assert [(each["id"], each["branch"]) for each in ui.read("runs")] == [(run, f"gk/{run}")]


def test_a_run_is_stopped_and_continued(repo, ui, tmp_path):
    run = start(repo, ui, f"WAIT FOR {tmp_path}/go")
    wait_for(lambda: ui.read("run", id=run)["attempts"], 120)
    ui.change("stop", id=run)
    assert ui.read("run", id=run)["status"] == "stopped"
    (tmp_path / "go").touch()
    ui.change("resume", id=run)
    reach(ui, run, "merged")
    assert len(ui.read("runs")) == 1


def test_nothing_starts_without_a_host_or_an_input(repo, ui):
    repo.write("graph.yaml", ROUTED % "Build")
    with pytest.raises(Refused, match="NO_HOST"):
        ui.do("start", host="", inputs=["task=x"])
    with pytest.raises(Refused, match="MISSING_INPUT"):
        ui.do("start", host="command", command=AGENT, inputs=[])
    assert ui.read("runs") == []


def test_a_kits_run_is_followed_on_the_graph_that_it_began_with(repo, ui):
    run = repo.json("run", "start")["id"]
    repo.gk("run", "node", "verify", "--status", "fail", "--notes", "no luck")
    repo.write("graph.yaml", ROUTED % "Build")
    assert [card["id"] for card in ui.read("run_scene", id=run)["scene"]["cards"]] == ["verify"]
    attempt = ui.read("attempt", id=run, number=1)
    assert "Check the change" in attempt["prompt"]
    assert (attempt["status"], attempt["output"]) == ("fail", "no luck")
    ui.change("stop", id=run)
    assert [each["status"] for each in ui.read("runs")] == ["stopped"]


def test_a_kits_question_is_rejected_from_the_canvas(repo, ui):
    run = repo.json("run", "start")["id"]
    repo.gk("run", "node", "verify", "--status", "ok", "--result", "ask-for-approval", "--notes", "May I?")
    (asked,) = ui.read("runs")[0]["approvals"]
    assert (asked["question"], ui.read("run", id=run)["status"]) == ("May I?", "waiting")
    ui.change("approve", id=run, dispatch=asked["dispatch"], answer="No", reject=True)
    assert ui.read("runs")[0]["approvals"] == []
    (attempt,) = ui.read("run", id=run)["attempts"]
    assert attempt["answer"] == {"approved": False, "text": "No"}
    assert ui.read("run", id=run)["state"] == "failed"


@pytest.mark.parametrize("freshness", ["strict", "report"])
def test_what_is_stale_is_named_and_rerun(repo, ui, freshness):
    repo.criterion("tests", f"command: echo 3 passed\nfreshness: {freshness}")
    repo.commit()
    repo.gk("gate", "--run")
    repo.write("src/app.py", "x = 2\n")
    verdict = ui.read("verdict", file="graph.yaml")
    assert (verdict["due"], verdict["keys"][0]["changed"]) == (["tests"], ["src/app.py"])
    ui.do("run_commands")
    wait_for(lambda: ui.read("jobs")["gate"]["status"] != "running", 120)
    assert ui.read("jobs")["gate"]["result"] == []
    verdict = ui.read("verdict", file="graph.yaml")
    assert (verdict["word"], verdict["due"], verdict["keys"][0]["text"]) == ("MERGE", [], "3 passed")


def test_cancelling_a_rerun_ends_its_command(repo, ui, tmp_path):
    pid = tmp_path / "pid"
    repo.criterion("tests", f"command: echo $$ > {pid}; exec sleep 600")
    ui.do("run_commands")
    wait_for(lambda: pid.exists() and pid.read_text(), 120)
    with pytest.raises(Refused, match="BUSY"):
        ui.do("run_commands")
    ui.change("drop_job", kind="gate")
    assert not alive(pid.read_text())


def test_only_a_real_image_is_served_as_one(repo, ui):
    repo.graph("shot, vector")
    repo.add("shot", PNG)
    repo.add("vector", b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>")
    shot, vector = ui.read("verdict", file="graph.yaml")["keys"]
    response = ui.request(f"{ui.prefix}api/image?file=graph.yaml&sha256={shot['image']}")
    assert (response.headers["content-type"], response.body) == ("image/png", PNG)
    with pytest.raises(Refused, match="FILE_NOT_FOUND"):
        ui.read("image", file="graph.yaml", sha256=vector["provenance"]["sha256"])


def test_memory_is_searched(repo, ui):
    repo.gk("memory", "add", "Totals are rounded per line.")
    assert [hit["text"].strip() for hit in ui.read("memory", query="rounding totals")] == [
        "Totals are rounded per line."
    ]
    assert ui.read("memory", query="zebra") == []


def test_a_resumed_kit_run_is_one_run_with_its_first_start_and_whole_cost(repo, ui):
    first = repo.json("run", "start")["id"]
    repo.gk("run", "node", "verify", "--status", "fail", "--tokens", "100")
    started = ui.read("run", id=first)["started_at"]
    repo.gk("run", "end", "--status", "failed")
    repo.gk("run", "resume", first)
    repo.gk("run", "node", "verify", "--status", "fail", "--tokens", "20")
    (listed,) = ui.read("runs")
    shown = ui.read("run", id=listed["id"])
    assert (shown["started_at"], shown["tokens"]) == (started, 120)


def test_only_the_questions_that_were_shown_are_accepted_and_only_for_that_tab(repo, ui):
    repo.graph("tests, lint, docs")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.graph("tests, lint")
    shown = [each["id"] for each in ui.read("verdict", file="graph.yaml")["questions"]]
    repo.graph("tests")
    with pytest.raises(Refused, match="NO_APPROVAL_PENDING"):
        ui.do("answer_questions", ids=shown)
    repo.graph("tests, lint")
    ui.do("answer_questions", ids=shown)
    assert ui.read("verdict", file="graph.yaml")["questions"] == []
    assert len(Client(ui.url, "another").read("verdict", file="graph.yaml")["questions"]) == 1
    repo.graph("tests")
    (asked,) = ui.read("verdict", file="graph.yaml")["questions"]
    assert "lint" in asked["text"]


def test_an_acceptance_for_a_kits_run_is_recorded_with_it(repo, ui):
    repo.graph("tests, lint")
    repo.commit()
    run = repo.json("run", "start")["id"]
    repo.graph("tests")
    shown = [each["id"] for each in ui.read("verdict", file="graph.yaml", run=run)["questions"]]
    ui.do("answer_questions", run=run, ids=shown)
    verdict = Client(ui.url, "another").read("verdict", file="graph.yaml", run=run)
    assert verdict["questions"] == []
    assert verdict["notes"][0].startswith("accepted by ")


def test_a_verdict_says_what_it_does_not_cover(repo, ui):
    run = repo.json("run", "start")["id"]
    ui.change("stop", id=run)
    assert "not as the run left it" in ui.read("verdict", file="graph.yaml", run=run)["notes"][0]
    ui.edit({"set": ["evidence", "required_keys"], "value": []})
    assert "unsaved changes" in ui.read("verdict", file="graph.yaml")["notes"][0]


def test_another_graph_is_not_merge_while_the_projects_own_blocks(repo, ui):
    repo.write("flows/loose.yaml", "evidence: {required_keys: []}")
    verdict = ui.read("verdict", file="flows/loose.yaml")
    assert verdict["word"] == "BLOCK"
    assert verdict["objections"] == ["the project's own graph, graph.yaml, blocks on tests"]
    repo.add()
    assert ui.read("verdict", file="flows/loose.yaml")["word"] == "MERGE"
