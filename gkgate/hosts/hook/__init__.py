"""The hook that hosts run around every tool call. Until it has work, it imports no library."""

__all__ = ["answer"]
