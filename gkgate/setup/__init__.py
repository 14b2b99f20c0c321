"""`gk setup`: the graph, hooks and workflow that gate a repository."""

__all__ = ["gating"]
