"""Project memory: notes, recall, decay and consolidation."""

__all__ = [
    "adding",
    "code",
    "consolidate",
    "decay",
    "index",
    "notebook",
    "notes",
    "recall",
    "runs",
    "search_terms",
    "settings",
]
