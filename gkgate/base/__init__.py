"""What every other package builds on: errors, files, time and child processes."""

__all__ = ["clock", "environment", "errors", "files", "processes", "shell"]
