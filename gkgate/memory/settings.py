"""The `topology_config.memory` settings of the graph in use."""

from pathlib import Path
from typing import Any

from gkgate.base.files import MIB, Disk
from gkgate.git.project import GRAPH_FILE
from gkgate.graph.sessions import Session, pointed_id
from gkgate.run.active import active_run

# The schema's defaults, for a project without a graph; a test holds the two together.
DEFAULTS = {"recall_topk": 5, "expire_policy": "act_r", "project": "graph-kit-memory"}


def setting(root: Path, name: str) -> Any:
    """From the first that sets it: the active run's graph, the active session graph, graph.yaml."""
    for path in _graphs_in_use(root):
        raw = Disk(root).read(path, 16 * MIB) or b""
        # Most graphs say nothing of memory, and recall need not wait for a parser to learn that.
        if name.encode() in raw and b"memory" in raw:
            value = _read(path, raw, name)
            if value is not None:
                return value
    return DEFAULTS[name]


def _graphs_in_use(root: Path) -> list[str]:
    paths = []
    run = active_run(root)
    if run:
        paths.append(run.graph_file)
    session = pointed_id(root)
    if session:
        paths.append(Session(session).path)
    return [*filter(None, paths), GRAPH_FILE]


def _read(path: str, raw: bytes, name: str) -> Any:
    """A fault elsewhere in the graph is for `gk validate` to report."""
    from gkgate.formats.document import Document
    from gkgate.formats.findings import raise_errors
    from gkgate.formats.schema import load_schema

    document = Document(path, raw, load_schema("graph"))
    raise_errors([f for f in document.findings if document.data is None or ".memory." in f.path])
    return document.data.get("topology_config", {}).get("memory", {}).get(name)
