"""A change against a base: the base's rules, what it already holds, and what the change touches."""

from typing import NamedTuple

from gkgate.errors import GkError
from gkgate.evidence.policy import Policy, Rule, policy_of
from gkgate.git.project import GRAPH_FILE, STATE_DIR
from gkgate.git.snapshot import Snapshot, at_commit
from gkgate.graph.document import MAX_BYTES
from gkgate.graph.findings import errors_in
from gkgate.graph.load import check_graph

# A fault in these parts of the base's graph cannot alter what it requires.
_WORKFLOW_FIELDS = frozenset(
    (
        "metadata",
        "topology",
        "topology_config",
        "inputs",
        "nodes",
        "loops",
        "routes",
        "limits",
        "hooks",
        "setup",
    )
)


class Change(NamedTuple):
    name: str  # the base, as the user knows it
    base: Snapshot  # whose rules hold
    start: Snapshot  # the change is what differs between these two
    end: Snapshot
    allow_policy_change: bool = False

    def touches(self, rule: Rule) -> bool:
        scope = (rule.paths, (rule.folder,))
        return self.start.fingerprint(*scope) != self.end.fingerprint(*scope)

    def base_policy(self, path: str) -> Policy | None:
        """None if the base has no graph. Rules that cannot be read are an error, never no rules."""
        raw = self.base.read(path, MAX_BYTES)
        if raw is None:
            return None
        if self.base.repository.prefix and not (self.base.exists(GRAPH_FILE) or self.base.exists(STATE_DIR)):
            # Or a change could add one of those beside the graph, and so hide the base's criteria.
            message = (
                f"in {self.name}, {path} belongs to a project further up, whose criteria do not apply here"
            )
            raise GkError("BASE_INVALID", message, "moving a project's root needs --allow-policy-change")
        loaded = check_graph(self.base, path, raw, thorough=False)
        for found in errors_in(loaded.findings):
            if found.file != path or found.path.split(".")[0] not in _WORKFLOW_FIELDS:
                message = (
                    f"the rules of {self.name} cannot be read: {found.file}:{found.line}: {found.message}"
                )
                raise GkError("BASE_INVALID", message, "a change that mends them needs --allow-policy-change")
        return policy_of(loaded)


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
