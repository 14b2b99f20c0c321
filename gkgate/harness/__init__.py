"""The files that do the judging (tests, fixtures and settings), and holding a change to the base's."""

__all__ = ["alteration", "causes", "conventions", "findings", "hints", "invocation", "notes", "roll_call"]
