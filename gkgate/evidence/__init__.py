"""Records, the commands that produce them, and the gate that judges them."""

__all__ = [
    "carried_runs",
    "change",
    "content",
    "due",
    "gate",
    "judge",
    "listing",
    "policy",
    "prune",
    "record",
    "recorder",
    "rejections",
    "results",
    "review",
    "scopes",
    "signing",
    "store",
    "terms",
    "verdict",
    "view",
]
