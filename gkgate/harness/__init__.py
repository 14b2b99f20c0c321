"""The files that do the judging (tests, fixtures and settings), and holding a change to the base's."""

__all__ = [
    "alteration",
    "causes",
    "conventions",
    "hints",
    "invocation",
    "outcomes",
    "reviewer_notes",
    "roll_call",
]
