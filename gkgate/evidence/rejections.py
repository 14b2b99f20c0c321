"""Who made a record, and which rejections their makers have not taken back."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from gkgate.base.files import Files
from gkgate.evidence.change import Change
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import MAX_RECORD_BYTES, Name, Record
from gkgate.evidence.signing import Keyring, is_signed_alike
from gkgate.evidence.store import Store
from gkgate.evidence.verdict import Rejection

_MAX_RECENT = 50


class Author(NamedTuple):
    """Of a record. `name` is empty where a record of format 1 does not say."""

    name: str  # a signer, an address or an agent's role
    is_signer: bool = False
    is_agent: bool = False


class EverCarried(Store):
    """The records that a change has brought, as it first committed them.

    To delete, revert or edit a rejection does not take it back.
    """

    def __init__(self, files: Files, rule: Rule, change: Change) -> None:
        super().__init__(files, rule, held_by=(change.base, change.start))
        self._repository = change.end.repository
        added = change.records_added(rule)
        self._blobs = {
            name: blob for name, blob in added.items() if not change.base.exists(f"{rule.records}/{name}")
        }
        self._listed = {*self._listed, *self._blobs}

    def raw(self, name: Name) -> bytes:
        blob = self._blobs.get(name.file)
        if blob is None or self._repository.size(blob) > MAX_RECORD_BYTES:
            return super().raw(name)
        return self._repository.read(blob)


def author_of(record: Record, keyring: Keyring, signers: Sequence[str]) -> Author:
    signer = keyring.signer(record, signers)
    if signer:
        return Author(signer, is_signer=True)
    by = record.get("by", {})
    if "agent" in by:
        return Author(f"{by['agent']} at node {record.get('node')}", is_agent=True)
    return Author(by.get("email", "").lower() or by.get("name", ""))


def rejecter_of(record: Record, keyring: Keyring, signers: Sequence[str]) -> Author | None:
    """None if its maker has no say. A signer's rejection outlives the key that signed it."""
    author = author_of(record, keyring, signers)
    if author.is_signer or not signers:
        return author
    if "signature" not in record:
        return None
    return next((Author(who, is_signer=True) for who in signers if who.lower() == author.name), None)


def in_words(record: Record, author: Author) -> str:
    if author.is_agent:
        return f"{author.name} of run {record.get('run')}"
    return author.name


def rejections_in(store: Store, keyring: Keyring, among: Iterable[Name] | None = None) -> list[Rejection]:
    """Oldest first. For a key with signers, only theirs have a say."""
    families = store.rejecting_families
    if not families:
        return []
    signers = store.rule.signers
    if among is None:
        among = store.newest_first(families)
    found = []
    for name in sorted(among):
        record = store.read(name) if name.family in families else None
        author = rejecter_of(record, keyring, signers) if record else None
        if record and author:
            # A record's name sorts after those of all the records that its maker had.
            answers = (
                later for later in store.later_than(name) if _answers(store, keyring, later, record, author)
            )
            found.append(
                Rejection(record, in_words(record, author), next(answers, None), store.matches(record))
            )
    return found


def recent_rejections(store: Store, keyring: Keyring) -> list[Rejection]:
    """Where no base tells the change's own from those of the past: the newest, and any of this code."""
    families = store.rejecting_families
    if not families:
        return []
    return rejections_in(store, keyring, {*islice(store.newest_first(families), _MAX_RECENT), *store.current})


def last_rejections(store: Store, keyring: Keyring) -> dict[Author, Name]:
    """Each maker's newest, answered or not."""
    families = store.rejecting_families
    if not families:
        return {}
    found: dict[Author, Name] = {}
    for name in islice(store.newest_first(families), _MAX_RECENT):
        record = store.read(name)
        author = None
        if record:
            author = rejecter_of(record, keyring, store.rule.signers)
        if author:
            found.setdefault(author, name)
    return found


def _answers(store: Store, keyring: Keyring, name: Name, rejection: Record, rejecter: Author) -> bool:
    later = store.read(name)
    if later is None:
        return False
    has_seen_it = rejection["id"] in later["supersedes"]
    is_other_code = later["fingerprint"] != rejection["fingerprint"]
    if later["format"] == 1:  # it names only rejections of the same code
        has_seen_it = has_seen_it or (rejection["format"] == 1 and is_other_code)
    if not has_seen_it or not rejecter.name:
        return has_seen_it
    if not _speaks_for(later, author_of(later, keyring, store.rule.signers), rejection, rejecter):
        return False
    return not rejecter.is_agent or is_other_code or later.get("run") == rejection.get("run")


def _speaks_for(later: Record, author: Author, rejection: Record, rejecter: Author) -> bool:
    if author.name.lower() != rejecter.name.lower():
        return False
    if author.is_signer:
        return True
    if rejecter.is_signer:  # their key has been replaced since
        return is_signed_alike(later, rejection)
    if "command" in later:  # running a command is no opinion
        return False
    # An agent has its user's git identity, so its routine evidence must not pass for their change of mind.
    return is_in_person(later) or not is_in_person(rejection)


def is_in_person(record: Record) -> bool:
    return record.get("by", {}).get("in_person", False)
