"""What a key's committed records say of it: which of them count, and which rejections stand."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from gkgate.base.errors import some
from gkgate.base.files import Files
from gkgate.evidence.by_results import of_run, passed_after
from gkgate.evidence.change import question_id
from gkgate.evidence.content import check_artifact, check_plain, plain_bytes
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Name, Record, is_rejection, sha256
from gkgate.evidence.rejections import (
    Author,
    EverCarried,
    author_of,
    in_words,
    last_rejections,
    recent_rejections,
    rejections_in,
)
from gkgate.evidence.results import Slot
from gkgate.evidence.scopes import scope_of
from gkgate.evidence.signing import ALLOWED_SIGNERS, Keyring
from gkgate.evidence.store import Store, changed_since, source_changed
from gkgate.evidence.terms import Terms
from gkgate.evidence.verdict import KeyVerdict, Proof, Question, Rejection
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot, Worktree, at_commit

_MAX_STALE_READ = 50  # an older record could only say "stale" where the key now says "missing"


class Consent(NamedTuple):
    """A change alters a signed key's rule or signers, so an approval counts only if it was given to that."""

    rules: str | None  # see `Keyring.with_rule`; None where the change drops the key, which nobody can sign


class ByRecords:
    """Committed evidence is for the branch by itself, so that a base that moves does not void it."""

    def __init__(
        self, rule: Rule, files: Files, keyring: Keyring, terms: Terms, consent: Consent | None = None
    ) -> None:
        self.rule = rule
        self.files = files
        self.keyring = keyring
        self.terms = terms
        self.consent = consent
        self.snapshot = files if isinstance(files, Snapshot) else None
        self.change = terms.change and terms.change.by_itself()
        self._command = rule.command and sha256(rule.command)

    @cached_property
    def _is_touched(self) -> bool:
        return self.change is not None and self.change.touches(self.rule)

    @cached_property
    def _store(self) -> Store:
        """All of them, unless only those that the change carries can count."""
        return self._carried if self._needs_own_evidence else self._all

    @cached_property
    def _all(self) -> Store:
        return Store(self.files, self.rule)

    @cached_property
    def _carried(self) -> Store:
        change = self.change
        if change:
            return Store(self.files, self.rule, held_by=(change.base, change.start))
        return self._all

    @cached_property
    def _ever_carried(self) -> Store:
        """For rejections. An approval that was deleted is gone."""
        change = self.change
        if change and change.records_added(self.rule):
            return EverCarried(self.files, self.rule, change)
        return self._carried

    @property
    def _needs_own_evidence(self) -> bool:
        """Last week's approval does not approve this week's change.

        An unsigned run speaks of a tree and not of a change, so its freshness alone decides.
        """
        return self._is_touched and not self.terms.merged and (self.rule.is_review or not self.rule.command)

    def matching(self) -> KeyVerdict | None:
        store = self._store
        names = store.current
        if self.rule.is_review and self._needs_own_evidence:
            names = store.names  # an approval of the same diff may be for any tree
        standing, failures = store.standing(names, self._is_current)
        return self._decide([name for name in standing if self._may_decide(name, must_match=True)], failures)

    def newest(self) -> KeyVerdict | None:
        """With no match, the newest record decides, together with the others for the same code."""
        store = self._store
        for newest in islice(self._newest_first(), _MAX_STALE_READ):
            if self._may_decide(newest, must_match=False):
                standing, failures = store.standing(store.for_tree(newest.tree), self._qualifies)
                verdict = self._decide([name for name in standing if self._may_decide(name, False)], failures)
                if verdict:
                    return verdict
        return None

    def plain_file(self) -> KeyVerdict | None:
        if self.rule.command or self.rule.is_review or self._plain is None or self._plain_is_inherited():
            return None
        state, reason, proof = check_plain(self.files, self.rule, self._plain)
        reason = reason or f"{self.rule.view} is a plain file, which is bound to no tree"
        strict = self.rule.freshness == "strict" and not self.terms.merged
        return KeyVerdict(self.rule, state, reason, "unknown", strict, "attached", proof=proof)

    def nothing_counts(self) -> KeyVerdict:
        rule = self.rule
        offered = (self._store.read(name) for name in islice(self._store.newest_first(), _MAX_STALE_READ))
        record = next((each for each in offered if each and _is_evidence(each)), None)
        if record and not self._right_command(record):
            if "command" in record:
                what = f"`{record['command']['text']}` was run"
            else:
                what = "a file was attached"
            return KeyVerdict(rule, "wrong-command", f"{what}, but only a run of `{rule.command}` counts")
        if self.consent and not (record and self._is_by_an_author(record)):
            reason = f"its rule or signers change, and {' or '.join(rule.signers)} must approve that"
            return KeyVerdict(rule, "unsigned", reason)
        if record and author_of(record, self.keyring, rule.signers) in self._last_rejections:
            return KeyVerdict(rule, "missing", "whoever approved it has since rejected it")
        if record and self._is_by_an_author(record):
            who = (
                author_of(record, self.keyring, rule.signers).name or "somebody whom the record does not name"
            )
            return KeyVerdict(rule, "self-review", f"{who} approved it, but an author of the change may not")
        if record and rule.signers:
            fault = f"is not signed by them, going by {ALLOWED_SIGNERS}"
            fault = fault if "signature" in record else "is unsigned"
            return KeyVerdict(rule, "unsigned", f"needs {' or '.join(rule.signers)}; the record {fault}")
        return KeyVerdict(rule, "missing", self.terms.refused.get(rule.key) or self._why_missing(record))

    def _why_missing(self, record: Record | None) -> str:
        rule, change = self.rule, self.change
        if change and (
            (self._needs_own_evidence and self._all.families and not record) or self._plain_is_inherited()
        ):
            return f"its evidence comes from {change.name}, and this change touches its paths"
        if self._plain is not None:
            return (
                f"{rule.view} is a plain file, but this key needs {'a run' if rule.command else 'a reviewer'}"
            )
        if record is None:
            return "nothing is recorded"
        return "it has not run in this invocation"

    # Which records count.

    def _right_command(self, record: Record) -> bool:
        return not self._command or ("command" in record and record["command"]["sha256"] == self._command)

    def _qualifies(self, record: Record) -> bool:
        """Whether the record has the required command and maker."""
        if not _is_evidence(record) or not self._right_command(record):
            return False
        is_pass = record["outcome"] == "pass"
        if is_pass and self.consent and record.get("rules", "") != self.consent.rules:
            return False
        if self.rule.signers and not self._is_signed(record):
            return False
        if self.rule.is_review:
            return not (is_pass and self._is_by_an_author(record))
        return not (self.terms.rerun and self._command) or record["id"] in self.terms.ran

    def _is_signed(self, record: Record) -> bool:
        """The approval of a new key is signed with the old one, and still counts once that has merged."""
        if self.keyring.signer(record, self.rule.signers):
            return True
        if self._needs_own_evidence or record.get("rules") != self.keyring.with_rule(self.rule):
            return False
        earlier = self._signers_when_made(record)
        return earlier is not None and Keyring(earlier).signer(record, self.rule.signers) is not None

    def _signers_when_made(self, record: Record) -> Snapshot | None:
        """A commit of the base's own history, since anybody can list their key in another."""
        if self.terms.merged and self.change and Keyring(self.change.start).text != self.keyring.text:
            return self.change.start  # a shallow clone has no other
        if self.terms.merged or self.terms.landed:
            settled = self.snapshot
        else:
            settled = self.change and self.change.start
        base = record.get("base", "")
        if not settled or not settled.head or not settled.repository.is_commit(base):
            return None
        if settled.repository.merge_base(base, settled.head) != base:
            return None
        return at_commit(settled.repository, base)

    def _is_by_an_author(self, record: Record) -> bool:
        rule, change = self.rule, self.change
        if not rule.is_review or rule.allow_self_review or not change or self.terms.merged:
            return False
        if not self._needs_own_evidence and all(name.id != record["id"] for name in self._carried.names):
            return False  # it was given to an earlier change
        author = author_of(record, self.keyring, rule.signers)
        if author.is_agent or (rule.signers and not author.is_signer):
            return False
        return not author.name or author.name.lower() in change.authors(rule.folder)

    def _is_current(self, record: Record) -> bool:
        """A failure in part of the scope is a failure; a pass must cover all of it."""
        if not self._matches(record) or not self._qualifies(record):
            return False
        return record["outcome"] == "fail" or self._covers(record)

    def _covers(self, record: Record) -> bool:
        rule, store = self.rule, self._store
        if store.covers(record, scope_of(rule, self.files)):
            return True
        # Format 1 knew only `paths`. That is enough while the change leaves the rest of the scope alone.
        paths = Scope(rule.paths)
        is_rest_changed = self.change and not all(map(paths.holds, self.change.files(rule)))
        return record["format"] == 1 and not is_rest_changed and store.covers(record, rule.paths)

    def _matches(self, record: Record) -> bool:
        """A review speaks for a diff, and all other evidence for a tree."""
        is_same_tree = self._store.matches(record)
        if "change" not in record or not self.change or not self._needs_own_evidence:
            return is_same_tree
        return not self._changed_in_diff(record) or (is_same_tree and self._saw_more(record))

    def _saw_more(self, record: Record) -> bool:
        """Whether the reviewer compared this very branch with an older commit than the present merge base."""
        assert self.change
        repository = self.change.end.repository
        fork = self.change.start.head
        theirs, head = record.get("base"), record.get("head")
        if not (fork and theirs and head and repository.is_commit(theirs) and repository.is_commit(head)):
            return False
        return repository.merge_base(theirs, fork) == theirs and repository.merge_base(fork, head) == fork

    def _changed_in_diff(self, record: Record) -> list[str]:
        assert self.change
        now = self.change.diff(self.rule)
        then = record["change"]
        changed = {path for path in now.keys() | then.keys() if now.get(path) != then.get(path)}
        if "source" in record and not source_changed(self.change.end, record):
            changed.discard(record["source"]["path"])
        return sorted(changed)

    def _may_decide(self, name: Name, must_match: bool) -> bool:
        """An unreadable record may, because it may be a failure."""
        record = self._store.read(name)
        if record is None:
            return True
        if must_match:
            counts = self._is_current(record)
        else:
            counts = self._qualifies(record)
        return counts and not self._is_taken_back(name, record)

    def _is_taken_back(self, name: Name, approval: Record) -> bool:
        """A maker's rejection ends their earlier approvals. Withdrawing it does not bring those back."""
        if not self._last_rejections or approval["outcome"] != "pass":
            return False
        rejection = self._last_rejections.get(author_of(approval, self.keyring, self.rule.signers))
        return rejection is not None and rejection > name

    @cached_property
    def _last_rejections(self) -> dict[Author, Name]:
        if not self.rule.is_review or not self._needs_own_evidence:
            return {}
        return last_rejections(self._ever_carried, self.keyring)

    def _newest_first(self) -> Iterator[Name]:
        """The change's own records come first, whatever the clocks of others said."""
        store = self._store
        families = store.families
        possible = {
            family for family, each in families.items() if _is_evidence(each) and self._right_command(each)
        }
        if self.change and store is not self._carried:
            yield from self._carried.newest_first(possible)
        yield from store.newest_first(possible)

    @cached_property
    def _plain(self) -> bytes | None:
        return plain_bytes(self.files, self.rule)

    def _plain_is_inherited(self) -> bool:
        change = self.change
        if not change or self._plain is None or not self._needs_own_evidence:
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
        if verdict.state == "ok" and failures and (self.rule.command or not self.rule.is_review):
            return verdict._replace(notes=(passed_after(failures),))
        return verdict

    def _assess(self, name: Name) -> KeyVerdict:
        store, rule = self._store, self.rule
        record = store.read(name)
        if record is None:
            return KeyVerdict(rule, "corrupt", f"the record {store.path(name)} {store.faults[name]}")
        verdict = self._with_freshness(self._with_maker(record), record)
        if "command" in record:
            raw = store.raw(name)
            verdict = verdict._replace(proof=Proof(store.path(name), sha256(raw), len(raw)))
            return of_run(verdict, self._with_local_output(record), self.terms.results)
        artifact = record["artifact"]
        content = check_artifact(
            self.files, f"{rule.records}/{artifact['file']}", artifact["sha256"], rule.kind
        )
        return verdict._replace(
            state=content.state, reason=content.reason or verdict.reason, proof=content.proof
        )

    def _with_maker(self, record: Record) -> KeyVerdict:
        author = author_of(record, self.keyring, self.rule.signers)
        who = in_words(record, author)
        verdict = KeyVerdict(self.rule, "ok", record=record, signer=who if author.is_signer else None)
        if author.is_signer:
            return verdict._replace(trust="signed", maker=f"signed by {who}")
        if "command" not in record:
            return verdict._replace(trust="attached", maker=f"by {who}" if who else "")
        if record["id"] in self.terms.ran:
            return verdict._replace(trust="rerun", maker="run here")
        return verdict._replace(
            trust="recorded", maker=f"the author's word ({who})" if who else "the author's word"
        )

    def _with_local_output(self, record: Record) -> Record:
        """The output of a committed run is only on the machine that ran it."""
        result = self.terms.results and self.terms.results.find(Slot(self.rule, record["fingerprint"] or ""))
        if not result or result["id"] != record["id"]:
            return record
        return {**record, "command": result["command"]}

    def _with_freshness(self, verdict: KeyVerdict, record: Record) -> KeyVerdict:
        rule, snapshot = self.rule, self.snapshot
        # With nothing in its scope to review, the base's approval is good enough, whatever tree it was for.
        has_nothing_to_review = rule.is_review and self.change and not self._is_touched and not self.consent
        # An approval of a diff is for no one tree, and the diff is gone once it has merged.
        is_merged = self.terms.merged or (self.terms.landed and "change" in record)
        is_lenient = is_merged or has_nothing_to_review or rule.freshness == "report"
        verdict = verdict._replace(strict=not is_lenient)
        if snapshot is None or record["fingerprint"] is None:
            is_strict = verdict.strict and (
                rule.freshness == "strict" or "command" in record or rule.is_review
            )
            return verdict._replace(reason="freshness is unknown outside a git repository", strict=is_strict)
        if not self._covers(record):
            return verdict._replace(
                freshness="stale", reason="it was recorded for fewer files than its scope holds"
            )
        if self._matches(record):
            return verdict._replace(freshness="fresh")
        if "change" in record and self._needs_own_evidence:
            changed = tuple(self._changed_in_diff(record))
        else:
            changed = tuple(changed_since(rule, snapshot, record))
        return verdict._replace(freshness="stale", changed=changed, reason=f"changed since: {some(changed)}")

    # Rejections.

    def with_rejections(self, verdict: KeyVerdict) -> KeyVerdict:
        """One that stands blocks the key, whatever else was recorded, until a person overrules it."""
        if self.rule.package:
            return verdict
        rejections = self._rejections(verdict.state != "skipped")
        standing = [each for each in rejections if not each.is_answered]
        questions = [self._question_about(each) for each in standing]
        verdict = verdict._replace(rejections=tuple(rejections), questions=(*verdict.questions, *questions))
        blocking = [each for each, asked in zip(standing, questions, strict=True) if not asked.accepted_by]
        if not blocking:
            return verdict
        newest = blocking[-1]
        artifact = newest.record["artifact"]
        path = f"{self.rule.records}/{artifact['file']}"
        return verdict._replace(
            state="failed",
            reason="; ".join(map(_rejected, blocking)),
            freshness="fresh" if newest.is_fresh else "stale",
            trust="signed" if "signature" in newest.record else "attached",
            signer=self.keyring.signer(newest.record, self.rule.signers),
            maker=_by(newest),
            record=newest.record,
            proof=check_artifact(self.files, path, artifact["sha256"], "text").proof,
            due=() if newest.is_fresh else verdict.due,
        )

    def _rejections(self, is_required: bool) -> list[Rejection]:
        """Those that the change carries. The base's are settled, unless the change returns to their code."""
        if self.terms.merged and self.change is None:
            return []
        if self.terms.landed:
            return self._rejections_of_this_code()
        if self.change is None:  # an answered one of other code is no news
            recent = recent_rejections(self._all, self.keyring)
            return [each for each in recent if each.is_fresh or not each.is_answered]
        is_only_on_disk = isinstance(self.files, Worktree) and not self.change.records_added(self.rule)
        if is_only_on_disk and not self._all.rejecting_families:
            return []  # on disk, this is quicker to learn than which records are the change's
        rejections = rejections_in(self._ever_carried, self.keyring)
        if is_required and self.rule.is_committed and self._is_touched and not self.terms.merged:
            carried = {each.record["id"] for each in rejections}
            rejections += [
                each for each in self._rejections_of_this_code() if each.record["id"] not in carried
            ]
        return rejections

    def _rejections_of_this_code(self) -> list[Rejection]:
        if not self._all.rejecting_families:
            return []
        return [each for each in rejections_in(self._all, self.keyring, self._all.current) if each.is_fresh]

    def _question_about(self, rejection: Rejection) -> Question:
        asked = rejection_id(rejection)
        text = f"{self.rule.key}: overruling the rejection {_by(rejection)}".rstrip()
        return Question(asked, text, self.change.accepted_by(asked) if self.change else "")


def rejection_id(rejection: Rejection) -> str:
    """Of the question whether to overrule it."""
    return question_id("rejection", rejection.record["id"])


def _is_evidence(record: Record) -> bool:
    """Rejections, and the records that withdraw them, are judged apart."""
    return not is_rejection(record) and record["outcome"] != "withdrawn"


def _by(rejection: Rejection) -> str:
    return f"by {rejection.maker}" if rejection.maker else ""


def _rejected(rejection: Rejection) -> str:
    text = f"rejected {_by(rejection)}".rstrip()
    note = rejection.record.get("note")
    return f"{text}: {note}" if note else text
