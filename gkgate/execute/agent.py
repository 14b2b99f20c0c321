"""Giving one prompt to an agent, through its host's CLI or any command, and reading what comes back.

An agent answers with its reply, and may also add lines to a status file while it works.
"""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from threading import Event, Lock
from typing import Any, BinaryIO, NamedTuple, TypedDict

from gkgate.base.errors import GkError
from gkgate.base.files import MIB
from gkgate.base.processes import Finished, run_command
from gkgate.base.shell import plain_argv
from gkgate.execute.execution import Choice
from gkgate.execute.transcript import KEPT_BYTES, PROMPT, STDERR, STDOUT, TimelineEntry
from gkgate.graph.plan import APPROVAL, Plan, Task, tasks_of
from gkgate.hosts import headless
from gkgate.hosts.agents import find_agent
from gkgate.hosts.catalog import HOSTS, host_named
from gkgate.hosts.headless import AgentRequest
from gkgate.masking import Masker
from gkgate.run.inputs import as_text
from gkgate.run.ledger import now
from gkgate.run.reply import items_of
from gkgate.run.schedule.outcome import Outcome

COMMAND = "command"
STATUS = "status/status.jsonl"
_HOST_BYTES = 256 * MIB  # a host's events are read whole before they are cut
_MAX_STATUS_BYTES = 16 * MIB
_MAX_TIMELINE, _MAX_BROKEN = 500, 1000
_OPENING = re.compile(r"\{[^\r\n]*")
_SAYS_FAILED = re.compile(r'\{[^{}]{0,2000}?"stat(?:e|us)"\s*:\s*"fail', re.IGNORECASE)
_ENDINGS = {
    **dict.fromkeys(("completed", "ok", "done", "success"), True),
    **dict.fromkeys(("failed", "fail", "error", "stopped"), False),
}


_StatusLine = dict[str, Any]  # whatever the agent wrote


class Usage(TypedDict, total=False):
    tokens: float
    cost_usd: float


class AgentAnswer(NamedTuple):
    said: headless.HostResult
    finished: Finished


def host_of(task: Task, graphs_host: str | None, choice: Choice) -> str:
    return task.get("host") or chosen_host(choice, graphs_host)


def chosen_host(choice: Choice, graphs_host: str | None = None) -> str:
    name = choice.host or (COMMAND if choice.command else graphs_host)
    if name:
        return name
    found = [host.id for host in HOSTS.values() if shutil.which(host.program)]
    hint = f"give --host {'|'.join(HOSTS)}, or --host command --command CMD; a graph may also set `host`"
    if found:
        hint += f". On this PATH: {', '.join(found)}"
    raise GkError("NO_HOST", "no agent host is chosen, so nothing was started", hint, {"installed": found})


def require_host(name: str, choice: Choice) -> None:
    if name == COMMAND:
        if not (choice.command or "").strip():
            raise GkError("NO_HOST", "the host `command` needs a program to run", "give --command CMD")
        return
    host = host_named(name)
    if not shutil.which(host.program):
        message = f"{host.title} is not installed: `{host.program}` is not on PATH"
        raise GkError("HOST_NOT_FOUND", message, "install it and log in, or choose another with --host")


def require_hosts(root: Path, plan: Plan, choice: Choice) -> None:
    # An advisor may never be asked, so its host is not required beforehand.
    tasks = (task for task in tasks_of(plan) if task["kind"] == "agent" and task["purpose"] != "advisor")
    wanted = {(host_of(task, plan.get("host"), choice), task.get("agent", "")) for task in tasks}
    for name, agent in sorted(wanted):
        require_host(name, choice)
        if agent and name != COMMAND:
            find_agent(host_named(name), root, agent)


def ask(
    host: str,
    choice: Choice,
    request: AgentRequest,
    root: Path,
    folder: Path,
    timeout: float,
    env: Mapping[str, str],
    stop: Event | None,
) -> AgentAnswer:
    """The agent works in `root`. Its prompt, output and status file go in `folder`."""
    (folder / STATUS).parent.mkdir(parents=True, exist_ok=True)
    (folder / STATUS).touch()
    env = {**env, "GK_STATUS_FILE": str(folder / STATUS)}
    if not shutil.which("gk"):  # last, so that gk's own Python shadows nothing
        env["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    if host == COMMAND:
        argv = plain_argv(choice.command or "")
        prompt = request.prompt
        room = KEPT_BYTES
        env |= {"GK_AGENT": request.agent or "", "GK_MODEL": request.tier or ""}
    else:
        argv, hosts_env, prompt = headless.invocation(host_named(host), root, request)
        env |= hosts_env
        room = _HOST_BYTES
    (folder / PROMPT).write_bytes(prompt.encode(errors="replace"))
    with open(folder / PROMPT, "rb") as stdin, open(folder / STDOUT, "wb", buffering=0) as log:
        keep = log_writer(log, room)
        finished = run_command(
            argv, root, timeout, env=env, stdin=stdin, on_output=keep, stop=stop, stderr=folder / STDERR
        )
    trim(folder / STDERR)
    said = _read(host, root, folder, finished)
    trim(folder / STDOUT)
    if finished.timed_out:
        said = said._replace(error=f"The agent timed out after {timeout:g} s.")
    return AgentAnswer(said, finished)


def _read(host: str, root: Path, folder: Path, finished: Finished) -> headless.HostResult:
    errors = ""
    if (folder / STDERR).exists():
        errors = (folder / STDERR).read_text(errors="replace")
    if errors:
        errors = Masker(root).mask(errors[-20_000:])  # before it is cut, so that no half of a secret is left
    with open(folder / STDOUT, encoding="utf-8-sig", errors="replace") as stdout:
        if host != COMMAND:
            return headless.read_outcome(host_named(host), stdout, finished.exit, errors)
        is_whole = finished.output.size <= KEPT_BYTES
        if is_whole:
            text = stdout.read()
        else:
            text = finished.output.masked(Masker(root).mask)
    error = ""
    if finished.exit:
        error = f"The command exited {finished.exit}.\n\n{errors[-2000:].strip() or 'It printed no error.'}"
    return headless.HostResult(text, error)


def log_writer(log: BinaryIO, room: int = KEPT_BYTES) -> Callable[[bytes], object]:
    """Writes until the log holds `room` bytes."""
    return lambda chunk: log.write(chunk[: max(0, room - log.tell())])


def trim(log: Path) -> None:
    """Cut a long log to its start and end, in place: its writer may be at work."""
    if log.exists() and log.stat().st_size > KEPT_BYTES:
        with open(log, "r+b") as file:
            file.seek(-KEPT_BYTES // 4, os.SEEK_END)
            end = file.read(KEPT_BYTES // 4)
            file.seek(KEPT_BYTES // 4)
            file.write(b"\n[... left out ...]\n" + end)
            file.truncate()


def status_instructions(path: Path, task: Task) -> str:
    example = json.dumps({"state": "working", "summary": "..."})
    if task["purpose"] == "curator":
        ending = ""
    else:
        ending = ' A line whose state is "failed" fails this step.'
    return f"\n\n## Progress\n\nYou may report progress by adding lines like {example} to {path}.{ending}"


class StatusFile:
    """What is no JSON object is skipped. The last one that ends the work counts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.timeline: list[TimelineEntry] = []
        self.ending: _StatusLine | None = None
        self.spent: Usage = {}
        self.lock = Lock()
        self._seen = b""

    def poll(self, is_over: bool = False) -> list[TimelineEntry]:
        """The entries that are new in the timeline."""
        data = b""
        if os.path.isfile(self.path) and (is_over or os.path.getsize(self.path) != len(self._seen)):
            with open(self.path, "rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _MAX_STATUS_BYTES) if is_over else 0)
                data = file.read(_MAX_STATUS_BYTES)
        if not is_over:  # the last line may be half written
            data = data[: data.rfind(b"\n") + 1]
        if not data:
            return []
        # An agent's editing tool writes the whole file anew.
        new = data.removeprefix(self._seen)
        self._seen = data
        entries = [self._take(line) for line in _objects(new.decode(errors="replace"))]
        if is_over:  # an earlier look may have seen only half of an object
            for line in _objects(data.decode(errors="replace")):
                self._take(line)
        self.timeline = [*self.timeline, *entries][-_MAX_TIMELINE:]
        return entries[-_MAX_TIMELINE:]

    def _take(self, line: _StatusLine) -> TimelineEntry:
        state = as_text(line.get("state") or line.get("status") or "working").strip().lower()
        if state in _ENDINGS:
            self.ending = line | {"state": state}
        for measure in ("tokens", "cost_usd"):
            value = line.get(measure)
            if isinstance(value, int | float) and 0 <= value < 1e15:
                self.spent[measure] = value
        summary = as_text(line.get("summary") or "")[:500]  # for the transcript, which stays local
        return {"at": now(), "state": state[:40], "summary": summary, "is_ending": state in _ENDINGS}

    def applied_to(self, reply: Outcome) -> Outcome:
        """The reply, with what the ending line says laid over it. A failure in either is a failure."""
        said = self.ending or {}
        outcome = reply.copy()
        if not _ENDINGS.get(said.get("state", ""), True):
            outcome["status"] = "fail"
        result = said.get("result") or said.get("resultId")
        if result:
            outcome["result"] = as_text(result).strip()
        if isinstance(said.get("items"), list):
            outcome["items"] = items_of(said["items"])
        texts = [as_text(said[field]) for field in ("summary", "detail") if said.get(field)]
        if not texts or outcome.get("result") != APPROVAL:
            texts.append(reply["output"])
        outcome["output"] = "\n\n".join(dict.fromkeys(filter(None, texts)))
        return outcome


def _objects(text: str) -> Iterator[_StatusLine]:
    """Agents also spread an object over lines. A stray comma must not turn a failure into a success."""
    position = broken = 0
    while broken < _MAX_BROKEN and (opening := _OPENING.search(text, position)):
        try:
            found, position = json.JSONDecoder().raw_decode(text, opening.start())
            yield found
        except (ValueError, RecursionError):
            position = opening.end()
            broken += 1
            if _SAYS_FAILED.match(text, opening.start()):
                yield {"state": "failed", "summary": opening[0]}
