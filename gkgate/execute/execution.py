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
from gkgate.git import worktrees
from gkgate.git.project import RUNS_DIR, top_of
from gkgate.git.repository import Repository, open_repository
from gkgate.run.active import active_run
from gkgate.run.ledger import run_ids
from gkgate.run.run import Run, find_run

FACTS = "execution.json"
_MAX_LATER_RUNS = 500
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
    judged: str  # the commit that `verdict` is about
    reason: str
    pull_request: str | None
    branch: str
    definition: dict[str, str]  # the hash of each of the graph's files, as the checkout had it
    questions: dict[str, str]  # by id: what the gate waits for a person to accept
    is_accepted: bool  # that person said yes, and the gate has yet to look again
    refusal: str  # what the next agent is told, if that person said no
    incoming: str  # the next `start`, while a merge of the base waits for its conflicts to be resolved
    pick_ups: int  # how often a process has begun to work on it
    witnessed: list[str]  # the ids of the passes that gk itself saw, in a bare worktree


def store_of(repository: Repository) -> Path:
    """Outside the checkout, or a worktree would find the checkout's dependencies in a parent folder."""
    project = os.fsencode(repository.common / repository.root.relative_to(top_of(repository.root)))
    return _states().resolve() / "gkgate" / hashlib.sha256(project).hexdigest()[:10]


def _states() -> Path:
    state = os.environ.get("XDG_STATE_HOME", "")
    if os.path.isabs(state):
        return Path(state)
    if os.access(home(), os.W_OK):
        return home() / ".local/state"
    # A container's user may have no home. Others can write in the temporary folder, so this must be ours.
    folder = Path(os.environ.get("TMPDIR") or "/tmp", f"gkgate-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.getuid():
        raise GkError("NO_STATE_FOLDER", f"{folder} is another user's", "set HOME or XDG_STATE_HOME")
    return folder


def _read_facts(folder: Path) -> ExecutionFacts:
    stored = json.loads((folder / FACTS).read_bytes())
    later: dict[str, object] = {
        "branch": f"gk/{stored['id']}",
        "definition": {},
        "questions": {},
        "judged": "",
    }
    later |= {"is_accepted": False, "refusal": "", "incoming": "", "pick_ups": 0, "witnessed": []}
    return cast(ExecutionFacts, later | stored)  # 0.1 wrote none of those


class Execution:
    def __init__(self, folder: Path, facts: ExecutionFacts) -> None:
        self.folder = folder
        self.facts = facts
        self.id = facts["id"]
        self.branch = facts["branch"]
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
        self.facts = _read_facts(self.folder)
        self.facts["checkout"] = str(self.checkout)

    def run(self) -> Run:
        """The newest of the chain."""
        if not (self.root / RUNS_DIR).is_dir():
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

    def status(self) -> str:
        """running, waiting, interrupted, unreadable, or how its run ended."""
        try:
            is_live = self.is_live()
            run = self.run()
            ended = run.ended
            if is_live:
                return "running"
            if self.facts["questions"] or (not ended and run.steps().approvals):
                return "waiting"
        except (GkError, OSError):
            return "unreadable"
        if not ended:
            return "interrupted"
        if ended["status"] == "merged" and self.facts["verdict"] != "MERGE":  # since it merged a moved base
            return "blocked"
        return ended["status"]


def executions(root: Path) -> list[Execution]:
    """Oldest first. Git's list of worktrees finds those of a repository that was moved."""
    try:
        repository = open_repository(root)
    except GkError:
        repository = None
    if not repository:
        return []
    registered = _registered(repository.common)
    found = []
    for folder in {*(file.parent for file in store_of(repository).glob(f"*/{FACTS}")), *registered}:
        with suppress(OSError, ValueError, KeyError):  # removed meanwhile, or some other worktree
            execution = Execution(folder, _read_facts(folder))
            if execution.facts["prefix"] == repository.prefix and _adopt(execution, repository, registered):
                found.append(execution)
    return sorted(found, key=lambda each: each.facts["started_at"])


def _registered(common: Path) -> dict[Path, Path]:
    """The git folder of each worktree that may be a run's, by the folder around that worktree."""
    found = {}
    for file in common.glob("worktrees/run*/gitdir"):
        with suppress(OSError):
            link = file.parent / os.fsdecode(file.read_bytes().rstrip(b"\n"))
            found[link.resolve().parent.parent] = file.parent
    return found


def _adopt(execution: Execution, repository: Repository, registered: dict[Path, Path]) -> bool:
    """Mend the links that a move of the repository broke. False if it belongs to another copy."""
    if (execution.top / ".git").exists():
        linked = worktrees.git_folder(execution.top)
        if linked.exists() and not linked.resolve().is_relative_to(repository.common):
            return False
        if not linked.exists() and execution.folder in registered:
            own = registered[execution.folder]
            links = {top: own.with_name(top.name) for top in execution.pooled_tops()} | {execution.top: own}
            for top, folder in links.items():
                write_atomic(top / ".git", b"gitdir: %s\n" % os.fsencode(folder))
            execution.checkout = repository.root
            execution.save(checkout=str(repository.root))
    if not execution.checkout.is_dir():
        execution.checkout = repository.root
    return True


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
    if run_id in run_ids(root):
        hint = f"it has landed, or a kit drove it; `gk run status {run_id}` shows its ledger"
    named = f" '{run_id[:100]}'" if run_id else ""
    raise GkError("RUN_NOT_FOUND", f"`gk execute` has no run{named} in this project", hint)


def meant_execution(root: Path, run_id: str | None) -> Execution | None:
    """The one with this id. Without an id, the one under way, unless a kit has a run that is active."""
    if run_id:
        return execution_of(root, run_id)
    if active_run(root):
        return None
    known = [(each, each.status()) for each in executions(root)]
    found = [each for each, status in known if status in ("running", "waiting")]
    found = found or [each for each, status in known if status == "interrupted"]
    if len(found) > 1:
        message = f"several runs are under way: {some(each.id for each in found)}"
        raise GkError("RUN_AMBIGUOUS", message, "name the one that you mean")
    return found[0] if found else None


def shown_run(root: Path, run_id: str | None) -> tuple[Execution | None, Run | None]:
    """Any run that `gk run list` shows. Without an id: the active one, else the execution under way."""
    execution = meant_execution(root, run_id)
    if execution:
        return execution, execution.run()
    if run_id:
        return None, _last_of_chain(find_run(root, run_id))
    if active_run(root):
        return None, find_run(root, None)
    return None, None


def was_executed(run: Run) -> bool:
    """Whether `gk execute` made it. In a checkout, such a run has landed."""
    return any("saw" in event for event in run.all_events())


def _last_of_chain(run: Run) -> Run:
    """An execution goes by the id of its first run, also once it has landed and been removed."""
    ended = run.ended
    if not ended or not was_executed(run):
        return run
    chain = [run]
    later = [each for each in run_ids(run.root) if each[:15] >= run.id[:15]]
    for run_id in later[:_MAX_LATER_RUNS]:
        with suppress(GkError):
            other = find_run(run.root, run_id)
            if other.meta.get("parents", [])[-1:] == [run.id]:
                chain.append(other)
    return max(chain, key=lambda each: len(each.meta.get("parents", [])))
