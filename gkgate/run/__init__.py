"""Runs: the scheduler that decides each step, and the ledger that remembers them."""

__all__ = [
    "active",
    "commands",
    "handouts",
    "history",
    "inputs",
    "ledger",
    "lifecycle",
    "node_checks",
    "perform",
    "reply",
    "resume",
    "review_material",
    "run",
    "run_verdict",
    "schedule",
    "stepping",
]
