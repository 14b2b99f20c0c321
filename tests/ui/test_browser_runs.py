"""Runs and verdicts in real Chromium. Every check waits for its condition, however long that takes."""

import re

import pytest
import yaml

from gkgate.execute.execution import executions
from tests.execute.stage import serve_forge
from tests.ui.graphs import CRITERIA, commit_graph
from tests.ui.pages import (
    GRAPH,
    card,
    choose_agent,
    continue_run,
    double_click,
    drag_handle,
    expect,
    field,
    opened,
    press,
    run_is,
    saved,
    start_run,
    tab,
    wire,
)
from tests.ui.served import AGENT

pytestmark = pytest.mark.browser


def test_from_an_empty_canvas_to_merge(repo, ui, page):
    repo.git("rm", "-q", "graph.yaml")
    repo.criterion("tests", "command: test -f made.txt")
    repo.commit()
    page.goto(ui.url)
    press(page, "Start a graph")
    page.get_by_text("An empty canvas", exact=True).click()
    expect(page.get_by_text("No nodes yet")).to_be_visible()
    for x, name, objective in ((200, "plan", "Plan it"), (480, "build", "ASK FIRST then WRITE made.txt")):
        double_click(page.locator(".stage"), x, 250)
        expect(field(page, "Node id")).to_have_value("agent-1")
        field(page, "Node id").fill(name)
        field(page, "objective").click()
        page.keyboard.type(objective)
        expect(card(page, name)).to_be_visible()
    press(page, "Command")
    expect(card(page, "command-1").locator(".badge")).to_have_text("1")
    field(page, "run").fill("test -f made.txt")
    field(page, "evidence").fill("tests")
    page.get_by_label("MERGE needs tests").check()
    drag_handle(page, "plan", "build")
    drag_handle(page, "build", "command-1")
    expect(page.locator(".health")).to_have_text("Valid")
    nodes = yaml.safe_load(saved(page, repo))["nodes"]
    assert {name: node.get("depend_on") for name, node in nodes.items()} == {
        "plan": None,
        "build": ["plan"],
        "command-1": ["build"],
    }

    page.get_by_role("link", name="Run", exact=True).click()
    press(page, "New run")
    choose_agent(page)
    press(page, "Start")
    expect(page.locator(".question p")).to_have_text("May I change <b>the API</b>?")
    page.reload()
    expect(card(page, "plan")).to_have_attribute("data-state", "ok")
    expect(card(page, "build")).to_have_attribute("data-state", "waiting")
    page.get_by_label("Answer").fill("go ahead")
    press(page, "Approve")
    expect(page.locator(".panel > header .pill")).to_have_text("MERGE")

    page.locator(".entries").get_by_role("button", name="build").last.click()
    for shown in ("made.txt", "ASK FIRST", "build is done. <img src=x onerror=alert(1)>"):
        expect(page.locator("dialog")).to_contain_text(shown)
    press(page, "Close")
    press(page, "See the verdict")
    expect(page.locator("h1")).to_have_text("MERGE")

    (execution,) = executions(repo.path)
    execution.save(pull_request="https://example.com/shop/pull/12")
    expect(page.locator("#tabs .live")).to_have_count(0)
    page.get_by_role("link", name="Run", exact=True).click()
    expect(page.locator(".entries li")).to_contain_text(execution.branch)
    expect(page.get_by_role("link", name="#12")).to_have_attribute("href", execution.facts["pull_request"])


def test_a_run_from_a_terminal_is_followed_along_its_route(repo, ui, page):
    nodes = "  sort: {agent: qa-engineer, routes: {bug: fix, idea: note}}\n"
    nodes += "  fix: {agent: qa-engineer}\n  note: {agent: qa-engineer}\n"
    opened(page, repo, ui, f"metadata: {{name: triage}}\ntopology: custom\nnodes:\n{nodes}")
    page.get_by_role("link", name="Run", exact=True).click()
    expect(page.get_by_text("No runs yet")).to_be_visible()
    repo.gk("run", "start")
    expect(card(page, "sort")).to_have_attribute("data-tone", "busy")
    repo.gk("run", "node", "sort", "--status", "ok", "--result", "bug")
    expect(wire(page, "sort", "fix")).to_have_attribute("data-state", "active")
    expect(wire(page, "sort", "note")).to_have_attribute("data-state", "untaken")
    press(page, "Stop")
    expect(page.locator(".panel > header .pill")).to_have_text("Stopped")
    press(page, "All runs")
    expect(page.locator(".entries li")).to_contain_text("triage")


def test_the_verdict_names_stale_files_reruns_and_searches_memory(repo, ui, page):
    repo.criterion("tests", "command: echo '<i>3 passed</i>'")
    repo.gk("gate", "--run")
    repo.gk("memory", "add", "Totals are <u>rounded</u> per line.")
    repo.write("src/app.py", "x = 2\n")
    page.goto(f"{ui.url}#verdict")
    expect(page.locator("h1")).to_have_text("BLOCK")
    expect(page.locator(".files")).to_have_text("src/app.py")
    expect(page.locator(".key .output").last).to_have_text("<i>3 passed</i>")
    press(page, "Run what is due")
    expect(page.locator("h1")).to_have_text("MERGE")
    page.get_by_label("Search memory").fill("rounding totals")
    page.keyboard.press("Enter")
    expect(page.locator(".hit").first).to_contain_text("<u>rounded</u>")
    repo.write("graph.yaml", "nodes: [")
    expect(page.locator("h1")).to_have_count(0)


def test_a_pull_request_that_could_not_be_opened_can_be_tried_again(repo, ui, page, monkeypatch, tmp_path):
    forge = serve_forge(repo, tmp_path, monkeypatch)
    monkeypatch.setenv("LOGGED_OUT", "1")
    opened(page, repo, ui)
    page.get_by_role("link", name="Run", exact=True).click()
    press(page, "New run")
    choose_agent(page)
    page.get_by_label("Push the branch").check()
    press(page, "Start")
    expect(page.locator(".panel")).to_contain_text("gh auth login")
    monkeypatch.delenv("LOGGED_OUT")
    press(page, "Try the pull request again")
    expect(page.get_by_role("link", name="#1")).to_be_visible()
    assert "gk gate: MERGE" in forge.read("pulls.json")


def test_a_run_is_followed_into_a_subgraph(repo, ui, page):
    repo.write("flows/inner.yaml", GRAPH)
    opened(
        page,
        repo,
        ui,
        "metadata: {name: outer}\ntopology: custom\nnodes:\n  sub: {graph: flows/inner.yaml}\n",
    )
    repo.gk("run", "start")
    page.get_by_role("link", name="Run", exact=True).click()
    expect(card(page, "sub")).to_have_attribute("data-state", "running")
    double_click(card(page, "sub"))
    expect(card(page, "plan")).to_have_attribute("data-state", "ready")


def test_an_answer_goes_to_the_run_that_is_open_and_typing_is_kept(repo, ui, page):
    commit_graph(repo, {"build": {"objective": "ASK FIRST"}})
    first = start_run(page, ui, "Mend the basket")
    questions = page.get_by_role("alert", name="Approval")
    asked_first = questions.filter(has_text="Mend the basket")
    asked_first.get_by_label("Answer").fill("not yet")
    second = start_run(page, ui, "Mend the search")
    expect(questions).to_have_count(2)
    expect(page.get_by_role("button", name="Approve")).to_have_count(1)
    page.get_by_role("textbox", name="Answer").fill("go ahead")
    press(page, "Approve")
    run_is(page, "MERGE")
    expect(page.locator(".entries")).to_contain_text("approved: go ahead")
    assert {each["id"]: each["status"] for each in ui.read("runs")} == {first: "waiting", second: "merged"}

    press(page, "All runs")
    expect(page.locator(".entries a.covering")).to_have_text(["Mend the search", "Mend the basket"])
    page.reload()
    expect(asked_first.get_by_label("Answer")).to_have_value("not yet")
    repo.gk("run", "approve", first, "--reject")
    expect(asked_first.get_by_text("no longer waits")).to_be_visible()
    expect(asked_first.get_by_label("Answer")).to_have_value("not yet")
    press(page, "Dismiss")
    expect(questions).to_have_count(0)


def test_a_question_that_arrives_does_not_disturb_typing(repo, ui, page):
    commit_graph(repo, {"build": {"objective": "ASK FIRST"}})
    start_run(page, ui, "Mend the basket")
    expect(page.get_by_label("Answer")).to_be_visible()
    press(page, "All runs")
    page.get_by_label("Answer").press_sequentially("go a")
    ui.do("start", host="command", command=AGENT, inputs=["task=Mend the search"])
    expect(page.get_by_label("Answer")).to_have_count(2)
    page.keyboard.type("head")
    expect(page.get_by_label("Answer").first).to_have_value("go ahead")


def test_continue_takes_a_command_and_a_message_and_keeps_the_totals(repo, ui, page):
    commit_graph(repo, {"build": {"objective": "NEEDS A HINT"}})
    run = start_run(page, ui, "Mend it", command="no-such-agent")
    run_is(page, "Failed")
    expect(page.locator(".panel .note")).to_contain_text("no-such-agent")
    started = ui.read("run", id=run)["started_at"]
    press(page, "Continue")
    expect(page.locator("dialog input.code")).to_have_value("no-such-agent")
    press(page, "Close")
    continue_run(page, command=AGENT)
    expect(page.locator(".panel .facts")).to_contain_text("100 tokens · $0.25")
    run_is(page, "Failed")
    continue_run(page, "Here is the hint")
    run_is(page, "MERGE")
    expect(page.locator(".panel .facts")).to_contain_text("120 tokens · $0.75")
    assert ui.read("run", id=run)["started_at"] == started


@pytest.mark.parametrize("mended", ["code", "check"])
def test_continue_takes_in_a_committed_fix(repo, ui, page, mended):
    build = {"objective": "WRITE made.txt", "check": ["test -f fix.txt"]}
    commit_graph(repo, {"build": build})
    start_run(page, ui, "Mend it")
    run_is(page, "Failed")
    if mended == "code":
        repo.write("fix.txt", "here\n")
        press(page, "Continue")
        expect(page.locator("dialog")).to_contain_text("Not committed: fix.txt")
        press(page, "Close")
        repo.commit()
    else:
        commit_graph(repo, {"build": build | {"check": ["test -f made.txt"]}})
    continue_run(page)
    run_is(page, "MERGE")
    expect(page.locator(".activity")).to_contain_text("Taken in: main")


def test_the_final_commands_show_progress_and_a_block_says_why(repo, ui, page, tmp_path):
    command = f"until test -f {tmp_path}/go; do sleep 0.05; done; exit 3"
    commit_graph(repo, {"build": {"objective": "WRITE made.txt"}}, tests=command)
    start_run(page, ui, "Mend it")
    expect(page.locator(".activity")).to_contain_text("Running: tests")
    (tmp_path / "go").touch()
    run_is(page, "BLOCK")
    expect(page.locator(".activity")).to_contain_text("Failed: tests")
    expect(page.locator(".panel .note")).to_contain_text("the gate blocks on tests")


def test_a_finished_run_is_landed_on_a_branch_that_has_moved(repo, ui, page):
    commit_graph(repo, {"build": {"objective": "WRITE made.txt"}}, tests="test -f made.txt")
    start_run(page, ui, "Mend it")
    run_is(page, "MERGE")
    repo.write("other.txt", "meanwhile\n")
    repo.commit()
    press(page, "Land on main")
    run_is(page, "Landed")
    assert (repo.read("made.txt"), repo.git("status", "--porcelain")) == ("made by build\n", "")
    press(page, "Remove")
    expect(page.locator(".entries a.covering")).to_have_text(["Mend it"])
    expect(page.locator(".entries .pill")).to_have_text("Landed")
    assert executions(repo.path) == []


def test_a_run_that_breaks_with_the_moved_branch_does_not_land(repo, ui, page):
    commit_graph(repo, {"build": {"objective": "WRITE made.txt"}}, tests="! ls made.txt other.txt")
    start_run(page, ui, "Mend it")
    run_is(page, "MERGE")
    repo.write("other.txt", "meanwhile\n")
    repo.commit()
    press(page, "Land on main")
    run_is(page, "BLOCK")
    expect(page.locator(".panel .note")).to_contain_text("the gate blocks on tests")
    assert not (repo.path / "made.txt").exists()


def test_a_stopped_run_takes_a_changed_graph_only_when_asked(repo, ui, page, tmp_path):
    commit_graph(repo, {"build": {"objective": f"WAIT FOR {tmp_path}/never"}})
    start_run(page, ui, "Mend it")
    expect(card(page, "build")).to_have_attribute("data-state", "running")
    press(page, "Stop")
    run_is(page, "Stopped")
    commit_graph(repo, {"build": {"objective": "Build"}, "pack": {"run": "true"}})
    continue_run(page)
    expect(page.locator(".activity")).to_contain_text("changed in your checkout")
    expect(page.locator(".activity")).not_to_contain_text("--")
    press(page, "Stop")
    press(page, "Continue")
    page.get_by_label("Take in your changes to graph.yaml").check()
    press(page, "Continue")
    run_is(page, "MERGE")
    expect(card(page, "pack")).to_have_attribute("data-state", "ok")


def test_a_conflict_in_landing_is_named_and_given_to_the_agent(repo, ui, page):
    commit_graph(repo, {"build": {"objective": "Build"}}, tests="test -f made.txt")
    start_run(page, ui, "WRITE made.txt")
    run_is(page, "MERGE")
    repo.write("made.txt", "mine\n")
    repo.commit()
    press(page, "Land on main")
    expect(page.locator(".panel .note")).to_contain_text("conflicts with main in made.txt")
    assert repo.read("made.txt") == "mine\n"
    press(page, "Have the agent resolve it")
    run_is(page, "Landed")
    assert repo.read("made.txt") == "made by land\n"


def test_the_attempts_of_a_fan_out_name_their_items(repo, ui, page):
    fix = {"objective": "ASK FIRST", "depend_on": ["plan"], "fan_out": {"briefs_from": "plan"}}
    commit_graph(repo, {"plan": {"objective": "LIST basket,search"}, "fix": fix})
    start_run(page, ui, "Mend both")
    for item in ("basket", "search"):
        expect(page.locator(".entries li", has_text=item)).to_contain_text("asked for approval")
    question = page.locator(".question a")
    expect(question).to_contain_text("fix asks for approval on ")
    item = question.inner_text().rpartition(" ")[2]
    page.get_by_label("Answer").fill(f"go ahead with {item}")
    press(page, "Approve")
    answered = page.locator(".entries li", has_text="approved: go ahead")
    expect(answered.locator("[title]").last).to_have_text(item)
    (other,) = {"basket", "search"} - {item}
    expect(question).to_have_text([re.compile(f"on {other}$")])


def test_live_output_follows_its_end_and_stays_where_it_is_read(repo, ui, page, tmp_path):
    lines = tmp_path / "lines"

    def say(first, last):
        with open(lines, "a") as file:
            file.writelines(f"line {number:<100}\n" for number in range(first, last + 1))

    say(1, 200)
    commit_graph(repo, {"build": {"objective": f"PRINT LINES OF {lines}"}})
    start_run(page, ui, "Mend it")
    page.locator(".entries").get_by_role("button", name="build").click()
    box = page.locator("dialog pre", has_text="line 200")
    expect(box).to_be_visible()
    say(201, 400)
    expect(box).to_contain_text("line 400")
    assert box.evaluate("box => box.scrollHeight - box.scrollTop - box.clientHeight") < 5
    box.evaluate("box => box.scrollTop = 500")
    say(401, 600)
    expect(box).to_contain_text("line 600")
    assert box.evaluate("box => box.scrollTop") == 500


def test_new_run_marks_required_inputs_and_names_no_option(repo, ui, page):
    commit_graph(repo, {"build": {"objective": "Build"}})
    page.goto(ui.url)
    tab(page, "Run")
    press(page, "New run")
    expect(page.get_by_label("notes (optional)")).to_be_visible()
    page.get_by_label("task (required)").fill(" ")

    def is_refused(cause):
        press(page, "Start")
        expect(page.locator("dialog .note")).to_contain_text(cause)
        expect(page.locator("dialog .note")).not_to_contain_text("--")

    is_refused("no agent host is chosen")
    choose_agent(page)
    is_refused("needs the input task")
    page.get_by_label("task (required)").fill("Mend it")
    page.get_by_label("Push the branch").check()
    is_refused("a pull request needs")


def test_new_run_warns_of_a_nested_graphs_unsaved_changes(repo, ui, page):
    repo.write("flows/inner.yaml", GRAPH)
    repo.write(
        "graph.yaml", "metadata: {name: a}\ntopology: custom\nnodes:\n  sub: {graph: flows/inner.yaml}\n"
    )
    ui.change("start_blank", file="flows/inner.yaml")
    page.goto(f"{ui.url}#run")
    press(page, "New run")
    expect(page.locator("dialog")).to_contain_text("unsaved changes")


def test_a_run_whose_branch_was_changed_after_merge_is_not_merge_until_it_is_continued(repo, ui, page):
    commit_graph(repo, {"build": {"objective": "WRITE made.txt"}}, tests="test -f made.txt")
    start_run(page, ui, "Mend it")
    run_is(page, "MERGE")
    (execution,) = executions(repo.path)
    (execution.root / "made.txt").write_text("by hand\n")
    repo.git("-C", str(execution.root), "commit", "-qam", "By hand")
    run_is(page, "Edited")
    expect(page.locator(".panel .note")).to_contain_text("its branch has new commits")
    tab(page, "Verdict")
    expect(page.locator("h1")).to_have_text("BLOCK")
    continue_run(page)
    run_is(page, "MERGE")


def test_a_run_that_cannot_be_read_does_not_keep_its_merge(repo, ui, page):
    commit_graph(repo, {"build": {"objective": "WRITE made.txt"}})
    start_run(page, ui, "Mend it")
    run_is(page, "MERGE")
    (execution,) = executions(repo.path)
    execution.root.rename(execution.root.with_name("moved"))
    expect(page.locator(".panel .note")).to_contain_text("is gone")
    expect(page.locator(".panel > header .pill")).to_have_count(0)
    press(page, "All runs")
    expect(page.locator(".entries .pill")).to_have_text("Unreadable")


def test_one_runs_buttons_are_gone_before_the_next_run_has_loaded(repo, ui, page):
    commit_graph(repo, {"build": {"objective": "WRITE made.txt"}})
    start_run(page, ui, "Mend it")
    run_is(page, "MERGE")
    page.route("**/api/run?id=another", lambda route: None)  # never answered
    page.evaluate("location.hash = '#run?id=another'")
    expect(page.get_by_role("button", name="Land on main")).to_have_count(0)


def test_a_click_is_not_lost_when_the_run_moves_on_meanwhile(repo, ui, page):
    opened(page, repo, ui)
    repo.gk("run", "start")
    tab(page, "Run")
    page.get_by_role("button", name="Stop").hover()
    page.mouse.down()
    repo.gk("run", "node", "plan", "--status", "ok")
    expect(card(page, "plan")).to_have_attribute("data-state", "ok")
    page.mouse.up()
    run_is(page, "Stopped")


def test_new_run_says_at_once_that_a_graph_has_no_nodes(repo, ui, page):
    repo.write("graph.yaml", CRITERIA)
    page.goto(f"{ui.url}#run")
    press(page, "New run")
    expect(page.locator("dialog")).to_contain_text("add one in the Edit view")
