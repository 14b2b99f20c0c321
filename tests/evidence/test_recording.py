import hashlib
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gkgate.base.processes import KEPT_BYTES, Output
from gkgate.evidence.gate import run_gate
from gkgate.masking import Masker
from tests.support import GK, alive, wait_for

RUN = ("evidence", "run", "--key", "tests", "--")


def stored(repo):
    return json.loads(repo.records()[-1].read_bytes())


def test_add_stores_the_file_under_its_hash_and_only_ever_adds(repo):
    digest = hashlib.sha256(b"# Guide\n").hexdigest()
    data = repo.json(
        "evidence", "add", "docs/guide.md", "--key", "tests", "--node", "verify", "--note", "a: b"
    )
    assert (data["artifact"], data["sha256"], data["bytes"]) == (f"tests/{digest}.md", digest, 8)
    assert (stored(repo)["node"], stored(repo)["note"]) == ("verify", "a: b")
    repo.commit()
    repo.gk("evidence", "add", "docs/guide.md", "--key", "tests")
    assert {line[:2] for line in repo.git("status", "--porcelain").splitlines()} == {"??"}


def test_add_has_graphkits_errors_in_their_order(repo):
    def code(file, key):
        return repo.json("evidence", "add", file, "--key", key, code=1)["code"]

    repo.write(".gk.json", '{"evidence_max_bytes": 4}')
    assert code("absent", "nope") == "EVIDENCE_KEY_NOT_DECLARED"
    assert code("absent", "tests") == code("src", "tests") == "EVIDENCE_FILE_MISSING"
    assert code("docs/guide.md", "tests") == code("/dev/zero", "tests") == "EVIDENCE_TOO_LARGE"
    repo.write(".gk.json", "[")
    assert code("docs/guide.md", "tests") == "BAD_CONFIG"
    assert not (repo.path / ".graphkit").exists()


@pytest.mark.parametrize("link", [".graphkit", ".graphkit/evidence", ".graphkit/evidence/tests"])
def test_nothing_is_written_through_a_symlink(repo, folder, link):
    (repo.path / link).parent.mkdir(parents=True, exist_ok=True)
    os.symlink(folder.path, repo.path / link)
    assert repo.json(*RUN[:-1], "--json", "true", code=1)["code"] == "PATH_OUTSIDE_PROJECT"
    assert repo.json("gate", code=1)["code"] == "PATH_OUTSIDE_PROJECT"
    assert list(folder.path.iterdir()) == []


def test_untracked_files_are_named(repo):
    repo.write("scratch.txt", "x")
    assert "commit or ignore them: scratch.txt" in repo.add()


def test_concurrent_writers_lose_nothing(repo):
    adds = [
        subprocess.Popen([GK, *RUN, f"echo {n}"], cwd=repo.path, stdout=subprocess.DEVNULL) for n in range(6)
    ]
    assert [process.wait() for process in adds] == [0] * 6
    assert len(repo.records()) == 6
    repo.merges()


def test_run_streams_records_and_fails_with_the_command(repo):
    said = repo.gk(*RUN, "sh", "-c", "echo out; echo err >&2; exit 3", code=1)
    assert said.out.startswith("out\nerr\n")
    repo.blocks(naming="exited 3\n     | out\n     | err\n")
    repo.gk(*RUN, "kill -9 $$", code=1)
    repo.blocks(naming="killed by signal 9")
    repo.gk(*RUN, "true")
    assert "passed after 2 failures" in repo.merges()


def test_only_the_declared_command_counts(repo):
    repo.criterion("tests", "command: test -f 'src/app.py'\nrun_by: author")
    assert "does not satisfy" in repo.gk(*RUN, "true")
    repo.blocks(naming="not its command")
    repo.add()
    repo.blocks(naming="a file was attached")
    repo.gk(*RUN, "test", "-f", "src/app.py", cwd="docs")
    repo.merges()


def test_another_command_does_not_supersede_the_declared_ones_failure(repo):
    repo.criterion("tests", "command: test -f ../ready")
    repo.write("../ready", "")
    repo.gk(*RUN)
    (repo.path / "../ready").unlink()
    repo.gk(*RUN, code=1)
    repo.gk(*RUN, "true")
    repo.blocks(naming="exited 1")


def test_a_run_binds_to_the_tree_before_it(repo):
    said = repo.gk(*RUN, "mkdir -p out/deep; touch out/deep/a; echo >> src/app.py", code=1)
    assert "src/app.py changed meanwhile" in said
    assert "add to .gitignore: /out/" in said
    assert stored(repo)["fingerprint"] == repo.git("rev-parse", "HEAD^{tree}")
    repo.blocks()


def test_the_child_inherits_no_repository_variables(repo):
    hook = {"GIT_DIR": str(repo.path / ".git"), "GIT_INDEX_FILE": str(repo.path / ".git/index")}
    assert repo.gk(*RUN, 'echo "[$GIT_DIR$GIT_INDEX_FILE]"', **hook).out.startswith("[]")


def test_a_timeout_ends_the_whole_group(repo):
    repo.criterion("tests", "timeout: 0.3")
    repo.gk(*RUN, "(trap '' TERM; sleep 60) & echo $! > ../pid; wait", code=1)
    wait_for(lambda: not alive(repo.read("../pid")))
    repo.blocks(naming="timed out")


def test_a_background_child_does_not_hold_the_run_open(repo):
    repo.gk(*RUN, "sleep 600 & echo $! > ../pid")
    wait_for(lambda: not alive(repo.read("../pid")))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("arguments", [RUN, ("gate", "--run")])
def test_an_interrupt_ends_the_whole_group_and_records_nothing(repo, number, arguments):
    repo.criterion("tests", "command: 'sleep 60 & echo $! > ../tmp; mv ../tmp ../pid; wait'")
    process = subprocess.Popen(
        [GK, *arguments],
        cwd=repo.path,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for((repo.path / "../pid").exists)
    process.send_signal(number)
    assert process.wait(20) == 130
    wait_for(lambda: not alive(repo.read("../pid")))
    assert repo.records() == []


def test_output_is_bounded_masked_and_never_committed(repo):
    secret = "hunter2-0123456789"
    script = f"echo first $PWD $HOME; seq 200000; echo $API_TOKEN ghp_{'a' * 36} {secret} last"
    repo.gk("evidence", "run", "--key", "tests", "--note", secret, script, API_TOKEN=secret)
    assert stored(repo)["command"]["output"] == []
    output = run_gate(repo.path).keys[0].record["command"]["output"]
    assert (output[0], output[-1]) == ("first . ~", "*** *** *** last")
    assert len("\n".join(output)) < 2 * KEPT_BYTES + 100
    for path in filter(Path.is_file, (repo.path / ".graphkit").rglob("*")):
        assert secret not in path.read_text()
        assert str(repo.path) not in path.read_text()


def test_no_cut_or_chunk_leaves_part_of_a_secret():
    secret = "Q" * 300
    masker, chance = Masker(Path("/work/app"), {"TOKEN": secret}), random.Random(1)
    for _ in range(10):
        data = "".join(secret + "é" * chance.randrange(1, 300) for _ in range(300)).encode()
        output = Output()
        while data:
            size = chance.randrange(1, 70_000)
            output.add(data[:size])
            data = data[size:]
        assert "Q" not in output.masked(masker.mask)


def test_list_shows_what_stands(repo):
    repo.add()
    repo.write("src/app.py", "x = 2\n")
    repo.add("tests", b"no", "--fail")
    repo.gk(*RUN, "true")
    rows = repo.json("evidence", "list")["records"]
    assert [(row["outcome"], row["standing"]) for row in rows] == [
        ("pass", "fresh"),
        ("fail", "superseded"),
        ("pass", "stale"),
    ]
    assert "$ true" in repo.gk("evidence", "list", "--key", "tests")


def test_a_new_record_is_the_newest_even_if_another_clock_was_ahead(repo):
    repo.graph(extra="")
    repo.add()
    [old] = repo.records()
    old.rename(old.with_name(str(time.gmtime().tm_year + 1) + old.name[4:]))
    repo.write("src/app.py", "x = 2\n")
    repo.add("tests", b"no", "--fail")
    repo.write("src/app.py", "x = 3\n")
    repo.blocks(naming="rejected")


def test_a_write_that_is_killed_leaves_nothing_that_git_sees(repo):
    killed = "import os, pathlib, gkgate.base.files as files; os.fsync = lambda _: os.kill(os.getpid(), 9)"
    write = "files.write_atomic(pathlib.Path('src/app.py'), b'new')"
    assert subprocess.run([sys.executable, "-c", f"{killed}; {write}"], cwd=repo.path).returncode == -9
    assert list(repo.path.glob("src/.gk-*.tmp/*"))
    repo.git("add", "-A")
    assert repo.git("status", "--porcelain") == ""
