import pytest

from tests.support import LONG_AGO


@pytest.fixture
def aged(repo):
    """Three old records on main, each for another tree; the middle one matches."""
    for number in range(3):
        repo.write("src/app.py", f"x = {number}\n")
        repo.add(data=f"the report of run {number}\n".encode())
    repo.write("src/app.py", "x = 1\n")
    repo.commit(**LONG_AGO)
    return repo


def test_prune_keeps_the_verdict_and_the_newest(aged):
    before, verdict = aged.records(), aged.json("gate")
    planned = aged.json("evidence", "prune", "--dry-run")
    assert (planned["pruned"], len(planned["files"]), aged.records()) == (1, 2, before)
    aged.gk("evidence", "prune")
    assert aged.records() == before[1:]
    assert aged.json("gate") == verdict


def test_prune_spares_what_is_young(repo):
    for number in range(3):
        repo.write("src/app.py", f"x = {number}\n")
        repo.add()
    repo.commit()
    assert repo.json("evidence", "prune")["pruned"] == 0


def test_prune_refuses_on_a_branch_that_has_recorded(aged):
    aged.git("switch", "-qc", "topic")
    aged.add()
    assert aged.json("evidence", "prune", code=1)["code"] == "PRUNE_REFUSED"
    aged.commit()
    assert aged.json("evidence", "prune", code=1)["code"] == "PRUNE_REFUSED"


def test_a_branch_that_attaches_the_same_bytes_keeps_them_through_a_prune(aged):
    aged.git("switch", "-qc", "topic")
    aged.write("src/app.py", "x = 9\n")
    aged.add(data=b"the report of run 0\n")
    aged.commit()
    aged.git("switch", "-q", "main")
    aged.gk("evidence", "prune")
    aged.commit()
    aged.git("merge", "-q", "--no-edit", "topic")
    aged.merges()


@pytest.mark.parametrize(("text", "is_known"), [(b"a report of some length", True), (b"LGTM", False)])
def test_a_prune_keeps_a_file_that_two_branches_attached_independently(repo, text, is_known):
    repo.commit(**LONG_AGO)
    repo.git("switch", "-qc", "topic")
    repo.write("src/topic.py", "")
    repo.add(data=text)
    repo.commit()
    repo.git("switch", "-q", "main")
    for number, data in enumerate((text, b"a later report")):
        repo.write("src/app.py", f"x = {number + 5}\n")
        repo.add(data=data)
        repo.commit(**LONG_AGO)
    repo.git("switch", "-q", "topic")
    repo.git("merge", "-q", "--no-edit", "main")
    topic = repo.git("rev-parse", "HEAD")
    repo.git("switch", "-q", "main")
    if not is_known:
        repo.git("branch", "-qD", "topic")
    assert repo.json("evidence", "prune")["pruned"] == 1
    repo.commit()
    repo.git("merge", "-q", "--no-edit", topic)
    assert "absent" not in repo.gk("gate", "--base", "HEAD^", code=None)


def test_prune_takes_old_runs_that_have_ended_and_no_file_that_git_lacks(repo):
    ended = repo.json("run", "start")["id"]
    repo.gk("run", "end", "--status", "stopped")
    going = repo.json("run", "start")["id"]
    repo.commit(**LONG_AGO)
    own = repo.write(f".graphkit/runs/{ended}/mine.txt", "not committed")
    assert repo.json("evidence", "prune")["runs"] == 1
    assert list(own.parent.iterdir()) == [own]
    assert (repo.path / f".graphkit/runs/{going}/meta.json").exists()


def test_prune_revives_no_rejection(repo):
    repo.add("tests", b"no", "--fail")
    for number in (2, 3):
        repo.write("src/app.py", f"x = {number}\n")
        repo.add()
    repo.write("src/app.py", "x = 1\n")
    repo.commit(**LONG_AGO)
    repo.gk("evidence", "prune")
    assert "rejected" not in repo.blocks()
