"""The files that do the judging (tests, fixtures and settings), and holding a change to the base's."""

__all__ = [
    "alteration",
    "causes",
    "conditions",
    "conventions",
    "invocation",
    "outcomes",
    "reviewer_notes",
    "roll_call",
]
