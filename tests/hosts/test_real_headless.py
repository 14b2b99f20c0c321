"""Headless jobs in the real hosts."""

import io

import pytest

from gkgate.formats.yaml_writer import to_yaml
from gkgate.hosts.catalog import HOSTS as CATALOG
from gkgate.hosts.headless import AgentRequest, invocation, read_outcome
from gkgate.hosts.limits import ToolLimits
from gkgate.hosts.models import set_models
from tests.hosts.model import TOKENS_IN, TOKENS_OUT, Refuse, Say, Shell, Write, script
from tests.hosts.sandbox import HOSTS, Sandbox

pytestmark = pytest.mark.hosts
each_host = pytest.mark.parametrize("host", HOSTS)


@pytest.fixture
def work(repo, tmp_path):
    def work(host, job, *replies):
        argv, env, stdin = invocation(CATALOG[host], repo.path, job)
        ran = Sandbox(tmp_path / "sandbox").run(argv, repo.path, script(*replies), stdin, **env)
        return read_outcome(CATALOG[host], io.StringIO(ran.out), ran.code, ran.err), ran

    return work


@each_host
def test_a_job_writes_as_its_agent_on_its_model(host, repo, work, tmp_path):
    model = {"claude": "claude-haiku-4-5", "codex": "gpt-5.5", "opencode": "anthropic/claude-haiku-4-5"}
    name = model.get(host, "mock/mock-large")
    set_models(repo.path, CATALOG[host], [f"haiku={name}"])
    status = tmp_path / "status"
    status.mkdir()
    job = AgentRequest('/add the "naïve" file\n$HOME', "QA Engineer", "haiku", writable=(status,))
    writes = Write(f"{repo.path}/new.txt", "hello\n"), Write(f"{status}/done", "yes\n")

    outcome, ran = work(host, job, *writes, Say("Wrote it.\u2028Bye"))

    assert outcome[:4] == ("Wrote it.\u2028Bye", "", 3 * TOKENS_IN, 3 * TOKENS_OUT)
    assert outcome.cost is None if host == "codex" else outcome.cost > 0
    assert (repo.read("new.txt"), (status / "done").read_text()) == ("hello\n", "yes\n")
    assert ran.requests[0].model == name.rpartition("/")[2]
    assert job.prompt in ran.requests[0]
    assert "You find out whether the change works" in ran.requests[0]


@each_host
def test_an_api_error_is_a_failure_with_its_cause(host, work):
    outcome, _ = work(host, AgentRequest("Go"), Refuse("the credit is spent"))
    assert not outcome.ok
    assert "the credit is spent" in outcome.error


@each_host
@pytest.mark.parametrize("limits", [ToolLimits(no_write=True), ToolLimits(tools=("Read", "Grep"))], ids=str)
def test_a_reader_cannot_edit(host, limits, repo, work):
    outcome, ran = work(host, AgentRequest("Go", limits=limits), Write(f"{repo.path}/new.txt", "hello\n"))
    assert outcome.ok, outcome
    assert len(ran.requests[-1].results) == 1
    if limits.tools and host != "codex":
        assert {"read", "grep"} <= {tool.lower().strip("_") for tool in ran.requests[0].tools}
    assert not (repo.path / "new.txt").exists()


@each_host
@pytest.mark.parametrize("limits", [ToolLimits(no_exec=True), ToolLimits(tools=("Write",))], ids=str)
def test_a_writer_without_a_shell_runs_nothing(host, limits, repo, work):
    outcome, _ = work(
        host, AgentRequest("Go", limits=limits), Shell("touch ran"), Write(f"{repo.path}/new.txt", "hi\n")
    )
    assert outcome.ok, outcome
    assert repo.git("status", "--porcelain") == "?? new.txt"


@each_host
def test_a_listed_shell_needs_no_approval(host, repo, work):
    outcome, _ = work(
        host, AgentRequest("Go", limits=ToolLimits(tools=("Bash",))), Shell('python -c \'open("ran", "w")\'')
    )
    assert (outcome.error, outcome.denied) == ("", ())
    assert (repo.path / "ran").exists()


@each_host
def test_a_job_can_have_no_tools(host, repo, work):
    outcome, _ = work(
        host,
        AgentRequest("Go", limits=ToolLimits(tools=())),
        Shell("touch ran"),
        Write(f"{repo.path}/a", "b"),
    )
    assert outcome.ok, outcome
    assert repo.git("status", "--porcelain") == ""


@each_host
def test_the_users_own_agent_is_used_and_cannot_lift_a_limit(host, repo, work):
    if host == "codex":
        text = 'name = "scribe"\ndescription = "Writes"\ndeveloper_instructions = "Write in verse."\n'
    else:
        opencode = {"mode": "subagent", "permission": {"edit": "allow"}}
        fields = {"description": "Writes"} | (opencode if host == "opencode" else {"name": "The Scribe"})
        text = f"---\n{to_yaml(fields)}---\nWrite in verse.\n"
    repo.write(f"{CATALOG[host].agents}/scribe{CATALOG[host].agent_suffix}", text)

    outcome, ran = work(
        host, AgentRequest("Go", "scribe", limits=ToolLimits(no_write=True)), Write(f"{repo.path}/a", "b")
    )

    assert outcome.ok, outcome
    assert "Write in verse." in ran.requests[0]
    assert not (repo.path / "a").exists()


def test_claude_reports_a_command_that_nobody_approved(repo, work):
    outcome, _ = work("claude", AgentRequest("Go"), Shell('python -c \'open("ran", "w")\''))
    assert outcome.denied == ("Bash",)
    assert not (repo.path / "ran").exists()


def test_claude_stops_at_the_cost_limit(repo, work):
    outcome, _ = work("claude", AgentRequest("Go", max_cost=0.0001), Shell("ls"), Shell("ls"))
    assert "budget" in outcome.error


def test_opencode_cut_short_by_a_permission_has_failed_though_it_exits_0(work, tmp_path):
    outcome, ran = work("opencode", AgentRequest("Go"), Write(f"{tmp_path}/outside.txt", "hello\n"))
    assert (ran.code, outcome.ok, outcome.denied) == (0, False, ("write",))
    assert "external_directory" in outcome.error


@each_host
def test_a_writer_can_record_its_evidence(host, repo, work):
    writes = [Write(f"{repo.path}/{name}", "hello\n") for name in ("src/new.py", ".graphkit/tmp/log.md")]
    _, ran = work(
        host, AgentRequest("Go"), *writes, Shell("gk evidence add .graphkit/tmp/log.md --key tests")
    )
    assert "MERGE" in repo.gk("gate", code=None), ran.requests[-1].results
