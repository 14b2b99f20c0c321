"""The execute skill's steps, followed to the letter, lead to MERGE."""

import json
import re
import shlex

from gkgate.base.files import bundled

SKILL = bundled("kits/skills/gk-execute.md").read_text()


def test_two_writers_in_worktrees_are_merged_and_gated(repo):
    def follow(start, **values):
        """Run the skill's command that begins like this."""
        line = re.search(f"`({re.escape(start)}[^`]*)`", SKILL)[1]
        program, *words = (
            re.sub("[A-Z]{2,}", lambda name: values.get(name[0], name[0]), w) for w in line.split()
        )
        return repo.gk(*words).out if program == "gk" else repo.git(*words)

    nodes = {name: {"agent": "data-engineer", "objective": "Write", "evidence": ["tests"]} for name in "ab"}
    graph = {"metadata": {"name": "two"}, "topology": "custom", "evidence": {"required_keys": ["tests"]}}
    repo.write("graph.yaml", json.dumps(graph | {"nodes": nodes}))
    repo.criterion("tests", "command: ls src/a.py")
    repo.commit()

    follow("gk run start")
    dispatches = json.loads(follow("gk run next"))["data"]["dispatches"]
    for each in dispatches:
        follow("git worktree add", NAME=each["node"])
    for each in dispatches:
        assert json.loads(follow("gk run next"))["data"]["status"] == "waiting"
        path = f".graphkit/tmp/worktrees/{each['node']}"
        repo.write(f"{path}/src/{each['node']}.py", "x = 2\n")
        repo.git("add", "-A", cwd=path)
        repo.git("commit", "-m", "Write", cwd=path)
        follow("git merge --no-ff", NAME=each["node"])
        repo.write(each["reply_file"], "Wrote it.")
        repo.gk(*shlex.split(each["report"])[1:])
        follow("git worktree remove", PATH=path)
        follow("git branch -d", NAME=each["node"])
    assert json.loads(follow("gk run next"))["data"]["verdict"]["word"] == "MERGE"
    assert "merged" in follow("gk run end")

    repo.commit()
    clone = repo.clone()
    clone.merges("--run")  # results are not committed
    assert clone.read("src/b.py") == "x = 2\n"
