"""A project as each stored format's first release left it must open whole. Never edit these files.

graph.yaml and .graphkit are renamed, so that this repository's own hooks take no project to be here.
"""

import shutil
from pathlib import Path

import pytest


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_version_1(folder):
    shutil.copytree(Path(__file__).with_name("v1"), folder.path, dirs_exist_ok=True)
    (folder.path / "graph.txt").rename(folder.path / "graph.yaml")
    (folder.path / "graphkit").rename(folder.path / ".graphkit")
    folder.git("init", "-q")
    folder.commit()
    tests, review = folder.json("gate", code=1)["details"]["keys"]
    assert (tests["state"], tests["waits_for"]) == ("missing", "a run")  # CI runs it now, so no record counts
    assert (review["trust"], review["blocks"], len(review["notes"])) == ("signed", False, 1)
    assert [row["outcome"] for row in folder.json("evidence", "list")["records"]] == ["pass", "pass", "fail"]
    assert "Retries need jitter" in folder.gk("memory", "recall", "jitter")
    assert folder.json("memory", "recall", "outdated")["results"] == []
    [run] = (folder.path / ".graphkit/runs").glob("2*")
    resumed = folder.json("run", "resume", run.name, "--dry-run")
    assert (resumed["satisfied"], resumed["pending"]) == (["plan"], ["build"])
    criterion = folder.read("criteria/tests.md")
    folder.write("criteria/tests.md", criterion.replace("paths:", "run_by: author\npaths:"))
    assert [each["trust"] for each in folder.json("gate")["keys"]] == ["recorded", "signed"]
