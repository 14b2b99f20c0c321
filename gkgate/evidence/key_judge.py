"""The verdict on one key. Read `KeyJudge.verdict` as the specification."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from gkgate.base.errors import counted, some
from gkgate.base.files import Files
from gkgate.evidence.change import Change
from gkgate.evidence.content import check_artifact, check_plain, plain_bytes
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Name, Ran, Record, is_rejection, names_among, sha256
from gkgate.evidence.signing import ALLOWED_SIGNERS, Keyring
from gkgate.evidence.store import Store, changed_since
from gkgate.evidence.verdict import KeyVerdict, Proof, Trust
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import EMPTY_TREE


class Terms(NamedTuple):
    """The circumstances of one verdict."""

    change: Change | None = None
    ran: Collection[str] = ()  # ids of the records that this invocation made
    rerun: bool = False  # trust no other result of a command
    merged: bool = False  # nobody can add evidence to this tree, so only commands must be fresh


def ending(ran: Ran) -> str:
    if "edited" in ran:
        return f"ran on edited code, because a command changed {some(ran['edited'])}"
    if ran["timed_out"]:
        return f"timed out after {ran['milliseconds'] / 1000:.0f} s"
    return f"was killed by signal {-ran['exit']}" if ran["exit"] < 0 else f"exited {ran['exit']}"


class KeyJudge:
    """With `consent`, a pass counts only if it was signed under those rules (see `Keyring.with_rule`)."""

    def __init__(self, rule: Rule, files: Files, keyring: Keyring, terms: Terms, consent: str | None) -> None:
        self.consent = consent
        self.rule = rule
        self.keyring = keyring
        self.terms = terms
        self.store = Store(files, rule)
        self._command = rule.command and sha256(rule.command)

    def verdict(self) -> KeyVerdict:
        return (
            self._not_required()
            or self._scope_fault(self.store.snapshot)
            or self._failed_just_now()
            or self._rejected_despite_rerun()
            or self._by_matching_records()
            or self._by_newest_record()
            or self._by_plain_file()
            or self._nothing_counts()
        )

    def _not_required(self) -> KeyVerdict | None:
        """A pattern with a typo is never touched, so it must not pass for untouched."""
        change = self.terms.change
        if self.rule.when != "changed" or not change or self.consent is not None or change.touches(self.rule):
            return None
        if self._scope_fault(change.end) and self._scope_fault(change.base):
            return None
        return KeyVerdict(self.rule, "skipped", "the change leaves its paths alone")

    def _scope_fault(self, snapshot: Snapshot | None) -> KeyVerdict | None:
        if snapshot is None:
            return None
        project = snapshot.fingerprint((), (self.rule.folder,))
        for pattern in self.rule.paths:
            if pattern[0] != "!" and not Scope([pattern]).matches_any(snapshot.repository.trees, project):
                return KeyVerdict(self.rule, "no-match", f"the pattern '{pattern}' matches no file")
        if self.rule.paths and snapshot.fingerprint(self.rule.paths, (self.rule.folder,)) == EMPTY_TREE:
            return KeyVerdict(self.rule, "no-match", "its paths exclude every file")
        return None

    def _failed_just_now(self) -> KeyVerdict | None:
        """A failure that this invocation saw blocks, signed or not and whatever it did to the tree."""
        for name in self.store.names if self.terms.ran else ():
            record = self.store.read(name) if name.id in self.terms.ran else None
            if record and record["outcome"] == "fail" and self._right_command(record):
                return self._decide([name], 0)
        return None

    def _rejected_despite_rerun(self) -> KeyVerdict | None:
        """Distrusting committed results must not wave away a person's rejection."""
        if not self.terms.rerun:
            return None
        trusting = KeyJudge(self.rule, self.store.files, self.keyring, self.terms._replace(rerun=False), None)
        verdict = trusting._by_matching_records()
        return verdict if verdict and verdict.record and is_rejection(verdict.record) else None

    def _by_matching_records(self) -> KeyVerdict | None:
        standing, failures = self.store.standing(self.store.current, self._has_say)
        return self._decide(self._deciding(standing, self._is_current), failures)

    def _by_newest_record(self) -> KeyVerdict | None:
        """With no match, the newest record decides, together with the others for the same code."""
        groups = self.store.by_tree()
        for newest in self._newest_first():
            standing, failures = self.store.standing(groups.pop(newest.tree, ()), self._qualifies)
            if verdict := self._decide(self._deciding(standing, lambda record: True), failures):
                return verdict
        return None

    def _by_plain_file(self) -> KeyVerdict | None:
        if self.rule.command or self.rule.signers or self._plain is None or self._plain_is_inherited():
            return None
        state, reason, proof = check_plain(self.store.files, self.rule, self._plain)
        reason = reason or f"{self.rule.view} is a plain file, which is bound to no tree"
        strict = self.rule.freshness == "strict" and not self.terms.merged
        return KeyVerdict(self.rule, state, reason, "unknown", strict, "attached", proof=proof)

    def _nothing_counts(self) -> KeyVerdict:
        rule, change = self.rule, self.terms.change
        own = [name for name in self.store.names if name.id not in self._inherited]
        record = self.store.read(own[-1]) if own else None
        if record and not self._right_command(record):
            what = f"`{record['command']['text']}` was run" if "command" in record else "a file was attached"
            return KeyVerdict(rule, "wrong-command", f"{what}, but only a run of `{rule.command}` counts")
        if self.consent is not None:
            reason = f"its rule or signers change, and {' or '.join(rule.signers)} must approve that"
            return KeyVerdict(rule, "unsigned", reason)
        if record and rule.signers:
            fault = (
                f"is not signed by them, going by {ALLOWED_SIGNERS}"
                if "signature" in record
                else "is unsigned"
            )
            return KeyVerdict(rule, "unsigned", f"needs {' or '.join(rule.signers)}; the record {fault}")
        if change and (len(own) < len(self.store.names) or self._plain_is_inherited()):
            reason = f"its evidence comes from {change.name}, and this change touches its paths"
        elif self._plain is not None:
            reason = (
                f"{rule.view} is a plain file, but this key needs a {'run' if rule.command else 'signature'}"
            )
        else:
            reason = "nothing is recorded" if record is None else "it has not run in this invocation"
        return KeyVerdict(rule, "missing", reason)

    # Which records count.

    def _right_command(self, record: Record) -> bool:
        if not self._command or is_rejection(record):
            return True
        return "command" in record and record["command"]["sha256"] == self._command

    def _qualifies(self, record: Record) -> bool:
        """Whether the record has the required command and signer."""
        if not self._right_command(record):
            return False
        if (
            self.consent is not None
            and record["outcome"] == "pass"
            and record.get("rules", "?") != self.consent
        ):
            return False
        if self.rule.signers:
            return self.keyring.signer(record, self.rule.signers) is not None
        return not (self.terms.rerun and self._command) or record["id"] in self.terms.ran

    def _has_say(self, record: Record) -> bool:
        """A failure in part of the scope is a failure; a pass must cover all of it."""
        return self._qualifies(record) and (record["outcome"] == "fail" or self.store.covers(record))

    def _is_current(self, record: Record) -> bool:
        return self.store.matches(record) and self._has_say(record)

    def _deciding(self, standing: list[Name], applies: Callable[[Record], bool]) -> list[Name]:
        """An unreadable record stays in, because it may be a failure."""
        return [
            name
            for name in standing
            if (record := self.store.read(name)) is None
            or (
                self._qualifies(record)
                and applies(record)
                and (record["outcome"] == "fail" or name.id not in self._inherited)
            )
        ]

    def _newest_first(self) -> Iterator[Name]:
        families = self.store.families
        possible = {family for family, record in families.items() if self._right_command(record)}
        for name in reversed(self.store.names):
            if name.family in possible and name.id not in self._inherited:
                record = self.store.read(name)
                if record is None or self._qualifies(record):
                    yield name

    @cached_property
    def _inherited(self) -> set[str]:
        """Ids of the base's attached and signed records, if the change touches what they approved."""
        change = self.terms.change
        if not change or self.terms.merged or not change.touches(self.rule):
            return set()
        held = [names_among(side.names(self.rule.records)) for side in (change.base, change.start)]
        if change.end is not self.store.files:  # a test merge, which lacks what the base has pruned since
            held.append(list(set(self.store.names) - set(names_among(change.end.names(self.rule.records)))))
        # An unsigned run speaks of a tree, not of a change, so its freshness alone decides.
        runs = {family for family, record in self.store.families.items() if "command" in record}
        return {name.id for names in held for name in names if self.rule.signers or name.family not in runs}

    @cached_property
    def _plain(self) -> bytes | None:
        return plain_bytes(self.store.files, self.rule)

    def _plain_is_inherited(self) -> bool:
        change = self.terms.change
        if not change or self.terms.merged or self._plain is None or not change.touches(self.rule):
            return False
        held = (plain_bytes(side, self.rule) for side in (change.base, change.start))
        return any(data is not None and data.split() == self._plain.split() for data in held)

    # What the records that count say.

    def _decide(self, names: list[Name], failures: int) -> KeyVerdict | None:
        """Any fault among them blocks: clocks never decide between a pass and a failure."""
        verdicts = [self._assess(name) for name in names]
        if not verdicts:
            return None
        verdict = max(
            verdicts, key=lambda each: (each.state == "failed", each.state != "ok", not each.satisfied)
        )
        if verdict.state == "ok" and failures:
            note = f"passed after {counted(failures, 'failure')} on the same code"
            return verdict._replace(notes=(note,))
        return verdict

    def _assess(self, name: Name) -> KeyVerdict:
        store, rule = self.store, self.rule
        record = store.read(name)
        if record is None:
            return KeyVerdict(rule, "corrupt", f"the record {store.path(name)} {store.faults[name]}")
        signer = self.keyring.signer(record, rule.signers)
        trust: Trust = "recorded" if "command" in record else "attached"
        trust = "rerun" if name.id in self.terms.ran else "signed" if signer else trust
        verdict = self._with_freshness(
            KeyVerdict(rule, "ok", trust=trust, signer=signer, record=record), record
        )
        if "command" in record:
            raw = store.raw(name)
            verdict = verdict._replace(proof=Proof(store.path(name), sha256(raw), len(raw)))
            if record["outcome"] == "fail":
                reason = f"`{record['command']['text']}` {ending(record['command'])}"
                return verdict._replace(state="failed", reason=reason)
            return verdict
        artifact = record["artifact"]
        content = check_artifact(
            store.files, f"{rule.records}/{artifact['file']}", artifact["sha256"], rule.kind
        )
        if record["outcome"] == "fail":
            reason = (
                "rejected"
                + (f" by {signer}" if signer else "")
                + (f": {record['note']}" if "note" in record else "")
            )
            return verdict._replace(state="failed", reason=reason, proof=content.proof)
        return verdict._replace(
            state=content.state, reason=content.reason or verdict.reason, proof=content.proof
        )

    def _with_freshness(self, verdict: KeyVerdict, record: Record) -> KeyVerdict:
        rule, snapshot = self.rule, self.store.snapshot
        strict = rule.freshness == "strict" if rule.freshness else "command" in record or bool(rule.signers)
        if self.terms.merged and (rule.signers or not rule.command):
            strict = False
        verdict = verdict._replace(strict=strict)
        if snapshot is None or record["fingerprint"] is None:
            return verdict._replace(reason="freshness is unknown outside a git repository")
        if not self.store.covers(record):
            return verdict._replace(
                freshness="stale", reason="it was recorded for fewer files than its paths select"
            )
        if self.store.matches(record):
            return verdict._replace(freshness="fresh")
        changed = tuple(changed_since(self.store, snapshot, record))
        return verdict._replace(freshness="stale", changed=changed, reason=f"changed since: {some(changed)}")
