"""Rules that a schema cannot state. Each yields problems, and copes with required fields that are missing."""
