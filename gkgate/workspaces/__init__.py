"""The packages of a monorepo, and which files can change the outcome of a command."""

__all__ = ["discovery", "fingerprints", "known_commands", "manifests", "packages", "unread"]
