"""Whether a graph without errors can be run. The gate skips this, since it runs no graph."""

from collections.abc import Iterator

from gkgate.base.errors import GkError
from gkgate.base.files import Files
from gkgate.formats.findings import Problem
from gkgate.graph.load import Loaded


def check_plan(loaded: Loaded, files: Files) -> Iterator[Problem]:
    graph = loaded.graph
    calls_others = any("graph" in node for node in graph["nodes"].values())
    has_helpers = any(":" in name for name in graph["nodes"])
    is_plain = graph["topology"] == "custom" and not graph["topology_config"]
    if not graph["nodes"] or (is_plain and not calls_others and not has_helpers):
        return
    from gkgate.graph.lowering.build import draft_of, plan_of

    try:
        for topology in draft_of(loaded).plain:
            message = f"the roles of {topology} are not found, so the nodes only follow depend_on"
            hint = f"name them in topology_config; `gk graph inspect {topology}` lists them"
            yield Problem("topology-roles", ("topology",), message, hint, "warning")
        if calls_others:
            plan_of(files, loaded)
    except GkError as error:
        if "node" not in error.details:
            yield Problem("plan", ("topology",), error.message, error.hint)
            return
        inner = [
            f"{each['file']}:{each['line']}: {each['message']}" for each in error.details.get("findings", ())
        ]
        hint = inner[0] if inner else error.hint
        if error.code == "GRAPH_FILE_NOT_FOUND":
            hint = "give the path from the project root"
        yield Problem("subgraph-file", ("nodes", error.details["node"], "graph"), error.message, hint)
