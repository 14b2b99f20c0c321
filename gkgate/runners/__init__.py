"""Per-test results from a command that the user has not changed."""

__all__ = ["cases", "collect"]
