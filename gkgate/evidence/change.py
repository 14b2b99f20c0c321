"""A change against a base: the base's rules, what the change touches, who wrote it and who accepted what."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.evidence.policy import Policy, Rule, policy_of
from gkgate.evidence.record import sha256
from gkgate.evidence.scopes import diff_of, fingerprint
from gkgate.formats.document import MAX_BYTES
from gkgate.formats.findings import errors_in
from gkgate.git.branches import Branches
from gkgate.git.diffs import diff_digest
from gkgate.git.process import git, split_paths
from gkgate.git.project import GRAPH_FILE, STATE_DIR
from gkgate.git.snapshot import Snapshot, at_commit
from gkgate.graph.checks import CRITERIA_DIR
from gkgate.graph.load import check_graph

UNREADABLE_BASE = (
    "unreadable-base"  # the id of the question that a change which mends the base's rules raises
)

_CO_AUTHOR = re.compile(r"^\W*Co-authored-by:.*<([^<>\n]+)>", re.IGNORECASE | re.MULTILINE)
_MAX_WALKED = 50  # commits; past that, git is quicker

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
        if self.branch:
            return self._replace(start=self.branch[0], end=self.branch[1], branch=None)
        return self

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

    def diff(self, rule: Rule) -> dict[str, str]:
        """Each file in the rule's scope that differs, with a digest of how."""
        return _diff_with_moves(rule, self.start, self.end)

    def records_added(self, rule: Rule) -> dict[str, bytes]:
        """The files that its commits put among the key's records, each with the blob that it first had."""
        start, end = self.branch or (self.start, self.end)
        return _first_blobs(start, end, rule.folder).get(rule.records, {})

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
    found = set()
    if end.head:
        code = (".", f":(exclude){STATE_DIR}", f":(exclude,literal){evidence_folder}")
        log = _log(start, end, ["--format=%ae%n%B"], code)
        for commit in log.decode(errors="replace").lower().split("\0"):
            # Not only the trailers: a squash leaves those of the earlier commits in the middle.
            found |= {commit.partition("\n")[0], *_CO_AUTHOR.findall(commit)}
    committed = end.with_tree(repository.project_tree(end.head))
    if end.fingerprint((), (evidence_folder,)) != committed.fingerprint((), (evidence_folder,)):
        found.add(repository.identity[1].lower())
    return _with_aliases(found - {""}, _mailmap(start) + _mailmap(end))


def _log(start: Snapshot, end: Snapshot, options: Sequence[str], paths: Sequence[str]) -> bytes:
    """Of the change's own commits, without its merges."""
    commits = [end.head or ""]
    if start.head:
        commits.append(f"^{start.head}")
    always = ("-z", "--no-merges", "--full-history", "--no-follow", "--no-show-signature")
    return git(end.repository.root, "log", *always, *options, *commits, "--", *paths)


def _mailmap(side: Snapshot) -> list[set[str]]:
    """For each line, the addresses that it says are one person's."""
    repository = side.repository
    entry = repository.trees.find(repository.whole_tree(side.head), ".mailmap")
    if entry is None or not entry[0].startswith(b"100"):
        return []
    lines = repository.read(entry[1]).decode(errors="replace").lower().splitlines()
    return [set(re.findall(r"<([^<>]+)>", line.partition("#")[0])) for line in lines]


def _with_aliases(addresses: set[str], mailmap: list[set[str]]) -> set[str]:
    for _ in range(2):  # from an alias to the proper address, and from that to the other aliases
        addresses = addresses.union(*(line for line in mailmap if line & addresses))
    return addresses


@lru_cache(maxsize=16)
def _diff_with_moves(rule: Rule, start: Snapshot, end: Snapshot) -> dict[str, str]:
    """A file that moves is compared with what it was, so that the base's edits to it are no news."""
    diff = dict(diff_of(rule, start, end))
    moves = _moves(start, end, diff)
    entries = {os.fsencode(new): start.entry(old) for old, new in moves.items()}
    moved = start.with_tree(end.repository.trees.changed(start.tree, entries))
    for old, new in moves.items():
        diff[old] = sha256(f"moved to {new}")[:32]
        diff[new] = diff_digest(moved, end, new)
    return diff


def _moves(start: Snapshot, end: Snapshot, paths: Collection[str]) -> dict[str, str]:
    """Deleted files, each with the added one that has its content, else its name, else its suffix.

    A wrong guess does no harm: the digest then holds all the lines of both.
    """
    deleted = {path for path in paths if end.entry(path) is None}
    added = {path for path in paths if start.entry(path) is None}
    likenesses: list[Callable[[str], object]] = [
        lambda path: start.entry(path) or end.entry(path),
        posixpath.basename,
        lambda path: posixpath.splitext(path)[1],
    ]
    moves = {}
    for likeness in likenesses:
        groups = defaultdict(set)
        for path in deleted | added:
            groups[likeness(path)].add(path)
        for group in groups.values():
            if len(group) == 2 and group & deleted and group & added:
                moves[min(group & deleted)] = min(group & added)
                deleted -= group
                added -= group
    return moves


@lru_cache(maxsize=8)
def _first_blobs(start: Snapshot, end: Snapshot, folder: str) -> dict[str, dict[str, bytes]]:
    """By folder and name."""
    if not end.head or _leaves_alone(start, end, folder):
        return {}
    options = ("--format=", "--raw", "--no-abbrev", "--relative", "--no-renames", "--diff-filter=A")
    log = _log(start, end, options, [f":(literal){folder}"])
    fields = split_paths(log)
    found: dict[str, dict[str, bytes]] = defaultdict(dict)
    for facts, path in zip(fields[::2], fields[1::2], strict=True):
        found[posixpath.dirname(path)][posixpath.basename(path)] = bytes.fromhex(facts.split()[3])
    return found


def _leaves_alone(start: Snapshot, end: Snapshot, folder: str) -> bool:
    """Whether a short line of commits never touches the folder. Most do not, and this spares starting git."""
    repository = end.repository
    commit = end.head
    for _ in range(_MAX_WALKED):
        if commit == start.head:
            return True
        if not commit or not repository.is_commit(commit):
            return False
        parents = repository.parents(commit)
        if len(parents) != 1 or at_commit(repository, commit).entry(folder) != start.entry(folder):
            return False
        commit = parents[0]
    return False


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
    if policy:
        return {policy.rules[key] for key in policy.required}
    return set()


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
        merging = None
        if snapshot.kind != "commit":
            merging = repository.find_commit("MERGE_HEAD")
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
    if revision in (None, "HEAD"):
        branch = branches.current
    else:
        branch = revision.removeprefix("refs/heads/")
    target = branches.merge_target(snapshot.head, branch)
    return target and change_against(snapshot, target.commit, target.name)
