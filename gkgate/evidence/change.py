"""A change against a base: the base's rules, what it already holds, and what the change touches."""

import re
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.evidence.policy import Policy, Rule, policy_of
from gkgate.formats.document import MAX_BYTES
from gkgate.formats.findings import errors_in
from gkgate.git.project import GRAPH_FILE, STATE_DIR
from gkgate.git.snapshot import Snapshot, at_commit
from gkgate.graph.checks import CRITERIA_DIR
from gkgate.graph.load import check_graph

# A fault in these parts of the base's graph cannot alter what it requires.
_WORKFLOW_FIELDS = re.compile("metadata|topology|inputs|nodes|loops|routes|limits|hooks|setup|host")


class Change(NamedTuple):
    name: str  # the base, as the user knows it
    base: Snapshot  # whose rules hold
    start: Snapshot  # the change is what differs between these two
    end: Snapshot
    allow_policy_change: bool

    def touches(self, rule: Rule) -> bool:
        scope = (rule.paths, (rule.folder,))
        return self.start.fingerprint(*scope) != self.end.fingerprint(*scope)

    def base_policy(self, path: str) -> Policy | None:
        """None if the base has no graph. Rules that cannot be read are an error, never no rules."""
        try:
            return _policy_in(self.base, path)
        except GkError as error:
            if self.allow_policy_change:
                return None
            message = f"the rules of {self.name} cannot be read: {error.message}"
            raise GkError(
                "BASE_INVALID", message, "a change that mends them needs --allow-policy-change"
            ) from None

    def amended_keys(self, path: str) -> set[str]:
        """The keys whose rule this change adds, drops or edits."""
        if _sources(self.start, path) == _sources(self.end, path):
            return set()
        return {rule.key for rule in _required_in(self.start, path) ^ _required_in(self.end, path)}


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


def _sources(side: Snapshot, path: str) -> object:
    """What the rules are read from. Comparing this spares parsing them."""
    paths = [path, *(f"{CRITERIA_DIR}/{name}" for name in side.names(CRITERIA_DIR) if name.endswith(".md"))]
    try:
        return {each: side.read(each, MAX_BYTES) for each in paths}
    except GkError:
        return object()


def change_against(snapshot: Snapshot, revision: str, allow_policy_change: bool = False) -> Change:
    repository = snapshot.repository
    base = at_commit(repository, revision)
    start = None
    if snapshot.head and base.head:
        # While a merge is being made, the snapshot already holds the other side's work.
        merging = repository.find_commit("MERGE_HEAD") if snapshot.kind != "commit" else None
        start = repository.merge_base(base.head, snapshot.head, *filter(None, [merging]))
    # Without shared history (a shallow clone), all that differs from the base counts as changed.
    return Change(
        revision, base, at_commit(repository, start) if start else base, snapshot, allow_policy_change
    )
