"""A project as each stored format's first release left it must open whole. Never edit these files.

graph.yaml, .graphkit and .claude are renamed, so that this repository's own hooks take no project to be here.
"""

import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")


def unpack(version, folder):
    shutil.copytree(Path(__file__).with_name(version), folder.path, dirs_exist_ok=True)
    (folder.path / "graph.txt").rename(folder.path / "graph.yaml")
    for name in ("graphkit", "claude"):
        if (folder.path / name).exists():
            (folder.path / name).rename(folder.path / f".{name}")
    folder.git("init", "-q", "-b", "main")


def test_version_1(folder):
    unpack("v1", folder)
    folder.commit()
    tests, review = folder.json("gate", code=1)["details"]["keys"]
    assert (tests["state"], tests["waits_for"]) == ("missing", "a run")  # CI runs it now, so no record counts
    assert (review["trust"], review["blocks"], len(review["notes"])) == ("signed", False, 0)
    assert [row["outcome"] for row in folder.json("evidence", "list")["records"]] == ["pass", "pass", "fail"]
    assert "Retries need jitter" in folder.gk("memory", "recall", "jitter")
    assert folder.json("memory", "recall", "outdated")["results"] == []
    [run] = (folder.path / ".graphkit/runs").glob("2*")
    resumed = folder.json("run", "resume", run.name, "--dry-run")
    assert (resumed["satisfied"], resumed["pending"]) == (["plan"], ["build"])
    criterion = folder.read("criteria/tests.md")
    folder.write("criteria/tests.md", criterion.replace("paths:", "run_by: author\npaths:"))
    assert [each["trust"] for each in folder.json("gate")["keys"]] == ["recorded", "signed"]


def test_version_2(folder):
    unpack("v2", folder)
    folder.commit()
    tests, review = folder.json("gate")["keys"]
    assert (tests["trust"], review["trust"]) == ("recorded", "signed")
    said = folder.gk("gate")
    assert "1 passed" in said
    assert "the author's word (author@example.com)" in said
    assert "an earlier rejection by lead@example.com was answered" in said
    assert [row["outcome"] for row in folder.json("evidence", "list")["records"]] == ["pass", "pass", "fail"]
    assert "Retries need jitter" in folder.gk("memory", "recall", "jitter")
    assert folder.json("memory", "recall", "outdated")["results"] == []
    [run] = folder.json("run", "list")["runs"]
    assert run["status"] == "failed"
    resumed = folder.json("run", "resume", run["id"], "--dry-run")
    assert (resumed["satisfied"], resumed["pending"]) == (["plan"], ["build"])


def test_an_approval_of_version_2_holds_for_its_diff_on_another_base(folder):
    unpack("v2", folder)
    folder.write("src/app.txt", "one\n")
    folder.write("src/later.txt", "The base has moved.\n")
    folder.git("add", "graph.yaml", "src", ".graphkit/allowed_signers")
    folder.git("commit", "-qm", "Base")
    folder.git("switch", "-qc", "change")
    folder.write("src/app.txt", "two\n")
    folder.commit()
    tests, review = folder.json("gate", code=1)["details"]["keys"]
    assert (tests["blocks"], review["blocks"]) == (True, False)


def test_a_failed_run_of_version_2_knows_the_code_that_it_left(folder):
    unpack("v2", folder)
    folder.git("add", "graph.yaml", "src", ".graphkit/allowed_signers")
    folder.git("commit", "-qm", "Base")
    folder.git("switch", "-qc", "change")
    assert "(run)" not in folder.gk("gate")
    folder.write("src/app.txt", "half\n")
    assert "(run)" in folder.gk("gate", code=1)


def test_a_kit_manifest_of_version_2_knows_its_files(folder):
    """Of the kit, only the manifest and two agents are stored."""
    unpack("v2", folder)
    agent = folder.path / ".claude/agents/software-engineer.md"
    assert agent.exists()
    folder.gk("kit", "uninstall")
    assert not agent.exists()
