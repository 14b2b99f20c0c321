"""Code search, through the codebase-memory (CBM) server."""

__all__ = ["cbm", "questions"]
