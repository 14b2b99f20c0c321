"""Turning a graph into a plan."""

__all__ = ["build", "nodes"]
