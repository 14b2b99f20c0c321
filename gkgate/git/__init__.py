"""All of git: snapshots, fingerprints and changed paths."""
