"""Random team histories: evidence never conflicts, and every view of a commit agrees."""

import os
import random

import pytest

from gkgate.evidence.gate import run_gate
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
