"""What a node's work must pass: `check` commands, `smoke`, and the commands of its criteria.

`gk run` and `gk execute` both call these functions. Each `*_fault` says what is wrong, or is empty.
"""

import http.client
import os
import shutil
import socket
import sysconfig
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any
from urllib.parse import quote

from gkgate.base.files import MIB
from gkgate.base.processes import Finished, run_command
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import Rule, load_policy
from gkgate.evidence.recorder import Origin, run_and_record
from gkgate.git.snapshot import at_worktree
from gkgate.graph.model import Smoke
from gkgate.graph.plan import APPROVAL
from gkgate.masking import Masker
from gkgate.run.inputs import input_variables, masker_for
from gkgate.run.schedule.outcome import Outcome, as_meant, try_again
from gkgate.run.schedule.state import Dispatch

_LOOPBACK = "127.0.0.1"
_PAUSE_SECONDS = 0.05
_PATIENCE_SECONDS = 10  # for one request: a development server compiles a page when it is first asked for


@dataclass(frozen=True)
class RunShell:
    """Where and how a run's commands are started. `root` may be a worktree other than the run's."""

    root: Path
    run_id: str
    inputs: Mapping[str, Any]
    timeout: float
    on_output: Callable[[bytes], object] = lambda chunk: None
    stop: Event = field(default_factory=Event)
    runs_masker: Masker | None = None  # making another would search the checkout again

    @cached_property
    def masker(self) -> Masker:
        return self.runs_masker or masker_for(self.root, self.inputs)

    def variables(self, dispatch: Dispatch) -> dict[str, str]:
        # A command may call gk, also where the user started it by its full path.
        path = os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])
        ours = {"GK_RUN": self.run_id, "GK_NODE": dispatch["node"], **input_variables(self.inputs)}
        return ours if shutil.which("gk") else ours | {"PATH": path}

    def run(self, dispatch: Dispatch, command: str, rules: Sequence[Rule] = ()) -> Finished:
        """Run a command, and record it as evidence under each of `rules`."""
        timeout = dispatch.get("timeout") or self.timeout
        if rules and command != dispatch.get("command", "").strip():
            timeout = rules[0].timeout
        origin = Origin(self.run_id, dispatch["node"], masker=self.masker)
        env = self.variables(dispatch)
        ran = run_and_record(
            self.root,
            command,
            rules,
            origin,
            timeout=timeout,
            env=env,
            on_output=self.on_output,
            stop=self.stop,
        )
        for recorded in ran.recorded:
            for warning in recorded.warnings:
                self.warn(warning)
        return ran.finished

    def warn(self, warning: str) -> None:
        self.on_output(f"warning: {warning}\n".encode(errors="replace"))

    def output(self, ran: Finished) -> str:
        return ran.output.masked(self.masker.mask)

    def fault(self, command: str, ran: Finished) -> str:
        if ran.passed:
            return ""
        if ran.timed_out:
            how = f"timed out after {ran.seconds:.0f} s"
        else:
            how = f"exited {ran.exit}"
        return f"`{command}` {how}.\n\n{self.output(ran)}".strip()


def checked(shell: RunShell, dispatch: Dispatch, outcome: Outcome) -> Outcome:
    """`outcome`, or a failure that asks for another attempt if a check or the smoke test fails."""
    outcome = as_meant(dispatch, outcome)
    if outcome["status"] == "fail" or outcome.get("result") == APPROVAL:
        return outcome
    fault = check_fault(shell, dispatch) or smoke_fault(shell, dispatch)
    if fault:
        return try_again(fault)
    run_proofs(shell, dispatch)
    return outcome


def check_fault(
    shell: RunShell,
    dispatch: Dispatch,
    on_start: Callable[[str], object] = lambda command: None,
    on_end: Callable[[str, Finished], object] = lambda command, ran: None,
) -> str:
    """Run the `check` commands, up to the first that fails."""
    for command in dispatch.get("check", ()):
        on_start(command)
        ran = shell.run(dispatch, command)
        on_end(command, ran)
        if not ran.passed:
            return shell.fault(command, ran)
    return ""


def criteria_fault(shell: RunShell, dispatch: Dispatch, rules: Sequence[Rule]) -> str:
    """Run and record the commands that these rules declare, up to the first that fails."""
    for rule in rules:
        if rule.command:
            ran = shell.run(dispatch, rule.command, [rule])
            if not ran.passed:
                return shell.fault(rule.command, ran)
    return ""


def run_proofs(shell: RunShell, dispatch: Dispatch) -> None:
    """Run the criteria's commands that the agent has not. A failure is for a loop or the gate to act on."""
    if "proofs" not in dispatch:
        return
    snapshot = at_worktree(shell.root)
    policy = load_policy(snapshot, dispatch["graph_file"]).only(dispatch["proofs"])
    for each in judge(policy, snapshot).keys:
        if each.freshness != "fresh" and each.state != "no-match":
            criteria_fault(shell, dispatch, [each.rule])


def smoke_fault(shell: RunShell, dispatch: Dispatch) -> str:
    """Start the node's server, wait for the expected answer, and stop it."""
    smoke = dispatch.get("smoke")
    if not smoke:
        return ""
    with socket.create_server((_LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    env = shell.variables(dispatch) | {"HOST": _LOOPBACK, "PORT": str(port)}
    deadline = time.monotonic() + smoke["timeout"]
    stop_server = Event()
    fault = "nothing answered"
    with ThreadPoolExecutor(1) as pool:
        server = pool.submit(
            run_command, smoke["command"], shell.root, smoke["timeout"], env=env, stop=stop_server
        )
        try:
            while fault and not server.done() and not shell.stop.wait(_PAUSE_SECONDS):
                seen = _request(smoke, port, deadline, shell.stop, shell.masker.mask)
                if seen is not None:
                    fault = seen
        finally:
            stop_server.set()
    if not fault:
        return ""
    ran = server.result()
    if ran.timed_out or ran.stopped:
        how = f"within {smoke['timeout']:g} s"
    else:
        how = f"before it exited {ran.exit}"
    said = shell.output(ran)
    return f"The server `{smoke['command']}` did not answer {smoke['path']} {how}: {fault}.\n\n{said}".strip()


def _request(smoke: Smoke, port: int, deadline: float, stop: Event, mask: Callable[[str], str]) -> str | None:
    """What is wrong with the answer, or None if there is none yet. No proxy or redirect is followed."""
    connection = http.client.HTTPConnection(_LOOPBACK, port, timeout=_PATIENCE_SECONDS)
    wanted = smoke.get("expect", "").encode()
    body = b""
    try:
        connection.request("GET", quote(smoke["path"], safe="/?&=%:@+,;"))
        answer = connection.getresponse()
        while wanted not in body and len(body) < 4 * MIB:
            if time.monotonic() > deadline or stop.is_set():
                return None
            chunk = answer.read1(MIB)
            if not chunk:
                break
            body += chunk
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()
    accepted = [smoke["status"]] if "status" in smoke else range(200, 300)
    if answer.status not in accepted:
        return f"the status was {answer.status}, not {smoke.get('status', '2xx')}"
    if wanted in body:
        return ""
    return f"the answer lacks '{smoke['expect']}'.\n\nIt begins: {mask(body.decode(errors='replace'))[:300]}"
