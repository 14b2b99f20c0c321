"""Turning a graph into a plan."""
