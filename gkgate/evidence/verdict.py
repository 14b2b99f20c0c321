"""The gate's result. Every output format is rendered from it."""

from typing import Any, Literal, NamedTuple

from gkgate.evidence.policy import Policy, Rule
from gkgate.evidence.record import Record

State = Literal[
    "ok", "skipped", "missing", "empty", "failed", "corrupt", "no-match", "wrong-command", "unsigned"
]
Trust = Literal["attached", "recorded", "signed", "rerun"]
Level = Literal["pass", "warn", "block", "skip"]

MAX_LISTED = 200  # file names in one list of a result


class Proof(NamedTuple):
    """The file that a key's verdict rests on."""

    path: str
    sha256: str
    bytes: int


class KeyVerdict(NamedTuple):
    rule: Rule
    state: State
    reason: str = ""
    freshness: Literal["fresh", "stale", "unknown"] = "unknown"
    strict: bool = True
    trust: Trust | None = None
    signer: str | None = None
    record: Record | None = None
    proof: Proof | None = None
    changed: tuple[str, ...] = ()  # a name that ends in / is a folder whose old files are unknown
    notes: tuple[str, ...] = ()
    fix: str = ""
    of_base: bool = False  # the rule is the base's, and the change has no equal one
    waived: bool = False

    @property
    def key(self) -> str:
        return self.rule.key

    @property
    def satisfied(self) -> bool:
        if self.state == "ok":
            return self.freshness == "fresh" or not self.strict
        return self.state == "skipped"

    @property
    def blocks(self) -> bool:
        return not self.satisfied and not self.waived

    @property
    def level(self) -> Level:
        """How every format shows the key."""
        if self.blocks:
            return "block"
        if self.state == "skipped":
            return "skip"
        return "pass" if self.satisfied and self.freshness == "fresh" else "warn"

    @property
    def awaits_signer(self) -> bool:
        """Whether all that it lacks is a signature for this code."""
        return bool(self.rule.signers) and self.state in ("missing", "unsigned", "ok", "wrong-command")

    def to_json(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "rule": "base" if self.of_base else "own",
            "state": self.state,
            "freshness": self.freshness,
            "strict": self.strict,
            "blocks": self.blocks,
            "trust": self.trust,
            "signer": self.signer,
            "command": self.rule.command,
            "reason": self.reason,
            "fix": self.fix,
            "changed": self.changed[:MAX_LISTED],
            "changed_count": len(self.changed),
            "notes": self.notes,
            "record": self.record and self.record["id"],
            "fingerprint": self.record and self.record["fingerprint"],
        }


class Verdict(NamedTuple):
    keys: list[KeyVerdict]
    policy: Policy | None  # None where the change deletes the graph
    subject: str  # what was judged, such as "the working tree"
    base: str | None = None
    uncovered: tuple[str, ...] = ()  # changed files in no key's scope
    notes: tuple[str, ...] = ()

    @property
    def merge(self) -> bool:
        return not any(key.blocks for key in self.keys)

    @property
    def word(self) -> str:
        return "MERGE" if self.merge else "BLOCK"

    def to_json(self) -> dict[str, Any]:
        # GraphKit's maps have one entry per key: where two rules share a key, the one that blocks.
        by_key: dict[str, KeyVerdict] = {}
        for each in self.keys:
            if each.key not in by_key or (each.blocks and not by_key[each.key].blocks):
                by_key[each.key] = each
        blocking = [each for each in by_key.values() if each.blocks]
        return {
            "verdict": self.word,
            "scorecard": {key: each.state for key, each in by_key.items()},
            "freshness": {key: each.freshness for key, each in by_key.items()},
            "manifest": {key: each.proof._asdict() for key, each in by_key.items() if each.proof},
            "missing": [each.key for each in blocking if each.state != "ok"],
            "stale": [each.key for each in blocking if each.state == "ok"],
            "keys": [each.to_json() for each in self.keys],
            "subject": self.subject,
            "base": self.base,
            "uncovered": self.uncovered[:MAX_LISTED],
            "uncovered_count": len(self.uncovered),
            "notes": self.notes,
        }
