"""`gk graph`. Its commands need very different libraries, so this module imports none of them."""

from gkgate.cli.groups import LazyGroup

graph_group = LazyGroup(
    "graph",
    {
        "graph_commands": ("import", "list", "show", "switch", "waves"),
        "topology_commands": ("inspect", "new", "topologies"),
        "drawing": ("ascii", "svg", "mermaid", "excalidraw"),
        "codesearch": ("index", "search", "query", "trace", "ask"),
    },
    help="Create, inspect and draw graphs.",
)
