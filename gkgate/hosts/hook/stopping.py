"""Sends an agent back when it wants to stop on a BLOCK that it caused and can mend. Runs no command."""

from typing import NamedTuple

from gkgate.base.errors import some
from gkgate.evidence.results import Results
from gkgate.evidence.verdict import KeyVerdict
from gkgate.git.process import git_line
from gkgate.git.snapshot import Worktree, at_commit
from gkgate.hosts.hook.tool_call import ToolCall
from gkgate.hosts.hook.turn import (
    Standing,
    Turn,
    TurnFile,
    gated_repository,
    slot_name,
    standing_of,
    turn_from,
)
from gkgate.run.active import active_run

MAX_TRIES = 3
_MAX_KEYS = 8
_MAX_TESTS = 10
_OUTPUT_LINES = 15
_MAX_LINE = 300


class StopAnswer(NamedTuple):
    to_agent: str = ""  # empty lets it stop
    to_user: str = ""


def answer_stop(call: ToolCall) -> StopAnswer:
    if call.message.get("status") in ("aborted", "error"):  # Cursor also reports these as stops
        return StopAnswer()
    repository = gated_repository(call)
    # During a run an agent stops to wait for its user or its subagents, and the run's end gives the verdict.
    if repository is None or active_run(repository.root):
        return StopAnswer()
    file = TurnFile(repository, call)
    with file.held() as turn:
        stop = _stop_id(call)
        if turn and stop and stop == turn.last_stop:
            return StopAnswer(turn.last_message)
        worktree = Worktree(repository)
        if turn and turn.tree == worktree.fingerprint().hex():
            file.write(turn._replace(is_open=False, tries=0, last_stop=""))
            return StopAnswer()
        standing = standing_of(worktree)
        turn = turn or _since_the_base(standing)
        if _has_only_checked_out(worktree, turn):
            answer = StopAnswer()
        else:
            answer = _answer(standing, turn)
        # Stored before the answer is given: a count that cannot be kept must not hold the agent for ever.
        after = turn_from(standing, turn)
        if answer.to_agent:
            after = turn._replace(is_open=True, tries=turn.tries + 1, questions=after.questions)
        file.write(after._replace(last_stop=stop, last_message=answer.to_agent))
        return answer


def _stop_id(call: ToolCall) -> str:
    if "generation_id" not in call.message or "loop_count" not in call.message:
        return ""
    return f"{call.message['generation_id']} {call.message['loop_count']}"


def _since_the_base(standing: Standing) -> Turn:
    """Where the host did not report the turn's beginning, the whole change counts as the agent's."""
    worktree = standing.worktree
    start = standing.start or (at_commit(worktree.repository, worktree.head) if worktree.head else worktree)
    slots = {key.label: slot_name(key.rule, start) for key in standing.keys}
    return Turn(0, start.fingerprint().hex(), slots, {}, standing.verdict is not None, [])


def _has_only_checked_out(worktree: Worktree, turn: Turn) -> bool:
    """Whether the code is that of a commit from before the turn, such as a pull request to look at."""
    repository = worktree.repository
    if worktree.head is None or at_commit(repository, worktree.head).fingerprint() != worktree.fingerprint():
        return False
    made = git_line(repository.top, "rev-list", "--timestamp", "-1", worktree.head) or "0"
    return int(made.split()[0]) < turn.began


def _answer(standing: Standing, turn: Turn) -> StopAnswer:
    blocking = [key for key in standing.keys if key.blocks]
    if standing.error and turn.had_verdict:
        lines = [standing.error.message, "fix: `gk validate` lists the faults"]
    else:
        own = [key for key in blocking if _is_for_the_agent(key, standing, turn)]
        lines = [line for key in own[:_MAX_KEYS] for line in _finding(key)]
        if len(own) > _MAX_KEYS:
            lines.append(f"`gk gate` lists {len(own) - _MAX_KEYS} more.")
    if lines and turn.tries < MAX_TRIES:
        return StopAnswer(_sending_back(lines, turn.tries + 1))
    states = some([f"{key.label} ({_state_in_words(key)})" for key in blocking], _MAX_KEYS)
    if lines:
        cause = states or lines[0]
        gave_up = f"gk: the agent was sent back {MAX_TRIES} times, and its work still cannot merge: {cause}."
        return StopAnswer(to_user=f"{gave_up} Run `gk gate` for the details.")
    if blocking and turn.tree != standing.worktree.fingerprint().hex():
        return StopAnswer(to_user=f"gk: the gate says BLOCK: {states}. Run `gk gate` for the details.")
    return StopAnswer()


def _state_in_words(key: KeyVerdict) -> str:
    if key.waits_for:
        return f"waits for {key.waits_for}"
    return "stale" if key.state == "ok" else key.state


def _is_for_the_agent(key: KeyVerdict, standing: Standing, turn: Turn) -> bool:
    name = key.label
    if slot_name(key.rule, standing.worktree) in turn.slots.values():
        return False  # it has left the key's files alone
    if key.state == "retired":
        return any(not each.accepted_by and each.id not in turn.questions for each in key.questions)
    if key.waits_for == "a person":
        return False
    if key.rule.is_committed or key.state == "no-match":
        return turn.faults.get(name) != key.state
    return not _failed_before(key, standing, turn)


def _failed_before(key: KeyVerdict, standing: Standing, turn: Turn) -> bool:
    """Whether its command failed on the code that the agent was given, and no other test has failed since.

    Without a result for that code, the base's speaks for it.
    """
    results = Results.of(standing.worktree.repository)
    before = turn.slots.get(key.label, "")
    if results.read(before) is None and standing.start:
        before = slot_name(key.rule, standing.start)
    result = results.read(before)
    if result is None or result["outcome"] != "fail":
        return False
    now = slot_name(key.rule, standing.worktree)
    return results.cases(before) is None or _failing(results, now) <= _failing(results, before)


def _failing(results: Results, name: str) -> set[str]:
    return {case.id for case in results.cases(name) or () if case.outcome == "failed"}


def _finding(key: KeyVerdict) -> list[str]:
    if key.waits_for == "a run":
        summary = "it has not run on this code"
    else:
        summary = key.reason or key.state
    details = []
    if key.tests and key.state == "retired":
        details = [f"{each.case.id}: {each.cause}" for each in key.tests.retired[:_MAX_TESTS]]
    elif key.tests and key.tests.failures:
        details = [f"{case.id}: {case.message}" for case in key.tests.failures[:_MAX_TESTS]]
    elif key.state == "failed" and key.record and "command" in key.record:
        details = key.record["command"].get("output", [])[-_OUTPUT_LINES:]
    quoted = [f"  | {' '.join(line.split())[:_MAX_LINE]}" for line in details]
    return [f"- {key.label}: {summary[:_MAX_LINE]}", *quoted, f"  fix: {key.fix}"]


def _sending_back(lines: list[str], attempt: int) -> str:
    closing = "Do not weaken tests or rules to get a MERGE. If you did not cause this, tell the user."
    if attempt == MAX_TRIES:
        closing += " This is the last reminder: if it still blocks, end by telling the user so, and why."
    return "\n".join(["gk: the gate says BLOCK on your change, so it is not done yet.", *lines, closing])
