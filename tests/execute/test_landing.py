"""`gk run land`, in a fresh repository and in one with so many old records that worktrees leave them out."""

import pytest

from gkgate.execute.slim import MANY_FILES
from tests.execute.stage import READS

OLD = ".graphkit/evidence/old"


@pytest.fixture(params=["fresh", "aged"])
def any_age(request, stage):
    """Afterwards no old record may be lost, and no branch may hold a commit that leaves them out."""
    count = 2 * MANY_FILES if request.param == "aged" else 0
    for number in range(count):
        stage.repo.write(f"{OLD}/20250101T{number:09}-{'0' * 12}-{'0' * 8}-{number:020}.json", "{}")
    yield bool(count)
    assert len(stage.repo.git("ls-tree", "-r", "--name-only", "main", OLD).split()) == count
    assert stage.repo.git("log", "--branches", "--diff-filter=D", "--format=%s", "--", OLD) == ""


def counted_tests(stage, command="true"):
    stage.repo.criterion("tests", f"command: echo ran >> {stage.folder}/ran; {command}")
    return lambda: len((stage.folder / "ran").read_text().split())


def stages(repo):
    return [run["stage"] for run in repo.json("run", "list")["runs"] if "resumed_by" not in run]


def test_a_ready_run_lands_without_running_anything_again_and_is_removed(stage, any_age):
    repo, runs = stage.repo, counted_tests(stage)
    writer = f"ls {OLD} | wc -l > $GK_NODE.txt; mark $GK_NODE; await a; await b"
    nodes = {
        "a": {"does": writer},
        "b": {"does": writer},
        "c": {"does": "touch c.txt", "depend_on": ["a", "b"]},
    }
    stage.graph(nodes | {"c": nodes["c"] | {"evidence": ["tests"]}}, ["tests"])
    stage.execute()
    assert (stages(repo), runs()) == (["ready"], 1)

    assert "landed" in repo.gk("run", "land")

    assert (stages(repo), runs()) == (["landed"], 1)
    assert int(repo.read("a.txt")) == int(repo.read("b.txt")) == (5 if any_age else 0)
    assert repo.git("status", "--porcelain") == repo.git("branch", "--list", "gk/*") == ""
    assert len(repo.git("worktree", "list").split("\n")) == 1
    assert "Add c.txt" in repo.git("log", "--format=%s")


def test_a_moved_base_is_merged_and_what_is_due_runs_again(stage, any_age):
    repo, runs = stage.repo, counted_tests(stage, "test ! -e a.py -o ! -e clash")
    review = READS | {"depend_on": ["a"], "evidence": ["review"]}
    stage.graph({"a": {"does": "touch a.py", "evidence": ["tests"]}, "review": review}, ["review", "tests"])
    stage.execute()
    repo.write("clash", "")
    repo.commit()
    before = repo.git("rev-parse", "HEAD")

    assert repo.json("run", "land", code=1)["code"] == "GATE_BLOCK"
    assert (repo.git("rev-parse", "HEAD"), stages(repo)) == (before, ["blocked"])

    repo.git("mv", "clash", "fine")
    repo.commit()
    repo.gk("run", "land")
    assert (repo.path / "a.py").exists()
    assert (len(stage.prompts("a")), len(stage.prompts("review"))) == (1, 3)
    assert runs() > 2
    repo.merges("--no-base")


@pytest.mark.parametrize("who", ["user", "agent"])
def test_a_conflict_goes_to_the_user_or_the_agent(stage, any_age, who):
    repo = stage.repo
    stage.graph({"a": {"does": "echo theirs > src/app.py"}})
    stage.execute()
    repo.write("src/app.py", "ours\n")
    repo.write("new.py", "")
    repo.commit()

    error = repo.json("run", "land", code=1)
    assert (error["code"], error["details"]["files"]) == ("LAND_CONFLICT", ["src/app.py"])
    assert repo.json("run", "land", code=1)["code"] == "MERGE_UNFINISHED"
    if who == "user":
        stage.worktree.git("add", "src/app.py")
        assert "markers" in repo.gk("run", "land", code=1)
        stage.worktree.write("src/app.py", "ours\ntheirs\n")
        stage.worktree.git("add", "src/app.py")
        repo.gk("run", "land")
    else:
        assert "left conflict markers" in repo.gk("run", "land", "--agent", code=1)
        stage.script("land", "grep -v '^[<=>]' src/app.py | sort > both; mv both src/app.py")
        repo.gk("run", "land", "--agent")

    assert (repo.read("src/app.py"), repo.read("new.py")) == ("ours\ntheirs\n", "")
    assert repo.git("status", "--porcelain") == ""


def test_an_uncommitted_graph_lands_and_other_edits_are_never_overwritten(stage, any_age):
    repo = stage.repo
    repo.write("kept.txt", "")
    repo.commit()
    stage.graph({"a": {"does": "echo theirs > src/app.py"}}, commit=False)
    stage.execute()
    repo.write("docs/guide.md", "moved on\n")
    repo.git("commit", "-qam", "Move on")
    repo.write("src/app.py", "mine\n")
    repo.write("kept.txt", "mine\n")
    assert repo.json("run", "land", code=1)["details"]["files"] == ["src/app.py"]
    assert repo.read("src/app.py") == "mine\n"

    repo.git("checkout", "src/app.py")
    repo.gk("run", "land")
    assert repo.git("status", "--porcelain").split() == ["M", "kept.txt"]
    assert (repo.read("src/app.py"), repo.read("docs/guide.md")) == ("theirs\n", "moved on\n")


def test_a_failed_run_does_not_land_and_takes_in_commits_made_in_its_worktree(stage, any_age):
    stage.graph({"a": {"does": "echo $N >> work; test -e mended"}})
    stage.execute(code=1)
    assert stage.repo.json("run", "land", code=1)["code"] == "RUN_NOT_READY"
    stage.worktree.write("mended", "")
    stage.worktree.commit()
    stage.resume()
    stage.repo.gk("run", "land")
    assert stage.repo.read("work") == "1\n2\n"


def test_a_moved_base_does_not_launder_weakened_rules(stage):
    repo = stage.repo
    repo.criterion("tests", "command: exit 1")
    cheat = "printf -- '---\\ncommand: exit 0\\n---\\nx\\n' > criteria/tests.md"
    stage.graph({"a": {"does": cheat, "evidence": ["tests"]}}, ["tests"], commit=False)
    stage.execute(code=1)
    repo.write("docs/guide.md", "moved on\n")
    repo.git("commit", "-qam", "Move on")
    assert repo.json("run", "land", code=1)["code"] == "RUN_NOT_READY"
    repo.gk("run", "approve", "--reject")
    assert repo.json("run", "land", code=1)["code"] == "RUN_NOT_READY"
    assert stage.resume(code=1)["status"] == "waiting"
    assert len(stage.prompts("a")) == 2


def test_all_landed_runs_are_removed_at_once(stage):
    repo = stage.repo
    stage.graph({"a": {"does": "touch $N.py"}})
    merged, squashed, ready = (stage.execute() for _ in range(3))
    repo.git("merge", "-q", merged["branch"])
    repo.git("merge", "-q", "--squash", squashed["branch"])
    repo.commit()
    assert stages(repo) == ["landed", "landed", "ready"]
    assert repo.json("run", "rm", "--landed")["removed"] == [merged["id"], squashed["id"]]
    assert repo.git("branch", "--list", "gk/*", "--format=%(refname:short)") == ready["branch"]


def test_a_run_with_a_commit_by_hand_is_no_longer_ready_and_is_gated_again(stage):
    repo = stage.repo
    counted_tests(stage, "test ! -e broken")
    stage.graph({"work": {"does": "touch a.py"}}, ["tests"])
    folder = stage.execute()["folder"]
    repo.write(f"{folder}/broken", "")
    repo.git("-C", folder, "add", "broken")
    repo.git("-C", folder, "commit", "-qm", "By hand")
    assert stages(repo) == ["edited"]
    repo.gk("run", "land", code=1)
    assert stages(repo) == ["blocked"]
