"""Random team histories: evidence never conflicts, and every view of a commit agrees."""

import os
import random

import pytest

from gkgate.evidence.gate import run_gate
from tests.github.forge import Cache, pull_request, push
from tests.support import LONG_AGO

# The default tier takes a sample; .ci/run sets 200.
HISTORIES = int(os.environ.get("HISTORIES", "12"))


def outcome(repo, **view):
    keys = run_gate(repo.path, **view).keys
    return [(each.key, each.state, each.freshness, each.blocks, each.proof) for each in keys]


def work(repo, chance, branch):
    for _ in range(chance.randrange(1, 4)):
        if chance.random() < 0.5:
            repo.write(f"{chance.choice(['src', 'docs'])}/{branch}.txt", str(chance.randrange(2)))
        match chance.randrange(4):
            case 0:
                repo.gk("evidence", "run", "--key", "tests", chance.choice(["true", "false"]), code=None)
            case 1:
                repo.add("review", b"no\n", "--fail")
            case _:
                repo.add(chance.choice(["tests", "review"]), chance.choice([b"same\n" * 40, branch.encode()]))
    repo.commit()


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_history(repo, seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setenv("GIT_COMMITTER_DATE", LONG_AGO["GIT_COMMITTER_DATE"])  # so that prune has work
    repo.graph("tests, review", extra="")
    repo.criterion("tests", "paths: [/src]")
    repo.commit()
    branches = []
    for step in range(10):
        action = chance.choice(["branch", "branch", "record", "rebase", "squash", "merge", "merge", "prune"])
        if action == "branch" or not branches:
            branches.append(f"b{step}")
            repo.git("switch", "-qc", branches[-1], "main")
            work(repo, chance, branches[-1])
            continue
        branch = chance.choice(branches)
        repo.git("switch", "-q", branch if action in ("record", "rebase") else "main")
        if action == "record":
            work(repo, chance, branch)
        elif action == "rebase":
            repo.git("rebase", "-q", "main")  # git fails on any conflict
        elif action == "prune":
            before = outcome(repo)
            repo.gk("evidence", "prune")
            assert outcome(repo) == before
            repo.commit()
        else:
            repo.git("merge", "-q", "--no-edit", "--squash" if action == "squash" else "--no-ff", branch)
            repo.commit()
            branches.remove(branch)
    expected = outcome(repo)
    assert "corrupt" not in [state for _, state, *_ in expected]
    assert outcome(repo, staged=True) == outcome(repo, revision="HEAD") == expected
    assert outcome(repo.clone("--depth=1")) == expected


@pytest.mark.parametrize("seed", range(HISTORIES // 4))
def test_the_action_never_merges_what_fails_in_a_clean_checkout(repo, seed, tmp_path):
    """Authors run the gate with ignored files that mend their code, and branches break only together."""
    chance, cache = random.Random(seed), Cache(tmp_path / "cache")
    command = "for use in src/use-*; do test -f src/$(cat $use) -o -f build/$(cat $use); done"
    repo.criterion("tests", f"command: {command}\nwhen: changed\npaths: ['!/docs']")
    repo.write("src/use-main", "app.py")
    for name in "ab":
        repo.write(f"src/{name}", "")
        repo.write(f"build/{name}", "")
    repo.commit()
    for branch in ("one", "two"):
        repo.git("branch", branch)
    for step in range(7):
        branch, name = chance.choice(["one", "two"]), chance.choice("ab")
        repo.git("switch", "-q", branch)
        match chance.randrange(4):
            case 0:
                (repo.path / "src" / name).unlink(missing_ok=True)
            case 1:
                repo.write(f"docs/{step}.md", "")
            case _:
                repo.write(f"src/use-{step}", name)
        repo.merges("--run")
        repo.commit()
        job = pull_request(repo, branch)
        passes = job.workspace.run("bash", "-ec", command).returncode == 0
        job.run(cache=cache, code=0 if passes else 1)
        if passes and chance.random() < 0.6:
            repo.git("switch", "-q", "main")
            repo.git("merge", "-q", "--no-ff", "--no-edit", branch)
            push(repo).run(cache=cache)
