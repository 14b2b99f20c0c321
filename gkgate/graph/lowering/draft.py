"""A plan in the making."""

import posixpath
from collections.abc import Iterable
from graphlib import CycleError
from typing import Any, cast

from gkgate.base.errors import GkError
from gkgate.graph.load import Loaded
from gkgate.graph.model import wave_numbers
from gkgate.graph.plan import Curator, PlanNode, waits_for

Edges = dict[str, list[str]]


def unplannable(message: str, hint: str) -> GkError:
    return GkError("PLAN_INVALID", message, hint)


class PlanBuilder:
    """One graph file's nodes. Ids are as the file has them until `build` gives them `prefix`."""

    def __init__(self, loaded: Loaded, prefix: str, curators: list[Curator]) -> None:
        self.graph = loaded.graph
        self.criteria = loaded.criteria
        self.file = loaded.document.file
        self.prefix = prefix
        self.curators = curators
        self.nodes: dict[str, PlanNode] = {}
        self.plain: list[str] = []  # topologies whose roles the graph does not have

    def add(self, name: str, kind: str, depend_on: Iterable[str], **fields: Any) -> PlanNode:
        if name in self.nodes:
            raise unplannable(f"the node id '{name}' is needed for a step that gk adds", "rename that node")
        folder = posixpath.normpath(self.graph["outputs"]["evidence_dir"])
        node = {"id": name, "kind": kind, "depend_on": list(dict.fromkeys(depend_on))}
        node |= {"after": [], "wakers": [], "routes": [], "hooks": [], "evidence": [], "evidence_dir": folder}
        blank = {"sleeps": False, "optional": False, "rounds": 1, "retries": 3, "graph_file": self.file}
        self.nodes[name] = cast(PlanNode, node | blank | fields)
        return self.nodes[name]

    def link(self, name: str, dependencies: Iterable[str]) -> None:
        node = self.nodes[name]
        node["depend_on"] = list(dict.fromkeys([*node["depend_on"], *dependencies]))

    def followers(self) -> Edges:
        """For each node, those that wait for it."""
        found: Edges = {name: [] for name in self.nodes}
        for name, node in self.nodes.items():
            for earlier in waits_for(node):
                found[earlier].append(name)
        return found

    def roots(self) -> list[str]:
        return [name for name, node in self.nodes.items() if not node["depend_on"]]


def reachable(edges: Edges, starts: Iterable[str]) -> set[str]:
    """`starts` and all that they lead to."""
    found = set(starts)
    pending = list(found)
    while pending:
        new = set(edges[pending.pop()]) - found
        found |= new
        pending += new
    return found


def waves(nodes: dict[str, PlanNode]) -> dict[str, int]:
    """Each node's wave, with those that it waits for first."""
    try:
        return wave_numbers({name: waits_for(node) for name, node in nodes.items()})
    except CycleError as error:
        message = f"the topology's roles and `depend_on` form a cycle: {' -> '.join(error.args[1][:40])}"
        raise unplannable(message, "name the roles in topology_config, in the order of depend_on") from None
