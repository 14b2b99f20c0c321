"""Which graphs a hook speaks for. Hooks run at the top of the repository, wherever the projects are."""

import re
from collections.abc import Iterable, Sequence

from gkgate.formats.document import MAX_BYTES
from gkgate.git.project import GRAPH_FILE
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import EMPTY_TREE

_OUR_FIELDS = re.compile(rb"required_keys|graphkit\.dev/")


def looks_like_ours(snapshot: Snapshot, path: str) -> bool:
    """Other tools have files called graph.yaml too."""
    return bool(_OUR_FIELDS.search(snapshot.read(path, MAX_BYTES) or b""))


def graphs_among(sides: Sequence[Snapshot], named: Iterable[str]) -> list[str]:
    """Those of `named` and the top graph that any side has; failing that, the graphs further down."""
    known = [path for path in dict.fromkeys([GRAPH_FILE, *named]) if any(side.entry(path) for side in sides)]
    return known or graphs_below(sides)


def graphs_below(sides: Sequence[Snapshot]) -> list[str]:
    """Opens every folder, so a hook asks only where it knows of no graph."""
    found = set()
    for side in sides:
        trees = side.repository.trees
        paths = trees.differences(EMPTY_TREE, Scope([GRAPH_FILE]).narrow(trees, side.tree))
        found |= {path for path in paths if path.endswith(f"/{GRAPH_FILE}") and looks_like_ours(side, path)}
    return sorted(found)
