"""An execution: one branch, its retained worktree, and the chain of runs in it. All of this is local."""

import fcntl
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, cast

from gkgate.base.environment import home
from gkgate.base.errors import GkError, did_you_mean, some
from gkgate.base.files import write_atomic
from gkgate.git.process import git_line
from gkgate.git.project import top_of
from gkgate.run.active import active_run
from gkgate.run.ledger import run_ids
from gkgate.run.run import Run, find_run

FACTS = "execution.json"
_PATIENCE_SECONDS = 0.5  # whoever only asks whether a run is live holds its lock for a moment

OnProgress = Callable[[str, str, str], None]  # a word such as started, what it is about, and a remark


def quietly(word: str, subject: str, remark: str) -> None:
    return None


class Choice(NamedTuple):
    """What the user has chosen on the command line."""

    host: str | None = None
    command: str | None = None
    jobs: int | None = None
    pr: bool = False


class ExecutionFacts(TypedDict):
    format: int
    id: str
    runs: list[str]
    graph: str
    graph_path: str
    started_at: str
    checkout: str  # the user's project root
    prefix: str  # of the project in its repository
    base_branch: str | None
    start: str  # the commit that it branched off, with the rules that the user gave it
    choice: dict[str, Any]
    local: list[str]  # the user's uncommitted files that each worktree gets and no commit holds
    left_out: list[str]
    verdict: str | None
    reason: str
    pull_request: str | None


def store_of(root: Path) -> Path | None:
    """Outside the checkout, or a worktree would find the checkout's dependencies in a parent folder."""
    common = git_line(root, "rev-parse", "--path-format=absolute", "--git-common-dir")
    if common is None:
        return None
    state = os.environ.get("XDG_STATE_HOME", "")
    states = Path(state) if os.path.isabs(state) else home() / ".local/state"
    project = os.fsencode(Path(common).resolve() / root.relative_to(top_of(root)))
    return states.resolve() / "gkgate" / hashlib.sha256(project).hexdigest()[:10]


class Execution:
    def __init__(self, folder: Path, facts: ExecutionFacts) -> None:
        self.folder = folder
        self.facts = facts
        self.id = facts["id"]
        self.branch = f"gk/{self.id}"
        self.top = folder / "run"
        self.root = self.top / facts["prefix"]
        self.checkout = Path(facts["checkout"])
        self.stop_request = folder / "stop"

    @property
    def choice(self) -> Choice:
        return Choice(**self.facts["choice"])

    def pooled_tops(self) -> list[Path]:
        """The worktrees that attempts work in, also those that a killed gk left."""
        return list(self.folder.glob("work-??????"))

    def save(self, **changes: Any) -> None:
        self.facts = cast(ExecutionFacts, self.facts | changes)
        write_atomic(self.folder / FACTS, json.dumps(self.facts, indent=2).encode())

    def reload(self) -> None:
        self.facts = json.loads((self.folder / FACTS).read_bytes())

    def run(self) -> Run:
        """The newest of the chain."""
        if not run_ids(self.root):
            hint = f"its merged work is on the branch {self.branch}; forget it with `gk run rm {self.id}`"
            raise GkError("RUN_NOT_FOUND", f"the worktree of run {self.id} is gone", hint)
        self.reload()
        active = active_run(self.root)
        return find_run(self.root, active.id if active else self.facts["runs"][-1])

    @contextmanager
    def _lock(self, mode: int, patience: float) -> Iterator[bool]:
        """Not `files.locked`: this must not wait. It dies with the process too, so no pid is trusted."""
        descriptor = os.open(self.folder, os.O_RDONLY)
        deadline = time.monotonic() + patience
        is_held = False
        try:
            while not is_held:
                try:
                    fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
                    is_held = True
                except BlockingIOError:
                    if time.monotonic() >= deadline:
                        break
                    time.sleep(0.02)
            yield is_held
        finally:
            os.close(descriptor)

    def is_live(self) -> bool:
        with self._lock(fcntl.LOCK_SH, 0) as is_free:
            return not is_free

    @contextmanager
    def claimed(self, patience: float = _PATIENCE_SECONDS) -> Iterator[None]:
        """Be the one process that works on it."""
        with self._lock(fcntl.LOCK_EX, patience) as is_ours:
            if not is_ours:
                raise GkError("RUN_LIVE", f"run {self.id} is at work", f"end it with `gk run stop {self.id}`")
            self.stop_request.unlink(missing_ok=True)
            self.reload()
            yield

    def summary(self) -> dict[str, Any]:
        status = "unreadable"
        run_id = self.facts["runs"][-1]
        with suppress(GkError, OSError):
            is_live = self.is_live()
            run = self.run()
            ended = run.ended
            run_id = run.id
            if is_live:
                status = "running"
            elif ended:
                status = ended["status"]
            else:
                status = "waiting" if run.steps().approvals else "interrupted"
        shown = ("graph", "graph_path", "started_at", "base_branch", "pull_request", "verdict", "reason")
        return {
            "id": self.id,
            "run": run_id,
            "status": status,
            "branch": self.branch,
            "folder": str(self.root),
            "host": self.choice.host or (self.choice.command and "command"),
            **{key: value for key, value in self.facts.items() if key in shown},
        }


def executions(root: Path) -> list[Execution]:
    """Oldest first."""
    store = store_of(root)
    if not store:
        return []
    found = []
    for file in store.glob(f"*/{FACTS}"):
        with suppress(OSError, ValueError, KeyError):  # removed meanwhile
            found.append(Execution(file.parent, json.loads(file.read_bytes())))
    return sorted(found, key=lambda each: each.facts["started_at"])


def execution_of(root: Path, run_id: str) -> Execution | None:
    return next((each for each in executions(root) if run_id in (*each.facts["runs"], each.branch)), None)


def find_execution(root: Path, run_id: str | None) -> Execution:
    """By its branch or the id of any run in its chain; without either, the newest."""
    found = execution_of(root, run_id) if run_id else None
    if found:
        return found
    known = executions(root)
    if known and not run_id:
        return known[-1]
    hint = did_you_mean(run_id or "", [each.id for each in known], "`gk run list` shows the ids")
    named = f" '{run_id[:100]}'" if run_id else ""
    raise GkError("RUN_NOT_FOUND", f"`gk execute` has no run{named} in this project", hint)


def meant_execution(root: Path, run_id: str | None) -> Execution | None:
    """The one with this id. Without an id, the one under way, unless a kit has a run that is active."""
    if run_id:
        return execution_of(root, run_id)
    if active_run(root):
        return None
    known = [(each, each.summary()["status"]) for each in executions(root)]
    found = [each for each, status in known if status in ("running", "waiting")]
    found = found or [each for each, status in known if status == "interrupted"]
    if len(found) > 1:
        message = f"several runs are under way: {some(each.id for each in found)}"
        raise GkError("RUN_AMBIGUOUS", message, "name the one that you mean")
    return found[0] if found else None
