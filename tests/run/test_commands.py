"""`gk run` from start to end, with real commands and real evidence."""

import json

import pytest

from tests.run.driving import ready, reply, report, start, states, trace
from tests.run.scripted import PRESETS, graph

REQUIRED = {"required_keys": ["tests"], "freshness": "strict"}


@pytest.mark.parametrize("preset", PRESETS, ids=lambda path: path.stem)
def test_each_preset_runs_to_merge(repo, preset):
    repo.write("graph.yaml", preset.read_text())
    repo.gk("run", "start")
    while (steps := repo.json("run", "next"))["status"] == "ready":
        for each in steps["dispatches"]:
            if not each["constraints"].get("no_write") and each["purpose"] == "work":
                repo.write("src/app.py", f"by = '{each['id']}'\n")
            for key in each.get("keys", ()):
                repo.add(key)
            block = {"result": each["results"][0]} if each["results"] else {}
            reply(
                repo,
                each,
                **block,
                **({"items": [{"id": 1, "title": "one"}, "two"]} if "items" in each else {}),
            )
    assert steps["status"] == "done"
    assert repo.json("run", "end")["status"] == "merged"


def test_a_dispatch_says_all_that_an_agent_needs(repo):
    node = {"model": "opus", "tools": ["Bash"], "constraints": [{"max_files": 2}], "evidence": ["tests"]}
    node |= {
        "refs": [{"path": "docs/guide.md", "purpose": "house style"}],
        "results": {"good": "all is well"},
    }
    start(repo, {"a": node}, "--input", "who=me", inputs={"who": {"type": "string"}})
    steps = repo.json("run", "next")
    [dispatch] = steps["dispatches"]
    assert [dispatch[key] for key in ("node", "agent", "model", "tools")] == [
        "a",
        "qa-engineer",
        "opus",
        ["Bash"],
    ]
    assert dispatch["constraints"] == {"max_files": 2}
    for text in (
        "Do a.",
        "house style",
        "at most 2 files",
        "good: all is well",
        "- who: me",
        "add FILE --key tests",
    ):
        assert text in dispatch["prompt"]
    assert repo.json("run", "next") == steps
    assert "  | Do a." in repo.gk("run", "next").out


def test_merged_is_refused_while_the_gate_blocks(repo):
    start(repo, {"a": {"evidence": ["tests"]}}, evidence=REQUIRED)
    assert "no evidence for 'tests'" in report(repo, "a")["warnings"][0]
    assert repo.json("run", "end", "--status", "merged", code=1)["code"] == "GATE_BLOCK"
    assert repo.json("status")["coverage"]["verdict"] == "BLOCK"
    repo.add()
    assert "evidence: MERGE" in repo.gk("status").out
    assert repo.json("run", "end")["node_count"] == 1
    assert repo.json("status") == {"running": False, "run": None, "coverage": None}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("start", "RUN_ACTIVE"),
        ("start --graph none.yaml", "GRAPH_NOT_FOUND"),
        ("node ../a --status ok", "UNKNOWN_NODE"),
        ("node a --status great", "BAD_STATUS"),
        ("node a", "BAD_STATUS"),
        ("node a --status ok --dispatch a#2", "UNKNOWN_DISPATCH"),
        ("node a --status ok --dispatch a#1 --result maybe", "BAD_RESULT"),
        ("node a --status ok --items graph.yaml", "BAD_ITEMS"),
        ("node a --advisor-fired 1", "BAD_ADVISOR"),
        ("approve", "NO_APPROVAL_PENDING"),
        ("end --status great", "BAD_STATUS"),
        ("status ../..", "RUN_NOT_FOUND"),
        ("resume ../../etc", "RESUME_RUN_NOT_FOUND"),
    ],
)
def test_refusals_leave_the_ledger_alone(repo, arguments, code):
    run_id = start(repo, {"a": {"results": ["yes", "no"]}})
    assert repo.json("run", *arguments.split(), code=1)["code"] == code
    assert trace(repo, run_id) == []


def test_without_a_run_or_a_valid_graph(repo):
    for arguments in ("next", "node a --status ok", "end", "approve"):
        assert repo.json("run", *arguments.split(), code=1)["code"] == "NO_ACTIVE_RUN"
    assert repo.json("run", "status") == {"active": None, "advisor_events": 0, "resumes_chain": []}
    repo.write("graph.yaml", "nodes: 3")
    assert repo.json("run", "start", code=1)["code"] == "SCHEMA_INVALID"
    assert repo.json("run", "list") == {"runs": []}


def test_inputs_are_checked_and_reach_commands_only_as_variables(repo):
    inputs = {"text": {"type": "string", "required": True}, "file-list": {"type": "array"}}
    nodes = {"a": {"run": 'printf "%s|%s" "$GK_INPUT_TEXT" "$GK_INPUT_FILE_LIST" > got'}}
    start(
        repo,
        nodes,
        "--input=text=$(touch x)",
        "--input=file-list=p",
        '--input=file-list=["q"]',
        inputs=inputs,
    )
    assert repo.json("run", "next")["status"] == "done"
    assert repo.read("got") == "$(touch x)|p\nq"
    repo.gk("run", "end")
    assert repo.json("run", "start", code=1)["code"] == "MISSING_INPUT"
    assert repo.json("run", "start", "--input", "txet=1", code=1)["hint"] == "did you mean 'text'?"


def test_a_command_node_routes_on_its_last_line_and_records_evidence(repo):
    nodes = {
        "probe": {"run": "echo looking; echo slow", "routes": {"slow": "tune"}, "evidence": ["tests"]},
        "tune": [],
    }
    start(repo, nodes, evidence=REQUIRED)
    [dispatch] = repo.json("run", "next")["dispatches"]
    assert dispatch["node"] == "tune" and "looking" in dispatch["prompt"]
    repo.merges()


def test_a_command_that_fails_or_hangs_fails_the_run_but_a_hook_does_not(repo):
    start(
        repo,
        {"a": {"run": "true"}, "b": {"run": "sleep 30", "timeout": 0.1, "depend_on": ["a"]}},
        hooks={"on_node_complete": ["false"]},
    )
    said = repo.gk("run", "next")
    assert "b failed: `sleep 30` timed out" in said.out and "hook `false` failed" in said.err
    assert repo.json("run", "end")["status"] == "failed"


def test_a_failed_check_goes_into_the_next_prompt(repo):
    start(repo, {"a": {"check": ["cat wanted"]}, "b": ["a"]})
    assert report(repo, "a")["line"]["status"] == "fail"
    [dispatch] = repo.json("run", "next")["dispatches"]
    assert (dispatch["node"], dispatch["attempt"]) == ("a", 2) and "No such file" in dispatch["prompt"]
    repo.write("wanted", "")
    reply(repo, dispatch)
    assert ready(repo) == ["b#1"]


def test_a_criterions_command_is_run_if_the_agent_forgot(repo):
    repo.criterion("tests", "command: echo passed")
    start(repo, {"a": {"evidence": ["tests"]}}, evidence=REQUIRED)
    report(repo, "a")
    repo.merges()


def test_approval(repo):
    start(repo, {"a": []})
    reply(repo, repo.json("run", "next")["dispatches"][0], "Deploy?", result="ask-for-approval")
    steps = repo.json("run", "next")
    assert (steps["status"], steps["approvals"]) == ("waiting", [{"node": "a", "question": "Deploy?"}])
    assert "does not change the run" in report(repo, "a")["warnings"][0]
    assert "a asks: Deploy?" in repo.gk("status").out
    repo.gk("run", "approve", "--answer", "To staging")
    assert "To staging" in repo.json("run", "next")["dispatches"][0]["prompt"]
    report(repo, "a", "--result", "ask-for-approval", "--notes", "And production?")
    repo.gk("run", "approve", "--reject")
    assert repo.json("run", "next")["status"] == "failed"


@pytest.mark.parametrize("plain", [False, True])
def test_evidence_from_before_the_round_does_not_end_a_loop(repo, plain):
    def record():
        return repo.write(".graphkit/evidence/tests.md", "passed") if plain else repo.add()

    record()
    start(
        repo,
        {"a": {"evidence": ["tests"]}},
        loops=[{"nodes": ["a"], "max_rounds": 3, "gate_evidence": ["tests"]}],
        evidence=REQUIRED | {"freshness": "report"},
    )
    report(repo, "a")
    assert "nothing was recorded in this round" in repo.json("run", "next")["dispatches"][0]["prompt"]
    assert repo.json("status")["round"] == 2
    record()
    report(repo, "a")
    assert repo.json("run", "next")["status"] == "done"


def test_failing_evidence_does_not_end_a_loop_and_its_output_is_passed_on(repo):
    repo.criterion("tests", "command: echo 1 red; false")
    start(
        repo,
        {"a": {"evidence": ["tests"]}},
        loops=[{"nodes": ["a"], "max_rounds": 2, "gate_evidence": ["tests"]}],
    )
    report(repo, "a")
    assert "\n1 red" in repo.json("run", "next")["dispatches"][0]["prompt"]


def test_a_read_only_nodes_reply_is_its_evidence_and_its_failure_a_rejection(repo):
    nodes = {"a": {"evidence": ["tests"], "constraints": {"no_write": True}}}
    for status, code, verdict in (
        ("ok", 1, repo.merges),
        ("fail", 1, repo.blocks),
        ("ok", 1, repo.blocks),  # to ask again about the same code lifts no rejection
        ("ok", 2, repo.merges),
    ):
        repo.write("src/app.py", f"x = {code}\n")
        start(repo, nodes, evidence=REQUIRED)
        reply(repo, repo.json("run", "next")["dispatches"][0], "I looked", status=status)
        repo.gk("run", "next")
        verdict()
        repo.gk("run", "end", "--status", "stopped")


def test_a_note_is_never_taken_for_evidence(repo):
    start(repo, {"a": {"evidence": ["tests"], "constraints": {"no_write": True}}}, evidence=REQUIRED)
    assert "was blank" in report(repo, "a", "--notes", "done")["warnings"][0]
    assert repo.json("run", "next")["status"] == "done"
    repo.blocks()


@pytest.mark.parametrize("way", ["option", "folder", "evidence"])
def test_briefs_json(repo, way):
    briefs = json.dumps(
        [{"id": "1", "title": "t", "body": "first"}, {"id": "2", "title": "u", "body": "second"}]
    )
    start(
        repo,
        {"plan": {"evidence": ["briefs"]}, "do": {"depend_on": ["plan"], "fan_out": {"briefs_from": "plan"}}},
    )
    repo.write(".graphkit/evidence/briefs.json" if way == "folder" else "briefs.json", "\ufeff" + briefs)
    if way == "evidence":
        repo.gk("evidence", "add", "briefs.json", "--key", "briefs")
    report(repo, "plan", *(["--items", "briefs.json"] if way == "option" else []))
    dispatches = repo.json("run", "next")["dispatches"]
    assert ["second" in each["prompt"] for each in dispatches] == [False, True]
    assert len({each["reply_file"] for each in dispatches}) == 2


def test_started_work_is_not_handed_out_again(repo):
    start(repo, {"a": [], "b": ["a"]})
    report(repo, "a", status="started")
    steps = repo.json("run", "next")
    assert (steps["status"], steps["running"]) == ("waiting", ["a#1"])
    assert states(repo) == {"a": "running", "b": "pending"}


def test_reports_out_of_turn_are_kept_but_skip_no_work(repo):
    run_id = start(repo, {"a": {"loop": {"enabled": True, "stop_when": "x"}}, "b": ["a"]})
    assert report(repo, "b")["warnings"]
    for _ in range(2):  # the same report twice must not use up the second round
        report(repo, "a", "--dispatch", "a#1", status="fail")
    assert ready(repo) == ["a#2"] and len(trace(repo, run_id)) == 3


def test_a_person_may_correct_a_plain_node_but_not_a_failed_check(repo):
    start(repo, {"a": [], "b": {"depend_on": ["a"], "check": ["false"], "retries": 0}})
    report(repo, "a", status="fail")
    report(repo, "a")
    assert ready(repo) == ["b#1"]
    report(repo, "b")
    report(repo, "b")
    assert states(repo)["b"] == "failed"


def test_advisor_calls_are_counted(repo):
    start(repo, {"a": {"loop": {"enabled": True, "stop_when": "x"}, "advisor": {}}})
    report(repo, "a", status="fail")
    report(repo, "a", "--notes", "guidance")
    assert repo.json("run", "node", "a", "--advisor-fired", 2)["event"]["tier"] == "fable"
    assert repo.json("run", "status")["advisor_events"] == 2


def test_odd_names_stay_inside_the_run(repo):
    names = ["../../up", "two words", "-x", "日本語", "it's"]
    run_id = start(repo, {name: [] for name in names}, metadata={"name": "../my graph/.."})
    assert "-my-graph-" in run_id
    for dispatch in repo.json("run", "next")["dispatches"]:
        assert dispatch["reply_file"].rpartition("/")[0] == f"{repo.path}/.graphkit/tmp/{run_id}"
        reply(repo, dispatch)
    assert states(repo) == dict.fromkeys(names, "ok")


def test_only_its_exit_status_fails_a_command_and_its_json_is_passed_on(repo):
    start(repo, {"health": {"run": """echo '{"status": "UP"}'"""}, "b": ["health"]})
    assert '{"status": "UP"}' in repo.json("run", "next")["dispatches"][0]["prompt"]


def test_a_command_may_write_the_briefs_and_broken_ones_cost_an_attempt(repo):
    fan_out = {"do": {"depend_on": ["plan"], "fan_out": {"briefs_from": "plan"}}}
    write = "mkdir -p .graphkit/evidence; echo '[1, 2]' > .graphkit/evidence/briefs.json"
    start(repo, {"plan": {"run": write}} | fan_out)
    assert ready(repo) == ["do#1", "do#2"]
    repo.gk("run", "end", "--status", "stopped")
    start(repo, {"plan": []} | fan_out)
    repo.write(".graphkit/evidence/briefs.json", "[1,")
    report(repo, "plan")
    assert "briefs.json is not JSON" in repo.json("run", "next")["dispatches"][0]["prompt"]


@pytest.mark.parametrize("before", [{}, {"plan": []}])
def test_evidence_of_the_first_round_counts_though_nobody_asked_what_is_next(repo, before):
    loops = [{"nodes": ["a"], "max_rounds": 1, "gate_evidence": ["tests"]}]
    start(repo, before | {"a": {"evidence": ["tests"], "depend_on": list(before)}}, loops=loops)
    for name in before:
        report(repo, name)
    repo.add()
    report(repo, "a")
    assert repo.json("run", "next")["status"] == "done"


def test_advisor_fired_answers_for_the_advisor_so_the_next_report_is_the_work(repo):
    start(repo, {"a": {"loop": {"enabled": True, "stop_when": "x"}, "advisor": {}}})
    report(repo, "a", status="fail")
    repo.gk("run", "node", "a", "--advisor-fired", 1, "--streak", 1)
    report(repo, "a")
    facts = repo.json("run", "status")
    assert (facts["state"], facts["advisor_events"]) == ("done", 1)


def test_a_report_that_is_too_early_says_what_it_waits_for(repo):
    start(repo, {"a": [], "b": ["a"]})
    assert "b still waits for a" in report(repo, "b")["warnings"][0]


def test_a_called_graph_may_produce_a_required_key(repo):
    repo.write("inner.yaml", json.dumps(graph({"t": {"run": "true", "evidence": ["tests"]}})))
    start(repo, {"a": {"graph": "inner.yaml"}}, evidence=REQUIRED)
    assert "warning" not in repo.gk("validate").out
    repo.gk("run", "next")
    repo.merges()


def test_timeout_ms_is_not_just_renamed(repo):
    repo.write("graph.yaml", json.dumps(graph({"a": {"timeout_ms": 5000}})))
    assert "in seconds" in repo.json("validate", code=1)["details"]["findings"][0]["hint"]
