import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.github.forge import merge_group, pull_request, push
from tests.support import seeded


@pytest.fixture
def team(repo):
    """main needs a review and a command that fails if both src/a and src/b exist."""
    repo.graph("tests, review")
    repo.criterion("tests", "command: test ! -f src/a -o ! -f src/b")
    repo.commit()
    return repo


def propose(repo, file="src/new", branch="topic", review=True, run=True):
    repo.git("switch", "-qC", branch, "main")
    repo.write(file, branch)
    if review:
        repo.add("review")
    if run:
        repo.gk("gate", "--run", code=None)
    repo.commit()
    repo.git("switch", "-q", "main")


def advance(repo, file):
    repo.write(file, "main")
    repo.commit()


def test_a_moving_base_does_not_void_evidence(team):
    propose(team)
    advance(team, "src/other")
    job = pull_request(team)
    ran = job.run()
    assert ran.outputs["verdict"] == "MERGE"
    assert Path(ran.outputs["report"]).read_text() in ran.summary
    assert "src/other" in job.run(code=1, against="merge").summary


def test_block_annotates_the_line_and_warn_only_passes(team):
    propose(team, review=False)
    job = pull_request(team)
    assert "::error file=graph.yaml,line=10,col=26,title=gk%3A review::review: missing" in job.run(code=1).log
    ran = job.run(warn_only="true")
    assert (ran.outputs["verdict"], "::error" in ran.log) == ("BLOCK", False)


def test_commands_run_on_the_merge_result_and_the_checkout_is_put_back(team):
    propose(team, "src/a")
    advance(team, "src/b")
    job = pull_request(team)
    assert "exited 1" in job.run(code=1).summary
    assert "not run here" in job.run(code=1, run="false").summary
    merge = job.workspace.git("rev-parse", "HEAD")
    job = job._replace(workspace=push(team, "topic").workspace)
    before = job.workspace.git("rev-parse", "HEAD")
    job.workspace.write("installed/by/an/earlier.step", "")
    assert "exited 1" in job.run(code=1, event={"GITHUB_SHA": merge}).summary
    assert job.workspace.git("rev-parse", "HEAD") == before
    assert job.workspace.git("status", "--porcelain") == "?? installed/"


def test_the_authors_word_counts_only_where_the_bases_rule_says_so(team, tmp_path):
    command = f"command: test -f {tmp_path}/hardware"
    team.criterion("tests", command)
    team.commit()
    team.git("switch", "-qc", "topic")
    team.criterion("tests", f"{command}\nrun_by: author")
    (tmp_path / "hardware").touch()
    team.add("review")
    team.merges("--run")
    team.commit()
    (tmp_path / "hardware").unlink()
    assert "(base's rule) | failed" in pull_request(team).run(code=1).summary
    team.git("switch", "-q", "main")
    team.git("merge", "-q", "topic")
    (tmp_path / "hardware").touch()
    propose(team)
    (tmp_path / "hardware").unlink()
    advance(team, "src/other")
    assert "the author's word" in pull_request(team).run().summary
    pull_request(team).run(code=1, rerun="true")
    team.git("merge", "-q", "--no-edit", "topic")
    assert "running" not in push(team).run().log


def test_a_run_on_edited_files_does_not_count(team):
    propose(team, run=False)
    job = pull_request(team)
    job.workspace.write("src/app.py", "edited by an earlier step")
    assert "edited tracked files" in job.run(code=1, run="true").summary


def test_a_typo_in_an_input_is_no_false(team):
    propose(team)
    assert "must be false or true" in pull_request(team).run(code=1, rerun="yes", warn_only="true").log


def test_pull_request_target_never_runs_commands(team, tmp_path):
    team.criterion("tests", f"command: touch {tmp_path}/ran")
    team.commit()
    propose(team, run=False)
    assert (
        "no command was run"
        in pull_request(team, name="pull_request_target").run(code=1, rerun="true").summary
    )
    assert not (tmp_path / "ran").exists()


def test_a_review_that_the_base_has_pruned_is_still_the_bases(team):
    team.graph("review", extra="")
    team.add("review")
    team.commit()
    propose(team, review=False, run=False)
    team.records("review")[0].unlink()
    team.commit()
    pull_request(team).run(code=1)


def test_a_change_cannot_delete_a_project_in_a_subfolder(team):
    team.write("api/graph.yaml", "evidence: {required_keys: [audit]}")
    team.commit()
    team.git("switch", "-qc", "topic")
    shutil.rmtree(team.path / "api")
    team.commit()
    assert "audit" in pull_request(team).run(code=1, working_directory="api").summary
    assert "audit" in pull_request(team).run(code=1, graph="api/graph.yaml").summary


def test_independent_pull_requests_leave_main_green_and_clashing_ones_red(team):
    files = [*(f"src/{number}" for number in range(5)), "src/a", "src/b"]
    for number, file in enumerate(files):
        propose(team, file, f"pr{number}")
    for number, file in enumerate(files):
        pull_request(team, f"pr{number}").run(code=int(file == "src/b"))
        if number > 4:
            merge_group(team, f"pr{number}").run(code=int(file == "src/b"))
        team.git("merge", "-q", "--no-ff", "--no-edit", f"pr{number}")
        push(team).run(code=int(file == "src/b"))


def test_a_push_to_a_branch_is_judged_from_its_fork_point(team):
    team.criterion("review", "paths: [/src]\nwhen: changed")
    team.commit()
    propose(team, "docs/new", review=False)
    advance(team, "src/other")
    assert "not required" in push(team, "topic", before="0" * 40).run().summary
    propose(team, review=False)
    push(team, "topic").run(code=1)


def test_a_matrix_runs_each_key_once_and_the_last_job_judges(team, tmp_path):
    team.graph("one, two, three")
    for key in ("one", "two", "three"):
        team.criterion(key, f"command: echo {key} >> {tmp_path}/ran; test ! -f {tmp_path}/break-{key}")
    team.commit()
    propose(team, review=False, run=False)

    def workflow(code):
        shutil.rmtree(tmp_path / "gathered", ignore_errors=True)
        for entry in json.loads(pull_request(team).run(matrix="true").outputs["matrix"])["include"]:
            made = pull_request(team).run(run="true", warn_only="true", **entry).outputs["records"]
            shutil.copytree(made, tmp_path / "gathered", dirs_exist_ok=True)
        return pull_request(team).run(code=code, records=tmp_path / "gathered", rerun="true")

    workflow(0)
    assert (tmp_path / "ran").read_text().split() == ["one", "two", "three"]
    (tmp_path / "break-two").touch()
    assert "exited 1" in workflow(1).summary


def test_one_comment_is_updated_in_place(team, api):
    propose(team, review=False)
    api.comments += [{"id": number, "user": None, "body": None} for number in range(3)]
    pull_request(team).run(code=1, api=api)
    ours = api.comments.pop()
    api.comments += [ours | {"user": {"login": "someone"}}, ours | {"id": 4}]
    propose(team)
    pull_request(team).run(api=api)
    assert ["MERGE" in comment["body"] for comment in api.comments[3:]] == [False, True]
    assert "```mermaid" in api.comments[4]["body"]


@pytest.mark.parametrize("status", [403, 500])
def test_an_api_error_never_changes_the_verdict(team, api, status):
    propose(team)
    api.status = status
    assert f"GitHub answered {status}" in pull_request(team).run(api=api).log


def test_a_tool_error_fails_the_check_even_when_it_only_warns(team, api):
    team.git("switch", "-qc", "topic")
    team.graph(extra="  freshnes: strict\n")
    team.commit()
    ran = pull_request(team).run(code=1, warn_only="true", api=api)
    assert "::error file=graph.yaml,line=11,col=3" in ran.log
    assert (ran.outputs["verdict"], len(api.comments)) == ("BLOCK", 1)


def test_a_commands_text_is_never_a_workflow_command_and_it_gets_no_token(team):
    team.criterion("tests", "command: echo '::set-output name=x::y' \"[${GK_INPUT_TOKEN+given}]\"; false")
    team.commit()
    propose(team, run=False)
    log = pull_request(team).run(code=1, run="true").log
    inside, outside = re.fullmatch(
        r"::stop-commands::(\w+)\n(.*)\n::\1::\n(.*)", log.out, re.DOTALL
    ).groups()[1:]
    assert "::set-output name=x::y []" in inside
    assert all(line.startswith(("::error ", "::notice ")) for line in outside.splitlines())
    assert log.err == ""


def test_a_command_that_edits_tracked_files_fails(team):
    team.criterion("tests", "command: echo good > src/app.py; touch build.log; grep -q good src/app.py")
    team.commit()
    propose(team, run=False)
    assert "src/app.py changed meanwhile" in pull_request(team).run(code=1, rerun="true").summary


def test_a_tag_counts_as_merged_only_on_the_default_branch(team):
    propose(team)
    team.git("merge", "-q", "--no-ff", "--no-edit", "topic")
    advance(team, "src/later")
    propose(team, "src/unreviewed", review=False)
    for branch, code in (("main", 0), ("topic", 1)):
        job = push(team, branch, before="0" * 40)
        job.payload["ref"] = "refs/tags/v1"
        job.run(code=code)


def test_a_branch_from_before_a_project_existed_owes_it_nothing(team):
    propose(team)
    team.write("api/graph.yaml", "evidence: {required_keys: [audit]}")
    team.commit()
    pull_request(team).run(working_directory="api", run="true")


@pytest.mark.parametrize("repository", [{"default_branch": "main"}, {}])
def test_an_event_with_secrets_runs_no_foreign_code(team, tmp_path, repository):
    team.criterion("tests", f"command: touch {tmp_path}/ran")
    team.commit()
    propose(team, run=False)
    job = push(team, "topic")._replace(name="workflow_run", payload={"repository": repository})
    job.run(
        code=1,
        run="true",
        event={"GITHUB_REF": "refs/heads/main", "GITHUB_SHA": team.git("rev-parse", "main")},
    )
    assert not (tmp_path / "ran").exists()


def test_a_pushed_branch_is_held_to_the_default_branchs_rules_whatever_is_checked_out(team):
    team.add("review")
    team.merges("--run")
    team.commit()
    team.git("switch", "-qc", "topic")
    team.graph("")
    team.commit()
    job = push(team, "topic")
    job.run(code=1)
    job._replace(workspace=push(team).workspace).run(code=1)


def test_a_merged_commit_answers_to_its_own_rules_and_its_own_changes(team):
    team.graph("docs", extra="")
    team.criterion("docs", "paths: [/docs]\nwhen: changed")
    team.commit()
    push(team).run()
    push(team, before="0" * 40).run(code=1)


def test_without_githubs_test_merge_it_makes_its_own_and_never_judges_the_head(team):
    propose(team, "src/a")
    advance(team, "src/b")
    job = pull_request(team)._replace(workspace=push(team, "topic").workspace)
    job.payload["pull_request"]["base"]["sha"] = team.git("rev-parse", "main")
    assert "exited 1" in job.run(code=1).summary
    advance(team, "src/a")
    job.payload["pull_request"]["base"]["sha"] = team.git("rev-parse", "main")
    assert "no test merge" in job.run(code=1).log


def test_a_retargeted_pull_request_is_judged_against_its_new_base(team):
    propose(team, "src/a")
    job = pull_request(team, action="edited", changes={"base": {"ref": {"from": "main"}}})
    team.git("switch", "-qc", "next")
    advance(team, "src/b")
    job.payload["pull_request"]["base"] = {"sha": team.git("rev-parse", "next"), "ref": "next"}
    assert "exited 1" in job.run(code=1).summary


def test_an_approval_holds_through_a_merge_of_the_base_and_an_author_far_back_is_known(team):
    team.criterion("review", "kind: review")
    team.commit()
    propose(team, review=False, run=False)
    team.git("switch", "-q", "topic")
    for number in range(40):
        team.git("commit", "-q", "--allow-empty", "-m", f"step {number}")
    team.gk("approve", GIT_AUTHOR_EMAIL="reviewer@example.com")
    team.git("switch", "-q", "main")
    advance(team, "src/other")
    team.git("switch", "-q", "topic")
    team.git("merge", "-q", "--no-edit", "main")
    assert "approved | by reviewer" in pull_request(team).run().summary
    team.git("rm", "-rq", ".graphkit/evidence/review")
    team.add("review")
    team.commit()
    assert "reviewed by its author" in pull_request(team).run(code=1).summary


def test_a_partial_clone_of_a_private_repository_gets_its_blobs_with_the_token(team, tmp_path):
    team.git("config", "uploadpack.allowFilter", "true")
    propose(team)
    team.git("switch", "-q", "topic")
    team.criterion("tests", "command: '! git config --get-regexp extraheader'")
    team.add("review")
    team.commit()
    job = pull_request(team)
    workspace = team.clone("--filter=blob:none", "--no-checkout", "--depth=1")
    merge = job.workspace.git("rev-parse", "HEAD")
    workspace.git("fetch", "-q", "--filter=blob:none", "--depth=1", "origin", merge)
    workspace.git("checkout", "-q", merge)
    # The remote's side runs this, and serves only a git that has the header. The shell sees what started it.
    guard = team.write(
        "../guard", '#!/bin/sh\ngrep -qa extraheader /proc/$PPID/environ && exec git upload-pack "$@"\n'
    )
    guard.chmod(0o755)
    workspace.git("config", "remote.origin.uploadpack", f"exec {guard}")
    job._replace(workspace=workspace).run()


def test_gathered_records_are_records_and_nothing_else(team, tmp_path):
    propose(team, review=False, run=False)
    (tmp_path / "gathered").mkdir()
    (tmp_path / "gathered/graph.yaml").write_text("evidence: {required_keys: []}")
    job = push(team, "topic")
    del job.payload["repository"]
    job.run(code=1, records=tmp_path / "gathered")
    assert "running" not in job.run(matrix="true", run="true").log


def test_a_signed_command_runs_on_a_merged_commit(team):
    team.write(".graphkit/allowed_signers", f"lead@example.com {team.ssh_key('lead')}\n")
    team.git("config", "user.signingKey", str(team.path.parent / "lead"))
    team.graph("tests")
    team.criterion("tests", "command: test ! -f src/b\nsigners: [lead@example.com]")
    team.gk("evidence", "run", "--key", "tests", "--sign")
    advance(team, "src/a")
    push(team).run()
    advance(team, "src/b")
    assert "exited 1" in push(team).run(code=1).summary


def test_a_file_that_git_would_convert_is_no_edit(team):
    team.write("run.bat", "echo\r\n")
    team.commit()
    team.write(".gitattributes", "*.bat text eol=crlf\n")
    team.git("add", ".gitattributes")
    team.git("commit", "-qm", "attributes")
    team.git("switch", "-qc", "topic")
    team.write("src/new", "")
    team.git("add", "src/new")
    team.git("commit", "-qm", "a change")
    job = pull_request(team)
    (job.workspace.path / "run.bat").touch()
    assert "run.bat" in job.workspace.git("status", "--porcelain")
    job.run(key="tests")


def test_a_signature_is_no_run_by_ci_and_an_overruled_rejection_does_not_block_a_scheduled_run(team):
    team.write(".graphkit/allowed_signers", f"lead@example.com {team.ssh_key('lead')}\n")
    team.git("config", "user.signingKey", str(team.path.parent / "lead"))
    team.graph("tests")
    team.criterion("tests", "command: 'true'\nsigners: [lead@example.com]")
    team.commit()
    propose(team, review=False, run=False)
    team.git("switch", "-q", "topic")
    team.gk("evidence", "run", "--key", "tests", "--sign")
    team.commit()
    assert "CI has not run" in pull_request(team).run(code=1, run="false").summary
    pull_request(team).run()
    team.gk("approve", "--reject", "No.")
    team.git("branch", "-f", "main")
    push(team)._replace(name="schedule").run(event={"GITHUB_REF": "refs/heads/main"})


def test_each_job_of_the_users_own_matrix_has_its_comment(team, api):
    propose(team)
    for python in ("3.11", "3.13", "3.11"):
        pull_request(team).run(api=api, event={"GK_MATRIX": json.dumps({"python": python})})
    assert len(api.comments) == 2


def test_a_file_that_an_earlier_step_adds_to_a_submodule_is_no_edit(team, tmp_path):
    team.git("submodule", "add", "-q", seeded(tmp_path / "library").path.as_uri(), "vendor")
    team.commit()
    propose(team)
    event = pull_request(team)
    event.workspace.git("submodule", "update", "-q", "--init")
    event.workspace.write("vendor/built.o", "")
    assert "run by CI" in event.run().summary


def test_with_rerun_ci_replays_what_is_otherwise_the_authors_to_run(team):
    team.graph("tests")
    team.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
    team.write("test_it.py", "def test_old(): pass\n")
    team.criterion("tests", f"command: {sys.executable} -m pytest -q\nrun_by: author")
    team.commit()
    team.git("switch", "-qc", "topic")
    team.write("test_it.py", "def test_old(): pass\ndef test_new(): pass\n")
    team.commit()
    assert "run by CI" in pull_request(team).run(rerun="true").summary
