"""The native hooks and the pre-commit manifest, through real commits and pushes."""

import json

import pytest
import yaml

from tests.support import PROJECT

BROKEN = "evidence:\n  required_keys: [tests]\n  freshnes: strict\n"


def with_remote(repo, default="main"):
    repo.git("init", "-q", "--bare", "-b", default, "../remote.git")
    repo.git("remote", "add", "origin", "../remote.git")
    repo.git("push", "-q", "--no-verify", "origin", f"main:{default}")
    return repo


def use_pre_commit(repo):
    """Our manifest's hooks as they are, but on the gk under test instead of a fresh install."""
    hooks = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())
    ours = [hook | {"language": "system"} for hook in hooks if hook["id"] != "gk-compile-check"]
    repo.write(".pre-commit-config.yaml", json.dumps({"repos": [{"repo": "local", "hooks": ours}]}))
    repo.commit()
    assert repo.run("pre-commit", "install", "-t", "pre-commit", "-t", "pre-push").returncode == 0


@pytest.fixture
def native(repo):
    repo.gk("hooks", "install")
    return with_remote(repo)


@pytest.fixture(params=["native", "pre-commit"])
def hooked(request, repo):
    repo.gk("hooks", "install") if request.param == "native" else use_pre_commit(repo)
    return with_remote(repo)


def refused(repo, *args, **options):
    done = repo.run("git", *args, **options)
    assert done.returncode, done.stdout + done.stderr
    return done.stdout + done.stderr


def topic(repo, name="topic", record=False):
    repo.git("switch", "-qc", name, "main")
    repo.write("src/app.py", f"x = '{name}'\n")
    if record:
        repo.add()
    repo.git("add", "-A")
    repo.git("commit", "-qnm", name)


def test_the_commit_hook_checks_what_is_committed(hooked):
    hooked.write("graph.yaml", BROKEN)
    hooked.write("src/app.py", "x = 2\n")
    assert "did you mean 'freshness'" in refused(hooked, "commit", "-am", "all")
    hooked.git("commit", "-m", "only the code", "src/app.py")
    hooked.git("rm", "-qf", "graph.yaml")
    assert "deletes graph.yaml" in refused(hooked, "commit", "-m", "gone")


def test_the_push_hook_judges_the_pushed_commit(hooked):
    topic(hooked, "good", record=True)
    topic(hooked, "bad")
    hooked.add()  # in the working tree only
    assert "BLOCK" in refused(hooked, "push", "origin", "bad")
    hooked.git("push", "origin", "good")
    hooked.git("push", "origin", "bad:refs/heads/wip/bad")


def test_the_manifest_is_valid(repo):
    assert (
        repo.run("pre-commit", "validate-manifest", str(PROJECT / ".pre-commit-hooks.yaml")).returncode == 0
    )


def test_deleting_a_criterion_is_noticed(native):
    native.criterion("tests", "command: 'true'")
    native.commit()
    native.git("rm", "-q", "criteria/tests.md")
    assert "deletes criteria/tests.md" in native.run("git", "commit", "-m", "gone").stderr


def test_an_artifact_that_a_formatter_changed_is_not_committed(native):
    stored = native.json("evidence", "add", "docs/guide.md", "--key", "tests")["artifact"]
    native.write(f".graphkit/evidence/{stored}", "# Guide")
    native.git("add", "-A")
    assert "no longer matches its hash" in refused(native, "commit", "-m", "fixed")


def test_every_pushed_branch_is_judged_but_no_tag_or_deletion(native):
    topic(native, "a-good", record=True)
    topic(native, "wip/b")
    native.git("tag", "v1")
    assert "b-bad" in refused(native, "push", "origin", "a-good", "wip/b:refs/heads/b-bad")
    native.git("push", "origin", "a-good", "wip/b", "v1")
    native.git("push", "origin", ":a-good")
    native.git("config", "gk.wip", "draft-*")
    native.git("push", "origin", "wip/b:refs/heads/draft-b")


def test_the_base_is_the_remotes_default_branch(repo):
    with_remote(repo, default="develop").gk("hooks", "install")
    repo.graph("")
    repo.commit()
    said = repo.run("git", "push", "origin", "main")
    assert "base's rule" in said.stdout + said.stderr
    assert "against origin/develop" in said.stdout + said.stderr


def test_waiting_for_a_signer_only_warns(repo):
    repo.graph("tests, review")
    repo.criterion("review", "signers: [lead@example.com]")
    repo.commit()
    with_remote(repo).gk("hooks", "install")
    topic(repo, "bare")
    refused(repo, "push", "origin", "bare")
    topic(repo, "tested", record=True)
    assert "waits for a person" in repo.run("git", "push", "origin", "tested").stderr
    assert repo.git("ls-remote", "origin", "tested")


def test_an_unrelated_branch_is_not_judged(native):
    native.git("switch", "-q", "--orphan", "pages")
    native.write("index.html", "hi")
    native.commit()
    native.git("push", "origin", "pages")


def test_a_project_in_a_subfolder_is_found(hooked):
    (hooked.path / "api").mkdir()
    hooked.git("mv", "graph.yaml", "api/graph.yaml")
    hooked.git("commit", "-qnm", "move")
    hooked.git("push", "-q", "--no-verify", "origin", "main")
    topic(hooked)
    assert "api/graph.yaml" in refused(hooked, "push", "origin", "topic")
    hooked.write("api/graph.yaml", BROKEN)
    assert "api/graph.yaml:3" in refused(hooked, "commit", "-am", "broken")


def test_evidence_that_was_left_out_of_the_commit_is_pointed_out(native):
    topic(native)
    native.add()
    assert "git add .graphkit/evidence/tests" in refused(native, "push", "origin", "topic")


def test_every_project_is_hooked_and_may_be_moved(repo):
    repo.write("web/graph.yaml", "evidence: {required_keys: [shot]}")
    repo.commit()
    with_remote(repo).gk("hooks", "install")
    topic(repo, record=True)
    assert "run the fixes in web" in refused(repo, "push", "origin", "topic")
    repo.git("mv", "web", "site")
    repo.git("commit", "-m", "move")
