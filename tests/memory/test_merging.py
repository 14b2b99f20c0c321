import random
from collections import Counter

import pytest

from tests.memory.helpers import add, changes, days_ago, found, graphkit_run, note, only_additions, states


def on_branch(repo, name, work):
    repo.git("switch", "-qc", name, "main")
    work()
    repo.gk("memory", "trace")
    assert only_additions(repo)
    repo.commit()


def merge(repo):
    repo.git("switch", "-q", "main")
    for name in ("one", "two"):
        repo.git("merge", "-q", "--no-edit", name)
    assert changes(repo) == []


@pytest.mark.parametrize("seed", range(3))
def test_two_busy_branches_merge_and_lose_nothing(repo, seed):
    rng, added, dismissed, uses = random.Random(seed), set(), set(), Counter()
    note(repo, "base", "kiwi", created_at=days_ago(0), fades=True)
    for number in range(3):
        graphkit_run(repo, number, "abcd", failed="ab")
    repo.commit()

    def dismiss():
        chosen = rng.choice(repo.json("suggest")["suggestions"])["id"]
        repo.gk("suggest", "--dismiss", chosen)
        dismissed.add(chosen)

    steps = [
        lambda: added.add(add(repo, "the same fact on both branches")),
        lambda: added.add(add(repo, f"fact {rng.random()}")),
        lambda: added.add(add(repo, f"result {rng.randrange(3)}", "--source", "result.md", "--replace")),
        lambda: uses.update(found(repo, "kiwi")),
        lambda: repo.gk("memory", "trace"),
        lambda: repo.gk("memory", "consolidate"),
        dismiss,
    ]
    for name in ("one", "two"):
        on_branch(repo, name, lambda: [step() for step in rng.sample(steps * 2, len(steps) * 2)])
    merge(repo)
    for view in (repo, repo.clone()):
        listed = view.json("suggest", "--all")["suggestions"]
        assert {entry["id"] for entry in listed if entry["status"] == "dismissed"} == dismissed
        assert added <= states(view).keys()
        assert view.json("memory", "show", "base")["use_count"] == 1 + uses["base"]
        assert sum(id.startswith("the-same") for id in found(view, "same fact")) == 1
        assert found(view, "result")


def test_a_use_on_one_branch_undoes_fading_on_the_other(repo):
    note(repo, "old", "kiwi", created_at=days_ago(90), fades=True)
    repo.commit()
    on_branch(repo, "one", lambda: found(repo, "kiwi"))
    on_branch(repo, "two", lambda: None)
    assert states(repo) == {"old": "expired"}
    merge(repo)
    assert states(repo) == {"old": "live"}


def test_two_corrections_of_one_note_both_stand(repo):
    old = add(repo, "port 80", "--source", "net.md", "--replace")
    repo.commit()
    on_branch(repo, "one", lambda: add(repo, "port 81", "--source", "net.md", "--replace"))
    on_branch(repo, "two", lambda: add(repo, "port 82", "--source", "net.md", "--replace"))
    merge(repo)
    assert len(found(repo, "port")) == 2 and states(repo)[old] == "superseded"
    settled = add(repo, "port 81", "--source", "net.md", "--replace")
    assert found(repo, "port") == [settled]


@pytest.mark.parametrize(("one", "two"), [("pass fail", "fail pass"), ("pass fail pass", "pass")])
def test_texts_that_replace_each_other_leave_one_standing(repo, one, two):
    for name, texts in (("one", one.split()), ("two", two.split())):
        on_branch(
            repo,
            name,
            lambda texts=texts: [add(repo, f"tests {t}", "--source", "t.md", "--replace") for t in texts],
        )
    merge(repo)
    assert len(found(repo, "tests")) == 1
