"""However gk ends, the command that it was running ends too."""

import os
import signal
import subprocess

import pytest

from tests.support import GK, alive, wait_for


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name
)
@pytest.mark.parametrize("words", [("run", "next"), ("execute",)], ids=" ".join)
def test_a_command_and_its_child_end_with_gk(stage, words, number):
    marks = stage.folder
    stage.graph({"a": {"run": f"sleep 60 & echo $$ $! > {marks}/tmp; mv {marks}/tmp {marks}/pids; wait"}})
    if words[0] == "run":
        stage.repo.gk("run", "start")
    process = subprocess.Popen(
        [GK, *words],
        cwd=stage.repo.path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    stage.processes.append(process)
    wait_for((marks / "pids").exists)
    pids = (marks / "pids").read_text().split()
    assert all(map(alive, pids))

    if number == signal.SIGINT:  # a terminal sends it to the whole group
        os.killpg(process.pid, number)
    else:
        process.send_signal(number)

    assert process.wait(20) != 0
    wait_for(lambda: not any(map(alive, pids)), 10)
