"""The command line. Only this layer prints or exits."""

__all__ = ["main"]
