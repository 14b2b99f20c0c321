"""The few lines that an agent gets when its session starts, and again after compaction."""

from contextlib import suppress
from pathlib import Path

from gkgate.base.errors import GkError, some
from gkgate.evidence.policy import Rule
from gkgate.git.project import find_root
from gkgate.git.snapshot import Worktree
from gkgate.hosts.hook.tool_call import ToolCall
from gkgate.hosts.hook.turn import Standing, TurnFile, gated_repository, standing_of, turn_from
from gkgate.memory.notes import MEMORY_DIR
from gkgate.run.active import active_run

_MAX_KEYS = 8
_MAX_NOTES = 3
_MAX_COMMAND = 120


def opening_lines(call: ToolCall) -> str:
    lines = []
    repository = gated_repository(call)
    if repository:
        standing = standing_of(Worktree(repository))
        lines += _requirements(standing)
        file = TurnFile(repository, call)
        with suppress(OSError), file.held() as turn:
            # Compaction comes in the middle of a turn. A resumed session's turn was cut off long ago.
            if turn is None or not turn.is_open or call.message.get("source") == "resume":
                file.write(turn_from(standing, turn))
    root = find_root(call.cwd)
    run = active_run(root)
    if run:
        lines.append(
            f"gk: the run {run.id} of {run.graph_file} is active. `gk run status` shows where it is."
        )
    return "\n".join([*lines, *_notes(root)])


def _requirements(standing: Standing) -> list[str]:
    if standing.error:
        return [f"gk: this project's gate cannot judge: {standing.error.message}"]
    policy = standing.verdict and standing.verdict.policy
    if not policy or not policy.required:
        return []
    required = some([_in_words(policy.rules[key]) for key in policy.required], _MAX_KEYS)
    lines = [
        f"gk: a change to this project merges only with: {required}.",
        "After your last edit, run `gk gate --run` and mend what it reports. The tests that exist must still "
        "hold: if one has to go or change, tell the user.",
    ]
    failing = list(dict.fromkeys(key.key for key in standing.keys if key.blocks and key.state == "failed"))
    if failing:
        lines.append(f"Failing now: {some(failing, _MAX_KEYS)}.")
    return lines


def _in_words(rule: Rule) -> str:
    if rule.is_review:
        return f"{rule.key} (a review by somebody else)"
    if not rule.command:
        return f"{rule.key} (attached evidence)"
    command = rule.command.strip()
    if "\n" in command or len(command) > _MAX_COMMAND:
        return f"{rule.key} (a script)"
    return f"{rule.key} (`{command}`)"


def _notes(root: Path) -> list[str]:
    if not (root / MEMORY_DIR).is_dir():
        return []
    from gkgate.memory.recall import recall  # loads the index, which a project with no notes is spared

    try:
        hits = recall(root, "", _MAX_NOTES, changed=True).hits
    except (GkError, OSError):
        return []
    if not hits:
        return []
    return ["Notes from this project's memory on the changed files:", *(f"- {hit.line()}" for hit in hits)]
