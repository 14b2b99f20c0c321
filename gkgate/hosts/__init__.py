"""The agent hosts: their kits, their hook, and how to start them headless."""

__all__ = [
    "agents",
    "catalog",
    "diagnosis",
    "graphkit",
    "headless",
    "hook",
    "host",
    "inventory",
    "kit",
    "limits",
    "models",
    "workflow",
    "workflow_steps",
]
