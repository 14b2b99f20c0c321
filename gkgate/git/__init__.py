"""All of git: snapshots, fingerprints and changed paths."""

__all__ = [
    "branches",
    "changes",
    "diffs",
    "local_state",
    "process",
    "project",
    "repository",
    "scope",
    "snapshot",
    "trees",
    "worktrees",
]
