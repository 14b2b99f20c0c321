"""The gate's result. Every output format is rendered from it."""

from typing import Any, Literal, NamedTuple

from gkgate.evidence.policy import Policy, Rule
from gkgate.evidence.record import Name, Record
from gkgate.git.snapshot import Snapshot
from gkgate.harness.outcomes import TestReport

State = Literal[
    "ok",
    "skipped",
    "missing",
    "empty",
    "failed",
    "corrupt",
    "no-match",
    "wrong-command",
    "unsigned",
    "self-review",
    "retired",
    "unproven",
]
Trust = Literal["attached", "recorded", "signed", "rerun", "reused"]
Level = Literal["pass", "warn", "block", "skip"]

MAX_LISTED = 200  # names in one list of a result


class Proof(NamedTuple):
    """The file that a key's verdict rests on."""

    path: str
    sha256: str
    bytes: int


class Question(NamedTuple):
    """Something that only a person can settle. The verdict is BLOCK until one accepts it."""

    id: str
    text: str
    accepted_by: str = ""


class Rejection(NamedTuple):
    record: Record
    maker: str
    answer: Name | None  # the record with which its maker took it back
    is_fresh: bool  # the code is still what was rejected

    @property
    def is_answered(self) -> bool:
        return self.answer is not None


class DueCommand(NamedTuple):
    """A run of the rule's command that the verdict still needs."""

    rule: Rule
    purpose: Literal["change", "replay", "base", "new tests"] = "change"
    snapshot: Snapshot | None = None  # to check out elsewhere; None runs on the judged files
    only: tuple[str, ...] = ()  # test files

    @property
    def name(self) -> str:
        if self.purpose == "change":
            return self.rule.key
        return f"{self.rule.key} ({self.purpose})"


class KeyVerdict(NamedTuple):
    rule: Rule
    state: State
    reason: str = ""
    freshness: Literal["fresh", "stale", "unknown"] = "unknown"
    strict: bool = True
    trust: Trust | None = None
    signer: str | None = None
    maker: str = ""  # who made the evidence, in words
    record: Record | None = None
    proof: Proof | None = None
    changed: tuple[str, ...] = ()  # a name that ends in / is a folder whose old files are unknown
    notes: tuple[str, ...] = ()
    notes_on_change: tuple[str, ...] = ()  # other keys may have the same, so the whole verdict shows them
    fix: str = ""
    of_base: bool = False  # the rule is the base's, and the change has no equal one
    waived: bool = False  # a person has accepted that the base's rule is not met
    questions: tuple[Question, ...] = ()
    rejections: tuple[Rejection, ...] = ()
    tests: TestReport | None = None
    due: tuple[DueCommand, ...] = ()

    @property
    def key(self) -> str:
        return self.rule.key

    @property
    def label(self) -> str:
        return f"{self.key} (base's rule)" if self.of_base else self.key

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
    def waits_for(self) -> Literal["a person", "a run", ""]:
        """What a key that blocks is waiting for. Empty if its author has something to mend."""
        standing = [each for each in self.rejections if not each.is_answered]
        if any(each.is_fresh and "agent" in each.record.get("by", {}) for each in standing):
            return ""
        lacks_evidence = self.state in ("missing", "ok")
        if lacks_evidence and not self.rule.is_committed:
            return "a run"
        if any(not question.accepted_by for question in self.questions):
            return "a person"
        if self.rule.is_review and (
            lacks_evidence or self.state in ("unsigned", "wrong-command", "self-review")
        ):
            return "a person"
        return ""

    def to_json(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "rule": "base" if self.of_base else "own",
            "state": self.state,
            "freshness": self.freshness,
            "strict": self.strict,
            "blocks": self.blocks,
            "waits_for": (self.blocks and self.waits_for) or None,
            "trust": self.trust,
            "signer": self.signer,
            "by": self.maker or None,
            "command": self.rule.command,
            "run_by": self.rule.run_by if self.rule.command else None,
            "package": self.rule.package or None,
            "reason": self.reason,
            "fix": self.fix,
            "changed": self.changed[:MAX_LISTED],
            "changed_count": len(self.changed),
            "notes": self.notes,
            "record": self.record and self.record["id"],
            "fingerprint": self.record and self.record["fingerprint"],
            "tests": self.tests and self.tests.to_json(),
            "rejections": [
                {"record": each.record["id"], "by": each.maker, "answered": each.is_answered}
                for each in self.rejections
            ],
        }


class Verdict(NamedTuple):
    keys: list[KeyVerdict]
    policy: Policy | None  # None where the change deletes the graph
    subject: str  # what was judged, such as "the working tree"
    base: str | None = None
    uncovered: tuple[str, ...] = ()  # changed files in no key's scope
    notes: tuple[str, ...] = ()
    runs: tuple[tuple[str, str], ...] = ()  # that the change carries: each one's id, and how it ended
    how_to_accept: str = ""  # set only where a person is reading

    @property
    def merge(self) -> bool:
        return not any(key.blocks for key in self.keys)

    @property
    def word(self) -> str:
        return "MERGE" if self.merge else "BLOCK"

    @property
    def questions(self) -> list[Question]:
        return list({question.id: question for each in self.keys for question in each.questions}.values())

    @property
    def due(self) -> list[DueCommand]:
        return [command for each in self.keys if not each.waived for command in each.due]

    def with_notes(self, *notes: str) -> "Verdict":
        return self._replace(notes=tuple(dict.fromkeys((*self.notes, *notes))))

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
            "questions": [question._asdict() for question in self.questions],
            "runs": [{"id": run, "status": status} for run, status in self.runs],
        }
