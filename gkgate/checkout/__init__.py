"""Making a command run the code of one checkout, and no other."""

__all__ = ["own_code", "scratch"]
