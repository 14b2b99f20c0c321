"""What the push hook runs, what stops a push, and what it leaves to CI or to a person."""

import pytest

from tests.git.test_hooks import with_remote


@pytest.fixture
def team(repo):
    """The tests fail if src/app.py says "broken" or src/needed is missing."""
    repo.write("src/needed", "")
    repo.criterion("tests", "command: test -f src/needed && ! grep -q broken src/app.py")
    repo.commit()
    with_remote(repo).gk("hooks", "install")
    repo.git("switch", "-qc", "topic")
    return repo


def push(repo, *what, goes=True):
    done = repo.run("git", "push", "origin", *(what or ["HEAD"]))
    assert (done.returncode == 0) == goes, done.stdout + done.stderr
    assert "--no-verify" not in done.stdout + done.stderr
    return done.stdout + done.stderr


def edit(repo, text):
    repo.write("src/app.py", text)
    repo.commit()


def test_it_runs_what_is_due_once_and_a_failure_stops_the_push(team):
    edit(team, "broken")
    assert "failed  tests" in push(team, goes=False)
    edit(team, "fine")
    assert "running tests" in push(team)
    team.git("commit", "--amend", "-qm", "reworded")
    assert "running" not in push(team, "+HEAD")
    assert team.git("diff", "--name-only", "main") == "src/app.py"


def test_what_it_cannot_run_is_left_to_ci(team):
    edit(team, "broken")
    team.write("src/app.py", "mended, but not committed")
    assert "left to CI" in push(team)
    team.blocks("--rev", "HEAD", naming="not run here")
    team.git("switch", "-qf", "main")
    assert "left to CI (this commit is not checked out)" in push(team, "topic:other")
    team.git("switch", "-q", "topic")
    team.git("config", "gk.runOnPush", "false")
    assert "running" not in push(team, "topic:third")


def test_a_program_that_is_not_installed_is_left_to_ci(team):
    team.graph("tests, lint")
    team.criterion("lint", "command: no-such-linter")
    team.commit()
    assert "left to CI" in push(team)


def test_a_file_that_was_never_added_does_not_pass_the_commit(team):
    team.git("rm", "-q", "--cached", "src/needed")
    team.git("commit", "-qm", "forgot a file")
    push(team, goes=False)
    team.commit()
    edit(team, "fine")
    team.write("notes.txt", "untracked, and harmless")
    assert "MERGE" in push(team)


def test_a_change_of_rules_waits_for_a_person_and_goes_through(team):
    team.criterion("tests", "command: 'true'")
    edit(team, "broken")
    said = push(team)
    assert ("only waits for a person" in said, "--allow-policy-change" in said) == (True, False)


def test_a_reviewers_push_runs_nothing_and_goes_through(team):
    team.graph("tests, review")
    edit(team, "broken")
    team.git("push", "-q", "--no-verify", "origin", "topic")
    team.gk("approve", "--reject", "It is broken.")
    assert "running" not in push(team)


def test_release_branches_are_judged_by_what_they_add(team):
    team.git("switch", "-q", "main")
    edit(team, "broken, but checked by somebody else")
    team.git("push", "-q", "--no-verify", "origin", "main")
    assert "gk gate" not in push(team, "main:refs/heads/release/1")
    team.graph("tests, review")
    team.commit()
    team.git("push", "-q", "--no-verify", "origin", "main")
    team.git("switch", "-qc", "old-fix", "origin/release/1")
    edit(team, "fixed")
    push(team)
    team.git("push", "-q", "--no-verify", "origin", "old-fix:release/1")
    team.git("switch", "-qc", "hotfix")
    edit(team, "fixed again")
    assert "against origin/release/1" in push(team)


def test_a_backport_to_a_branch_that_is_older_than_the_gate_goes_through(repo):
    repo.git("mv", "graph.yaml", "later.yaml")
    repo.commit()
    repo.git("branch", "legacy")
    repo.git("mv", "later.yaml", "graph.yaml")
    repo.commit()
    with_remote(repo).gk("hooks", "install")
    repo.git("switch", "-q", "legacy")
    edit(repo, "backported")
    assert "BLOCK" not in push(repo)


def test_syncing_a_fork_judges_nothing(team):
    upstream = team.clone("--branch", "main")
    edit(upstream, "broken, upstream")
    team.git("remote", "add", "upstream", upstream.path.as_uri())
    team.git("fetch", "-q", "upstream")
    assert "gk gate" not in push(team, "upstream/main:main")


def test_a_bare_clone_can_push_beside_its_gated_worktree(team):
    team.git("clone", "-q", "--bare", team.git("remote", "get-url", "origin"), "../bare.git")
    team.git("-C", "../bare.git", "worktree", "add", "-q", "../linked", "main")
    team.gk("hooks", "install", cwd="../linked")
    team.git("-C", "../bare.git", "push", "origin", "main:copy")
