"""A change against a base: the base's rules, what the change touches, who wrote it and who accepted what."""

import re
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.evidence.policy import Policy, Rule, policy_of
from gkgate.evidence.record import sha256
from gkgate.evidence.scopes import fingerprint
from gkgate.formats.document import MAX_BYTES
from gkgate.formats.findings import errors_in
from gkgate.git.branches import Branches
from gkgate.git.process import git
from gkgate.git.project import GRAPH_FILE, STATE_DIR
from gkgate.git.snapshot import Snapshot, at_commit
from gkgate.graph.checks import CRITERIA_DIR
from gkgate.graph.load import check_graph

UNREADABLE_BASE = (
    "unreadable-base"  # the id of the question that a change which mends the base's rules raises
)

# A fault in these parts of the base's graph cannot alter what it requires.
_WORKFLOW_FIELDS = re.compile("metadata|topology|inputs|nodes|loops|routes|limits|hooks|setup|host")


class Acceptance(NamedTuple):
    """A person's yes to changed rules, retired tests or a rejection that is to be overruled."""

    everything_by: str = ""  # who accepts all that the report lists
    by_question: Mapping[str, str] = MappingProxyType({})  # who accepted each of these ids


class Change(NamedTuple):
    name: str  # the base, as the user knows it
    base: Snapshot  # whose rules hold
    start: Snapshot  # the change is what differs between these two
    end: Snapshot
    acceptance: Acceptance | None = None
    # Where `end` is a test merge: the merge base and the branch's head, which committed evidence is for.
    branch: tuple[Snapshot, Snapshot] | None = None
    is_named: bool = False  # the user chose the base

    def is_empty(self) -> bool:
        """Whether the base has all of it already."""
        return self.start.head == self.end.head and self.start.fingerprint() == self.end.fingerprint()

    def by_itself(self) -> "Change":
        return self._replace(start=self.branch[0], end=self.branch[1], branch=None) if self.branch else self

    def accepted_by(self, question: str) -> str:
        if self.acceptance is None:
            return ""
        return self.acceptance.by_question.get(question) or self.acceptance.everything_by

    def touches(self, rule: Rule) -> bool:
        return fingerprint(rule, self.start) != fingerprint(rule, self.end)

    def files(self, rule: Rule) -> list[str]:
        """The files in the rule's scope that the change adds, edits or deletes."""
        trees = self.end.repository.trees
        return list(trees.differences(fingerprint(rule, self.start), fingerprint(rule, self.end)))

    def authors(self, evidence_folder: str) -> set[str]:
        """The addresses, in lower case, of those who wrote its code. To commit only evidence is not to."""
        start, end = self.branch or (self.start, self.end)
        return _authors(start, end, evidence_folder)

    def base_policy(self, path: str) -> Policy | None:
        """None if the base has no graph. Rules that cannot be read are an error, never no rules."""
        try:
            return _policy_in(self.base, path)
        except GkError as error:
            if self.accepted_by(UNREADABLE_BASE):
                return None
            message = f"the rules of {self.name} cannot be read: {error.message}"
            raise GkError(
                "BASE_INVALID", message, "a maintainer must accept a change that mends them"
            ) from None

    def has_unreadable_rules(self, path: str) -> bool:
        try:
            _policy_in(self.base, path)
        except GkError:
            return True
        return False

    def amended_keys(self, path: str) -> set[str]:
        """The keys whose rule this change adds, drops or edits."""
        if same_rules(self.start, self.end, path):
            return set()
        return {rule.key for rule in _required_in(self.start, path) ^ _required_in(self.end, path)}

    def keys_amended_by_base(self, path: str) -> set[str]:
        """The keys whose rule the base has added, dropped or edited since the branch began."""
        if self.start is self.base:
            return set()
        return self._replace(end=self.base).amended_keys(path)


def question_id(*facts: object) -> str:
    """The same for as long as the same thing is asked."""
    return sha256(repr(facts))[:16]


@lru_cache(maxsize=8)
def _authors(start: Snapshot, end: Snapshot, evidence_folder: str) -> set[str]:
    repository = end.repository
    said = ""
    if end.head:
        form = "--format=<%ae> <%aE> %(trailers:key=Co-authored-by,valueonly)"
        commits = [end.head, *([f"^{start.head}"] if start.head else [])]
        code = (".", f":(exclude){STATE_DIR}", f":(exclude,literal){evidence_folder}")
        log = git(repository.root, "log", "--no-merges", "--full-history", form, *commits, "--", *code)
        said = log.decode(errors="replace")
    committed = end.with_tree(repository.project_tree(end.head))
    if end.fingerprint((), (evidence_folder,)) != committed.fingerprint((), (evidence_folder,)):
        said += f"<{repository.identity[1]}>"
    return {address.lower() for address in re.findall(r"<([^<>]+)>", said)}


@lru_cache(maxsize=8)
def _policy_in(side: Snapshot, path: str) -> Policy | None:
    raw = side.read(path, MAX_BYTES)
    if raw is None:
        return None
    if side.repository.prefix and not (side.exists(GRAPH_FILE) or side.exists(STATE_DIR)):
        # Or a change could add one of those beside the graph, and so hide the base's criteria.
        raise GkError("BASE_INVALID", f"there, {path} belongs to a project further up")
    loaded = check_graph(side, path, raw, thorough=False)
    for found in errors_in(loaded.findings):
        if found.file != path or not _WORKFLOW_FIELDS.match(found.path):
            raise GkError("BASE_INVALID", f"{found.file}:{found.line}: {found.message}")
    return policy_of(loaded)


def _required_in(side: Snapshot, path: str) -> set[Rule]:
    try:
        policy = _policy_in(side, path)
    except GkError:
        return set()
    return {policy.rules[key] for key in policy.required} if policy else set()


def same_rules(one: Snapshot, other: Snapshot, path: str) -> bool:
    """Whether both have the same files of rules. Comparing them spares parsing them."""
    try:
        return _sources(one, path) == _sources(other, path)
    except GkError:
        return False


def _sources(side: Snapshot, path: str) -> dict[str, bytes | None]:
    paths = [path, *(f"{CRITERIA_DIR}/{name}" for name in side.names(CRITERIA_DIR) if name.endswith(".md"))]
    return {each: side.read(each, MAX_BYTES) for each in paths}


def change_against(snapshot: Snapshot, revision: str, name: str | None = None) -> Change:
    repository = snapshot.repository
    base = at_commit(repository, revision)
    start = base  # without shared history (a shallow clone), all that differs from the base counts as changed
    if snapshot.head and base.head and snapshot.head != base.head:
        # While a merge is being made, the snapshot already holds the other side's work.
        merging = repository.find_commit("MERGE_HEAD") if snapshot.kind != "commit" else None
        fork = repository.merge_base(base.head, snapshot.head, *filter(None, [merging]))
        if fork and fork != base.head:
            start = at_commit(repository, fork)
    return Change(name or revision, base, start, snapshot)


def change_to_merge(snapshot: Snapshot, revision: str | None = None) -> Change | None:
    """Against the branch that the work will merge into; None where git cannot tell which that is.

    `revision` is how the user named the snapshot, if it is a commit.
    """
    if snapshot.head is None:
        return None
    branches = Branches(snapshot.repository)
    branch = branches.current if revision in (None, "HEAD") else revision.removeprefix("refs/heads/")
    target = branches.merge_target(snapshot.head, branch)
    return target and change_against(snapshot, target.commit, target.name)
