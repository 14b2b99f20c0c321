"""The packages of a monorepo, and which files can change the outcome of each one's commands."""

__all__ = ["discovery", "fingerprints", "manifests", "packages"]
