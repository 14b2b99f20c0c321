"""The run folder: what is committed, and what concurrency and crashes do to it."""

import json
import multiprocessing
import os
import shutil
import signal
import sys

import pytest

from gkgate.run.reply import read_reply
from tests.run.driving import ready, report, start, states, trace

FORK = multiprocessing.get_context("fork")


def in_processes(*calls):
    processes = [FORK.Process(target=call) for call in calls]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def test_what_is_committed_holds_no_secret_and_no_path(repo):
    secret = {"MY_TOKEN": "s3cret-value-123"}
    repo.graph()
    repo.write("graph.yaml", repo.read("graph.yaml") + "inputs: {where: {type: string}}\n")
    run_id = repo.json("run", "start", "--input", f"where={repo.path}/src", **secret)["id"]
    assert f"{repo.path}/src" in repo.json("run", "next")["dispatches"][0]["prompt"]
    said = f'in {repo.path}/src\n{{"items": ["s3cret-value-123"]}}'
    report(repo, "verify", "--output", "-", "--notes", "s3cret-value-123", stdin=said, **secret)
    repo.gk("run", "end", "--status", "blocked")
    repo.commit()
    committed = repo.git("ls-files", ".graphkit/runs").split("\n")
    names = ["end.json", "graph.snapshot.yaml", "meta.json", "plan.json", "run.md", "trace.jsonl"]
    assert committed == [
        f".graphkit/runs/{name}"
        for name in (".gitattributes", ".gitignore", *(f"{run_id}/{name}" for name in names))
    ]
    text = "".join(map(repo.read, committed))
    assert str(repo.path) not in text and "s3cret" not in text


def test_runs_from_two_branches_merge_and_the_index_follows(repo):
    ids = []
    for branch in ("one", "two"):
        repo.git("switch", "-qc", branch, "main")
        ids.append(repo.json("run", "start")["id"])
        repo.gk("run", "end", "--status", "failed")
        repo.commit()
    repo.git("merge", "-q", "one")
    clone = repo.clone()
    assert [run["id"] for run in clone.json("run", "list")["runs"]] == ids
    assert len(clone.read(".graphkit/runs/index.jsonl").splitlines()) == 2
    assert clone.git("status", "--porcelain") == ""


def test_the_run_keeps_to_the_graph_that_it_started_with(repo):
    start(repo, {"a": []})
    repo.write("graph.yaml", "broken: [")
    assert ready(repo) == ["a#1"]
    assert "graph.yaml" in repo.json("status")["gate_error"]


@pytest.mark.parametrize("names", [[f"n{number}" for number in range(32)], ["n"] * 32], ids=["many", "one"])
def test_32_concurrent_reports_lose_no_line(repo, names):
    run_id = start(repo, {name: [] for name in names})
    report(repo, names[0], status="started")  # the children inherit the imports
    calls = [lambda at=at: report(repo, names[at], "--notes", f"{at} " + "x" * 9000) for at in range(32)]
    assert in_processes(*calls) == [0] * 32
    assert sorted(int(line["notes"].split()[0]) for line in trace(repo, run_id)[1:]) == list(range(32))
    assert repo.json("run", "next")["status"] == "done"


def test_concurrent_callers_start_one_run_and_run_a_command_once(repo):
    repo.write(
        "graph.yaml", "metadata: {name: x}\ntopology: custom\nnodes: {a: {run: echo once >> log; sleep 0.1}}"
    )
    in_processes(*[lambda: repo.gk("run", "start", code=None)] * 4)
    assert len(repo.json("run", "list")["runs"]) == 1
    assert in_processes(*[lambda: repo.gk("run", "next")] * 4) == [0] * 4
    assert repo.read("log") == "once\n"


def test_kill_9_before_any_write_leaves_a_run_that_goes_on(folder):
    """The process is killed just before its first file operation, then its second, and so on."""

    def work():
        runs = folder.json("run", "list")["runs"]
        if not runs:
            start(folder, {"a": [], "b": ["a"]})
        elif runs[-1]["status"] != "failed":
            folder.gk("run", "resume", runs[-1]["id"])
        while folder.json("run", "status")["active"] and (ids := ready(folder)):
            report(folder, ids[0][0])
        folder.gk("run", "end", "--status", "failed", code=None)

    def killed_at(left):
        def count_down(event, arguments):
            nonlocal left
            is_write = event in ("os.rename", "os.remove") or (event == "open" and arguments[2] & os.O_CREAT)
            if is_write and (left := left - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count_down)
        work()

    work()
    for moment in range(1000):
        shutil.rmtree(folder.path / ".graphkit")
        [status] = in_processes(lambda moment=moment: killed_at(moment))
        work()
        last = folder.json("run", "list")["runs"][-1]
        assert folder.json("run", "status", last["id"])["state"] == "done", moment
        if status == 0:
            break
    assert moment > 20


def test_a_torn_line_spoils_no_other(repo):
    run_id = start(repo, {"a": [], "b": ["a"]})
    repo.write(
        f".graphkit/runs/{run_id}/trace.jsonl",
        '[]\n{"node": 3, "status": "ok"}\n{"node": "a", "status": "ok", "items": [1]}\n{"node": "a", "sta',
    )
    assert ready(repo) == ["a#1"]
    report(repo, "a")
    assert states(repo) == {"a": "ok", "b": "ready"}


def test_a_deleted_or_damaged_run_wedges_nothing(repo):
    shutil.rmtree(repo.path / ".graphkit/runs" / start(repo, {"a": []}))
    assert repo.json("status")["running"] is False
    run_id = start(repo, {"a": []})
    plan = f".graphkit/runs/{run_id}/plan.json"
    repo.write(plan, json.dumps(json.loads(repo.read(plan)), indent=4).replace("\n", "\r\n"))
    assert ready(repo) == ["a#1"]  # a formatter does no harm
    repo.write(plan, repo.read(plan).replace("curators", "curator"))
    assert "plan.json is damaged" in repo.json("run", "next", code=1)["message"]
    assert repo.json("run", "end")["status"] == "failed"
    repo.write(f".graphkit/runs/{run_id}/end.json", json.dumps({"format": 2, "status": "x"}))
    assert repo.json("run", "list")["runs"][0]["status"] == "unreadable"
    meta = f".graphkit/runs/{start(repo, {'a': []})}/meta.json"
    repo.write(meta, repo.read(meta).replace('"inputs": {}', '"inputs": 3'))
    assert "meta.json is damaged" in repo.json("status", code=1)["message"]
    repo.gk("run", "start")


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (
            'Done.\r\n```json\r\n{\r\n "status": "FAILED"\r\n}\r\n```\r\n',
            {"status": "fail", "output": "Done."},
        ),
        (
            'x\n  {"result": " good", "items": [1, {"a": 2}]}',
            {"output": "x", "result": "good", "items": [{"body": "1"}, {"a": "2"}]},
        ),
        ('No. {"status": "fail"}', {"status": "fail", "output": "No."}),
        (
            'No.\n```json\n{"status": "fail"}\n```\nHope this helps!',
            {"status": "fail", "output": "No.\n\nHope this helps!"},
        ),
        ('{"passed": 3}', {"output": '{"passed": 3}'}),
        ('{"status": 200, "body": ""}', {"output": '{"status": 200, "body": ""}'}),
        ('{"status": "blocked"}', {"status": "fail", "output": ""}),
        ('{"why": 1, "status": "fail"}', {"status": "fail", "output": '{"why": 1, "status": "fail"}'}),
        ("{ not json }", {"output": "{ not json }"}),
        *(
            (text, {"status": "fail", "output": text})
            for text in (
                '```json\n{"status": "fail",}\n```',
                '{"status": "blocked", "why": "no access"}',
                '```json\n{"status": "fail", "why": "no access"}\n```\nSorry.',
            )
        ),
    ],
)
def test_reading_a_reply(text, outcome):
    assert read_reply(text) == {"status": "ok"} | outcome


def test_two_branches_that_report_to_one_run_merge(repo):
    start(repo, {"a": [], "b": []})
    repo.commit()
    repo.git("switch", "-qc", "other")
    report(repo, "a")
    repo.commit()
    repo.git("switch", "-q", "-")
    report(repo, "b")
    repo.commit()
    repo.git("merge", "--no-edit", "other")
    assert states(repo) == {"a": "ok", "b": "ok"}
