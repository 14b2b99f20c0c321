"""Graphs from the files of other tools."""

__all__ = ["convert"]
