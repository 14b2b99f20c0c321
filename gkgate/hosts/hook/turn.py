"""An agent's turn, from the user's prompt to its stop, and how the gate stood when it began.

One small file for each session is kept in git's own folder.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import locked, write_atomic
from gkgate.evidence.gate import open_gate, terms_for
from gkgate.evidence.policy import Rule
from gkgate.evidence.results import Results, Slot
from gkgate.evidence.scopes import fingerprint
from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.git.project import GRAPH_FILE, find_root
from gkgate.git.repository import Repository, open_repository
from gkgate.git.snapshot import Snapshot, Worktree
from gkgate.hosts.hook.tool_call import ToolCall

MAX_SESSIONS = 100
_MAX_QUESTIONS = 2000
_FORMAT = 1
_FAULTS = ("failed", "empty", "corrupt", "no-match")


class Turn(NamedTuple):
    began: int  # in seconds, as git dates commits
    tree: str  # the code at that time
    slots: dict[str, str]  # by key: the name of its result for that code, whether or not there is one
    faults: dict[str, str]  # by key: its state, if evidence spoke against it
    had_verdict: bool  # false if the rules could not be read
    questions: list[str]  # the ids of those that the agent is not to be sent back for
    is_open: bool = False  # a prompt has come, and the agent has not stopped since
    tries: int = 0
    last_stop: str = ""  # where the host numbers its stops: the last one that sent the agent back
    last_message: str = ""


class Standing(NamedTuple):
    """The gate's view of the working tree. Nothing is run for it."""

    worktree: Worktree
    start: Snapshot | None  # where the branch left its base
    verdict: Verdict | None
    error: GkError | None = None

    @property
    def keys(self) -> list[KeyVerdict]:
        return self.verdict.keys if self.verdict else []


def gated_repository(call: ToolCall) -> Repository | None:
    root = find_root(call.cwd)
    return open_repository(root) if (root / GRAPH_FILE).exists() else None


def standing_of(worktree: Worktree) -> Standing:
    try:
        terms = terms_for(worktree, None, True, None)
        verdict = open_gate(worktree, GRAPH_FILE, terms).verdict()
    except GkError as error:
        return Standing(worktree, None, None, error)
    return Standing(worktree, terms.change.start if terms.change else None, verdict)


def slot_name(rule: Rule, snapshot: Snapshot) -> str:
    """It changes with the key's command and with the files in its scope."""
    return Results.of(snapshot.repository).name_of(Slot(rule, fingerprint(rule, snapshot).hex()))


def turn_from(standing: Standing, earlier: Turn | None) -> Turn:
    """A turn that begins now."""
    worktree = standing.worktree
    blocking = [key for key in standing.keys if key.blocks]
    questions = [each.id for key in blocking for each in key.questions]
    if earlier:
        questions = earlier.questions + questions
    return Turn(
        began=int(time.time()),
        tree=worktree.fingerprint().hex(),
        slots={key.label: slot_name(key.rule, worktree) for key in standing.keys},
        faults={key.label: key.state for key in blocking if key.state in _FAULTS},
        had_verdict=standing.verdict is not None,
        questions=list(dict.fromkeys(questions))[-_MAX_QUESTIONS:],
    )


class TurnFile:
    def __init__(self, repository: Repository, call: ToolCall) -> None:
        session = call.message.get("conversation_id") or call.message.get("session_id")
        name = hashlib.sha256(json.dumps([session, str(repository.root)]).encode()).hexdigest()[:32]
        self._path = repository.local / "turns" / f"{name}.json"

    @contextmanager
    def held(self) -> Iterator[Turn | None]:
        """The session's turn, under a lock: with two kits, Cursor runs the hook twice at once."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with locked(self._path.parent):
            yield self._read()

    def _read(self) -> Turn | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(self._path.read_bytes())
            if stored["format"] == _FORMAT:
                return Turn(**stored["turn"])
        return None

    def write(self, turn: Turn) -> None:
        if not self._path.exists():
            newest_first = sorted(self._path.parent.iterdir(), key=os.path.getmtime, reverse=True)
            for old in newest_first[MAX_SESSIONS - 1 :]:
                old.unlink()
        write_atomic(
            self._path, json.dumps({"format": _FORMAT, "turn": turn._asdict()}).encode(), durable=False
        )


def begin_turn(call: ToolCall) -> None:
    """What the user has changed since the last stop is not the agent's.

    A prompt that comes during a turn, such as the hook's own or one after an interruption, goes on with it.
    """
    repository = gated_repository(call)
    if repository is None:
        return
    # Claude Code reports the end of a background subagent as a prompt. Its edits are the agent's.
    is_from_subagent = str(call.message.get("prompt")).startswith("<task-notification>")
    file = TurnFile(repository, call)
    with file.held() as turn:
        if turn is None or not (turn.is_open or is_from_subagent):
            turn = turn_from(standing_of(Worktree(repository)), turn)
        file.write(turn._replace(is_open=True))
