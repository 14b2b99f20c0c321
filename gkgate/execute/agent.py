"""Giving one prompt to an agent, through its host's CLI or any command, and reading what comes back."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from threading import Event
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import MIB
from gkgate.base.processes import Finished, run_command
from gkgate.execute.execution import Choice
from gkgate.graph.plan import Plan, Task
from gkgate.hosts import headless
from gkgate.hosts.agents import find_agent
from gkgate.hosts.catalog import HOSTS, host_named
from gkgate.hosts.headless import AgentRequest
from gkgate.masking import Masker

COMMAND = "command"
PROMPT, STDOUT, STDERR, STATUS = "prompt.md", "stdout.log", "stderr.log", "status/status.jsonl"
KEPT_BYTES = 2 * MIB  # of each stream
_HOST_BYTES = 256 * MIB  # a host's events are read whole before they are cut


class Answer(NamedTuple):
    said: headless.HostResult
    finished: Finished


def host_of(task: Task, graphs_host: str | None, choice: Choice) -> str:
    return task.get("host") or chosen_host(choice, graphs_host)


def chosen_host(choice: Choice, graphs_host: str | None = None) -> str:
    if name := choice.host or (COMMAND if choice.command else graphs_host):
        return name
    found = [host.id for host in HOSTS.values() if shutil.which(host.program)]
    hint = f"give --host {'|'.join(HOSTS)}, or --host command --command CMD; a graph may also set `host`"
    hint += f". On this PATH: {', '.join(found)}" if found else ""
    raise GkError("NO_HOST", "no agent host is chosen, so nothing was started", hint, {"installed": found})


def require_host(name: str, choice: Choice) -> None:
    if name == COMMAND and not (choice.command or "").strip():
        raise GkError("NO_HOST", "the host `command` needs a program to run", "give --command CMD")
    if name != COMMAND and not shutil.which((host := host_named(name)).program):
        message = f"{host.title} is not installed: `{host.program}` is not on PATH"
        raise GkError("HOST_NOT_FOUND", message, "install it and log in, or choose another with --host")


def require_hosts(root: Path, plan: Plan, choice: Choice) -> None:
    wanted = {(host_of(task, plan.get("host"), choice), task.get("agent", "")) for task in _agent_tasks(plan)}
    for name, agent in sorted(wanted):
        require_host(name, choice)
        if agent and name != COMMAND:
            find_agent(host_named(name), root, agent)


def _agent_tasks(plan: Plan) -> Iterator[Task]:
    tasks = [curator["task"] for curator in plan["curators"]]
    for node in plan["nodes"]:
        tasks += [node["task"]] if "task" in node else []
        tasks += node.get("refuters", ())
    return (task for task in tasks if task["kind"] == "agent")


def ask(
    host: str,
    choice: Choice,
    job: AgentRequest,
    root: Path,
    folder: Path,
    timeout: float,
    env: Mapping[str, str],
    stop: Event | None,
) -> Answer:
    """The agent works in `root`. Its prompt, output and status file go in `folder`."""
    (folder / STATUS).parent.mkdir(parents=True, exist_ok=True)
    (folder / STATUS).touch()
    env = {**env, "GK_STATUS_FILE": str(folder / STATUS)}
    if not shutil.which("gk"):  # last, so that gk's own Python shadows nothing
        env["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    argv: str | list[str]
    if host == COMMAND:
        argv, prompt, room = choice.command or "", job.prompt, KEPT_BYTES
        env |= {"GK_AGENT": job.agent or "", "GK_MODEL": job.tier or ""}
    else:
        argv, hosts_env, prompt = headless.invocation(host_named(host), root, job)
        env, room = env | hosts_env, _HOST_BYTES
    (folder / PROMPT).write_bytes(prompt.encode(errors="replace"))
    with open(folder / PROMPT, "rb") as stdin, open(folder / STDOUT, "wb", buffering=0) as log:

        def keep(chunk: bytes) -> None:
            log.write(chunk[: max(0, room - log.tell())])

        finished = run_command(
            argv, root, timeout, env=env, stdin=stdin, on_output=keep, stop=stop, stderr=folder / STDERR
        )
    trim(folder / STDERR)
    said = _read(host, root, folder, finished)
    trim(folder / STDOUT)
    if finished.timed_out:
        said = said._replace(error=f"The agent timed out after {timeout:g} s.")
    return Answer(said, finished)


def _read(host: str, root: Path, folder: Path, finished: Finished) -> headless.HostResult:
    errors = (folder / STDERR).read_text(errors="replace") if (folder / STDERR).exists() else ""
    errors = Masker(root).mask(errors[-20_000:])  # before it is cut, so that no half of a secret is left
    with open(folder / STDOUT, encoding="utf-8-sig", errors="replace") as stdout:
        if host != COMMAND:
            return headless.read_outcome(host_named(host), stdout, finished.exit, errors)
        is_whole = finished.output.size <= KEPT_BYTES
        text = stdout.read() if is_whole else finished.output.masked(Masker(root).mask)
    error = f"The command exited {finished.exit}. {errors[-2000:]}".strip() if finished.exit else ""
    return headless.HostResult(text, error)


def trim(log: Path) -> None:
    """Cut a long log to its start and end, in place: its writer may be at work."""
    if log.exists() and log.stat().st_size > KEPT_BYTES:
        with open(log, "r+b") as file:
            file.seek(-KEPT_BYTES // 4, os.SEEK_END)
            end = file.read(KEPT_BYTES // 4)
            file.seek(KEPT_BYTES // 4)
            file.write(b"\n[... left out ...]\n" + end)
            file.truncate()
