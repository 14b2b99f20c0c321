"""What the gate adds to a diagram."""

from pathlib import Path

from gkgate.evidence.judge import judge
from gkgate.evidence.policy import policy_of
from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.git.snapshot import at_worktree
from gkgate.graph.load import Loaded
from gkgate.report.diagram.model import Diagram, Key, Status


def judge_all(root: Path, loaded: Loaded) -> Verdict:
    """The working tree against every key that the graph declares, required or not."""
    policy = policy_of(loaded)
    return judge(policy.only(policy.rules), at_worktree(root))


def with_verdict(diagram: Diagram, verdict: Verdict) -> Diagram:
    """`verdict` may also judge keys that the graph does not require; those never make it BLOCK."""
    required = {key.name for key in diagram.required}
    # Where the change and its base both have a rule for a key, the one that blocks is shown.
    judged = {each.key: each for each in sorted(verdict.keys, key=lambda each: each.blocks)}
    blocked = any(each.blocks and (each.key in required or each.of_base) for each in verdict.keys)

    def shown(keys: tuple[Key, ...]) -> tuple[Key, ...]:
        return tuple(
            key._replace(status=_key_status(judged[key.name], key.required)) if key.name in judged else key
            for key in keys
        )

    return diagram._replace(
        cards={name: card._replace(keys=shown(card.keys)) for name, card in diagram.cards.items()},
        required=shown(diagram.required),
        verdict=Status("BLOCK", "bad") if blocked else Status("MERGE", "good") if required else None,
    )


def _key_status(each: KeyVerdict, required: bool) -> Status:
    word = each.freshness if each.state == "ok" else each.state
    if each.level == "block" and required:
        return Status(word, "bad", "" if word == "missing" else each.reason)
    if word in ("missing", "skipped"):
        return Status(word, "idle")
    return Status(word, "good" if each.level == "pass" else "warn", each.reason)
