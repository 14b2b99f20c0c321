"""The scheduler. It is pure, and kits/workflow/ mirrors it in JavaScript, file by file."""

__all__ = ["outcome", "programs", "scheduler", "state"]
