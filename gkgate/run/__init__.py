"""Runs: the scheduler that decides each step, and the ledger that remembers them."""

__all__ = [
    "active",
    "checks",
    "commands",
    "handouts",
    "history",
    "inputs",
    "ledger",
    "lifecycle",
    "perform",
    "reply",
    "resume",
    "review_material",
    "run",
    "schedule",
    "stepping",
    "verdict",
]
